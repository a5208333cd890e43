"""Insights from groups' real texts, with no model to speak for them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations

import numpy as np

from engine.core.comparison import GroupProfile, TextComparison
from engine.core.errors import Option, Remedy, UserError
from engine.core.insight import Insight, Kind, Origin, Score
from engine.core.progress import Notify, Progress
from engine.core.text import counted, listed
from engine.core.turn import Analysis, Classes, Passage
from engine.corpus.authors import MIN_AUTHORS
from engine.corpus.groups import Group, Reading
from engine.corpus.index import EVERY, Frequencies, count_terms, scoring_step, sentences_of
from engine.corpus.splitting import clusters_of, deal_authors, is_cut_into_runs
from engine.corpus.terms import class_terms, terms
from engine.measures.classes import ClassMatcher
from engine.measures.sentiment import Scorer, measure_of
from engine.stats.clustered import Ratio, Tested, compare_rates, compare_scores
from engine.stats.families import Family, Pooled, candidates
from engine.stats.ranking import ranked
from engine.stats.rows import CLASS
from engine.stats.statistics import Differences
from engine.stats.study import ERROR_RATE

MAX_GROUPS, MIN_WORDS = 30, 150
_MIN_EXPECTED = 5  # Sentences with a term, in the smaller group if the two were alike.
_MIN_CLUSTERS = 8  # Authors or documents behind a term's mean sentiment.
_QUOTATIONS = 2  # Under each insight.
_NAMED = 5  # Groups that a note names.


@dataclass
class Profile:
    """One group's figures."""

    label: str
    documents: int
    words: int
    authors: int  # It is 0 where they are not known.
    frequencies: Frequencies = field(repr=False)

    @property
    def sentence_length(self) -> float:
        return self.words / self.sentences

    @property
    def clause_length(self) -> float:
        scored = float(self.frequencies.of([[EVERY]]).scored.sum())
        return self.words / (scored * scoring_step(self.words))

    def scores(self, keys: Sequence[str]) -> Ratio:
        found = self.frequencies.of([[key] for key in keys])
        return Ratio.of(found.sentiment, found.scored)

    def rates(self, keys: Sequence[str]) -> Ratio:
        found = self.frequencies.of([[key] for key in keys])
        return Ratio.of(found.sentences, self.frequencies.sizes)

    @property
    def sentences(self) -> int:
        return int(self.frequencies.sizes.sum())

    def record(self, measure: str) -> GroupProfile:
        ratio = self.scores([EVERY])
        margin = float(ratio.margin(ERROR_RATE)[0]) if ratio.clusters[0] > 1 else None
        score = Score(float(ratio.value[0]), margin, measure)
        return GroupProfile(
            self.label, self.documents, self.words, self.authors, self.sentences, score
        )


def _large_enough(reading: Reading) -> list[Group]:
    kept = [group for group in reading.groups if group.words >= MIN_WORDS]
    if len(kept) < 2 and reading.refused:
        raise UserError(" ".join([*reading.refusals(), "That leaves nothing to compare."]))
    if len(kept) < 2:
        raise UserError(
            f"Comparing takes two groups of at least {MIN_WORDS} words, and there is "
            f"{'one' if kept else 'none'}.",
            Remedy("Name the column that holds them with {}.", Option("group_column")),
        )
    if len(kept) > MAX_GROUPS:
        raise UserError(
            f"There are {len(kept):,} groups.",
            Remedy(f"Choose up to {MAX_GROUPS} with {{}}.", Option("group")),
        )
    return kept


