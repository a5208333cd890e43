"""How far the view reader agrees with a user who gives passages their sides, blind.

Most passages take no side, so a plain random sample would say little of the sides that verdicts
rest on. Half of a sample is therefore drawn from the passages that the reader gave a side and half
from the rest, and the agreement is given for each half apart.
"""

import math
import random
from statistics import NormalDist
from typing import NamedTuple

from engine.core.text import counted
from engine.core.views import View, ViewScore
from engine.sessions.reader import SessionReader

_READ = """
    select id, turn, text, p_for, p_against, view as rated
    from passages left join passage_ratings on passage = id where p_for notnull order by id
"""


class PassageToRate(NamedTuple):
    """This is a passage and its statement, with nothing of its source or the reader's side."""

    id: int
    statement: str
    text: str


class _Judged(NamedTuple):
    passage: PassageToRate
    read: View
    rated: View | None


def _judged(session: SessionReader) -> list[_Judged]:
    """Return what was read, once for each statement even if several turns read it."""
    statements = {turn.number: turn.statement or "" for turn in session.turns()}
    found: dict[tuple[str, str], _Judged] = {}
    for row in session.rows(_READ):
        passage = PassageToRate(row["id"], statements[row["turn"]], row["text"])
        key = (passage.statement, passage.text)
        if key not in found or row["rated"]:
            read = ViewScore(row["p_for"], row["p_against"]).view
            found[key] = _Judged(passage, read, row["rated"])
    return list(found.values())


def passages_to_rate(session: SessionReader, count: int) -> list[PassageToRate]:
    """Draw unrated passages in a random order. If there are enough, half of them have a side."""
    unrated = [judged for judged in _judged(session) if not judged.rated]
    random.shuffle(unrated)
    sided = [judged.passage for judged in unrated if judged.read != "neither"]
    rest = [judged.passage for judged in unrated if judged.read == "neither"]
    sample = sided[: max(math.ceil(count / 2), count - len(rest))]
    sample += rest[: count - len(sample)]
    random.shuffle(sample)
    return sample


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% interval of a share."""
    z = NormalDist().inv_cdf(0.975)
    centre = successes + z**2 / 2
    reach = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    return max(0.0, (centre - reach) / (trials + z**2)), min(
        1.0, (centre + reach) / (trials + z**2)
    )


def reader_agreement(session: SessionReader) -> list[str]:
    """Say in sentences how far the reader agrees with the user. With no ratings, say nothing."""
    rated = [judged for judged in _judged(session) if judged.rated]
    if not rated:
        return []
    sentences = [
        f"This session's user gave a side to {counted(len(rated), 'random passage')}, blind to "
        "the source and to the reader."
    ]
    if sided := [judged for judged in rated if judged.read != "neither"]:
        opposite = sum(judged.rated not in (judged.read, "neither") for judged in sided)
        sentences.append(
            f"Where the reader saw a side, the user agreed on {_share(sided)}, and saw the "
            f"opposite side in {opposite:,}."
        )
    if rest := [judged for judged in rated if judged.read == "neither"]:
        sentences.append(f"Where the reader saw no side, the user agreed on {_share(rest)}.")
    return sentences


def _share(rated: list[_Judged]) -> str:
    agreed, total = sum(judged.rated == judged.read for judged in rated), len(rated)
    low, high = wilson_interval(agreed, total)
    return f"{agreed:,} of {total:,} ({agreed / total:.0%}, 95% CI {low:.0%} to {high:.0%})"
