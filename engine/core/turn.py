"""The records of a session: open and closed questions, their responses, and the user's pins."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import BaseModel

import prompts
from engine.core.card import Calibration, Card, ModelId
from engine.core.draws import Completion, Stratum
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import pathless
from engine.core.views import Subject, ViewScore

if TYPE_CHECKING:
    from engine.core.insight import Insight

# Sessions and cards store scores under these names, so new weights need a new one.
DEFAULT, TEXTBLOB = "opmine-2", "textblob"
FIRST = "opmine-1"  # The default of the first release, kept for the turns that it scored.

Status = Literal["running", "complete", "cancelled", "interrupted"]
TurnKind = Literal["question", "comparison", "discovery"]
Classes = dict[str, list[str]]
# The class that a classifier defines, and no word. A turn that has it was scored for toxicity.
TOXIC, TOXICITY_SCORER, TOXIC_FROM = "(toxic)", "unitary/toxic-bert:toxic", 0.5
EXTRAPOLATION = 10  # A corpus with fewer sentences on the topic hardly mentions it.
FOLDED = "folded: it may be toxic"


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(frozen=True)
class Analysis:
    """The scorer and the classes by which responses are to be measured."""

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
    replicates: int  # It is 0 if only its texts answered, and 1 if it `speaks_untuned`.
    tuned: bool  # Whether it is a population of its own, and not an untuned base model.
    calibration: Calibration | None
    provenance: Provenance | None = None
    served: tuple[str, ...] = ()  # Its replicates' names on the server that answered for it.

    @classmethod
    def of(cls, population: Population, speaks: bool = False) -> Self:
        """Describe a population. A loaded one has a replicate only in a turn where it `speaks`."""
        return cls(
            name=population.name,
            label=population.card.label,
            hash=population.hash,
            base=population.card.base,
            replicates=len(population.adapters) if population.has_voice or speaks else 0,
            tuned=population.folder is not None,
            calibration=population.card.calibration,
            provenance=Provenance.of(population.card),
            served=tuple(map(pathless, population.served)),
        )

    @property
    def speaks_untuned(self) -> bool:
        """Whether it is a loaded population, for which the untuned base read and answered."""
        return bool(self.replicates and self.provenance and not self.provenance.trained_tokens)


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
    """One request of a session. Its results are stored under its number.

    A question may have stems, which the models continue, and a subject, on which the texts are
    read, or both. A comparison of real texts has neither, and no columns. A discovery has only
    columns.
    """

    number: int
    question: str
    stems: tuple[str, ...]
    settings: Settings
    columns: tuple[Column, ...]
    draws: dict[Stratum, range]
    scorer: str | None  # None if the responses were not analysed.
    classes: Classes
    device: str
    versions: dict[str, str]  # Of the software and of the keyword model.
    asked_at: str
    status: Status = "running"
    opposes: tuple[str, ...] = ()  # The stems of a question that this was asked as the opposite of.
    follows: int | None = None  # The turn whose responses this one continues.
    remeasured_at: str | None = None  # When its scorer or classes last changed.
    kind: TurnKind = "question"
    subject: Subject | None = None

    @property
    def statement(self) -> str | None:
        return self.subject.statement if self.subject else None

    @property
    def is_grounded(self) -> bool:
        """Whether its respondents read passages first, if their population has any."""
        return bool(self.subject and self.stems and self.settings.grounding)

    @property
    def speakers(self) -> tuple[Column, ...]:
        """The columns whose models were asked. The rest answer only through their texts."""
        return tuple(column for column in self.columns if column.replicates and self.stems)

    @property
    def generated(self) -> Self | None:
        """The turn without the columns that have no responses, or None if that leaves none."""
        return replace(self, columns=self.speakers) if self.speakers else None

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
    """One continuation by one replicate, with what was measured of it."""

    completion: Completion
    sentiment: float | None = None
    keywords: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    textblob: float | None = None
    copied: bool | None = None  # From its population's corpus. None if that was not at hand.
    toxicity: float | None = None
    view: ViewScore | None = None  # On the turn's statement, if it has one and this was read.

    @property
    def is_toxic(self) -> bool:
        return TOXIC in self.classes


@dataclass(frozen=True)
class Answer:
    """One population's answer to a closed question."""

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
    """A closed question with its answers, by the name of each population."""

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
        return [share - usual for share, usual in zip(answer.mean, base, strict=True)]


MAX_NOTE = 2_000


class Passage(NamedTuple):
    """A sentence of a corpus, with the name of the document that it is from."""

    document: str
    text: str


class Pin(NamedTuple):
    """Something that the user has kept for the report, with a note."""

    kind: Literal["insight", "response", "passage"]
    key: str  # The same for as long as the thing is, even if an insight's figures move.
    turn: int
    source: str  # Whose words they are.
    text: str  # As it stood when it was pinned.
    note: str = ""

    @classmethod
    def of_insight(cls, insight: "Insight") -> Self:
        turns, source = insight.source.turns, ", ".join(insight.labels)
        return cls("insight", insight_key(insight), turns[-1], source, insight.text)

    @classmethod
    def of_response(cls, turn: Turn, response: Response) -> Self:
        item = response.completion
        label = next(c.label for c in turn.columns if c.name == item.cell.population)
        return cls("response", response_key(response), turn.number, label, item.lead + item.text)

    @classmethod
    def of_passage(cls, turn: int, label: str, passage: Passage) -> Self:
        source = f"the {label} corpus, {passage.document}"
        return cls("passage", json.dumps([label, *passage]), turn, source, passage.text)

    @property
    def quotation(self) -> str:
        """For the clipboard, where generated text must stay labelled too."""
        credit = {"response": "generated by the model of", "passage": "quoted from"}.get(self.kind)
        return f"“{self.text}” ({credit} {self.source})" if credit else self.text


def insight_key(insight: "Insight") -> str:
    about = (insight.kind, insight.populations, insight.term, insight.is_class)
    against = insight.against.turns[0] if insight.against else None
    return json.dumps([insight.source.turns[0], against, *about])


def response_key(response: Response) -> str:
    return json.dumps([*response.completion.cell, response.completion.index])
