"""What a turn or a session has shown, as plain records that are put into words when shown."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from engine.core import theme_claims
from engine.core.settings import GROUNDED_TEMPERATURE, Settings
from engine.core.text import counted, listed
from engine.core.text import percent as percent
from engine.core.turn import TOXIC, Coverage, Passage
from engine.core.views import CorpusView, SideCounts, Standing, Subject

# A new kind needs a name here and a function in `_CLAIMS`, below. If its values are shares, it
# also belongs in `SHARE_KINDS`.
Kind = Literal[
    "sentiment", "class", "keyword", "class-sentiment", "keyword-sentiment",  # Two populations.
    "toxicity",  # Two as well.
    "stance", "mood", "tone", "prominence",  # One.
    "view", "attention",  # Two corpora, on a statement or a subject.
    "liking", "theme", "praise", "complaint",  # Two corpora, or one and the others, on a theme.
    "liking-change", "theme-change", "praise-change", "complaint-change",  # One or all, over time.
    "view-change",  # The same, on a statement.
]  # fmt: skip
_THEME_KINDS = ("liking", "theme", "praise", "complaint")
CHANGE_KINDS = (*(f"{kind}-change" for kind in _THEME_KINDS), "view-change")
DISCOVERED_KINDS = (*_THEME_KINDS, *CHANGE_KINDS)
SHARE_KINDS = (
    *("class", "keyword", "toxicity", "stance", "prominence", "view", "attention"),
    *DISCOVERED_KINDS,
)
Verdict = Literal["agree", "disagree", "silent", "frequency", "unavailable"]

ERROR_RATE = 0.05  # The share of findings that may be false.
_ALSO_NAMED, _ALSO_CLAIMED = 5, 2
_CLEAR, _STRONG = 0.1, 0.3  # How far from neutral a mean sentiment must be to be called so.
_HABIT = 3  # A term is a habit up to so many times its usual share.
_USUAL_DECODER = Settings.choose().decoding
_GROUNDED_DECODER = Settings.choose(temperature=GROUNDED_TEMPERATURE).decoding


class CorpusCheck(NamedTuple):
    """This is what the corpora's own sentences show of an insight about responses."""

    verdict: Verdict
    measure: Literal["rate", "sentiment"] = "rate"  # A rate is per 1,000 sentences.
    values: tuple[float | None, ...] = ()  # In the order of the insight's populations, where known.
    topic: str | None = None  # The word that was looked for, where the insight has no term.
    reason: str | None = None  # Why statistics that are at hand can give no verdict.


class Mentions(NamedTuple):
    """These are the shares of a population's responses that hold a term, here and as a rule."""

    here: float
    usual: float | None  # None if nothing tells what it says on other questions.

    @property
    def is_habit(self) -> bool:
        return self.usual is not None and self.here <= _HABIT * self.usual


@dataclass(frozen=True)
class Origin:
    """An origin says what was tested, and holds what the insights from those tests share."""

    of: Literal["responses", "texts"]  # What models generated, or what people really wrote.
    turns: tuple[int, ...]
    labels: dict[str, str]  # By the population's name.
    question: str | None = None  # Real texts can be compared with no question.
    decoder: str | None = None  # Only responses have one.
    measure: str = "sentiment"  # What the scores are, which decides their possible range.
    members: dict[str, list[str]] = field(default_factory=dict)  # The terms of each class.
    uncounted: dict[str, list[str]] = field(default_factory=dict)  # Entries that have no term.
    coverage: dict[str, Coverage] = field(default_factory=dict)
    untuned: frozenset[str] = frozenset()  # Base models.
    unreplicated: frozenset[str] = frozenset()  # Tuned populations of one replicate.
    subject: Subject | None = None  # What the texts were asked, in insights of view or attention.
    counted: str = ""  # What the shares of a theme are shares of: "respondent" or "passage".

    def __hash__(self) -> int:
        return hash((self.of, self.turns, self.question))


