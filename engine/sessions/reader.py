"""Reading a session, which needs none of its populations and never changes it."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from engine.core.card import ModelId
from engine.core.comparison import TextComparison
from engine.core.discovery import CodedRow, Discovery
from engine.core.draws import Completion, Stratum
from engine.core.errors import Action, Remedy, UserError
from engine.core.paths import sqlite_uri
from engine.core.settings import Settings
from engine.core.text import counted
from engine.core.turn import (
    TEXTBLOB,
    TOXIC,
    TOXICITY_SCORER,
    Choice,
    Classes,
    Column,
    Pin,
    Response,
    Turn,
)
from engine.core.views import CorpusSample, Match, ReadPassage, Subject, ViewScore
from engine.questions.stems import GAP
from engine.sessions import files
from engine.sessions.schema import APPLICATION_ID, FIRST_FORMAT, FORMAT, Database, migrations

_PAGE = 5_000  # Rows a query, so that a slow reader never holds up the writer.
DRAW = "population = ? and replicate = ? and stem = ? and draw = ?"
CHOICE = TypeAdapter(Choice)
WORDS = TypeAdapter(tuple[str, ...])
_SUBJECT: TypeAdapter[Subject | None] = TypeAdapter(Subject | None)
_SAMPLE = TypeAdapter(CorpusSample)
_CLASSES = TypeAdapter(Classes)
_VERSIONS = TypeAdapter(dict[str, str])
_POSITIONS = TypeAdapter(list[int])
_TOKEN_IDS: TypeAdapter[list[int] | None] = TypeAdapter(list[int] | None)
_RESPONSES = """
    select draw, text, tokens, nullif(logprob, 9e999), ending, null, prompt,
        sources, extrapolated,
        (select value from scores where response = id and scorer = ?), keywords, classes,
        (select value from scores where response = id and scorer = ?), copied,
        case when ? then (select value from scores where response = id and scorer = ?) end,
        p_for, p_against
    from responses
    where population = ? and replicate = ? and stem = ? and draw >= ? and draw < ? order by draw
