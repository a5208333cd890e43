"""What the inspector shows, as plain data, and where a decoder cuts a distribution."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engine.core.settings import Settings

if TYPE_CHECKING:
    import numpy as np


class Cut(NamedTuple):
    """A cut is what a decoder keeps of a distribution over tokens."""

    weights: "np.ndarray"  # Of the tokens that are kept, likeliest first. They sum to 1.
    after_k: int  # How many tokens top-k leaves.
    k_mass: float  # Their share of the whole probability.


def cut(logs: "np.ndarray", temperature: float | None, k: int | None, p: float | None) -> Cut:
    """Apply temperature, then top-k, then top-p to log-probabilities in falling order."""
    import numpy as np

    weights = np.exp(
        (logs.astype(float) - logs[0]) / max(1 if temperature is None else temperature, 1e-9)
    )
    kept = weights[: min(k or len(weights), np.count_nonzero(weights))]
    mass, after_k = float(kept.sum() / weights.sum()), len(kept)
    if p and p < 1:
        kept = kept[: np.searchsorted(kept.cumsum(), p * kept.sum()) + 1]
    return Cut(kept / kept.sum(), after_k, mass)


class Candidate(NamedTuple):
    """A candidate is a token that the model could have written at one place."""

    rank: int  # From 0, as the decoder saw them.
    text: str
    probability: float  # The model's own.
    chance: float | None  # Of being drawn, after all the settings. None if nothing is drawn.


class Token(NamedTuple):
    """This is one token of a response, with its rivals and where the decoder cut them off."""

    chosen: Candidate
    options: list[Candidate]  # The likeliest, and the chosen one if it is not among them.
    after_k: int
    k_mass: float
    after_p: int
    backing: tuple[float, tuple[str, str, str]] | None  # See `Datastore.backing`.
    beams: list[tuple[float, str]]  # The hypotheses that were alive after this step.


@dataclass(frozen=True)
class Trace:
    """A trace is a whole response, token by token, as its model saw it."""

    label: str
    lead: str
    settings: Settings
    k: int  # The turn's, or for comparison the usual ones.
    p: float
    searched: bool  # Whether it had neighbours.
    tokens: list[Token]


class Distribution(NamedTuple):
    """A distribution is one replicate's log-probabilities of the next token, likeliest first."""

    logs: "np.ndarray"
    texts: list[str]  # Of the leading tokens.


@dataclass(frozen=True)
class NextTokens:
    """These are the distributions of every population's replicates after one stem."""

    stem: str
    populations: dict[str, tuple[str, list[Distribution]]]  # With each one's label.
