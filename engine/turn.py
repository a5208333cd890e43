"""The record of one question: how it was asked, and what came back."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from engine.decoding.draws import Completion, Draws
from engine.decoding.settings import Settings
from engine.model.hub import ModelId
from engine.populations.card import Calibration
from engine.populations.registry import Population

Status = Literal["running", "complete", "cancelled", "interrupted"]
Classes = dict[str, list[str]]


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
    draws: Draws
    scorer: str | None  # None if the responses were not analysed.
    classes: Classes
    device: str
    versions: dict[str, str]  # Of the software and of the keyword model.
    asked_at: str
    status: Status = "running"

    @property
    def expected(self) -> int:
        return sum(map(len, self.draws.values()))


@dataclass(frozen=True, slots=True)
class Response:
    completion: Completion
    sentiment: float | None = None
    keywords: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
