"""The record of a closed question."""

from dataclasses import dataclass
from statistics import fmean

from engine.turn import Column, Coverage


@dataclass(frozen=True)
class Answer:
    """One population's."""

    name: str
    label: str
    base: str  # The name of its own base model's answer.
    probabilities: list[list[float]]  # [replicate][option], among all possible continuations.
    shares: list[list[float]]  # The same, among the options alone.
    topic: Coverage | None = None  # In its corpus, if the statistics of that are at hand.

    @property
    def is_extrapolated(self) -> bool:
        return self.topic is not None and self.topic.extrapolates

    @property
    def mean(self) -> list[float]:
        return [fmean(option) for option in zip(*self.shares, strict=True)]

    @property
    def coverage(self) -> float:
        """How likely the population is to go on with any of the options."""
        return fmean(map(sum, self.probabilities))


@dataclass(frozen=True)
class Choice:
    stem: str
    options: list[str]
    answers: dict[str, Answer]
    columns: tuple[Column, ...]
    asked_at: str
    after_turn: int = 0  # Its place in a session.

    @property
    def cautions(self) -> list[str]:
        return [
            answer.topic.caution(answer.label)
            for answer in self.answers.values()
            if answer.topic and answer.is_extrapolated
        ]

    def against_base(self, answer: Answer) -> list[float]:
        base = self.answers[answer.base].mean
        return [own - other for own, other in zip(answer.mean, base, strict=True)]
