"""Samples of real sentences, whose errors are clustered by author or by document.

They serve to compare groups' texts, and to check an insight about responses against the corpora.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from engine.core.insight import ERROR_RATE, SHARE_KINDS, CorpusCheck, Insight, Score, Verdict
from engine.core.turn import DEFAULT, TOXIC
from engine.corpus.index import EVERY, Clustered, Frequencies, scoring_step
from engine.measures.sentiment import SENTIMENT
from engine.stats.compare import CLASS, Differences, Tested, key_of

_MIN_SENTENCES = 5  # For a mean sentiment, or between two corpora for a rate.
_MIN_EXPECTED = 5  # Sentences with a term, in the smaller sample if the two were alike.
_MIN_CLUSTERS = 8  # Authors or documents behind a term's mean sentiment.
_PER = 1_000  # A corpus check gives its rates for so many sentences.


class Ratio(NamedTuple):
    """For each key, this is Σ amounts / Σ sizes, with what each cluster adds to its error."""

    value: np.ndarray
    errors: np.ndarray  # [key, cluster]. Their squares add up to the variance.
    size: np.ndarray
    clusters: np.ndarray  # As many equal clusters as would tell as much.

    @classmethod
    def of(cls, amounts: np.ndarray, sizes: np.ndarray) -> Self:
        size, clusters = sizes.sum(-1), (sizes > 0).sum(-1)
        total = np.maximum(size, 1)
        value = amounts.sum(1) / total
        # Each residual is scaled for its cluster's own pull on the mean (Bell and McCaffrey's CR2).
        pull = sizes / total[..., None]
        residuals = (amounts - value[:, None] * sizes) / np.sqrt(np.maximum(1 - pull, 1e-9))
        effective = np.minimum(clusters, 1 / np.maximum((pull**2).sum(-1), 1e-9))
        return cls(value, residuals / total[..., None], size, effective)

    @property
    def variance(self) -> np.ndarray:
        return (self.errors**2).sum(1)

    def margin(self, alpha: float) -> np.ndarray:
        freedom = np.maximum(self.clusters - 1, 1)
        return special.stdtrit(freedom, 1 - alpha / 2) * np.sqrt(self.variance)

    def stretched(self, times: np.ndarray | float, around: float = 0.0) -> Self:
        """Return the same ratios, so many times as far from `around`."""
        value = around + times * (self.value - around)
        return self._replace(value=value, errors=np.asarray(times)[..., None] * self.errors)


def t_test(
    a: Ratio, b: Ratio, alpha: float, *, paired: bool, least_variance: np.ndarray | float = 0.0
) -> Differences:
    """Test the differences of ratios. If `paired`, a cluster holds the same authors in both."""
    variance = ((a.errors - b.errors) ** 2).sum(1) if paired else a.variance + b.variance
    error = np.sqrt(np.maximum(np.maximum(variance, least_variance), 1e-12))
    freedom, effect = np.minimum(a.clusters, b.clusters) - 1, a.value - b.value
    p = 2 * special.stdtr(np.maximum(freedom, 1), -np.abs(effect) / error)
    margin = special.stdtrit(np.maximum(freedom, 1), 1 - alpha / 2) * error
    p = np.where(freedom >= 1, p, 1)
    return Differences(a.value, b.value, effect - margin, effect + margin, p, effect[None])


def compare_rates(
    a: Ratio, b: Ratio, alpha: float, longer: float, *, paired: bool
) -> tuple[np.ndarray, Differences]:
    """Test shares of sentences, and mark the keys that have enough mentions to go on.

    Long sentences hold more of every term, and wordy ones hold fewer for their length. Those of `a`
    are `longer` times as long, and a difference must hold both by the sentence and by the word.
    """
    mentions = a.value * a.size + b.value * b.size
    # A corpus with no mention has no spread to measure, yet its rate is not known exactly.
    least = mentions / (a.size * b.size)
    by_sentence = t_test(a, b, alpha, paired=paired, least_variance=least)
    by_word = t_test(a, b.stretched(longer), alpha, paired=paired, least_variance=least * longer)
    return mentions >= _MIN_SENTENCES, _in_both(by_sentence, by_word)


def _in_both(first: Differences, second: Differences) -> Differences:
    """Ask that the differences of one test hold, with the same sign, in a second test too."""
    agree = np.sign(first.first - first.second) == np.sign(second.first - second.second)
    return first._replace(p=np.where(agree, np.maximum(first.p, second.p), 1))


def _only(enough: np.ndarray, keys: Sequence[str], results: Differences) -> Tested:
    kept = np.flatnonzero(enough).tolist()
    return [keys[at] for at in kept], Differences(*(part[..., kept] for part in results))


@dataclass(frozen=True)
class PassageSample:
    """This sample holds the counts and the scores of one corpus's sentences."""

    name: str
    frequencies: Frequencies
    words: int  # It is 0 where that is not known.
    authors: Set[int] = frozenset()
    # Stored statistics were made before the classes were chosen, and hold only terms. For them,
    # this gives the terms that stand for each class.
    members: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def sentences(self) -> int:
        return int(self.frequencies.sizes.sum())

    def rates(self, keys: Sequence[str]) -> Ratio:
        """Return the share of sentences that hold each key."""
        return Ratio.of(self._counts(keys).sentences, self.frequencies.sizes)

    def scores(self, keys: Sequence[str]) -> Ratio:
        """Return the mean score of the clauses that hold each key."""
        counts = self._counts(keys)
        return Ratio.of(counts.sentiment, counts.scored)

    def mean_score(self, measure: str) -> Score:
        ratio = self.scores([EVERY])
        margin = float(ratio.margin(ERROR_RATE)[0]) if ratio.clusters[0] > 1 else None
        return Score(float(ratio.value[0]), margin, measure)

    def common_keys(self, other: Self) -> list[str]:
        sizes = (self.sentences, other.sentences)
        least = _MIN_EXPECTED * sum(sizes) / min(sizes)
        a, b = self._totals, other._totals
        keys = (a.keys() | b.keys()) - {EVERY}
        return sorted(key for key in keys if a.get(key, 0) + b.get(key, 0) >= least)

    def compare_rates(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        a, b, paired = self.rates(keys), other.rates(keys), self._shares_authors(other)
        longer = self._sentence_length / other._sentence_length
        enough, results = compare_rates(a, b, alpha, longer, paired=paired)
        return _only(enough, keys, results)

    def compare_scores(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        """Test mean scores. A term's must also differ once the length of clauses is allowed for."""
        a, b, paired = self.scores(keys), other.scores(keys), self._shares_authors(other)
        results = t_test(a, b, alpha, paired=paired)
        enough = np.minimum(a.size, b.size) >= _MIN_SENTENCES
        if list(keys) != [EVERY]:
            enough &= np.minimum(a.clusters, b.clusters) >= _MIN_CLUSTERS
            if self._clause_length > other._clause_length:
                a = self._undiluted(a, other, b)
            else:
                b = other._undiluted(b, self, a)
            results = _in_both(results, t_test(a, b, alpha, paired=paired))
        return _only(enough, keys, results)

    def _counts(self, keys: Sequence[str]) -> Clustered:
        """Count keys in each cluster. A class that was not counted itself is its terms' sum."""
        members = {CLASS + name: terms for name, terms in self.members.items()}
        return self.frequencies.of([members.get(key, [key]) for key in keys])

    def _shares_authors(self, other: Self) -> bool:
        return not self.authors.isdisjoint(other.authors)

    @cached_property
    def _totals(self) -> dict[str, float]:
        return self.frequencies.totals()

    @property
    def _sentence_length(self) -> float:
        return self.words / self.sentences if self.words else 1.0

    @property
    def _clause_length(self) -> float:
        scored = float(self._counts([EVERY]).scored.sum())
        return self.words / (scored * scoring_step(self.words))

    def _undiluted(self, scores: Ratio, shorter: Self, shorter_scores: Ratio) -> Ratio:
        """Undo the most that length could do to the scores of terms in this sample's clauses.

        The other words of a long clause pull its score towards the sample's mean. The pull is
        reckoned as if each clause were several of the shorter sample's, run together at random.
        """
        times = self._clause_length / shorter._clause_length
        share = np.clip(shorter_scores.size / shorter.scores([EVERY]).size, 1e-9, 0.99)
        dilution = (1 - (1 - share) ** times) / (share * (1 - share) ** (times - 1))
        return scores.stretched(dilution, float(self.scores([EVERY]).value[0]))


def terms_of(insight: Insight) -> list[str]:
    """Return what to look for in a corpus: the term, a class's members, or else the topic."""
    if insight.term is not None:
        return insight.source.members.get(insight.term, []) if insight.is_class else [insight.term]
    coverage = insight.source.coverage
    known = [coverage[name] for name in insight.populations if name in coverage]
    return [min(known, key=lambda found: (found.sentences, found.word)).word if known else EVERY]


def with_corpus_checks(
    insights: Sequence[Insight], corpora: Sequence[PassageSample | None]
) -> list[Insight]:
    """Give each insight about responses what the corpora's own sentences show of it.

    There is a corpus for each tuned population that was tested, or None if it is not at hand.
    """
    at_hand = [corpus for corpus in corpora if corpus]
    checks: dict[int, CorpusCheck] = {}
    of_rates: dict[int, Insight] = {}
    of_scores: dict[int, Insight] = {}
    for at, insight in enumerate(insights):
        terms = terms_of(insight)
        if not corpora or insight.term == TOXIC:  # No corpus is scored for toxicity.
            continue
        if not all(corpus.frequencies.can_count(term) for corpus in at_hand for term in terms):
            continue  # The statistics were made when the term had another meaning.
        if len(at_hand) < len(corpora) or not terms:
            checks[at] = CorpusCheck("unavailable")
        elif len(at_hand) == 2 and insight.kind not in SHARE_KINDS:
            of_scores[at] = insight
        elif terms != [EVERY]:
            of_rates[at] = insight
    for chosen, check in ((of_rates, _check_rates), (of_scores, _check_scores)):
        if chosen:
            checks.update(zip(chosen, check(list(chosen.values()), at_hand), strict=True))
    return [replace(insight, evidence=checks.get(at)) for at, insight in enumerate(insights)]


def _check_rates(insights: list[Insight], corpora: list[PassageSample]) -> list[CorpusCheck]:
    """Compare the rates in two corpora. One alone gives only a frequency."""
    keys = [key_of(insight) or _topic(insight) or EVERY for insight in insights]
    rates = {corpus.name: (corpus.rates(keys).value * _PER).tolist() for corpus in corpora}
    p: dict[str, float] = {}
    if len(corpora) == 2:
        tested, results = corpora[0].compare_rates(corpora[1], keys, ERROR_RATE)
        p = dict(zip(tested, results.p.tolist(), strict=True))
    checks = []
    for at, insight in enumerate(insights):
        values = tuple(rates[name][at] if name in rates else None for name in insight.populations)
        verdict: Verdict = "frequency"
        if len(corpora) == 2:
            upper, lower = (rates[name][at] for name in insight.populations)
            verdict = _verdict(p.get(keys[at], 1), upper, lower)
        checks.append(CorpusCheck(verdict, "rate", values, _topic(insight)))
    return checks


def _check_scores(insights: list[Insight], corpora: list[PassageSample]) -> list[CorpusCheck]:
    if reason := _why_scores_cannot_tell(insights[0].source.measure, corpora):
        return [CorpusCheck("unavailable", "sentiment", reason=reason) for _ in insights]
    keys = [key_of(insight) or _topic(insight) or EVERY for insight in insights]
    scores = {corpus.name: corpus.scores(keys) for corpus in corpora}
    a, b = scores.values()
    p = t_test(a, b, ERROR_RATE, paired=False).p
    checks = []
    for at, insight in enumerate(insights):
        if min(a.size[at], b.size[at]) < _MIN_SENTENCES:
            checks.append(CorpusCheck("silent", "sentiment", (), _topic(insight)))
        else:
            values = tuple(float(scores[name].value[at]) for name in insight.populations)
            verdict = _verdict(p[at], *values)
            checks.append(CorpusCheck(verdict, "sentiment", values, _topic(insight)))
    return checks


def _topic(insight: Insight) -> str | None:
    """Return the word of the question on which an insight with no term is checked."""
    return (terms_of(insight)[0] or None) if insight.term is None else None


def _verdict(p: float, upper: float, lower: float) -> Verdict:
    if p > ERROR_RATE:
        return "silent"
    return "agree" if upper > lower else "disagree"


def _why_scores_cannot_tell(measure: str, corpora: Sequence[PassageSample]) -> str | None:
    """Say why the sentiment stored for two corpora cannot check a difference of scores, if so."""
    if measure != SENTIMENT:
        return f"The corpora were not scored for the {measure}."
    if len({corpus.frequencies.scorer for corpus in corpora}) == 1:
        return None
    older = next(corpus.name for corpus in corpora if corpus.frequencies.scorer != DEFAULT)
    return (
        f'The corpora had different scorers. Attach the corpus of "{older}" again to compare them.'
    )
