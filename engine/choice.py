"""Closed questions: the exact probability that a stem goes on with each of some options."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from engine.errors import UserError
from engine.model import hub
from engine.populations.registry import Population
from engine.progress import Progress, Report
from engine.questions.stems import as_typed

MAX_OPTIONS = 200


@dataclass(frozen=True)
class Answer:
    """One population's."""

    name: str
    label: str
    base: str  # The name of its own base model's answer.
    probabilities: list[list[float]]  # [replicate][option], among all possible continuations.
    shares: list[list[float]]  # The same, among the options alone.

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

    def against_base(self, answer: Answer) -> list[float]:
        base = self.answers[answer.base].mean
        return [own - other for own, other in zip(answer.mean, base, strict=True)]


def closed_question(stem: str, options: Sequence[str]) -> tuple[str, list[str]]:
    """As they will be asked, or a refusal. Commas between the options are allowed for."""
    parts = options[0].split(",") if len(options) == 1 else options
    tidied = (" ".join(option.split()).strip(", ") for option in parts)
    distinct = list(dict.fromkeys(as_typed(option) for option in tidied if option))
    if not 2 <= len(distinct) <= MAX_OPTIONS:
        raise UserError(
            f"Give the stem in quotes and then 2 to {MAX_OPTIONS} different options, as in: "
            'choose "The best life is the" just pleasant wealthy'
        )
    return as_typed(stem.strip().removesuffix("...").rstrip("…_")), distinct


def choose(
    stem: str,
    options: Sequence[str],
    populations: Sequence[Population],
    device: str,
    report: Report,
) -> Choice:
    """In fp32, and with each population's base model beside it."""
    stem, options = closed_question(stem, options)
    asked = {p.name: p for p in (*populations, *(own.base for own in populations))}
    answers = {}
    for model in dict.fromkeys(population.model for population in asked.values()):
        folder = hub.fetch(model, report)
        report(Progress("Weighing the options"))
        from engine.decoding.likelihood import likelihoods
        from engine.decoding.local import LocalBackend
        from engine.decoding.parity import trusted_placement

        own = [population for population in asked.values() if population.model == model]
        backend = LocalBackend(folder, trusted_placement(folder, device, "fp32", report))
        lanes = backend.stack(own)
        for population in own:
            name, replicates = population.name, range(len(population.adapters))
            found = [
                likelihoods(backend.model, lanes.get((name, n), len(lanes)), stem, options)
                for n in replicates
            ]
            probabilities = [logs.exp().tolist() for logs in found]
            shares = [logs.softmax(0).tolist() for logs in found]
            answers[name] = Answer(
                name, population.card.label, population.base.name, probabilities, shares
            )
    return Choice(stem, options, {name: answers[name] for name in asked})