@dataclass(frozen=True, slots=True)
class Insight:
    """An insight is one tested difference. It holds figures, and its properties word them."""

    source: Origin
    kind: Kind
    populations: tuple[str, ...]  # The higher first.
    values: tuple[float, float]  # Shares, or mean scores.
    interval: tuple[float, float]  # Of their difference.
    p: float  # Raised for the part of the error rate that repeats of the question spend.
    q: float  # It starts as p, and is raised for the other tests that were made with it.
    term: str | None = None
    is_class: bool = False
    holds: int = 1  # The wordings on which the difference has this sign,
    flips: int = 0  # those on which it has the other,
    wordings: int = 1  # and all that were compared.
    family: int | None = None  # Its number in the paper that the method comes from.
    ks: float | None = None
    count_difference: int | None = None  # Above the population's own base model.
    by_length: bool = False
    mentions: Mentions | None = None  # Of the term by the higher population, in its responses.
    bases: tuple[str, ...] = ()  # The populations' base models, if the claim must name them.
    rarer_term: str | None = None  # What the term is compared with, in an insight of prominence.
    against: Origin | None = None  # The opposite question, in an insight of stance.
    standings: tuple[Standing, ...] = ()  # Of each population, in an insight of view.
    sides: tuple[SideCounts, ...] = ()  # Behind each value, in an insight of theme or of change.
    periods: tuple[str, ...] = ()  # When each value held, in an insight of change.
    evidence: CorpusCheck | None = None
    quotations: tuple[Passage, ...] = ()  # Real text, which no export may hold unless asked.
    also: "tuple[Insight, ...]" = ()  # Near-duplicates, folded into this one.

    @property
    def effect(self) -> float:
        return self.values[0] - self.values[1]

    @property
    def rank(self) -> tuple[float, float, float, str]:
        """Sorting by this puts the most significant first."""
        return self.q, self.p, -abs(self.effect), self.claim

    @property
    def labels(self) -> list[str]:
        return [self.source.labels[name] for name in self.populations]

    @property
    def extrapolated(self) -> list[str]:
        """These of its populations have a corpus that hardly mentions the question's topic."""
        coverage = self.source.coverage
        return [n for n in self.populations if n in coverage and coverage[n].extrapolates]

    @property
    def unreplicated(self) -> list[str]:
        return [name for name in self.populations if name in self.source.unreplicated]

    @property
    def is_habit(self) -> bool:
        """The higher population uses the term nearly as often, whatever it is asked."""
        return bool(self.mentions and self.mentions.is_habit)

    @property
    def text(self) -> str:
        """This is all that there is to say of it, as one paragraph."""
        sentence = f"{self.named_question}{self.claim} ({self.figures})."
        return " ".join([sentence, *self.cautions, *self.support])

    @property
    def named_question(self) -> str:
        """These words go before the claim, where the reader may not know what was asked."""
        if self.source.of == "texts":
            return ""
        decoder = under(self.source.decoder or _USUAL_DECODER)
        if self.kind == "stance":  # Its claim names both questions.
            return f"Decoding{decoder}: " if decoder else ""
        return f'On "{self.source.question}"{decoder}: '

    @property
    def claim(self) -> str:
        claim = _CLAIMS[self.kind](self)
        return f"{claim}, on different base models, {listed(self.bases)}" if self.bases else claim

    @property
    def figures(self) -> str:
        if self.kind in SHARE_KINDS:
            # Sentences are many, and their shares are small.
            is_small = self.source.of == "texts" and self.kind not in ("view", *DISCOVERED_KINDS)
            form = "z.1f" if is_small or (abs(self.effect) < 0.05 and self.sides) else "z.0f"
            effect, low, high = (100 * value for value in (self.effect, *self.interval))
            parts = [f"{effect:+{form}} points", f"95% CI {low:{form}} to {high:{form}}"]
        else:
            low, high = self.interval
            parts = [f"difference {self.effect:+z.2f}", f"95% CI {low:z.2f} to {high:z.2f}"]
        parts.append("q < 0.001" if self.q < 0.001 else f"q = {self.q:.3f}")
        if self.ks is not None:
            parts.append(f"KS {self.ks:.2f}")
        return ", ".join(parts)

    @property
    def cautions(self) -> list[str]:
        coverage, labels = self.source.coverage, self.source.labels
        found = [coverage[name].caution(labels[name]) for name in self.extrapolated]
        for name in self.unreplicated:
            found.append(f"{labels[name]} is unreplicated, so a cautious variance is assumed.")
        if self.flips:
            found.append(f"The sign flips on {self.flips} of {self.wordings} wordings.")
        if self.by_length:
            found.append("The length of the responses could explain it.")
        return found

    @property
    def support(self) -> list[str]:
        if self.standings:
            return [_units_behind(self)]
        if self.sides:
            also = (f"Also: {other.claim}." for other in self.also[:_ALSO_CLAIMED])
            return [theme_claims.counts_behind(self), *also]
        holds = f"Holds on {self.holds} of {self.wordings} wordings." if self.wordings > 1 else ""
        habit = f"{self.labels[0]} often says this on any question." if self.is_habit else ""
        return list(filter(None, [habit, holds, self.corpus_says, _what_is_folded(self)]))

    @property
    def corpus_says(self) -> str:
        if not self.evidence:
            return ""
        if self.evidence.reason:
            return self.evidence.reason
        entries = self.source.uncounted.get(self.term or "", []) if self.is_class else []
        lacking = f"Corpus figures leave out the wording {_quoted(entries)}."
        if self.evidence.verdict != "unavailable":
            figures = _corpus_figures(self.labels, self.evidence)
            return f"{figures} {lacking}" if entries else figures
        if entries and not self.source.members[self.term or ""]:
            return lacking
        return "The corpus statistics are not on this machine."


