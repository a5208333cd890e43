"""Search by meaning: the passages of a corpus that are on the subject of a statement or a topic."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from engine.core.errors import UserError
from engine.core.progress import Notify, ignore
from engine.core.views import Match, Unit
from engine.corpus.old_words import modernised
from engine.corpus.passages import CitedPassage
from engine.corpus.query import WORDS_WEIGHT, Query
from engine.corpus.splitting import MAX_CLUSTERS

Embed = Callable[[Sequence[str]], np.ndarray]  # It gives a unit vector for each text.

THRESHOLD = 0.45  # The relevance that a passage needs, in every corpus. `Query` says what that is.
# A small corpus has fewer passages that come near a subject by chance, and fewer to spare. So where
# some but under _ENOUGH pass the threshold, the nearest of the rest are added. They may lie _LOWER
# further below it for each halving of the corpus's size under _LARGE, but never below _LOWEST.
_ENOUGH, _LARGE, _LOWER, _LOWEST = 24, 3_000, 0.06, 0.25
_MOST_READ, _SAMPLE = 3_000, 1_000  # So many of the nearest are read, and a sample of the rest.
# Where vectors are compressed, passages are embedded again, a round at a time.
_ROUND, _MOST_CHECKED = 16, 48
_ESTIMATE_ERROR = 0.1
_MOST_KEPT = 5_000
_QUERIES = 64  # So many are compared with a corpus at a time.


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

    authorship: str
    is_exact: bool  # Whether its similarities are the model's own, and not estimates.

    @property
    def unit(self) -> Unit: ...

    @property
    def clusters(self) -> np.ndarray:
        """The cluster of each passage."""

    def passages(self, positions: Sequence[int]) -> list[CitedPassage]: ...

    def add_vectors(self, embed: Embed, notify: Notify) -> None:
        """Embed any passages that have no vector yet."""

    def similarities(self, queries: np.ndarray) -> np.ndarray:
        """Give the cosines [passage, query], for unit vectors [query, dimension]."""


def embed_passages(texts: Sequence[str], embed: Embed) -> np.ndarray:
    """Embed passages as every index does, with their old words put into today's English."""
    return embed(list(map(modernised, texts)))


