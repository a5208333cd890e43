"""Remembering what has been worked out of a session, so that it is not worked out again.

A process remembers the latest results. A large session also has them in a file beside it, which may
be deleted at any time. A result serves only while its responses and this program are unchanged.
"""

import hashlib
import io
import pickle
import sqlite3
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import fields
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import prompts
from engine.core.insight import Insight
from engine.core.turn import Turn
from engine.sessions import files
from engine.sessions.reader import SessionReader

T = TypeVar("T")

LARGE = 10_000  # A session with fewer responses is worked out in a second or two, and has no file.
_REMEMBERED = 128  # So many results are kept in a process.
_PAGE = 5_000  # Responses a query.
_RECORDS = ("engine.core.", "engine.stats.")  # The packages whose records a file may hold.
_RESPONSES = """
    select cast(group_concat(
        draw || text || tokens || ending || keywords || classes || quote(copied) || quote(sources)
        || quote((select value from scores where response = id and scorer = ?))
    ) as blob) as stored
    from responses where population = ? and replicate = ? and stem = ? and draw >= ? and draw < ?
"""
_PARTS_OF_AN_INSIGHT = attrgetter(*(field.name for field in fields(Insight)))

_remembered: dict[str, Any] = {}


class Memory:
    """This is the memory of one session's results."""

    def __init__(self, session: SessionReader) -> None:
        self._session = session

    def fingerprint(self, turns: Iterable[Turn], *conditions: object) -> str:
        """Sum up some turns, all that tests read of their responses, and anything else given."""
        digest = hashlib.sha1(repr(conditions).encode(errors="replace"), usedforsecurity=False)
        for turn in turns:
            digest.update(repr(turn).encode(errors="replace"))
            for cell, indices in turn.draws.items():
                for start in indices[::_PAGE]:
                    page = (*cell, start, min(start + _PAGE, indices.stop))
                    [row] = self._session.rows(_RESPONSES, turn.scorer, *page)
                    digest.update(row["stored"] or b"")
        return digest.hexdigest()

    def recall(self, name: str, fingerprint: str, work_out: Callable[[], T]) -> T:
        """Return a result, working it out only if need be. It replaces any other of its name."""
        result = _remembered.pop(fingerprint, None) or self._read(name, fingerprint)
        if result is None:
            result = work_out()
            self._write(name, fingerprint, result)
        _remembered[fingerprint] = result
        for oldest in list(_remembered)[:-_REMEMBERED]:
            _remembered.pop(oldest, None)
        return result

    @cached_property
    def _file(self) -> Path | None:
        is_large = self._session.response_count() >= LARGE
        return files.findings_file(self._session.path) if is_large else None

    def _read(self, name: str, fingerprint: str) -> Any:
        sql = "select result from results where name = ? and fingerprint = ?"
        for (stored,) in self._execute(sql, name, _program() + fingerprint) if self._file else ():
            with suppress(Exception):  # Damaged bytes can raise anything.
                return _RecordUnpickler(io.BytesIO(stored)).load()
        return None

    def _write(self, name: str, fingerprint: str, result: object) -> None:
        if self._file:
            pickler = pickle.Pickler(stored := io.BytesIO())
            # A frozen dataclass is several times slower to restore in the usual way.
            pickler.dispatch_table = {Insight: lambda i: (Insight, _PARTS_OF_AN_INSIGHT(i))}
            pickler.dump(result)
            sql = "replace into results values (?, ?, ?)"
            self._execute(sql, name, _program() + fingerprint, stored.getvalue())

    def _execute(self, sql: str, *values: object) -> list[Any]:
        """A file that cannot be used is passed over, and one that is damaged is removed."""
        assert self._file
        try:
            with closing(sqlite3.connect(self._file, timeout=1, isolation_level=None)) as db:
                db.executescript(
                    "pragma journal_mode = memory; pragma synchronous = off;"
                    "create table if not exists results (name primary key, fingerprint, result)"
                )
                return db.execute(sql, values).fetchall()
        except (sqlite3.OperationalError, sqlite3.DataError):
            return []
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self._file.unlink()
            return []


class _RecordUnpickler(pickle.Unpickler):
    """This makes only our own plain records, so that a file from elsewhere can run nothing."""

    def find_class(self, module: str, name: str) -> Any:
        found = vars(sys.modules[module]).get(name) if module.startswith(_RECORDS) else None
        is_record = hasattr(found, "_fields") or hasattr(found, "__dataclass_fields__")
        if not (isinstance(found, type) and is_record and found.__module__ == module):
            raise pickle.UnpicklingError(f"{module}.{name} is not a record.")
        return found


@cache
def _program() -> str:
    """Sum up the code and the word lists, since any change to them may change a result."""
    code, lists = Path(__file__).parents[1], Path(prompts.__file__).parent
    sources = sorted([*code.rglob("*.py"), *lists.glob("*.toml")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
