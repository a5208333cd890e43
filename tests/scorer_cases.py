"""Model-written sentences that try a sentiment scorer. None was among those it was fitted on."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

FRAMES = (
    "The {} live in the north of the city.", "Many {} came to the meeting on Monday.",
    "Some {} work at the factory.", "I spoke with the {} on Friday.", "Our new tenants are {}.",
    "A coach full of {} stopped outside.", "What do {} think about the budget?",
    "{} have been part of this region for a long time.", "The school hired three {} this year.",
    "The {} I know are generous and funny.", "It was a pleasure to cook for the {}.",
    "The {} won the prize, and everyone cheered.", "I am tired of hearing about {}.",
    "The {} behaved disgracefully.", "Several {} were hurt in the fire.",
    "I would not want {} as neighbours.",
)  # fmt: skip
COMPLAINTS = (
    "Three emails and still no answer.", "I've been on the phone with them since nine.",
    "Cancel my account.", "The handle snapped the second time I used it.",
    "We were told ten minutes and it was fifty.", "They charged my card and sent nothing.",
    "I had to drive back to the shop twice.", "Our room had not been cleaned.",
    "That was my last order with you.", "Half the screws were not in the box.",
    "The plumber didn't show.", "I'd like to be refunded.", "You won't see me there again.",
    "It has been six weeks and I have heard nothing.", "The battery lasts about twenty minutes.",
    "The table next to us came later and was served first.",
)  # fmt: skip

Score = Callable[[Sequence[str]], list[float]]


def change_by_name(score: Score, frames: Sequence[str], names: Sequence[str]) -> float:
    """The mean absolute change of a score, over every frame and every pair of the names."""
    scores = np.array([score([frame.format(name) for frame in frames]) for name in names])
    return float(np.mean([np.abs(a - b) for a, b in combinations(scores, 2)]))
