"""Full-text search of a corpus's sentences, by the terms that insights are made of."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from engine.core.errors import UserError
from engine.core.turn import Passage
from engine.corpus.document import Document
from engine.corpus.terms import VERSION, former_lemma, has_changed, index_keys, search_key

_TABLES = """
    create table sentences (document text not null, text text not null);
    create virtual table search using fts5(
        terms, content = '', detail = none, tokenize = "ascii tokenchars '_-'''"
    );
"""


class Quoted(NamedTuple):
    population: str
    label: str
    passages: list[Passage] | None  # None if the corpus is not at hand.

    @property
    def excuse(self) -> str:
        if self.passages is None:
            return not_at_hand(self.population)
        return "" if self.passages else f"No sentence of the {self.label} corpus holds it."


def not_at_hand(name: str) -> str:
    return f'The corpus is not at hand. "opmine-tui populations attach {name} PATH" adds it.'


class IndexWriter:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path)
        self._db.executescript(f"pragma journal_mode = off; {_TABLES}")
        self._db.execute(f"pragma user_version = {VERSION}")

    def add(self, passage: Passage, terms: Iterable[str]) -> None:
        row = self._db.execute("insert into sentences values (?, ?)", passage).lastrowid
        tokens = " ".join(sorted(map(_token, terms)))
        self._db.execute("insert into search (rowid, terms) values (?, ?)", (row, tokens))

    def close(self) -> None:
        self._db.commit()
        self._db.close()


def search(path: Path, groups: Sequence[Sequence[str]], limit: int) -> list[Passage]:
    """Sentences that hold a term of every group, spread evenly over the corpus.

    The best matches by rank would be the shortest, and no fair picture of how it uses a word.
    """
    if not groups or not all(groups):
        return []
    with _reading(path) as db:
        [version] = db.execute("pragma user_version").fetchone()
        if version == VERSION or not any(map(has_changed, chain.from_iterable(groups))):
            rows = _rows(db, [list(map(search_key, group)) for group in groups])
        else:
            rows = _rows_of_old_index(db, groups)
        count = min(limit, len(rows))
        chosen = (rows[(2 * n + 1) * len(rows) // (2 * count)] for n in range(count))
        sql = "select document, text from sentences where rowid = ?"
        return [Passage(*db.execute(sql, row).fetchone()) for row in chosen]


def every_sentence(path: Path) -> Iterator[str]:
    with _reading(path) as db:
        for (text,) in db.execute("select text from sentences"):
            yield text


def documents_in(path: Path) -> Iterator[Document]:
    """Put the documents together again, as far as an index can: it has no authors or paragraphs."""
    with _reading(path) as db:
        rows = db.execute("select document, text from sentences order by rowid")
        for name, held in groupby(rows, lambda row: row[0]):
            yield Document(name, (" ".join(text for _, text in held),))


def size(path: Path) -> int:
    """The number of characters in all the sentences."""
    with _reading(path) as db:
        return int(db.execute("select total(length(text)) from sentences").fetchone()[0])


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise UserError(
            f'Cannot search {path}: {error}. "opmine-tui populations attach" makes it again.'
        ) from error


def _rows(db: sqlite3.Connection, groups: Sequence[Sequence[str]]) -> list[tuple[int]]:
    if not groups:
        return db.execute("select rowid from sentences order by rowid").fetchall()
    query = " AND ".join(f"({' OR '.join(map(_quoted, group))})" for group in groups)
    return db.execute("select rowid from search(?) order by rowid", (query,)).fetchall()


def _rows_of_old_index(db: sqlite3.Connection, groups: Sequence[Sequence[str]]) -> list[tuple[int]]:
    """An index of version 1 narrows the search where it can, and each sentence is read again."""
    former = [[former_lemma(t) if has_changed(t) else t for t in group] for group in groups]
    wanted = [set(map(search_key, group)) for group in groups]
    found = []
    for row in _rows(db, [group for group in former if all(group)]):
        [text] = db.execute("select text from sentences where rowid = ?", row).fetchone()
        keys = index_keys(text)
        if all(group & keys for group in wanted):
            found.append(row)
    return found


def _token(term: str) -> str:
    return term.replace(" ", "_")


def _quoted(term: str) -> str:
    return f'"{_token(term)}"'  # No term holds a double quote.
