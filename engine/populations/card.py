"""A population's card: what it was made from, how, and how well that went."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from engine.corpus.document import Source
from engine.errors import UserError
from engine.model.hub import ModelId

FORMAT = 1
CARD = "card.json"


class CorpusFacts(BaseModel):
    sha256: str
    documents: int
    words: int
    sources: list[Source]


class ReplicateFacts(BaseModel):
    sha256: str
    distinct_tokens: int
    trained_tokens: int
    perplexity: float  # On text that neither replicate saw.


class Calibration(BaseModel):
    """How far one replicate strays from its population, beyond sampling noise, on one stem."""

    responses: int  # Asked of each replicate.
    term_variance: list[tuple[float, float]]  # Share of responses with a term; log-odds variance.
    sentiment_variance: dict[str, float]  # By scorer.
    term_sentiment_variance: dict[str, float] = {}  # The same, among responses that hold a term.


class Card(BaseModel):
    format: int = FORMAT
    name: str
    label: str
    about: str = ""
    base: ModelId
    corpus: CorpusFacts | None = None
    recipe: dict[str, Any] = {}
    held_out_tokens: int = 0
    base_perplexity: float | None = None
    replicates: list[ReplicateFacts] = []
    calibration: Calibration | None = None

    def save(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            values = json.loads((folder / CARD).read_text(encoding="utf-8"))
            if values["format"] > FORMAT:
                raise UserError(f"{folder} was made by a newer opmine-tui. Upgrade to use it.")
            return cls(**values)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{folder / CARD} is damaged. Restore it, or delete the folder and tune again."
            ) from error
