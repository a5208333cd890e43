"""The SQLite file that holds the passages of a user's corpus, and a vector for each."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.core.errors import UserError
from engine.core.paths import draft_of
from engine.core.progress import Notify, Progress, ignore
from engine.core.views import Unit
from engine.corpus.document import Corpus
from engine.corpus.meaning import Embed, embed_passages
from engine.corpus.passages import (
    Authorship,
    CitedPassage,
    clusters_of_units,
    passages_in,
    unit_of,
)
from engine.corpus.search import ATTACH_AGAIN

_TABLES = """
    create table passages (
        position integer primary key, source text, text text, document integer, unit integer,
        date text
    );
    create table corpus (unit text, authorship text, clusters blob);
    create table vectors (start integer primary key, block blob);
"""
_BLOCK = 1024  # Passages are embedded, stored and compared so many at a time.
_STEPS = 360  # A vector is stored in whole multiples of 1 / _STEPS, a byte for each number.
_WAIT_SECONDS = 60  # For another process that is adding vectors to the same file.


def write_passages(corpus: Corpus, authorship: Authorship, path: Path) -> None:
    """Write a corpus's passages, as yet without vectors. The file appears once it is whole."""
    draft = draft_of(path)
    try:
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(f"pragma journal_mode = off; {_TABLES}")
            rows = ((at, *passage) for at, passage in enumerate(passages_in(corpus, authorship)))
            db.executemany("insert into passages values (?, ?, ?, ?, ?, ?)", rows)
            units = (unit for (unit,) in db.execute("select unit from passages order by position"))
            of_authors = authorship.clusters if corpus.authors else None
            clusters = clusters_of_units(units, of_authors, corpus.unordered)
            facts = (unit_of(corpus), authorship.name, clusters.tobytes())
            db.execute("insert into corpus values (?, ?, ?)", facts)
            db.commit()
        draft.replace(path)
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error
    finally:
        draft.unlink(missing_ok=True)


class PassageFile:
    """It reads the file. Any thread may use it, since each call has a connection of its own."""

    is_exact = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._connected() as db:
            [(unit, authorship, clusters)] = db.execute("select * from corpus")
            self.clusters = np.frombuffer(clusters, np.uint8)
        self.unit: Unit = unit
        self.authorship: str = authorship

    def passages(self, positions: Sequence[int]) -> list[CitedPassage]:
        sql = "select * from passages where position = ?"
        with self._connected() as db:
            return [CitedPassage(*db.execute(sql, (at,)).fetchone()[1:]) for at in positions]

    def add_vectors(self, embed: Embed, notify: Notify = ignore) -> None:
        """Embed the passages that have no vector yet. An interrupted run loses one block."""
        total = len(self.clusters)
        with self._connected() as db:
            stored = {start for (start,) in db.execute("select start from vectors")}
        for start in sorted(set(range(0, total, _BLOCK)) - stored):
            notify(Progress("Indexing the passages by meaning", start, total, "passages"))
            passages = self.passages(range(start, min(start + _BLOCK, total)))
            vectors = embed_passages([passage.text for passage in passages], embed)
            block = np.rint(vectors * _STEPS).clip(-127, 127).astype(np.int8).tobytes()
            with self._connected("rw") as db, db:
                db.execute("insert or replace into vectors values (?, ?)", (start, block))

    def similarities(self, queries: np.ndarray) -> np.ndarray:
        scaled = (queries.T / _STEPS).astype(np.float32)
        return np.concatenate([block.astype(np.float32) @ scaled for block in self._blocks])

    @cached_property
    def _blocks(self) -> list[np.ndarray]:
        total = len(self.clusters)
        with self._connected() as db:
            return [
                np.frombuffer(block, np.int8).reshape(min(_BLOCK, total - start), -1)
                for start, block in db.execute("select start, block from vectors order by start")
            ]

    @contextmanager
    def _connected(self, mode: str = "ro") -> Iterator[sqlite3.Connection]:
        address = f"{self._path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _WAIT_SECONDS, uri=True)) as db:
                yield db
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise UserError(f"Cannot use {self._path}: {error}.", ATTACH_AGAIN) from error
