"""The recipe for tuning, which populations it will make of a corpus, and how long that takes."""

import json
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from engine.core import paths
from engine.core.errors import UserError, explain
from engine.core.text import counted
from engine.core.text_files import read_toml
from engine.corpus.authors import MIN_AUTHORS
from engine.corpus.cleaning import Cleaning
from engine.corpus.groups import Group, Reading
from engine.corpus.selection import BLANK
from engine.models import hub
from engine.models.hub import DEFAULT_BASE
from engine.populations.registry import NAME_LENGTH

# Reports name these only where they are on.
OPTIONAL = ("rewriting", "practice", "unlikelihood", "scheduled_sampling")

MIN_WORDS = 2_000  # With fewer, there is nothing to divide and hold out.
OPINION_WORDS = 25_000  # With fewer, a model takes on the voice but hardly the opinions.
_MOST_BY_FEW_AUTHORS = 0.85  # With more, a replicate would be left with too little to learn from.
_TOKENS_A_WORD = 1.2
# What else a run does, in the tokens that could be trained meanwhile.
_COST_A_REPLICATE, _COST_A_WORD = 60_000, 0.1
_TOKENS_A_SECOND = 250  # Of the default base on one recent core.


class Recipe(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A recipe holds every setting of a run of tuning."""

    label: str = Field("", max_length=40)
    about: str = ""
    base: str = DEFAULT_BASE
    seed: int = Field(0, ge=0, lt=2**63)
    tokens: int = Field(150_000, gt=0)  # The most that one replicate trains on.
    passes: int | float = Field(2, gt=0)  # The most times that it sees its share.
    replicates: int = Field(2, ge=2, le=8)
    rank: int = Field(4, gt=0, le=256)
    learning_rate: float = Field(1.5e-3, gt=0, le=0.1)
    window: int = Field(128, ge=8, le=512)  # Tokens in one training example.
    batch: int = Field(4, gt=0, le=64)  # Examples a step.
    rewriting: float = Field(0.5, ge=0, le=0.9)  # The share of examples that follow passages.
    practice: int = Field(0, ge=0, le=100_000)  # The prompts that a replicate then answers itself.
    unlikelihood: float = Field(0, ge=0, le=10)  # The weight of the penalty on earlier tokens.
    scheduled_sampling: float = Field(0, ge=0, le=1)  # The share of own tokens fed, at the end.
    cleaning: Cleaning = Cleaning()

    @model_validator(mode="after")
    def _check_practice(self) -> Self:
        if self.practice and not self.rewriting:
            raise ValueError("practice answers the prompts of rewriting, which must be above 0")
        return self

    def on_card(self) -> dict[str, Any]:
        """Return the settings that a card stores as its recipe. It has other keys for the rest."""
        return self.model_dump(mode="json", exclude={"label", "about", "base"})


def load_recipe(path: Path | None, **overrides: Any) -> Recipe:
    """Read a recipe file, if there is one, and apply the overrides that are not None."""
    try:
        values = read_toml(path) if path else {}
        return Recipe(**values | {k: v for k, v in overrides.items() if v is not None})
    except ValidationError as error:
        where = f"{path} or the options" if path else "the options"
        keys = f" A recipe's keys are {', '.join(Recipe.model_fields)}." if path else ""
        raise UserError(f"Correct {where}. {explain(error)}.{keys}") from error


@dataclass(frozen=True)
class Plan:
    """A plan says which groups of a corpus will be tuned, and about how long that takes."""

    tuned: list[Group]
    left_out: list[tuple[Group, str]]  # With the reason.
    tokens: int  # About as many as each replicate will train on.
    seconds: float
    timed: bool  # Whether the estimate rests on an earlier run on this machine.
    cautions: list[str]


def plan(reading: Reading, recipe: Recipe, min_words: int | None = None) -> Plan:
    """Decide which groups have enough text and authors to tune, and estimate the time."""
    grouped = bool(reading.selection.grouped_by)
    if grouped:
        min_words = min_words or OPINION_WORDS
    least = max(MIN_WORDS, min_words or 0)
    tuned, left_out = [], []
    for group in reading.groups:
        if grouped and group.label == BLANK and not reading.selection.groups:
            left_out.append((group, f'has no label; choosing the group "{BLANK}" tunes it'))
        elif group.words < least:
            left_out.append((group, f"needs {least:,} words"))
        elif fault := _lack_of_authors(group, grouped, recipe.replicates):
            left_out.append((group, f'{fault}; the author column "none" ignores who wrote what'))
        else:
            tuned.append(group)
    smallest = min((group.words for group in tuned), default=0)
    tokens = min(
        recipe.tokens, round(recipe.passes * smallest * _TOKENS_A_WORD / recipe.replicates)
    )
    measured = _speeds().get(hub.full_name(recipe.base))
    speed = measured or _TOKENS_A_SECOND * min(os.cpu_count() or 1, 8) ** 0.8
    cautions = []
    if 0 < smallest < OPINION_WORDS:
        cautions.append(
            f"Under {OPINION_WORDS:,} words, a model learns the voice more than opinions."
        )
    if len(tuned) > 1 and tokens < 0.8 * recipe.tokens and tuned[0].words > 1.5 * smallest:
        cautions.append(
            f"To be compared fairly, all train only as long as the smallest, {tuned[-1].label}, "
            "can. Choosing only the larger groups lets them learn more."
        )
    seconds = _work(tuned, tokens, recipe) / speed
    return Plan(tuned, left_out, tokens, seconds, bool(measured), cautions)


def _lack_of_authors(group: Group, grouped: bool, replicates: int) -> str | None:
    """Say why a group's authors cannot be dealt to its replicates, if they cannot."""
    if grouped and 0 < group.authors < MIN_AUTHORS:
        return f"has {counted(group.authors, 'author')} and cannot be tested"
    if group.authors > 1:
        largest = group.words_by_author.most_common(replicates - 1)
        share = sum(words for _, words in largest) / group.words
        if share > _MOST_BY_FEW_AUTHORS:
            return f"is {share:.0%} by {counted(len(largest), 'author')} and cannot be divided"
    return None


def _work(groups: Sequence[Group], tokens: int, recipe: Recipe) -> float:
    """Estimate a whole run's work, as the tokens that could be trained in that time."""
    each = recipe.replicates * (tokens + _COST_A_REPLICATE)
    return sum(each + _COST_A_WORD * group.words for group in groups)


def _speeds() -> dict[str, float]:
    with suppress(OSError, ValueError, TypeError):
        values = dict(json.loads((paths.home() / "speeds.json").read_bytes()))
        return {base: float(speed) for base, speed in values.items()}
    return {}


def remember_speed(base: str, tokens_a_second: float) -> None:
    """Store how fast a base tuned on this machine, for later estimates."""
    speeds = _speeds() | {hub.full_name(base): round(tokens_a_second)}
    with suppress(OSError), paths.replacing(paths.home() / "speeds.json") as draft:
        draft.write_text(json.dumps(speeds), encoding="utf-8")


def slug(label: str) -> str:
    """Reduce a label to lower-case ASCII letters, digits and hyphens."""
    plain = unicodedata.normalize("NFKD", label.casefold()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain).strip("-")


def group_names(name: str, labels: Sequence[str]) -> list[str]:
    """Name each group NAME-label, safely for a file's name, and with no two alike."""
    names: list[str] = []
    for label in labels:
        stem = f"{name}-{slug(label) or 'group'}"
        ends = ("" if number == 1 else f"-{number}" for number in count(1))
        tried = (stem[: NAME_LENGTH - len(end)].rstrip("-") + end for end in ends)
        names.append(
            next(candidate for candidate in tried if candidate != name and candidate not in names)
        )
    return names
