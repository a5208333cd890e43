"""Insights from groups' real texts, with no model to speak for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from engine.analysis.sentiment import load_scorer, measure_of
from engine.analysis.terms import class_terms, terms
from engine.analysis.words import ClassMatcher
from engine.corpus.reading import Group
from engine.errors import UserError
from engine.evidence.frequencies import EVERY, Frequencies
from engine.evidence.indexing import count_terms, sentences_of
from engine.evidence.passages import Passage
from engine.insights.clustered import Ratio, compare
from engine.insights.families import Family, Pooled, candidates, subject
from engine.insights.findings import SHARE_KINDS, Insight, Kind, Source
from engine.insights.ranking import ranked
from engine.insights.rows import CLASS
from engine.insights.statistics import Differences
from engine.insights.study import ERROR_RATE
from engine.progress import Report
from engine.text import counted, listed
from engine.turn import Analysis, Classes

MAX_GROUPS, MIN_WORDS = 30, 150
_MIN_EXPECTED = 5  # Sentences with a term, in the smaller group if the two were alike.
_MIN_CLUSTERS = 8  # Independent documents behind a mean sentiment.
_BY_LENGTH = 0.5


@dataclass
class Profile:
    """One group's figures."""

    label: str
    documents: int
    words: int
    frequencies: Frequencies = field(repr=False)

    @property
    def sentences(self) -> int:
        return int(self.frequencies.sizes.sum())

    def mood(self) -> str:
        found = self.frequencies.of([[EVERY]])
        ratio = Ratio.of(found.sentiment, found.scored)
        margin = f" ±{ratio.margin(ERROR_RATE)[0]:.2f}" if ratio.clusters[0] > 1 else ""
        return f"{ratio.value[0]:+z.2f}{margin}"


@dataclass(frozen=True)
class Comparison:
    profiles: list[Profile]
    insights: list[Insight]  # Folded, best first. Their populations are the groups' labels.
    scorer: str
    note: str


def _comparable(groups: Sequence[Group]) -> list[Group]:
    kept = [group for group in groups if group.words >= MIN_WORDS]
    if len(kept) < 2:
        raise UserError(
            f"Comparing takes two groups of at least {MIN_WORDS} words, and there is "
            f"{'one' if kept else 'none'}. Name the column that holds them with --group-column."
        )
    if len(kept) > MAX_GROUPS:
        raise UserError(f"There are {len(kept):,} groups. Choose up to {MAX_GROUPS} with --group.")
    return kept


def compare_groups(
    groups: Sequence[Group], analysis: Analysis, device: str, report: Report
) -> Comparison:
    """Each pair of groups. A finding must hold within its pair, and over all the pairs."""
    tested, classes = _comparable(groups), analysis.classes
    scorer = load_scorer(analysis.scorer, device, report)
    classes_in, measure = ClassMatcher(classes), measure_of(scorer.name)

    def keys_of(passage: Passage) -> set[str]:
        return terms(passage.text) | {CLASS + name for name in classes_in(passage.text)}

    profiles = [
        Profile(
            group.label,
            len(group.documents),
            group.words,
            count_terms(group.corpus(), keys_of, scorer.score, report, f"Measuring {group.label}"),
        )
        for group in tested
    ]
    labels = {profile.label: profile.label for profile in profiles}
    members = {name: class_terms(entries) for name, entries in classes.items()}
    source, pooled = Source("", (), "", labels, {}, members), Pooled(as_one=True)
    totals = {profile.label: profile.frequencies.totals() for profile in profiles}
    for a, b in combinations(profiles, 2):
        least = _MIN_EXPECTED * (a.sentences + b.sentences) / min(a.sentences, b.sentences)
        both = Counter(totals[a.label]) + Counter(totals[b.label])
        keys = sorted(key for key, total in both.items() if key and total >= least)
        named = [key for key in keys if key.startswith(CLASS)]
        mined = [key for key in keys if not key.startswith(CLASS)]
        pair = _Pair(source, measure, a, b)
        pooled.add(
            [
                Family("classes", *pair.test([EVERY], ("sentiment", "sentiment"))),
                Family("classes", *pair.test(named, ("class", "keyword"))),
                Family("terms", *pair.test(mined, ("class", "keyword"))),
                Family("tones", *pair.test(keys, ("class-sentiment", "keyword-sentiment"))),
            ]
        )
    found = pooled.significant()
    notes = ["No difference is significant. Only more texts would help."] * (not found)
    if small := [group.label for group in groups if group.label not in labels]:
        more = [counted(len(small) - 5, "other")] * (len(small) > 5)
        notes.append(f"Under {MIN_WORDS} words, and not tested: {listed(small[:5] + more)}.")
    return Comparison(profiles, ranked(found), scorer.name, " ".join(notes))


class _Pair:
    def __init__(self, source: Source, measure: str, a: Profile, b: Profile) -> None:
        self._source, self._measure, self._sides = source, measure, {a.label: a, b.label: b}

    def test(self, keys: list[str], kinds: tuple[Kind, Kind]) -> tuple[int, list[Insight]]:
        """The number of tests, and those that could be significant."""
        of_rates, ratios = kinds[0] in SHARE_KINDS, []
        for side in self._sides.values():
            found = side.frequencies.of([[key] for key in keys])
            parts = (
                (found.sentences, side.frequencies.sizes)
                if of_rates
                else (found.sentiment, found.scored)
            )
            ratios.append(Ratio.of(*parts))
        a, b = ratios
        enough, p, margin = compare(a, b, ERROR_RATE, of_rates=of_rates)
        if not of_rates:
            enough &= np.minimum(a.clusters, b.clusters) >= _MIN_CLUSTERS
        effect = a.value - b.value
        results = Differences(
            a.value, b.value, effect - margin, effect + margin, np.where(enough, p, 1), effect[None]
        )
        chosen = candidates(self._source, kinds, tuple(self._sides), keys, results, 1.0)
        return int(enough.sum()), [self._worded(insight) for *_, insight in chosen]

    def _worded(self, insight: Insight) -> Insight:
        (above, below), (upper, lower) = insight.populations, insight.values
        if insight.kind in SHARE_KINDS:
            insight.claim = (
                f"{above} mentions {subject(insight)} in {upper:.1%} of sentences, "
                f"{below} in {lower:.1%}"
            )
            longer, shorter = (
                side.words / side.sentences for side in map(self._sides.__getitem__, (above, below))
            )
            stretched = 1 - (1 - lower) ** (longer / shorter)
            insight.by_length = stretched - lower >= _BY_LENGTH * insight.effect
        else:
            where = f" where it mentions {subject(insight)}" * (insight.term is not None)
            insight.claim = (
                f"{above} has a higher mean {self._measure}{where} ({upper:+z.2f}) than "
                f"{below} ({lower:+z.2f})"
            )
        return insight


def quotations(
    groups: Sequence[Group], insights: Sequence[Insight], classes: Classes, limit: int
) -> list[list[Passage]]:
    """For each insight, the higher group's first sentences that hold its term."""
    found: list[list[Passage]] = [[] for _ in insights]
    classes_in = ClassMatcher(classes)
    for group in groups:
        wanted = [
            (insight, quoted)
            for insight, quoted in zip(insights, found, strict=True)
            if insight.term and insight.populations[0] == group.label
        ]
        for document in group.documents:
            if not (wanted := [entry for entry in wanted if len(entry[1]) < limit]):
                break
            for text in sentences_of([document]):
                held = terms(text), classes_in(text)
                for insight, quoted in wanted:
                    if insight.term in held[insight.is_class] and len(quoted) < limit:
                        quoted.append(Passage(document.id, text))
    return found