def compare_groups(
    reading: Reading, analysis: Analysis, scorer: Scorer, turn_number: int, notify: Notify
) -> TextComparison:
    """Each pair of groups. A finding must hold within its pair, and over all the pairs."""
    groups = _large_enough(reading)
    profiles = _profiles(groups, analysis.classes, scorer, notify)
    labels = {profile.label: profile.label for profile in profiles}
    members = {name: class_terms(entries) for name, entries in analysis.classes.items()}
    source = Origin(
        "texts", (turn_number,), labels, members=members, measure=measure_of(scorer.name)
    )
    pooled = Pooled(as_one=True)
    testable = [
        (profile, group.words_by_author.keys())
        for profile, group in zip(profiles, groups, strict=True)
        if not _has_too_few_authors(group)
    ]
    totals = {profile.label: Counter(profile.frequencies.totals()) for profile, _ in testable}
    for (a, authors_of_a), (b, authors_of_b) in combinations(testable, 2):
        least = _MIN_EXPECTED * (a.sentences + b.sentences) / min(a.sentences, b.sentences)
        both = totals[a.label] + totals[b.label]
        keys = sorted(key for key, total in both.items() if key and total >= least)
        paired = not authors_of_a.isdisjoint(authors_of_b)
        pooled.add(_Pair(source, a, b, paired).families(keys))
    found = pooled.significant()
    notes = list(_notes(reading.groups, [authors for _, authors in testable], bool(found)))
    insights = _with_quotations(ranked(found), groups, analysis.classes)
    records = tuple(profile.record(source.measure) for profile in profiles)
    return TextComparison(records, insights, scorer.name, " ".join(notes))


def _has_too_few_authors(group: Group) -> bool:
    return 0 < group.authors < MIN_AUTHORS


def _profiles(
    groups: Sequence[Group], classes: Classes, scorer: Scorer, report: Notify
) -> list[Profile]:
    classes_in = ClassMatcher(classes)

    def keys_of(text: str) -> set[str]:
        return terms(text) | {CLASS + name for name in classes_in(text)}

    corpora = [group.corpus() for group in groups]
    dealt, profiles = deal_authors(corpora), []
    for group, corpus in zip(groups, corpora, strict=True):

        def progress(done: int, total: int, label: str = group.label) -> None:
            report(Progress(f"Measuring {label}", done, total, "words"))

        counts = count_terms(corpus, clusters_of(corpus, dealt), keys_of, scorer.score, progress)
        profiles.append(
            Profile(group.label, len(group.documents), group.words, group.authors, counts)
        )
    return profiles


def _notes(groups: Sequence[Group], tested: Sequence[Iterable[int]], found: bool) -> Iterator[str]:
    """Say what was not tested and why. `tested` holds the authors of each group that was."""
    if len(tested) > 1 and not found:
        more = "authors" if any(group.authors for group in groups) else "texts"
        yield f"No difference is significant. Only more {more} would help."
    large = [group for group in groups if group.words >= MIN_WORDS]
    if few := [group for group in large if _has_too_few_authors(group)]:
        named = _some([f"{group.label} ({counted(group.authors, 'author')})" for group in few])
        yield (
            f"{named} cannot be tested: it takes {MIN_AUTHORS} authors to tell a group's habits "
            "from a few people's."
        )
    if small := [group.label for group in groups if group.words < MIN_WORDS]:
        yield f"Under {MIN_WORDS} words, and not tested: {_some(small)}."
    memberships = Counter(chain.from_iterable(tested))
    if shared := sum(count > 1 for count in memberships.values()):
        yield f"The tests allow for the {counted(shared, 'author')} in more than one group."
    if found and (texts := [group.label for group in large if is_cut_into_runs(group.corpus())]):
        yield (
            f"With under {MIN_AUTHORS} documents in {_some(texts)}, the findings describe those "
            "very texts, and not their writers' kind. To count people, take the file as the "
            "author column."
        )


def _some(names: list[str]) -> str:
    if len(names) <= _NAMED:
        return listed(names)
    return listed([*names[:_NAMED], counted(len(names) - _NAMED, "other")])


