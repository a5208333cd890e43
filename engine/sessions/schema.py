"""The tables of a session. Migrations are only ever appended: old files must keep opening."""

import sys

_hidden = "pandas" not in sys.modules
if _hidden:
    sys.modules["pandas"] = None  # type: ignore[assignment]
try:
    from sqlite_utils import Database, Migrations
finally:
    if _hidden:
        del sys.modules["pandas"]

__all__ = ["Database", "Migrations"]


APPLICATION_ID = 0x4F504D4E  # "OPMN", in SQLite's header.
FORMAT = 4  # Kept in `user_version`. Each migration raises it.

migrations = Migrations("opmine")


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
            status text not null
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
            classes text not null
        );
        create unique index each_draw_once on responses (population, replicate, stem, draw);
        create index responses_by_turn on responses (turn);
        create table scores (
            response integer not null references responses,
            scorer text not null,
            value real not null,
            primary key (response, scorer)
        ) without rowid;
        pragma application_id = {APPLICATION_ID};
        pragma user_version = 1
    """
    for statement in statements.split(";"):
        db.execute(statement)


@migrations()
def add_opposites_and_copies(db: Database) -> None:
    db.execute("alter table turns add column opposes text not null default '[]'")
    db.execute("alter table responses add column copied integer")
    db.execute("pragma user_version = 2")


@migrations()
def add_follow_ups_choices_and_pins(db: Database) -> None:
    statements = """
        alter table turns add column follows integer references turns;
        alter table turns add column remeasured_at text;
        alter table populations add column provenance text;
        alter table responses add column parent integer references responses;
        alter table responses add column prompt text;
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
        pragma user_version = 3
    """
    for statement in statements.split(";"):
        db.execute(statement)


@migrations()
def add_servers(db: Database) -> None:
    db.execute("alter table populations add column served text not null default '[]'")
    db.execute("pragma user_version = 4")
