"""A population's card: what it was made from, how, and how well that went."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from engine.core.errors import UserError


@dataclass(frozen=True)
class ModelId:
    """It names one revision of a model."""

    name: str  # A Hub name or a folder.
    revision: str  # A Hub commit, or the hash of a folder's weights.

    @property
    def short_name(self) -> str:
        """Without the publisher, or the place where this user keeps it."""
        return Path(self.name).name


GPT2 = ModelId("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e")
SMOL = ModelId("HuggingFaceTB/SmolLM2-135M", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2")
DEFAULT_MODEL = SMOL  # The built-in populations' base, which also speaks for loaded ones.


@dataclass(frozen=True)
class SourceFile:
    """Of each file of a corpus only the name is kept, so that a card gives away no local path."""

    name: str
    sha256: str


FORMAT = 3
# Only the card of a loaded population has this format, which earlier releases know to refuse.
LOADED_FORMAT = 4
CARD = "card.json"


class CorpusFacts(BaseModel):
    """A card says this much of its corpus, and holds none of the text."""

    sha256: str
    documents: int
    words: int
    sources: list[SourceFile]
    authors: int = 0  # How many there are, if the replicates were divided by author.


class Diagnostics(BaseModel):
    """These describe 100 responses, drawn after training on so many tokens."""

    tokens: int
    distinct_tokens: int
    copied: float  # The share whose first five words are in the replicate's own text.
    sentiment_spread: float  # A standard deviation.


class ReplicateFacts(BaseModel):
    """Of weights that were tuned elsewhere, only the hash is known."""

    sha256: str
    distinct_tokens: int = 0
    trained_tokens: int = 0
    perplexity: float | None = None  # On text that neither replicate saw.
    losses: list[float] = []  # Means over equal parts of its training.
    diagnostics: list[Diagnostics] = []


class Calibration(BaseModel):
    """It says how far a replicate strays from its population on one stem, beyond sampling noise."""

    responses: int  # Asked of each replicate.
    term_variance: list[tuple[float, float]]  # Share of responses with a term; log-odds variance.
    sentiment_variance: dict[str, float]  # By scorer.
    term_sentiment_variance: dict[str, float] = {}  # The same, among responses that hold a term.


class Endpoint(BaseModel, frozen=True):
    """One replicate is served at this address, under this name."""

    url: str  # To which "/completions" is added.
    model: str


class Server(BaseModel, frozen=True):
    """It says where a population's replicates are served."""

    endpoints: tuple[Endpoint, ...]  # One for each.
    key_variable: str | None = None  # The name of an environment variable, never its value.
    concurrency: int  # Requests at a time to each URL.
    of: str | None = None  # The population on this machine whose weights they have.


class Card(BaseModel):
    """A card says what a population was made from, how, and how well that went."""

    format: int = FORMAT
    name: str
    label: str
    about: str = ""
    family: str | None = None  # The name under which it was made, as one of several groups.
    origin: Literal["tuned", "adapter", "checkpoint", "loaded"] = "tuned"
    base: ModelId  # A checkpoint's is itself, where its base is unknown.
    corpus: CorpusFacts | None = None
    recipe: dict[str, Any] = {}
    held_out_tokens: int = 0
    base_perplexity: float | None = None
    replicates: list[ReplicateFacts] = []
    calibration: Calibration | None = None
    server: Server | None = None

    def save(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.parse((folder / CARD).read_bytes(), folder)
        except OSError as error:
            raise UserError(
                f"Cannot read {folder / CARD}: {error.strerror}. Restore it."
            ) from error

    @classmethod
    def parse(cls, data: bytes, place: Path) -> Self:
        try:
            values = json.loads(data)
            if values["format"] > LOADED_FORMAT:
                raise UserError(f"{place} was made by a newer opmine-tui. Upgrade to use it.")
            return cls(**values)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"The card in {place} is damaged. Restore it, or make the population again."
            ) from error
