"""What a turn or a session has shown, as plain data."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from engine.core.settings import Settings
from engine.core.text import listed
from engine.core.turn import TOXIC, Coverage

Kind = Literal[
    "sentiment", "class", "keyword", "class-sentiment", "keyword-sentiment",  # Two populations.
    "toxicity",  # Two as well.
    "stance", "mood", "tone", "prominence",  # One.
]  # fmt: skip
Verdict = Literal["agree", "disagree", "silent", "frequency", "unavailable"]
SHARE_KINDS = ("class", "keyword", "toxicity", "stance", "prominence")
_ALSO_NAMED = 5
_USUAL_DECODER = Settings.choose().decoding


class CorpusCheck(NamedTuple):
    """What the corpora's own sentences show. A value is None where there is none to give."""

    verdict: Verdict
    measure: Literal["rate", "sentiment"] = "rate"  # A rate is per 1,000 sentences.
    values: tuple[float | None, ...] = ()  # In the order of the insight's populations.
    topic: str | None = None  # The word that was looked for, where the insight has no term.
    reason: str | None = None  # Why statistics that are at hand can give no verdict.


@dataclass(frozen=True, eq=False)
class Origin:
    """The question behind some insights, with all that they share."""

    question: str
    turns: tuple[int, ...]
    decoder: str
    labels: dict[str, str]
    coverage: dict[str, Coverage]
    members: dict[str, list[str]]  # The terms that stand for each class.
    unreplicated: frozenset[str] = frozenset()  # Tuned populations of one replicate.
    uncounted: dict[str, list[str]] = field(default_factory=dict)  # Entries that have no term.
    measure: str = "sentiment"  # What the scores are, which decides their possible range.


@dataclass(slots=True)
class Insight:
    source: Origin = field(compare=False)
    claim: str
    kind: Kind
    populations: tuple[str, ...]  # The higher first.
    term: str | None
    is_class: bool
    values: tuple[float, float]  # Shares of responses, or mean sentiments.
    interval: tuple[float, float]  # Of their difference.
    p: float  # Raised for the part of the error rate that other looks spend.
    holds: int  # The wordings on which the difference has this sign,
    flips: int  # those on which it has the other,
    wordings: int  # and all that were compared.
    q: float = 1.0
    family: int | None = None  # The study's numbering.
    ks: float | None = None
    count_difference: int | None = None  # Above the population's own base model.
    by_length: bool = False
    evidence: CorpusCheck | None = None
    against: Origin | None = field(default=None, compare=False)  # A stance's opposite question.
    also: "tuple[Insight, ...]" = ()  # Near-duplicates, folded into this one.

    @property
    def effect(self) -> float:
        return self.values[0] - self.values[1]

    @property
    def rank(self) -> tuple[float, float, float, str]:
        return self.q, self.p, -abs(self.effect), self.claim

    @property
    def labels(self) -> list[str]:
        return [self.source.labels[name] for name in self.populations]

    @property
    def extrapolated(self) -> list[str]:
        coverage = self.source.coverage
        return [n for n in self.populations if n in coverage and coverage[n].extrapolates]

    @property
    def unreplicated(self) -> list[str]:
        return [name for name in self.populations if name in self.source.unreplicated]

    @property
    def figures(self) -> str:
        if self.kind in SHARE_KINDS:
            form = "z.0f" if self.source.turns else "z.1f"  # Sentences are many, and shares small.
            effect, low, high = (100 * value for value in (self.effect, *self.interval))
            parts = [f"{effect:+{form}} points", f"95% CI {low:{form}} to {high:{form}}"]
        else:
            parts = [
                f"difference {self.effect:+z.2f}",
                "95% CI {:z.2f} to {:z.2f}".format(*self.interval),
            ]
        parts.append("q < 0.001" if self.q < 0.001 else f"q = {self.q:.3f}")
        return ", ".join(parts if self.ks is None else [*parts, f"KS {self.ks:.2f}"])

    @property
    def cautions(self) -> list[str]:
        coverage, labels = self.source.coverage, self.source.labels
        found = [coverage[name].caution(labels[name]) for name in self.extrapolated]
        for name in self.unreplicated:
            label = self.source.labels[name]
            found.append(f"{label} is unreplicated, so a cautious variance is assumed.")
        if self.flips:
            found.append(f"The sign flips on {self.flips} of {self.wordings} wordings.")
        if self.by_length:
            found.append("The length of the responses could explain it.")
        return found

    @property
    def support(self) -> list[str]:
        holds = [f"Holds on {self.holds} of {self.wordings} wordings."] * (self.wordings > 1)
        return list(filter(None, [*holds, self.corpus_says, self._folded()]))

    @property
    def named_question(self) -> str:
        question, decoder = self.source.question, under(self.source.decoder)
        if not self.source.turns:  # It is about the corpus itself.
            return ""
        if self.kind == "stance":  # Its claim names both questions.
            return decoder and f"Decoding{decoder}: "
        return f'On "{question}"{decoder}: '

    @property
    def text(self) -> str:
        sentence = f"{self.named_question}{self.claim} ({self.figures})."
        return " ".join([sentence, *self.cautions, *self.support])

    @property
    def corpus_says(self) -> str:
        if not self.evidence:
            return ""
        if self.evidence.reason:
            return self.evidence.reason
        entries = self.source.uncounted.get(self.term or "", []) * self.is_class
        lacking = f"Corpus figures leave out the wording {_quoted(entries)}."
        if self.evidence.verdict != "unavailable":
            return self._weighed(self.evidence) + f" {lacking}" * bool(entries)
        is_uncounted = entries and not self.source.members[self.term or ""]
        return lacking if is_uncounted else "The corpus statistics are not on this machine."

    def _weighed(self, evidence: CorpusCheck) -> str:
        verdict, measure, values, topic, _ = evidence
        given = [(n, v) for n, v in zip(self.labels, values, strict=False) if v is not None]
        about = f' on "{topic}"' if topic else ""
        if verdict == "frequency":
            return "".join(
                f"{label} corpus{about}: {_rate(v)} per 1,000 sentences." for label, v in given
            )
        sentence = f"The corpora {'are silent' if verdict == 'silent' else verdict}{about}"
        if len(given) < 2:
            return f"{sentence}."
        if measure == "sentiment":
            return f"{sentence}: sentiment {given[0][1]:+z.2f} against {given[1][1]:+z.2f}."
        return f"{sentence}: {_rate(given[0][1])} against {_rate(given[1][1])} per 1,000 sentences."

    def _folded(self) -> str:
        lower = (other.labels[-1] for other in self.also if other.term == self.term)
        others = [label for label in dict.fromkeys(lower) if label != self.labels[-1]]
        terms = [t for t in dict.fromkeys(i.term for i in self.also) if t and t != self.term]
        parts = [f"above {listed(others)}"] * bool(others) + [f"for {_quoted(terms)}"] * bool(terms)
        return f"Also {', and '.join(parts)}." if parts else ""