class PassageIndex:
    """It finds the passages of one corpus by their meaning, and gives their context."""

    def __init__(self, store: PassageStore) -> None:
        self._store = store
        self._exact: dict[int, np.ndarray] = {}  # The vectors of passages that were embedded again.

    def __len__(self) -> int:
        return len(self._store.clusters)

    @property
    def unit(self) -> Unit:
        return self._store.unit

    @property
    def authorship(self) -> str:
        """It is the same for corpora whose authors' numbers mean the same people."""
        return self._store.authorship

    @property
    def clusters(self) -> np.ndarray:
        return self._store.clusters

    def every_passage(self) -> list[CitedPassage]:
        return self._store.passages(range(len(self)))

    def nearness(
        self, queries: np.ndarray, rank: int, embed: Embed, notify: Notify = ignore
    ) -> np.ndarray:
        """For many queries at once, give the cosine of the passage that is `rank`-th nearest."""
        self._store.add_vectors(embed, notify)
        rank, found = min(rank, len(self)), []
        for start in range(0, len(queries), _QUERIES):
            cosines = self._store.similarities(queries[start : start + _QUERIES])
            found.append(np.partition(cosines, -rank, axis=0)[-rank])
        return np.concatenate(found) + (0 if self._store.is_exact else _ESTIMATE_ERROR / 2)

    def search(self, query: str, embed: Embed, limit: int, notify: Notify = ignore) -> Search:
        """Find up to `limit` passages on the subject of a statement or a topic."""
        if not any(map(str.isalnum, query)):
            raise UserError("There is nothing to search for. Give a statement or a topic.")
        store, wanted = self._store, Query.of(query, embed)
        store.add_vectors(embed, notify)
        cosines = store.similarities(wanted.vectors)
        nearest = cosines.max(1)
        # Only the passages that their words could lift over the threshold are read for them.
        lowest = self._lowest_relevance()
        floor = lowest - WORDS_WEIGHT - (0 if store.is_exact else _ESTIMATE_ERROR)
        within_reach = np.flatnonzero(nearest >= floor)
        ranked = within_reach[np.argsort(-nearest[within_reach], kind="stable")]
        positions, unread = np.split(ranked, [_MOST_READ])
        passages = store.passages(positions.tolist())
        gains = wanted.gains([passage.text for passage in passages])
        relevance = (cosines[positions] + gains).max(1)
        if not store.is_exact:
            relevance = self._checked(relevance, positions, gains, wanted, embed)
        relevant = positions[relevance >= THRESHOLD]
        if len(unread):
            relevant = np.append(relevant, self._sampled(unread, cosines, wanted))
        matches: dict[str, Match] = {}
        for row in np.argsort(-relevance, kind="stable"):
            least = lowest if 0 < len(matches) < _ENOUGH else THRESHOLD
            if relevance[row] < least or len(matches) >= limit:
                break
            match = _match(passages[row], int(positions[row]), float(relevance[row]))
            matches.setdefault(match.text.casefold(), match)
        found, clusters = list(matches.values()), self._by_cluster(relevant)
        count = max(len(relevant), len(found))
        return Search(found, count, len(self), store.unit, store.authorship, clusters)

    def _lowest_relevance(self) -> float:
        halvings = max(0.0, math.log2(_LARGE / max(1, len(self))))
        return max(_LOWEST, THRESHOLD - _LOWER * halvings)

    def _checked(
        self,
        estimates: np.ndarray,
        positions: np.ndarray,
        gains: np.ndarray,
        query: Query,
        embed: Embed,
    ) -> np.ndarray:
        """Embed the most promising passages again, until they stop being relevant."""
        relevance, best = estimates.copy(), np.argsort(-estimates, kind="stable")
        for start in range(0, min(len(best), _MOST_CHECKED), _ROUND):
            rows, later = best[start : start + _ROUND], best[start + _ROUND :]
            vectors = self._exact_vectors(positions[rows].tolist(), embed)
            relevance[rows] = (vectors @ query.vectors.T + gains[rows]).max(1)
            # Estimates run low, and those of the next passages will be about as far out as these.
            relevance[later] = estimates[later] + (relevance[rows] - estimates[rows]).mean()
            if relevance[best[start:]].max() < THRESHOLD:
                break
        return relevance

    def _exact_vectors(self, positions: list[int], embed: Embed) -> np.ndarray:
        if len(self._exact) > _MOST_KEPT:
            self._exact = {}
        known = self._exact
        if new := [position for position in positions if position not in known]:
            texts = [passage.text for passage in self._store.passages(new)]
            known.update(zip(new, embed_passages(texts, embed), strict=True))
        return np.stack([known[position] for position in positions])

    def _sampled(self, unread: np.ndarray, cosines: np.ndarray, query: Query) -> np.ndarray:
        """Guess which of many passages are relevant, each by the words of one that is as near."""
        step = math.ceil(len(unread) / _SAMPLE)
        sample = self._store.passages(unread[::step].tolist())
        gains = query.gains([passage.text for passage in sample])
        relevance = (cosines[unread] + gains.repeat(step, 0)[: len(unread)]).max(1)
        return unread[relevance >= THRESHOLD]

    def _by_cluster(self, relevant: np.ndarray) -> list[tuple[int, int]]:
        clusters = self._store.clusters
        count = MAX_CLUSTERS if self._store.authorship else int(clusters.max()) + 1
        on_subject = np.bincount(clusters[relevant], minlength=count).tolist()
        return list(zip(on_subject, np.bincount(clusters, minlength=count).tolist(), strict=True))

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
