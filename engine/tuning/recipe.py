"""Everything that decides how a corpus becomes a population."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from engine.corpus.cleaning import Cleaning
from engine.corpus.files import read_toml
from engine.errors import UserError, explain
from engine.model.hub import DEFAULT_BASE

GROUP_PASSES = 2.3
OPTIONAL = ("unlikelihood", "scheduled_sampling")  # Named only where they are on.


class Recipe(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    label: str = Field("", max_length=40)
    about: str = ""
    base: str = DEFAULT_BASE
    seed: int = Field(0, ge=0, lt=2**63)
    tokens: int = Field(150_000, gt=0)  # The most that one replicate trains on.
    passes: int | float = Field(4, gt=0)  # The most times that it sees its share.
    replicates: int = Field(2, ge=2, le=8)
    rank: int = Field(16, gt=0, le=256)
    learning_rate: float = Field(2e-3, gt=0, le=0.1)
    window: int = Field(128, ge=8, le=512)  # Tokens in one training example.
    batch: int = Field(4, gt=0, le=64)  # Examples a step.
    unlikelihood: float = Field(0, ge=0, le=10)  # The weight of the penalty on earlier tokens.
    scheduled_sampling: float = Field(0, ge=0, le=1)  # The share of own tokens fed, at the end.
    cleaning: Cleaning = Cleaning()

    def for_groups(self) -> Self:
        """Unless the user has set the passes. With more, the smallest group's replicates would
        learn their halves by heart, and disagree too much for any difference to show."""
        chosen = "passes" in self.model_fields_set
        return self if chosen else self.model_copy(update={"passes": GROUP_PASSES})

    def on_card(self) -> dict[str, Any]:
        """Without what the card has keys of its own for."""
        return self.model_dump(mode="json", exclude={"label", "about", "base"})


def load_recipe(path: Path | None, **overrides: Any) -> Recipe:
    """The defaults, under a recipe file's values, under the overrides that are not None."""
    try:
        values = read_toml(path) if path else {}
        return Recipe(**values | {k: v for k, v in overrides.items() if v is not None})
    except ValidationError as error:
        where = f"{path} or the options" if path else "the options"
        keys = f" A recipe's keys are {', '.join(Recipe.model_fields)}." if path else ""
        raise UserError(f"Correct {where}. {explain(error)}.{keys}") from error
