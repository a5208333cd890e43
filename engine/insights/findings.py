"""What a turn has shown so far, as plain data."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["sentiment", "class", "keyword"]


@dataclass(frozen=True)
class Insight:
    claim: str
    kind: Kind
    populations: tuple[str, str]  # The higher first.
    term: str | None
    effect: float  # A difference in share of responses, or in mean sentiment.
    interval: tuple[float, float]  # 95%.
    q: float

    @property
    def figures(self) -> str:
        low, high = self.interval
        q = "q < 0.001" if self.q < 0.001 else f"q = {self.q:.3f}"
        if self.kind == "sentiment":
            return f"{self.effect:+.2f}, 95% CI {low:.2f} to {high:.2f}, {q}"
        points = [round(100 * value) for value in (self.effect, low, high)]
        return f"{points[0]:+} points, 95% CI {points[1]} to {points[2]}, {q}"

    @property
    def text(self) -> str:
        return f"{self.claim} ({self.figures})."

    @property
    def rank(self) -> tuple[float, float]:
        return self.q, -self.effect


@dataclass(frozen=True)
class Summary:
    """One population's tallies, over all its finished responses."""

    responses: int
    sentiment: float | None
    margin: float | None  # Of the 95% interval. None where responses are not samples.
    histogram: tuple[int, ...]  # Sentiment in five equal bins, from -1 to 1.
    classes: dict[str, float]  # The share of responses in each class that occurs.

    def mood(self) -> str:
        if self.sentiment is None:
            return ""
        return f"{self.sentiment:+z.2f}" + ("" if self.margin is None else f" ±{self.margin:.2f}")


@dataclass(frozen=True)
class Findings:
    summaries: dict[str, Summary]
    insights: list[Insight]  # Significant ones, best first.
    note: str  # Why there are no insights, or what to keep in mind about them.

    def leading_classes(self, count: int) -> list[str]:
        """The classes that take the largest share in any one population."""
        peaks: dict[str, float] = {}
        for summary in self.summaries.values():
            for name, share in summary.classes.items():
                peaks[name] = max(share, peaks.get(name, 0))
        return sorted(peaks, key=lambda name: (-peaks[name], name))[:count]


def percent(share: float) -> str:
    """Rounded, but never to a 0% or 100% that is untrue."""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