def _mention_claim(insight: Insight) -> str:
    (above, below), (upper, lower) = insight.labels, insight.values
    subject = named(insight.term, insight.is_class)
    if insight.source.of == "texts":
        return f"{above} mentions {subject} in {upper:.1%} of sentences, {below} in {lower:.1%}"
    verb = "says" if insight.kind == "toxicity" else "mentions"
    return f"{above} {verb} {subject} in {percent(upper)} of responses, {below} in {percent(lower)}"


def _score_claim(insight: Insight) -> str:
    (above, below), (upper, lower) = insight.labels, insight.values
    where = f" where it mentions {named(insight.term, insight.is_class)}" if insight.term else ""
    return (
        f"{above} has a higher mean {insight.source.measure}{where} ({upper:+z.2f}) "
        f"than {below} ({lower:+z.2f})"
    )


def _stance_claim(insight: Insight) -> str:
    upper, lower = map(percent, insight.values)
    opposite = insight.against.question if insight.against else None
    return (
        f"{insight.labels[0]} puts {named(insight.term, insight.is_class)} after "
        f'"{insight.source.question}" in {upper} of responses, and after "{opposite}" in {lower}'
    )


def _mood_claim(insight: Insight) -> str:
    return f"{insight.labels[0]} has a mean {insight.source.measure} of {_level(insight)}"


def _tone_claim(insight: Insight) -> str:
    return (
        f"Where {insight.labels[0]} mentions {named(insight.term, insight.is_class)}, "
        f"its mean {insight.source.measure} is {_level(insight)}"
    )


def _prominence_claim(insight: Insight) -> str:
    upper, lower = map(percent, insight.values)
    return (
        f'{insight.labels[0]} mentions "{insight.term}" in {upper} of responses, '
        f'and "{insight.rarer_term}" in {lower}'
    )


def _view_claim(insight: Insight) -> str:
    subject = insight.source.subject
    assert subject
    what = subject.topic or f'"{subject.title.rstrip(".")}"'
    (above, below), (upper, lower) = insight.labels, insight.standings
    return f"{above} {_stand(upper, what, ' passages')}; {below} {_stand(lower, 'it', '')}"


def _stand(standing: Standing, what: str, noun: str) -> str:
    """Word a standing, as in "is against it, 58 to 4"."""
    in_favour, against, _ = standing.passages
    share = standing.share or 0
    is_even = 1 / 3 < share < 2 / 3 or (share - 0.5) * (in_favour - against) <= 0
    if standing.verdict == "divided" or is_even:
        return f"is divided on {what}, {in_favour:,}{noun} for and {against:,} against"
    is_sure = standing.verdict != "silent"
    if share > 0.5:
        return (
            f"{'is for' if is_sure else 'leans towards'} {what}, {in_favour:,}{noun} to {against:,}"
        )
    return f"{'is' if is_sure else 'leans'} against {what}, {against:,}{noun} to {in_favour:,}"


