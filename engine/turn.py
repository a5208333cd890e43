"""The record of one question: how it was asked, and what came back."""

from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import BaseModel

import prompts
from engine.decoding.draws import Cell, Completion
from engine.decoding.settings import Settings
from engine.model.hub import ModelId
from engine.populations.card import Calibration
from engine.populations.registry import Population

Status = Literal["running", "complete", "cancelled", "interrupted"]
Classes = dict[str, list[str]]


@dataclass(frozen=True)
class Analysis:
    """How responses are to be measured."""

    scorer: str = "default"
    classes: Classes = field(default_factory=lambda: prompts.load("classes"))


class Column(BaseModel, frozen=True):
    """A population as it was when asked. A session needs nothing else of it."""

    name: str
    label: str
    hash: str
    base: ModelId
    replicates: int
    tuned: bool
    calibration: Calibration | None

    @classmethod
    def of(cls, population: Population) -> Self:
        return cls(
            name=population.name,
            label=population.card.label,
            hash=population.hash,
            base=population.card.base,
            replicates=len(population.adapters),
            tuned=population.folder is not None,
            calibration=population.card.calibration,
        )


@dataclass(frozen=True)
class Turn:
    number: int
    question: str
    stems: tuple[str, ...]
    settings: Settings
    columns: tuple[Column, ...]
    draws: dict[Cell, range]
    scorer: str | None  # None if the responses were not analysed.
    classes: Classes
    device: str
    versions: dict[str, str]  # Of the software and of the keyword model.
    asked_at: str
    status: Status = "running"
    opposes: tuple[str, ...] = ()  # The stems of a question that this was asked as the opposite of.

    @property
    def expected(self) -> int:
        return sum(map(len, self.draws.values()))


@dataclass(frozen=True, slots=True)
class Response:
    completion: Completion
    sentiment: float | None = None
    keywords: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    textblob: float | None = None
    copied: bool | None = None  # From its population's corpus. None if that was not at hand.