"""


@cache
def comparison_adapter() -> TypeAdapter[TextComparison]:
    """Return the converter of comparisons to JSON and back, which is slow to make."""
    return TypeAdapter(TextComparison)


@cache
def discovery_adapter() -> TypeAdapter[Discovery]:
    """Return the converter of discoveries to JSON and back."""
    return TypeAdapter(Discovery)


class DamagedSession(UserError):
    """The file is a session, but some of it cannot be read."""

    def __init__(self, path: Path, detail: str = "") -> None:
        super().__init__(f"{path} is damaged{detail}. Restore it from a copy.")


class SessionReader:
    """An open session, which gives back the records that were stored in it."""

    db: Database

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cleanup = ExitStack()
        try:
            with self._plain_errors():
                self._open()
        except BaseException:
            self._cleanup.close()
            raise

    def _open(self) -> None:
        self._connect()
        self._check_format()
        if self._value("pragma user_version") < FORMAT:
            # A reader migrates a private copy, which SQLite removes on closing.
            copy = Database(sqlite3.connect(""), execute_plugins=False)
            self._cleanup.callback(copy.close)
            self.db.conn.backup(copy.conn)
            migrations.apply(copy)
            self.db = copy

    def _connect(self) -> None:
        # "rw" creates nothing, and lets SQLite undo a transaction that a kill cut short.
        uri = f"{sqlite_uri(self.path)}?mode=rw"
        self.db = Database(sqlite3.connect(uri, uri=True, timeout=30), execute_plugins=False)
        self._cleanup.callback(self.db.close)

    def _check_format(self) -> None:
        if self._value("pragma application_id") != APPLICATION_ID:
            raise self._not_a_session()
        if self._value("pragma user_version") > FORMAT:
            raise UserError(f"{self.path} was saved by a newer opmine-tui. Upgrade to open it.")
        if self._value("pragma user_version") < FIRST_FORMAT:
            raise UserError(f"{self.path} is from before the first release, and cannot be opened.")

    def _not_a_session(self) -> UserError:
        remedy = Remedy("{} lists those there are.", Action("sessions"))
        return UserError(f"{self.path} is not a session.", remedy)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if self.path.is_dir():
                raise self._not_a_session() from error
            if "malformed JSON" in str(error):
                raise DamagedSession(self.path, ": it holds JSON that cannot be read") from error
            remedy = "Check its permissions and the free space on its disk."
            raise UserError(f"Cannot use {self.path}: {error}. {remedy}") from error
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise self._not_a_session() from error
            if error.sqlite_errorname == "SQLITE_CORRUPT":
                raise DamagedSession(self.path) from error
            raise

    @contextmanager
    def parsing(self, what: str) -> Iterator[None]:
        """Turn a stored value that is not JSON, or has the wrong shape, into a clear error."""
        try:
            yield
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise DamagedSession(self.path, f": {what} cannot be read") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def rows(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        with self._plain_errors():
            return list(self.db.query(sql, parameters))

    def _value(self, sql: str, *parameters: object) -> Any:
        with self._plain_errors():
            return self.db.execute(sql, parameters).fetchone()[0]

    def turn_count(self) -> int:
        return int(self._value("select count(*) from turns"))

    def response_count(self, turn: Turn | None = None) -> int:
        if turn:
            return int(self._value("select count(*) from responses where turn = ?", turn.number))
        return int(self._value("select count(*) from responses"))

    def choices(self) -> list[Choice]:
        def parsed(row: dict[str, Any]) -> Choice:
            lists = {key: json.loads(row[key]) for key in ("options", "answers", "columns")}
            choice = CHOICE.validate_python(row | lists)
            if not (choice.options and choice.answers and choice.columns):
                raise ValueError("A part of the closed question is empty.")
            if all(choice.answers[c.name].topic for c in choice.columns if c.tuned):
                return choice
            from engine.populations.topics import with_topic

            return with_topic(choice)  # It was stored with no count of its topic.

        with self.parsing("a closed question"):
            return list(map(parsed, self.rows("select * from choices order by id")))

    def token_ids(self, cell: Stratum, index: int) -> list[int] | None:
        stored = self._value(f"select max(token_ids) from responses where {DRAW}", *cell, index)
        with self.parsing("a response"):
            return _TOKEN_IDS.validate_json(stored or "null")

    def pins(self) -> list[Pin]:
        fields = ", ".join(Pin._fields)
        return [Pin(**row) for row in self.rows(f"select {fields} from pins order by id")]

    def turns(self) -> Iterator[Turn]:
        return (self.turn(number) for number in range(1, self.turn_count() + 1))

    def last_turn(self) -> Turn | None:
        return self.turn(count) if (count := self.turn_count()) else None

    def last_asked(self) -> Turn | None:
        """Return the last turn that the models answered, whose settings the next one takes."""
        number = self._value("select max(turn) from draws")
        return self.turn(number) if number else None

    def turn(self, number: int | None) -> Turn:
        """Return the turn of this number or, with no number, the last."""
        if not (count := self.turn_count()):
            raise UserError("The session has no turn yet. Ask a question first.")
        if not 1 <= (number := count if number is None else number) <= count:
            raise UserError(f"There is no turn {number}: the session has {counted(count, 'turn')}.")
        with self.parsing(f"turn {number}"):
            return self._read_turn(number)

    def _read_turn(self, number: int) -> Turn:
        [row] = self.rows("select * from turns where number = ?", number)
        columns = self.rows("select * from populations where turn = ? order by position", number)
        draws = self.rows("select * from draws where turn = ? order by rowid", number)
        abandoned = row["status"] == "running" and not files.has_writer(self.path)
        turn = Turn(
            number=number,
            question=row["question"],
            stems=WORDS.validate_json(row["stems"]),
            settings=Settings.model_validate_json(row["settings"]),
            columns=tuple(map(_column, columns)),
            draws={_cell(draw): range(draw["start"], draw["stop"]) for draw in draws},
            scorer=row["scorer"],
            classes=_CLASSES.validate_json(row["classes"]),
            device=row["device"],
            versions=_VERSIONS.validate_json(row["versions"]),
            asked_at=row["asked_at"],
            status="interrupted" if abandoned else row["status"],
            opposes=WORDS.validate_json(row["opposes"]),
            follows=row["follows"],
            remeasured_at=row["remeasured_at"],
            kind=row["kind"],
            subject=_SUBJECT.validate_json(row["subject"] or "null"),
        )
        if turn.kind == "question" and not (turn.stems or turn.subject):
            raise ValueError("A question has neither stems nor a subject.")
        return turn

    def passages(self, turn: Turn) -> list[CorpusSample]:
        """Return what a turn read of each corpus, in the order of its columns."""
        if not turn.subject:
            return []
        searches = self.rows("select * from searches where turn = ?", turn.number)
        passages: dict[str, list[ReadPassage]] = defaultdict(list)
        with self.parsing(f"a passage of turn {turn.number}"):
            for row in self.rows("select * from passages where turn = ? order by id", turn.number):
                match = Match(*(row[name] for name in Match._fields))
                score = _view(row["p_for"], row["p_against"])
                passages[row["population"]].append(ReadPassage(match, score))
            found = {
                row["population"]: _SAMPLE.validate_python(
                    row
                    | {
                        "clusters": json.loads(row["clusters"]),
                        "passages": passages[row["population"]],
                    }
                )
                for row in searches
            }
        return [found[column.name] for column in turn.columns if column.name in found]

    def response_views(self, turns: Iterable[Turn]) -> dict[str, list[ViewScore]]:
        """Return the views of those of these turns' responses that were read, by population."""
        sql = "select population, p_for, p_against from responses where turn = ? and p_for notnull"
        views = defaultdict(list)
        for turn in turns:
            for row in self.rows(sql, turn.number) if turn.statement else ():
                views[row["population"]].append(ViewScore(row["p_for"], row["p_against"]))
        return dict(views)

    def comparison(self, turn: Turn) -> TextComparison:
        """Return the result of a turn that compared real texts."""
        stored = self._value("select max(record) from comparisons where turn = ?", turn.number)
        with self.parsing(f"the comparison of turn {turn.number}"):
            return comparison_adapter().validate_json(stored)

    def discovery(self, turn: Turn) -> Discovery:
        """Return what a turn of the kind "discovery" has found."""
        stored = self._value("select max(record) from discoveries where turn = ?", turn.number)
        with self.parsing(f"the discovery of turn {turn.number}"):
            return discovery_adapter().validate_json(stored)

    def coded_rows(self, turn: Turn) -> list[CodedRow]:
        """Return each document that a discovery read, with its themes."""
        rows = self.rows("select record from coded_rows where turn = ? order by rowid", turn.number)
        adapter = TypeAdapter(CodedRow)
        with self.parsing(f"a row of turn {turn.number}"):
            return [adapter.validate_json(row["record"]) for row in rows]

    def responses(self, turn: Turn) -> Iterator[Response]:
        """Yield a turn's responses in the order of stem, population, replicate and index."""
        for cell in turn.draws:
            yield from self.responses_of(turn, cell)

    def first_responses(self, turn: Turn, each: int) -> list[Response]:
        """Return up to `each` of every population's, evenly over its replicates and stems."""
        found = []
        for column in turn.speakers:
            cells = [cell for cell in turn.draws if cell.population == column.name]
            by_cell = [
                self.responses_of(turn, cell, math.ceil(each / len(cells))) for cell in cells
            ]
            found += list(filter(None, chain.from_iterable(zip_longest(*by_cell))))[:each]
        return found

    def responses_of(
        self, turn: Turn, cell: Stratum, first: int | None = None
    ) -> Iterator[Response]:
        """Yield one cell's responses, without the token ids that would take most of the time."""
        indices = turn.draws[cell][:first]
        scorers = (turn.scorer, TEXTBLOB, TOXIC in turn.classes, TOXICITY_SCORER)
        passages = self._sources_at_hand(turn, cell.population)
        for start in indices[::_PAGE]:
            stop = min(start + _PAGE, indices.stop)
            with self._plain_errors():
                rows = self.db.execute(_RESPONSES, (*scorers, *cell, start, stop)).fetchall()
            with self.parsing(f"a response of turn {turn.number}"):
                page = [_response(cell, row, passages) for row in rows]
            yield from page

    def _sources_at_hand(self, turn: Turn, population: str) -> dict[int, Match]:
        """Return by position the passages that a turn read, or the turn that it goes on from."""
        while turn.follows and turn.follows < turn.number:
            turn = self.turn(turn.follows)
        if not turn.is_grounded:
            return {}
        fields = ", ".join(Match._fields)
        sql = f"select {fields} from passages where turn = ? and population = ?"
        return {row["position"]: Match(**row) for row in self.rows(sql, turn.number, population)}