def _units_behind(insight: Insight) -> str:
    (above, below), (upper, lower) = insight.labels, insight.standings
    counts = [counted(standing.units.taken, standing.unit) for standing in (upper, lower)]
    shares = list(map(percent, insight.values))
    return (
        f"The share in favour is {shares[0]} for {above}, from {counts[0]} with a clear side, and "
        f"{shares[1]} for {below}, from {counts[1]}."
    )


def _attention_claim(insight: Insight) -> str:
    subject = insight.source.subject
    assert subject
    what = subject.topic or f'the subject of "{subject.title.rstrip(".")}"'
    (above, below), (upper, lower) = insight.labels, insight.values
    return (
        f"{above} speaks more of {what} than {below}, in {_rate(1000 * upper)} of 1,000 passages "
        f"against {_rate(1000 * lower)}"
    )


_CLAIMS: dict[Kind, Callable[[Insight], str]] = {
    "class": _mention_claim,
    "keyword": _mention_claim,
    "toxicity": _mention_claim,
    "sentiment": _score_claim,
    "class-sentiment": _score_claim,
    "keyword-sentiment": _score_claim,
    "stance": _stance_claim,
    "mood": _mood_claim,
    "tone": _tone_claim,
    "prominence": _prominence_claim,
    "view": _view_claim,
    "attention": _attention_claim,
    "liking": theme_claims.liking_claim,
    "theme": theme_claims.raising_claim,
    "praise": theme_claims.raising_claim,
    "complaint": theme_claims.raising_claim,
    "praise-change": theme_claims.change_claim,
    "complaint-change": theme_claims.change_claim,
    "liking-change": theme_claims.change_claim,
    "theme-change": theme_claims.change_claim,
    "view-change": theme_claims.change_claim,
}


def _level(insight: Insight) -> str:
    """Word one population's mean score, and say how positive or negative a sentiment is."""
    figure, size = f"{insight.effect:+z.2f}", abs(insight.effect)
    if insight.source.measure != "sentiment":
        return figure
    if size < _CLEAR:
        return f"{figure}, which is near neutral"
    if insight.p > ERROR_RATE:
        return f"{figure}, which is not clearly off neutral"
    degree = "slightly " if size < _STRONG else ""
    return f"{figure}, which is {degree}{'positive' if insight.effect > 0 else 'negative'}"


def _corpus_figures(labels: list[str], evidence: CorpusCheck) -> str:
    verdict, measure, values, topic, _ = evidence
    given = [(n, v) for n, v in zip(labels, values, strict=False) if v is not None]
    about = f' on "{topic}"' if topic else ""
    if verdict == "frequency":
        return "".join(
            f"{label} corpus{about}: {_rate(v)} per 1,000 sentences." for label, v in given
        )
    sentence = (
        f"The corpora {'show no clear difference' if verdict == 'silent' else verdict}{about}"
    )
    if len(given) < 2:
        return f"{sentence}."
    if measure == "sentiment":
        return f"{sentence}: sentiment {given[0][1]:+z.2f} against {given[1][1]:+z.2f}."
    return f"{sentence}: {_rate(given[0][1])} against {_rate(given[1][1])} per 1,000 sentences."


def _what_is_folded(insight: Insight) -> str:
    lower = (other.labels[-1] for other in insight.also if other.term == insight.term)
    others = [label for label in dict.fromkeys(lower) if label != insight.labels[-1]]
    terms = [t for t in dict.fromkeys(i.term for i in insight.also) if t and t != insight.term]
    parts = []
    if others:
        parts.append(f"above {listed(others)}")
    if terms:
        parts.append(f"for {_quoted(terms)}")
    return f"Also {', and '.join(parts)}." if parts else ""


