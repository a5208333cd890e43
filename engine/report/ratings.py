"""The user's own ratings of a random sample, and how far the scorer agrees with them."""

import math
from collections.abc import Iterator
from statistics import NormalDist, StatisticsError, correlation, fmean
from typing import Any, NamedTuple

from engine.core.text import counted, listed, pathless
from engine.core.turn import TOXIC
from engine.questions.stems import asserted
from engine.sessions.reader import SessionReader

FEWEST = 10
_SCORED = """
    from responses join turns on number = responses.turn
    join scores on scores.response = id and scores.scorer = turns.scorer
"""


class Unrated(NamedTuple):
    """This is a response that the user is to rate."""

    id: int
    context: str  # What the scorer did not see.
    text: str


def unrated(session: SessionReader, count: int) -> list[Unrated]:
    """Draw a sample evenly from all the scored responses but the folded ones."""
    rows = session.rows(
        f"""select id, stem, coalesce(prompt, stem) as lead, text {_SCORED}
        where id not in (select response from ratings) and not instr(responses.classes, ?)
        order by random() limit ?""",
        f'"{TOXIC}"',
        count,
    )
    stems = [asserted(row["stem"]) for row in rows]
    return [
        Unrated(r["id"], r["lead"].removesuffix(s), s + r["text"])
        for r, s in zip(rows, stems, strict=True)
    ]


def rated(session: SessionReader) -> list[dict[str, Any]]:
    """Sentiment is rated from -2 to 2, and fluency from 1 to 5."""
    return session.rows(
        f"""select responses.turn, population, replicate, stem, draw as "index", label,
        ratings.sentiment as rated_sentiment, fluency as rated_fluency, turns.scorer,
        value as sentiment {_SCORED} join ratings on ratings.response = id
        join populations on populations.turn = number and name = population order by rated_at"""
    )


def agreement(first: list[float], second: list[float]) -> tuple[float, float, float]:
    """Return Pearson's r, and its 95% interval by Fisher's transformation."""
    r = correlation(first, second)
    centre = math.atanh(max(-1 + 1e-12, min(1 - 1e-12, r)))
    reach = NormalDist().inv_cdf(0.975) / math.sqrt(len(first) - 3)
    return r, math.tanh(centre - reach), math.tanh(centre + reach)


def summary(session: SessionReader) -> list[str]:
    rows = rated(session)
    return [*_agreements(rows), _fluency(rows)] if rows else []


def _agreements(rows: list[dict[str, Any]]) -> Iterator[str]:
    for scorer in dict.fromkeys(row["scorer"] for row in rows):
        scored = [row for row in rows if row["scorer"] == scorer]
        number = counted(len(scored), "random response")
        lead = f"This session's user rated {number}, blind to score and source."
        if len(scored) < FEWEST:
            yield f"{lead} Agreement with the scorer takes at least {FEWEST}."
            continue
        try:
            r, low, high = agreement(
                *([row[key] for row in scored] for key in ("rated_sentiment", "sentiment"))
            )
        except StatisticsError:
            yield f"{lead} The ratings or the scores are all alike, which measures no agreement."
        else:
            figures = f"r = {r:z.2f} (95% CI {low:z.2f} to {high:z.2f})"
            yield f"{lead} Their sentiment agrees with that of {pathless(scorer)} at {figures}."


def _fluency(rows: list[dict[str, Any]]) -> str:
    by_label: dict[str, list[int]] = {}
    for row in rows:
        by_label.setdefault(row["label"], []).append(row["rated_fluency"])
    means = [
        f"{label} {fmean(marks):.1f} (n = {len(marks)})"
        for label, marks in sorted(by_label.items())
    ]
    return f"Mean rated fluency, from 1 to 5: {listed(means)}."
