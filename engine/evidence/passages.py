"""Full-text search of a corpus's sentences, by the terms that insights are made of."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from engine.errors import UserError

FILE = "sentences.sqlite"
_TABLES = """
    create table sentences (document text not null, text text not null);
    create virtual table search using fts5(
        terms, content = '', detail = none, tokenize = "ascii tokenchars '_-'''"
    );
"""


class Passage(NamedTuple):
    document: str
    text: str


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
    query = " AND ".join(f"({' OR '.join(_quoted(term) for term in group)})" for group in groups)
    if not groups or not all(groups):
        return []
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            rows = db.execute("select rowid from search(?) order by rowid", (query,)).fetchall()
            count = min(limit, len(rows))
            chosen = (rows[(2 * n + 1) * len(rows) // (2 * count)] for n in range(count))
            sql = "select document, text from sentences where rowid = ?"
            return [Passage(*db.execute(sql, row).fetchone()) for row in chosen]
    except sqlite3.Error as error:
        raise UserError(
            f'Cannot search {path}: {error}. "opmine-tui populations attach" makes it again.'
        ) from error


def _token(term: str) -> str:
    return term.replace(" ", "_")


def _quoted(term: str) -> str:
    return f'"{_token(term)}"'  # Terms hold letters, hyphens and apostrophes, and never a quote.