class _Pair:
    """The tests between two groups. They are `paired` if they have an author in common."""

    def __init__(self, source: Origin, a: Profile, b: Profile, paired: bool) -> None:
        self._source, self._measure, self._paired = source, source.measure, paired
        self._a, self._b = a, b

    def families(self, keys: list[str]) -> list[Family]:
        classes = [key for key in keys if key.startswith(CLASS)]
        words = [key for key in keys if not key.startswith(CLASS)]
        return [
            Family("classes", *self._scores([EVERY], ("sentiment", "sentiment"))),
            Family("classes", *self._mentions(classes)),
            Family("terms", *self._mentions(words)),
            Family("tones", *self._scores(keys, ("class-sentiment", "keyword-sentiment"))),
        ]

    def _mentions(self, keys: list[str]) -> tuple[int, list[Insight]]:
        a, b = self._a.rates(keys), self._b.rates(keys)
        longer = self._a.sentence_length / self._b.sentence_length
        tested = compare_rates(a, b, ERROR_RATE, longer, paired=self._paired)
        return self._candidates(keys, ("class", "keyword"), a, b, tested)

    def _scores(self, keys: list[str], kinds: tuple[Kind, Kind]) -> tuple[int, list[Insight]]:
        a, b = self._a.scores(keys), self._b.scores(keys)
        tested = compare_scores(a, b, ERROR_RATE, paired=self._paired)
        if keys != [EVERY]:
            undiluted = self._undiluted(a, b)
            tested = tested.also(compare_scores(*undiluted, ERROR_RATE, paired=self._paired))
            enough = np.minimum(a.clusters, b.clusters) >= _MIN_CLUSTERS
            tested = tested._replace(enough=tested.enough & enough)
        return self._candidates(keys, kinds, a, b, tested)

    def _undiluted(self, a: Ratio, b: Ratio) -> tuple[Ratio, Ratio]:
        if self._a.clause_length > self._b.clause_length:
            return _undiluted(a, self._a, b, self._b), b
        return a, _undiluted(b, self._b, a, self._a)

    def _candidates(
        self, keys: list[str], kinds: tuple[Kind, Kind], a: Ratio, b: Ratio, tested: Tested
    ) -> tuple[int, list[Insight]]:
        """Give the number of tests, and those that could be significant."""
        effect, p = a.value - b.value, np.where(tested.enough, tested.p, 1)
        low, high = effect - tested.margin, effect + tested.margin
        results = Differences(a.value, b.value, low, high, p, effect[None])
        names = (self._a.label, self._b.label)
        chosen = candidates(self._source, kinds, names, keys, results, 1.0)
        return int(tested.enough.sum()), [insight for *_, insight in chosen]


def _undiluted(scores: Ratio, long: Profile, others: Ratio, short: Profile) -> Ratio:
    """Undo the most that length could do to the scores of terms in the `long` group's clauses.

    The other words of a long clause pull its score towards the group's mean. The pull is reckoned
    as if each such clause were several of the `short` group's, drawn at random and run together.
    """
    times, overall = long.clause_length / short.clause_length, long.scores([EVERY])
    share = np.clip(others.size / short.scores([EVERY]).size, 1e-9, 0.99)
    dilution = (1 - (1 - share) ** times) / (share * (1 - share) ** (times - 1))
    return scores.stretched(dilution, float(overall.value[0]))


def _with_quotations(
    insights: Sequence[Insight], groups: Sequence[Group], classes: Classes
) -> tuple[Insight, ...]:
    """Give each insight the first sentences of its higher group that hold its term."""
    found: dict[tuple[str, str], list[Passage]] = defaultdict(list)
    classes_in = ClassMatcher(classes)
    keys = [(i.populations[0], (CLASS if i.is_class else "") + (i.term or "")) for i in insights]
    for group in groups:
        wanted = {key for label, key in keys if label == group.label and key}
        for document in group.documents:
            if not wanted:
                break
            for text in sentences_of([document]):
                for key in wanted & (terms(text) | {CLASS + name for name in classes_in(text)}):
                    found[group.label, key].append(Passage(document.id, text))
                    if len(found[group.label, key]) == _QUOTATIONS:
                        wanted.remove(key)
    return tuple(
        replace(insight, quotations=tuple(found[key]))
        for insight, key in zip(insights, keys, strict=True)
    )
