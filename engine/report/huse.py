"""Says what the user's blind ratings of real and generated sentences come to."""

from collections.abc import Iterator
from itertools import groupby
from statistics import fmean
from typing import Any

from engine.sessions.reader import SessionReader

_MOST = 1_000  # Of each kind. The classifier's work grows with the square of their number.
_KEY = (
    "HUSE (Hashimoto, Zhang and Liang, 2019) is twice the error of a nearest-neighbour classifier "
    "that tells the two kinds apart by rating and by probability under the model. At 1 it cannot, "
    "and at 0 it always can. It concerns sentences written with no passages read first."
)


def summary(session: SessionReader) -> list[str]:
    """Return a paragraph for each model and decoder that was rated, and then one on the method."""
    rows = session.rows("select * from sentence_ratings order by label, model, decoder, id")
    groups = groupby(rows, lambda row: (row["model"], row["decoder"]))
    paragraphs = [" ".join(_sentences(list(rated))) for _, rated in groups]
    return [*paragraphs, _KEY] if paragraphs else []


def _sentences(rows: list[dict[str, Any]]) -> Iterator[str]:
    from engine.stats.huse import FEWEST, huse  # It brings in NumPy.

    real, generated = ([row for row in rows if row["is_real"] == kind] for kind in (True, False))
    yield (
        f"This session's user rated {len(real):,} real and {len(generated):,} generated sentences "
        f"of {rows[0]['label']} ({rows[0]['decoder']}), blind to which was which."
    )
    if (each := min(len(real), len(generated), _MOST)) < FEWEST:
        yield f"HUSE takes at least {FEWEST} of each."
        return
    means = [fmean(row["rating"] for row in kind) for kind in (real, generated)]
    yield f"From 1 to 5, the real were {means[0]:.1f} typical, and the generated {means[1]:.1f}."
    used = real[:each] + generated[:each]
    found = huse(*([row[key] for row in used] for key in ("is_real", "rating", "logprob")))
    yield (
        f"On {each:,} of each, HUSE is {found.value:.2f} (95% CI {found.interval[0]:.2f} to "
        f"{found.interval[1]:.2f}): {found.quality:.2f} for quality, and {found.diversity:.2f} for "
        "diversity."
    )
