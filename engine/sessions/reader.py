"""Reading a session, which needs none of its populations and never changes it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, TypeAdapter

from engine.core.card import ModelId
from engine.core.draws import Completion, Stratum
from engine.core.errors import UserError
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
from engine.questions.stems import GAP
from engine.sessions import files
from engine.sessions.schema import APPLICATION_ID, FORMAT, Database, migrations

_PAGE = 5_000  # Rows a query, so that a slow reader never holds up the writer.
DRAW = "population = ? and replicate = ? and stem = ? and draw = ?"
CHOICE = TypeAdapter(Choice)
WORDS = TypeAdapter(tuple[str, ...])
_STEMS: TypeAdapter[tuple[str, ...]] = TypeAdapter(Annotated[tuple[str, ...], Field(min_length=1)])
_CLASSES = TypeAdapter(Classes)
_VERSIONS = TypeAdapter(dict[str, str])
_TOKEN_IDS: TypeAdapter[list[int] | None] = TypeAdapter(list[int] | None)
_RESPONSES = """
    select draw, text, tokens, nullif(logprob, 9e999), ending, null, prompt,
        (select value from scores where response = id and scorer = ?), keywords, classes,
        (select value from scores where response = id and scorer = ?), copied,
        case when ? then (select value from scores where response = id and scorer = ?) end
    from responses
    where population = ? and replicate = ? and stem = ? and draw >= ? and draw < ? order by draw
"""


class DamagedSession(UserError):
    def __init__(self, path: Path, detail: str = "") -> None:
        super().__init__(f"{path} is damaged{detail}. Restore it from a copy.")


class SessionReader:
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
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        self.db = Database(sqlite3.connect(uri, uri=True, timeout=30), execute_plugins=False)
        self._cleanup.callback(self.db.close)

    def _check_format(self) -> None:
        if self._value("pragma application_id") != APPLICATION_ID:
            raise self._not_a_session()
        if self._value("pragma user_version") > FORMAT:
            raise UserError(f"{self.path} was saved by a newer opmine-tui. Upgrade to open it.")

    def _not_a_session(self) -> UserError:
        return UserError(
            f'{self.path} is not a session. "opmine-tui sessions" lists those there are.'
        )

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
        except (ValueError, TypeError, RecursionError) as error:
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

    def turn(self, number: int | None) -> Turn:
        """With no number, the last."""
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
        return Turn(
            number=number,
            question=row["question"],
            stems=_STEMS.validate_json(row["stems"]),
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
        )

    def responses(self, turn: Turn) -> Iterator[Response]:
        """By stem, population, replicate and index."""
        for cell in turn.draws:
            yield from self.responses_of(turn, cell)

    def first_responses(self, turn: Turn, each: int) -> list[Response]:
        """Up to `each` of every population, evenly over its replicates and stems, by draw."""
        found = []
        for column in turn.columns:
            cells = [cell for cell in turn.draws if cell.population == column.name]
            own = [self.responses_of(turn, cell, -(-each // len(cells))) for cell in cells]
            found += list(filter(None, chain.from_iterable(zip_longest(*own))))[:each]
        return found

    def responses_of(
        self, turn: Turn, cell: Stratum, first: int | None = None
    ) -> Iterator[Response]:
        """Their token ids, which would take most of the time, are left in the file."""
        indices = turn.draws[cell][:first]
        scorers = (turn.scorer, TEXTBLOB, TOXIC in turn.classes, TOXICITY_SCORER)
        for start in indices[::_PAGE]:
            stop = min(start + _PAGE, indices.stop)
            with self._plain_errors():
                rows = self.db.execute(_RESPONSES, (*scorers, *cell, start, stop)).fetchall()
            with self.parsing(f"a response of turn {turn.number}"):
                page = [_response(cell, row) for row in rows]
            yield from page


def _response(cell: Stratum, row: tuple[Any, ...]) -> Response:
    *drawn, score, keywords, classes, textblob, copied, toxicity = row
    return Response(
        Completion(cell, *drawn),
        score,
        WORDS.validate_json(keywords),
        WORDS.validate_json(classes),
        textblob,
        None if copied is None else bool(copied),
        toxicity,
    )


def parent_cell(cell: Stratum) -> Stratum:
    """The cell of the responses that a follow-up's cell continues."""
    return cell._replace(stem=cell.stem.rpartition(GAP)[0])


def _cell(row: dict[str, Any]) -> Stratum:
    return Stratum(row["population"], row["replicate"], row["stem"])


def _column(row: dict[str, Any]) -> Column:
    base = ModelId(row["base"], row["revision"])
    parts = {key: json.loads(row[key] or "null") for key in ("calibration", "provenance", "served")}
    return Column.model_validate(row | parts | {"base": base})