def _response(cell: Stratum, row: tuple[Any, ...], passages: dict[int, Match]) -> Response:
    *drawn, score, keywords, classes, textblob, copied, toxicity, p_for, p_against = row
    positions = _POSITIONS.validate_json(drawn[-2]) if drawn[-2] else ()
    drawn[-2:] = tuple(passages[position] for position in positions), bool(drawn[-1])
    return Response(
        Completion(cell, *drawn),
        score,
        WORDS.validate_json(keywords),
        WORDS.validate_json(classes),
        textblob,
        None if copied is None else bool(copied),
        toxicity,
        _view(p_for, p_against),
    )


def _view(p_for: float | None, p_against: float | None) -> ViewScore | None:
    return None if p_for is None or p_against is None else ViewScore(p_for, p_against)


def parent_cell(cell: Stratum) -> Stratum:
    """The cell of the responses that a follow-up's cell continues."""
    return cell._replace(stem=cell.stem.rpartition(GAP)[0])


def _cell(row: dict[str, Any]) -> Stratum:
    return Stratum(row["population"], row["replicate"], row["stem"])


def _column(row: dict[str, Any]) -> Column:
    base = ModelId(row["base"], row["revision"])
    parts = {key: json.loads(row[key] or "null") for key in ("calibration", "provenance", "served")}
    return Column.model_validate(row | parts | {"base": base})
