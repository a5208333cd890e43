"""Sentiment scores, from -1 to 1."""

from collections.abc import Sequence

from textblob.en import polarity

from engine.decoding.draws import Completion
from engine.questions.stems import asserted

SCORER = "textblob"


def sentiments(completions: Sequence[Completion]) -> list[float]:
    """Each whole sentence is scored, since a "not" in the stem turns what follows.

    A restated question is left out, or "As to whether war is good, I think not" would be praise.
    """
    return [float(polarity(asserted(item.cell.stem) + item.text)) for item in completions]
