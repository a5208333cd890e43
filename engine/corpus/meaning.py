"""Search by meaning: the passages of a corpus that are on the subject of a statement or a topic."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from engine.core.progress import Notify, ignore
from engine.core.views import Match, Unit
from engine.corpus.passages import CitedPassage
from engine.corpus.splitting import MAX_CLUSTERS

Embed = Callable[[Sequence[str]], np.ndarray]  # It gives a unit vector for each text.

THRESHOLD = 0.4


class Search(NamedTuple):
    """A search gives the best passages on a subject, and says how many more the corpus has."""

    matches: list[Match]  # They are all relevant, the best comes first, and no text comes twice.
    relevant: int  # How many passages of the whole corpus are. It is an estimate if they are many.
    passages: int  # How many the corpus has in all.
    unit: Unit
    authorship: str  # It is the same for corpora whose authors' numbers mean the same people.
    clusters: list[tuple[int, int]]  # The relevant passages, and all, of each cluster of units.


class PassageStore(Protocol):
    """A corpus's passages and their vectors are kept in one of these."""

    unit: Unit
    authorship: str
    clusters: np.ndarray  # The cluster of each passage.
    is_exact: bool  # Whether its similarities are the model's own, and not estimates.

    def passages(self, positions: Sequence[int]) -> list[CitedPassage]: ...

    def add_vectors(self, embed: Embed, notify: Notify) -> None:
        """Embed any passages that have no vector yet."""

    def similarities(self, queries: np.ndarray) -> np.ndarray:
        """Give the cosines [passage, query], for unit vectors [query, dimension]."""


def embed_passages(texts: Sequence[str], embed: Embed) -> np.ndarray:
    return embed(texts)


class PassageIndex:
    """It finds the passages of one corpus by their meaning, and gives their context."""

    def __init__(self, store: PassageStore) -> None:
        self._store = store

    def __len__(self) -> int:
        return len(self._store.clusters)

    def search(self, query: str, embed: Embed, limit: int, notify: Notify = ignore) -> Search:
        """Find up to `limit` passages on the subject of a statement or a topic."""
        store = self._store
        store.add_vectors(embed, notify)
        relevance = store.similarities(embed([query]))[:, 0]
        relevant = np.flatnonzero(relevance >= THRESHOLD)
        best = relevant[np.argsort(-relevance[relevant], kind="stable")][: 4 * limit].tolist()
        matches: dict[str, Match] = {}
        for at, passage in zip(best, store.passages(best), strict=True):
            matches.setdefault(passage.text.casefold(), _match(passage, at, float(relevance[at])))
        count = MAX_CLUSTERS if store.authorship else int(store.clusters.max()) + 1
        on_subject = np.bincount(store.clusters[relevant], minlength=count).tolist()
        in_all = np.bincount(store.clusters, minlength=count).tolist()
        clusters = list(zip(on_subject, in_all, strict=True))
        found = list(matches.values())[:limit]
        return Search(found, len(relevant), len(self), store.unit, store.authorship, clusters)

    def context(self, position: int, around: int) -> list[Match]:
        """Give a passage with up to `around` neighbours on each side, within its document."""
        if not 0 <= position < len(self):
            return []
        positions = range(max(0, position - around), min(len(self), position + around + 1))
        passages = dict(zip(positions, self._store.passages(positions), strict=True))
        document = passages[position].document
        return [_match(near, at, 0.0) for at, near in passages.items() if near.document == document]


def _match(passage: CitedPassage, position: int, relevance: float) -> Match:
    return Match(passage.source, passage.text, position, passage.unit, relevance)