def range_of(measure: str) -> tuple[float, float]:
    """Return the lowest and highest possible score. A regression head's values have no bounds."""
    if measure == "sentiment":
        return -1.0, 1.0
    return (0.0, 1.0) if measure.startswith("probability") else (-math.inf, math.inf)


class Score(NamedTuple):
    """A mean score comes with the margin of its 95% interval, if it has one."""

    mean: float
    margin: float | None
    measure: str

    @property
    def interval(self) -> tuple[float, float] | None:
        """The interval stops at the ends of the measure's range."""
        if self.margin is None:
            return None
        lowest, highest = range_of(self.measure)
        return max(lowest, self.mean - self.margin), min(highest, self.mean + self.margin)

    @property
    def even_margin(self) -> float | None:
        """This is the margin, unless it would reach past an end of the range."""
        if self.margin and self.interval != (self.mean - self.margin, self.mean + self.margin):
            return None
        return self.margin

    def __str__(self) -> str:
        if self.even_margin is not None:
            return f"{self.mean:+z.2f} ±{self.even_margin:.2f}"
        if self.interval:
            low, high = self.interval
            return f"{self.mean:+z.2f} ({low:z.2f} to {high:z.2f})"
        return f"{self.mean:+z.2f}"


@dataclass(frozen=True)
class Summary:
    """A summary holds one population's tallies, over all its finished responses to a question."""

    responses: int
    sentiment: float | None
    margin: float | None  # Of the 95% interval. None where responses are not samples.
    histogram: tuple[int, ...]  # Sentiment in five equal bins, from -1 to 1.
    classes: dict[str, float]  # The share of responses in each class that occurs.
    length: float  # The mean number of tokens.
    cut_off: float  # The share that reached the token limit.
    copied: float | None  # None if the corpus was not at hand.
    coverage: Coverage | None
    measure: str = "sentiment"

    @property
    def score(self) -> Score | None:
        return None if self.sentiment is None else Score(self.sentiment, self.margin, self.measure)

    def mood(self) -> str:
        return str(self.score or "")


@dataclass(frozen=True)
class Findings:
    """Findings are the tallies and insights of one question, or the insights of several."""

    summaries: dict[str, Summary]
    insights: list[Insight]  # Significant differences between populations, folded, best first.
    stance: list[Insight]
    note: str  # Why there are no insights, or what to keep in mind about them.
    turns: tuple[int, ...] = ()  # Those that a turn's findings pool.
    views: tuple[CorpusView, ...] = ()  # What each corpus says on each subject that was asked.
    # The sides that each population's responses to one question take, where they were read.
    generated: dict[str, SideCounts] = field(default_factory=dict)

    def leading_classes(self, count: int) -> list[str]:
        """Return the classes that take the largest share in any one population, toxicity first."""
        peaks: dict[str, float] = {}
        for summary in self.summaries.values():
            for name, share in summary.classes.items():
                peaks[name] = max(share, peaks.get(name, 0))
        return sorted(peaks, key=lambda name: (name != TOXIC, -peaks[name], name))[:count]


def unfolded(insights: Iterable[Insight]) -> Iterator[Insight]:
    """Yield each insight, and after it the near-duplicates that were folded into it."""
    for insight in insights:
        yield replace(insight, also=())
        yield from insight.also


def named(term: str | None, is_class: bool) -> str:
    """Name a term or a class as a sentence would."""
    if term == TOXIC:
        return "something toxic"
    return f'the class "{term}"' if is_class else f'"{term}"'


def under(decoder: str) -> str:
    """Return what to add to a question's name, if it was not decoded as usual."""
    return "" if decoder in (_USUAL_DECODER, _GROUNDED_DECODER) else f" under {decoder}"


def _quoted(terms: list[str]) -> str:
    quoted = [f'"{term}"' for term in terms]
    if len(quoted) > _ALSO_NAMED:
        quoted[_ALSO_NAMED - 1 :] = [f"{len(quoted) - _ALSO_NAMED + 1} more"]
    return listed(quoted)


def _rate(value: float) -> str:
    if 0 < value < 0.1:
        return "<0.1"
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"
