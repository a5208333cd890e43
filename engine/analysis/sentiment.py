"""Sentiment scores, from -1 to 1."""

from collections.abc import Sequence

from textblob.en import polarity

from engine.decoding.draws import Completion

SCORER = "textblob"


def sentiments(completions: Sequence[Completion]) -> list[float]:
    """Each whole sentence is scored, since a "not" in the stem turns what follows."""
    return [float(polarity(item.cell.stem + item.text)) for item in completions]
