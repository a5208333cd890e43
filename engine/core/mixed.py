"""Real and generated sentences that are mixed, to be rated blind."""

from typing import NamedTuple


class MixedSentence(NamedTuple):
    """This is one sentence of a mixture, with what the rater must not see."""

    text: str
    is_real: bool
    logprob: float  # The mean of its tokens' under the model, after the opening words.
    label: str  # Of the population.
    model: str  # The population's hash.
    decoder: str
