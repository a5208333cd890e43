"""Full-text search of a corpus's sentences, by the terms that insights are made of."""

import sqlite3
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from engine.core.errors import Action, Remedy, UserError, with_remedy
from engine.core.turn import Passage
from engine.corpus.document import Document
from engine.corpus.terms import VERSION, former_lemma, has_changed, index_keys, lemma, search_key

ATTACH_AGAIN = Remedy("{} makes it again.", Action("populations attach"))

_NO_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation + "’‘“”–—…", " "))
_MOST_TRIED = 100
_TABLES = """
    create table sentences (document text not null, text text not null);
    create virtual table search using fts5(
        terms, content = '', detail = none, tokenize = "ascii tokenchars '_-'''"
    );
"""


class Quoted(NamedTuple):
    """These are the passages that one population's corpus gives as evidence."""

    population: str
    label: str
    passages: list[Passage] | None  # None if the corpus is not at hand.
    subject: str = ""  # What they had to be about.

    @property
    def excuse(self) -> str:
        if self.passages is None:
            return not_at_hand(self.population)
        about = f' on "{self.subject.rstrip(".")}"' if self.subject else ""
        return "" if self.passages else f"No sentence of the {self.label} corpus{about} holds it."


def not_at_hand(name: str) -> str:
    remedy = Remedy("{} adds it.", Action("populations attach", (name, "PATH")))
    return with_remedy("The corpus is not at hand.", remedy)


class IndexWriter:
    """It writes the index, a sentence at a time."""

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


class WordIndex:
    """It does what `search` does for texts in memory, and takes under a second to make.

    It knows only which texts have which spellings, so each text that it finds is read again.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._holders: dict[str, list[int]] = defaultdict(list)
        for at, text in enumerate(texts):
            for word in set(text.lower().translate(_NO_PUNCTUATION).split()):
                self._holders[word].append(at)

    def search(self, groups: Sequence[Sequence[str]], limit: int) -> list[int]:
        """Give the places of texts that hold a term of every group, spread evenly over all."""
        if not groups:
            return []
        holders = [set[int]().union(*map(self._may_hold, group)) for group in groups]
        candidates = sorted(set.intersection(*holders))
        wanted = [set(map(search_key, group)) for group in groups]
        count, found = min(limit, len(candidates)), []
        for part in range(count):
            start, stop = (at * len(candidates) // count for at in (part, part + 1))
            for at in candidates[start:stop][:_MOST_TRIED]:
                keys = index_keys(self._texts[at])
                if all(group & keys for group in wanted):
                    found.append(at)
                    break
        return found

    def _may_hold(self, term: str) -> set[int]:
        """A word may stand in any form that keeps its first letter. A phrase is as written."""
        words = term.lower().translate(_NO_PUNCTUATION).split()
        if len(words) != 1:
            return set.intersection(*({*self._holders.get(word, ())} for word in words or [""]))
        [word] = words
        forms = [form for form in self._holders if form[0] == word[0] and lemma(form) == word]
        return {at for form in (word, *forms) for at in self._holders.get(form, ())}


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
        raise UserError(f"Cannot search {path}: {error}.", ATTACH_AGAIN) from error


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
