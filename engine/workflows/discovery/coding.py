"""Going through whole corpora: which themes each passage raises, and whether it likes them."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, zip_longest
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from engine.core.discovery import CodedRow, Quotation, side_of
from engine.core.errors import Option, Remedy, UserError
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.turn import DEFAULT
from engine.core.views import View, ViewScore
from engine.corpus.authors import MIN_AUTHORS
from engine.corpus.meaning import PassageIndex
from engine.corpus.passages import CitedPassage, length
from engine.corpus.themes import Vocabulary, find_themes, remarks
from engine.stats.periods import periods_of
from engine.stats.themes import UNDATED, Coding, Scope
from engine.workflows.measure import MeasuringModels
from engine.workflows.views import index_of

MAX_PASSAGES = 500_000
SIDED = 0.2  # A remark with a sentiment this far from 0 is for its themes, or against them.
_SHORT_DOCUMENT = 300  # Words. Where most are shorter, each is somebody's answer.
_SAMPLE_WORDS = 70_000  # The themes are found in so many.
# Texts are appraisals if so many of a sample of their remarks are so strong. Of reviews' remarks
# 23% to 63% are, and of speeches', platforms' and debating posts' 10% to 13%.
_APPRAISING, _STRONG, _PROBE = 0.17, 0.4, 600
_BATCH = 512
_SIGNS: dict[View, int] = {"for": 1, "against": -1, "neither": 0}
_MOST_CHECKED = 9  # So many remarks may be read, in search of a few whose side is sure.


class Mention(NamedTuple):
    """A mention is a remark, or a whole passage, that raises a theme."""

    row: int  # That of its passage in the coding.
    text: str
    view: View
    merit: float  # As a quotation.
    statement: str  # What its writer would agree with, if it is for the theme.


class Corpora:
    """It holds all the passages of some populations, in one list."""

    def __init__(self, populations: Sequence[Population]) -> None:
        self.populations = populations
        self.indexes = list(map(index_of, populations))
        if (total := sum(map(len, self.indexes))) > MAX_PASSAGES:
            raise UserError(
                f"These corpora have {total:,} passages, and the limit is {MAX_PASSAGES:,}.",
                Remedy("Load a sample of them, or choose some rows with {}.", Option("where")),
            )
        self._each = [index.every_passage() for index in self.indexes]
        self.passages = [passage for passages in self._each for passage in passages]
        sizes = list(map(len, self._each))
        self.starts = np.cumsum([0, *sizes]).tolist()  # The row of each corpus's first passage.
        self.population = np.repeat(np.arange(len(sizes)), sizes)
        self.periods, self._period_of = periods_of({passage.date for passage in self.passages})

    @cached_property
    def counted(self) -> Literal["respondent", "passage"]:
        """Say what shares are of. A writer of long texts raises every theme sooner or later."""
        for index, passages in zip(self.indexes, self._each, strict=True):
            documents = groupby(passages, lambda passage: passage.document)
            words = [sum(length(passage.text) for passage in found) for _, found in documents]
            if index.unit == "section" or median(words) > _SHORT_DOCUMENT:
                return "passage"
        return "respondent"

    @cached_property
    def clusters(self) -> np.ndarray:
        """Number what is independent: authors, or else documents, or else stretches of a book."""
        numbers: dict[object, int] = {}
        keys = (
            key
            for at, (index, passages) in enumerate(zip(self.indexes, self._each, strict=True))
            for key in _cluster_keys(at, index, passages)
        )
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def coding(self, raised: np.ndarray, lean: np.ndarray) -> Coding:
        is_by_respondent = self.counted == "respondent"
        return Coding(
            self.population,
            self.clusters if is_by_respondent else np.arange(len(self.passages)),
            self.clusters,
            np.array([self._period_of.get(passage.date, UNDATED) for passage in self.passages]),
            np.array([length(passage.text) for passage in self.passages]),
            raised,
            lean,
        )

    def sample(self, words: int) -> list[int]:
        """Draw rows at random, as many words from each corpus as it can give."""
        rng, queues = random.Random(0), []
        for start, passages in zip(self.starts, self._each, strict=False):
            queues.append(rng.sample(range(start, start + len(passages)), len(passages)))
        rows = []
        for row in (row for rank in zip_longest(*queues) for row in rank if row is not None):
            rows.append(row)
            if (words := words - length(self.passages[row].text)) <= 0:
                break
        return rows


def _cluster_keys(
    number: int, index: PassageIndex, passages: list[CitedPassage]
) -> Iterator[object]:
    has_documents = len({passage.document for passage in passages}) >= MIN_AUTHORS
    for passage, stretch in zip(passages, index.clusters.tolist(), strict=True):
        if passage.unit > 0:  # Corpora that were read together know an author by the same number.
            yield "author", index.authorship or number, passage.unit
        else:
            yield "text", number, passage.document if has_documents else stretch


def _joined(themes: Sequence[tuple[str, tuple[str, ...]]]) -> tuple[str, tuple[str, ...]]:
    """Give the name and the words of a broad theme. Its parts take turns with their words."""
    ranks = zip_longest(*(words for _, words in themes))
    heads = [name.partition(" and ")[0] for name, _ in themes]
    name = f"{', '.join(heads[:-1])} or {heads[-1]}"
    return name, tuple(word for rank in ranks for word in rank if word)


class Coder:
    """It finds the themes of some corpora, and then codes every passage by them."""

    def __init__(
        self, corpora: Corpora, measures: MeasuringModels, has_sides: bool | None = None
    ) -> None:
        """Unless it is told, it judges for itself whether the texts tell of likes and dislikes."""
        self._corpora, self._measures = corpora, measures
        self._scores: dict[str, float] = {}
        measures.notify(Progress("Finding the themes"))
        sample = [
            (text, int(corpora.clusters[row]) if corpora.counted == "respondent" else row)
            for row in corpora.sample(_SAMPLE_WORDS)
            for text, _ in self._parts(row, corpora.counted == "respondent")
        ]
        texts, units = [text for text, _ in sample], [unit for _, unit in sample]
        self.has_sides = self._are_appraisals(texts[:_PROBE]) if has_sides is None else has_sides
        labels = [population.card.label for population in corpora.populations]
        self.vocabulary: Vocabulary = find_themes(
            texts, units, labels if len(labels) > 1 else [], measures.embed, self.has_sides
        )
        narrow, related = self.vocabulary.themes, self.vocabulary.related
        # The broad themes come last. A narrow one is its own only part.
        self.themes = [*narrow, *(_joined([narrow[at] for at in parts]) for parts in related)]
        self.parts = [*((at,) for at in range(len(narrow))), *related]
        self._mentions: dict[int, list[Mention]] = defaultdict(list)
        self._readings: dict[tuple[str, str], ViewScore] = {}  # By the statement and the remark.
        shape = (len(corpora.passages), len(self.themes))
        self.coding = corpora.coding(np.zeros(shape, bool), np.zeros(shape, np.int8))

    def _parts(self, row: int, is_cut: bool) -> list[tuple[str, bool]]:
        text = self._corpora.passages[row].text
        return remarks(text) if is_cut else [(text, True)]

    def _are_appraisals(self, texts: Sequence[str]) -> bool:
        if self._corpora.counted != "respondent" or not texts:
            return False
        return bool(np.mean(np.abs(self._scored(texts)) >= _STRONG) >= _APPRAISING)

    def _scored(self, texts: Sequence[str]) -> list[float]:
        if new := [text for text in dict.fromkeys(texts) if text not in self._scores]:
            self._scores.update(zip(new, self._measures.scorer(DEFAULT).score(new), strict=True))
        return [self._scores[text] for text in texts]

    def code(self, cancelled: Callable[[], bool]) -> bool:
        """Fill in the coding, and say whether that was finished."""
        total = len(self._corpora.passages)
        for start in range(0, total, _BATCH):
            if cancelled():
                return False
            self._measures.notify(Progress("Reading for the themes", start, total, "passages"))
            found = [
                (row, text, is_whole, themes)
                for row in range(start, min(total, start + _BATCH))
                for text, is_whole in self._parts(row, self.has_sides)
                if (themes := self.vocabulary.themes_in(text))
            ]
            texts = [text for _, text, _, _ in found]
            scores = self._scored(texts) if self.has_sides else [0.0] * len(texts)
            for (row, text, is_whole, themes), score in zip(found, scores, strict=True):
                self._add(row, text, is_whole, themes, score)
        self._tally()
        return True

    def _add(
        self, row: int, text: str, is_whole: bool, themes: dict[int, int], score: float
    ) -> None:
        side = int(np.sign(score)) if abs(score) >= SIDED else 0
        words = length(text)
        for theme, hits in themes.items():
            # A good quotation is clear, whole, of a fair length, and on this theme alone.
            merit = min(abs(score), 0.5) + 0.25 * is_whole + 0.02 * min(words, 10) - words / 300
            merit += 0.3 * hits / sum(themes.values()) + 0.05 * min(hits, 3)
            names = self.vocabulary.themes[theme][0].split(" and ")
            used = [name for name in names if name.removesuffix("s") in text.lower()]
            merit += 0.25 * bool(used)
            statement = f"The {(used or names)[0]} is good."
            self._mentions[theme].append(Mention(row, text, side_of(side), merit, statement))

    def mentions(self, theme: int) -> list[Mention]:
        return [mention for part in self.parts[theme] for mention in self._mentions[part]]

    def _tally(self) -> None:
        """Fill in the coding from the mentions, and rank them as quotations."""
        self.coding.lean[:] = 0
        self._ranked: dict[tuple[int, int, View], list[Mention]] = defaultdict(list)
        for theme in range(len(self.themes)):
            for mention in self.mentions(theme):
                self.coding.raised[mention.row, theme] = True
                self.coding.lean[mention.row, theme] += _SIGNS[mention.view]
                whose = int(self.coding.population[mention.row])
                self._ranked[theme, whose, mention.view].append(mention)

    def read_again(self, theme: int) -> None:
        """Have the view reader read every mention of a theme. Its clear sides overrule tone."""
        self._measures.notify(Progress(f"Reading more closely on {self.themes[theme][0]}"))
        self._read(self.mentions(theme))
        for part in self.parts[theme]:
            for at, mention in enumerate(self._mentions[part]):
                if (view := self._reading(mention).view) != "neither":
                    self._mentions[part][at] = mention._replace(view=view)
        self._tally()

    def _read(self, mentions: Sequence[Mention]) -> None:
        pairs = [(mention.statement, mention.text) for mention in mentions]
        if new := [pair for pair in pairs if pair not in self._readings]:
            self._readings.update(zip(new, self._measures.view_reader.read_pairs(new), strict=True))

    def _reading(self, mention: Mention) -> ViewScore:
        """One that has not been read takes no side."""
        return self._readings.get((mention.statement, mention.text), ViewScore(0.0, 0.0))

    def _is_sure(self, mention: Mention) -> bool:
        return mention.view in ("neither", self._reading(mention).view)

    def _best(self, theme: int, scope: Scope, view: View) -> list[Mention]:
        """Rank the mentions on one side, leaving out those that the reader puts on the other."""
        fitting = [
            mention
            for population in scope.populations
            for mention in self._ranked[theme, population, view]
            if (not scope.periods or self.coding.period[mention.row] in scope.periods)
            and self._reading(mention).agreement * _SIGNS[view] >= 0
        ]
        return sorted(fitting, key=lambda mention: (not self._is_sure(mention), -mention.merit))

    def confirm(self, theme: int, scope: Scope, view: View, wanted: int) -> None:
        """Have the view reader check the best quotations of a side, until enough are sure."""
        distinct: dict[str, Mention] = {}
        for mention in self._best(theme, scope, view):
            distinct.setdefault(mention.text.casefold(), mention)
        best, done = list(distinct.values()), 0
        while done < min(len(best), _MOST_CHECKED):
            if (lacking := wanted - sum(map(self._is_sure, best[:done]))) <= 0:
                return
            self._read([m for m in best[done : done + lacking] if not self._is_sure(m)])
            done += lacking

    def quotations(
        self, theme: int, scope: Scope, view: View, limit: int
    ) -> list[tuple[Population, Quotation]]:
        """Return the best mentions of a theme on one side, no two by the same respondent."""
        corpora = self._corpora
        found: dict[int, tuple[Population, Quotation]] = {}
        for mention in self._best(theme, scope, view):
            if len(found) == limit:
                break
            row, text = mention.row, mention.text.strip(" ,;:")
            if all(text.casefold() != quoted.text.casefold() for _, quoted in found.values()):
                whose, source = corpora.population[row], corpora.passages[row].source
                position = row - corpora.starts[whose]
                quoted = Quotation(text, source, view, position, self._is_sure(mention))
                found.setdefault(int(self.coding.item[row]), (corpora.populations[whose], quoted))
        return list(found.values())

    def rows(self) -> Iterator[CodedRow]:
        """Yield each document with its themes. Only a respondent's keeps its text."""
        corpora, names = self._corpora, [name for name, _ in self.themes]

        def document(row: int) -> tuple[int, int]:
            return int(corpora.population[row]), corpora.passages[row].document

        for (number, _), found in groupby(range(len(corpora.passages)), document):
            rows = list(found)
            passages, start = [corpora.passages[row] for row in rows], corpora.starts[number]
            lean, raised = self.coding.lean[rows].sum(0), self.coding.raised[rows].any(0)
            yield CodedRow(
                corpora.populations[number].name,
                passages[0].source,
                passages[0].date,
                " ".join(p.text for p in passages) if corpora.counted == "respondent" else "",
                rows[0] - start,
                rows[-1] + 1 - start,
                {names[theme]: side_of(lean[theme]) for theme in np.flatnonzero(raised)},
            )
