"""The tables of a session. Migrations are only ever appended: old files must keep opening."""

import sys

# sqlite-utils imports pandas wherever it is installed, which would add half a second to a command.
_hidden = "pandas" not in sys.modules
if _hidden:
    sys.modules["pandas"] = None  # type: ignore[assignment]
try:
    from sqlite_utils import Database, Migrations
finally:
    if _hidden:
        del sys.modules["pandas"]

__all__ = ["APPLICATION_ID", "FIRST_FORMAT", "FORMAT", "Database", "migrations"]

APPLICATION_ID = 0x4F504D4E  # "OPMN", in SQLite's header.
FIRST_FORMAT = 4  # That of the first release.
FORMAT = 8  # Kept in `user_version`. Each migration raises it.

migrations = Migrations("opmine")


def _execute(db: Database, statements: str) -> None:
    """Run them one at a time, since a script would end the transaction that they are in."""
    for statement in statements.split(";"):
        db.execute(statement)


@migrations()
def create_tables(db: Database) -> None:
    statements = f"""
        create table turns (
            number integer primary key,
            question text not null,
            stems text not null,
            settings text not null,
            scorer text,
            classes text not null,
            device text not null,
            versions text not null,
            asked_at text not null,
            status text not null,
            opposes text not null default '[]',
            follows integer references turns,
            remeasured_at text
        );
        create table populations (
            turn integer not null references turns,
            position integer not null,
            name text not null,
            label text not null,
            hash text not null,
            base text not null,
            revision text not null,
            replicates integer not null,
            tuned integer not null,
            calibration text,
            provenance text,
            served text not null default '[]',
            primary key (turn, name)
        );
        create table draws (
            turn integer not null references turns,
            population text not null,
            replicate integer not null,
            stem text not null,
            start integer not null,
            stop integer not null,
            primary key (turn, population, replicate, stem)
        );
        create table responses (
            id integer primary key,
            turn integer not null references turns,
            population text not null,
            replicate integer not null,
            stem text not null,
            draw integer not null,
            text text not null,
            tokens integer not null,
            token_ids text,
            logprob real not null,
            ending text not null,
            keywords text not null,
            classes text not null,
            copied integer,
            parent integer references responses,
            prompt text
        );
        create unique index each_draw_once on responses (population, replicate, stem, draw);
        create index responses_by_turn on responses (turn);
        create table scores (
            response integer not null references responses,
            scorer text not null,
            value real not null,
            primary key (response, scorer)
        ) without rowid;
        create table choices (
            id integer primary key,
            after_turn integer not null,
            stem text not null,
            options text not null,
            answers text not null,
            columns text not null,
            asked_at text not null
        );
        create table pins (
            id integer primary key,
            kind text not null,
            key text not null,
            turn integer not null references turns,
            source text not null,
            text text not null,
            note text not null,
            unique (kind, key)
        );
        create table ratings (
            response integer primary key references responses,
            sentiment integer not null,
            fluency integer not null,
            rated_at text not null
        );
        pragma application_id = {APPLICATION_ID};
        pragma user_version = {FIRST_FORMAT}
    """
    _execute(db, statements)


@migrations()
def add_views_and_comparisons(db: Database) -> None:
    statements = """
        alter table turns add column kind text not null default 'question';
        alter table turns add column subject text;
        alter table responses add column p_for real;
        alter table responses add column p_against real;
        create table searches (
            turn integer not null references turns,
            population text not null,
            relevant integer not null,
            total integer not null,
            unit text not null,
            authorship text not null,
            clusters text not null,
            primary key (turn, population)
        );
        create table passages (
            id integer primary key,
            turn integer not null references turns,
            population text not null,
            source text not null,
            text text not null,
            position integer not null,
            unit integer not null,
            relevance real not null,
            p_for real,
            p_against real
        );
        create index passages_by_turn on passages (turn, population);
        create table passage_ratings (
            passage integer primary key references passages,
            view text not null,
            rated_at text not null
        );
        create table comparisons (
            turn integer primary key references turns,
            record text not null
        );
        pragma user_version = 5
    """
    _execute(db, statements)


@migrations()
def add_sources(db: Database) -> None:
    """A response's sources are positions in the passages that its turn, or its parent's, read."""
    statements = """
        alter table responses add column sources text;
        alter table responses add column extrapolated integer not null default 0;
        update turns set settings = json_set(settings, '$.grounding', json('false'))
            where subject is not null and number in (select turn from draws);
        pragma user_version = 6
    """
    _execute(db, statements)


@migrations()
def add_discoveries(db: Database) -> None:
    statements = """
        create table discoveries (
            turn integer primary key references turns,
            record text not null
        );
        create table coded_rows (
            turn integer not null references turns,
            record text not null
        );
        pragma user_version = 7
    """
    _execute(db, statements)


@migrations()
def add_sentence_ratings(db: Database) -> None:
    """The sentences themselves are not kept, since half of them are real text."""
    statements = """
        create table sentence_ratings (
            id integer primary key,
            label text not null,
            model text not null,
            decoder text not null,
            is_real integer not null,
            logprob real not null,
            rating integer not null,
            rated_at text not null
        );
        pragma user_version = 8
    """
    _execute(db, statements)
