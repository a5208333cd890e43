"""The record of one question: how it was asked, and what came back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

import prompts
from engine.decoding.draws import Cell, Completion
from engine.decoding.settings import Settings
from engine.model.hub import ModelId
from engine.populations.card import Calibration, Card
from engine.populations.registry import Population
from engine.text import pathless

Status = Literal["running", "complete", "cancelled", "interrupted"]
Classes = dict[str, list[str]]
# The class that a classifier defines, and no word. A turn that has it was scored for toxicity.
TOXIC, TOXICITY_SCORER, TOXIC_FROM = "(toxic)", "unitary/toxic-bert:toxic", 0.5
EXTRAPOLATION = 10  # A corpus with fewer sentences on the topic hardly mentions it.
FOLDED = "folded: it may be toxic"


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(frozen=True)
class Analysis:
    """How responses are to be measured."""

    scorer: str = "default"
    classes: Classes = field(default_factory=lambda: prompts.load("classes"))
    toxicity: bool = False


class Provenance(BaseModel, frozen=True):
    """What a report's methods say of a population that we tuned."""

    about: str
    corpus: str  # Its hash.
    files: int
    documents: int
    words: int
    recipe: dict[str, Any]
    trained_tokens: list[int]
    perplexities: list[float | None]
    base_perplexity: float | None

    @classmethod
    def of(cls, card: Card) -> Self | None:
        if not card.corpus:
            return None
        return cls(
            about=card.about,
            corpus=card.corpus.sha256,
            files=len(card.corpus.sources),
            documents=card.corpus.documents,
            words=card.corpus.words,
            recipe={key: value for key, value in card.recipe.items() if key != "cleaning"},
            trained_tokens=[facts.trained_tokens for facts in card.replicates],
            perplexities=[facts.perplexity for facts in card.replicates],
            base_perplexity=card.base_perplexity,
        )


class Column(BaseModel, frozen=True):
    """A population as it was when asked. A session needs nothing else of it."""

    name: str
    label: str
    hash: str
    base: ModelId
    replicates: int
    tuned: bool
    calibration: Calibration | None
    provenance: Provenance | None = None
    served: tuple[str, ...] = ()  # Its replicates' names on the server that answered for it.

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
            provenance=Provenance.of(population.card),
            served=tuple(map(pathless, population.served)),
        )


class Coverage(NamedTuple):
    """How many sentences of a corpus mention the word of the topic that it mentions least."""

    word: str
    sentences: int

    @property
    def extrapolates(self) -> bool:
        return self.sentences < EXTRAPOLATION

    def caution(self, label: str) -> str:
        """What to say of a population's answer if it is an extrapolation."""
        often = "hardly" if self.sentences else "never"
        return f'Extrapolation: the {label} corpus {often} mentions "{self.word}".'

    def __str__(self) -> str:
        count = f"{self.word} ×{self.sentences:,}"
        return f"{count} (extrapolation)" if self.extrapolates else count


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
    follows: int | None = None  # The turn whose responses this one continues.
    remeasured_at: str | None = None  # When its scorer or classes last changed.

    @property
    def analysis(self) -> Analysis | None:
        worded = {name: entries for name, entries in self.classes.items() if name != TOXIC}
        return Analysis(self.scorer, worded, TOXIC in self.classes) if self.scorer else None

    @property
    def stopped(self) -> bool:
        return self.status in ("cancelled", "interrupted")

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
    toxicity: float | None = None

    @property
    def is_toxic(self) -> bool:
        return TOXIC in self.classes