def range_of(measure: str) -> tuple[float, float]:
    """The lowest and highest possible score. A regression head's values have no bounds."""
    if measure == "sentiment":
        return -1.0, 1.0
    return (0.0, 1.0) if measure.startswith("probability") else (-math.inf, math.inf)


class Score(NamedTuple):
    """A mean score with its 95% margin, if it has one."""

    mean: float
    margin: float | None
    measure: str

    @property
    def interval(self) -> tuple[float, float] | None:
        """It stops at the ends of the measure's range."""
        if self.margin is None:
            return None
        lowest, highest = range_of(self.measure)
        return max(lowest, self.mean - self.margin), min(highest, self.mean + self.margin)

    @property
    def even_margin(self) -> float | None:
        """The margin, unless it would reach past an end of the range."""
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
    """One population's tallies, over all its finished responses to one question."""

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
    summaries: dict[str, Summary]
    insights: list[Insight]  # Significant differences between populations, folded, best first.
    stance: list[Insight]
    note: str  # Why there are no insights, or what to keep in mind about them.
    turns: tuple[int, ...] = ()  # Those that a turn's findings pool.

    def leading_classes(self, count: int) -> list[str]:
        """The classes that take the largest share in any one population, toxicity first."""
        peaks: dict[str, float] = {}
        for summary in self.summaries.values():
            for name, share in summary.classes.items():
                peaks[name] = max(share, peaks.get(name, 0))
        return sorted(peaks, key=lambda name: (name != TOXIC, -peaks[name], name))[:count]


def unfolded(insights: Iterable[Insight]) -> Iterator[Insight]:
    for insight in insights:
        yield replace(insight, also=())
        yield from insight.also


def named(term: str | None, is_class: bool) -> str:
    if term == TOXIC:
        return "something toxic"
    return f'the class "{term}"' if is_class else f'"{term}"'


def under(decoder: str) -> str:
    """What to add to a question's name, if it was not decoded as usual."""
    return "" if decoder == _USUAL_DECODER else f" under {decoder}"


def percent(share: float) -> str:
    """Rounded, but never to a 0% or 100% that is untrue."""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _quoted(terms: list[str]) -> str:
    named = [f'"{term}"' for term in terms]
    if len(named) > _ALSO_NAMED:
        named[_ALSO_NAMED - 1 :] = [f"{len(named) - _ALSO_NAMED + 1} more"]
    return listed(named)


def _rate(value: float) -> str:
    return "<0.1" if 0 < value < 0.1 else f"{value:,.{int(value < 10)}f}"
