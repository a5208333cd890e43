"""What the inspector shows, as plain data, and where a decoder cuts a distribution."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engine.core.settings import Settings

if TYPE_CHECKING:
    import numpy as np


class Cut(NamedTuple):
    weights: "np.ndarray"  # Of the tokens that are kept, likeliest first. They sum to 1.
    after_k: int  # How many tokens top-k leaves,
    k_mass: float  # and their part of the whole.


def cut(logs: "np.ndarray", temperature: float | None, k: int | None, p: float | None) -> Cut:
    """Of log-probabilities in falling order: temperature, then top-k, then top-p."""
    import numpy as np

    weights = np.exp(
        (logs.astype(float) - logs[0]) / max(1 if temperature is None else temperature, 1e-9)
    )
    kept = weights[: min(k or len(weights), np.count_nonzero(weights))]
    mass, after_k = float(kept.sum() / weights.sum()), len(kept)
    if p and p < 1:
        kept = kept[: np.searchsorted(kept.cumsum(), p * kept.sum()) + 1]
    return Cut(kept / kept.sum(), after_k, mass)


class Option(NamedTuple):
    rank: int  # From 0, as the decoder saw them.
    text: str
    probability: float  # The model's own.
    chance: float | None  # Of being drawn, after all the settings. None if nothing is drawn.


class Token(NamedTuple):
    chosen: Option
    options: list[Option]  # The likeliest, and the chosen one if it is not among them.
    after_k: int
    k_mass: float
    after_p: int
    backing: tuple[float, tuple[str, str, str]] | None  # See `Datastore.backing`.
    beams: list[tuple[float, str]]  # The hypotheses that were alive after this step.


@dataclass(frozen=True)
class Trace:
    label: str
    lead: str
    settings: Settings
    k: int  # The turn's, or for comparison the usual ones.
    p: float
    searched: bool  # Whether it had neighbours.
    tokens: list[Token]


class Distribution(NamedTuple):
    """One replicate's, likeliest first."""

    logs: "np.ndarray"
    texts: list[str]  # Of the leading tokens.


@dataclass(frozen=True)
class NextTokens:
    stem: str
    populations: dict[str, tuple[str, list[Distribution]]]  # With each one's label.
