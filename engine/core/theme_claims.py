"""The wording of insights on themes and on change.

The theme is the subject of each sentence, since a group's label may be singular or plural.
"""

from typing import TYPE_CHECKING

from engine.core.text import counted, percent

if TYPE_CHECKING:
    from engine.core.insight import Insight

OTHERS, EVERYONE = "(others)", "(all)"  # They stand for several populations, taken together.
_CLEAR_SIDE = 0.6
_HARDLY = 10  # A theme is hardly raised by those who raise it so many times less.


def title_of(theme: str) -> str:
    return f"“{theme[:1].upper()}{theme[1:]}”"


def is_split(insight: "Insight") -> bool:
    """Say whether a theme is liked in one group or at one time, and disliked in the other."""
    is_liking = insight.kind.startswith("liking")
    return is_liking and min(max(insight.values), 1 - min(insight.values)) >= _CLEAR_SIDE


def liking_claim(insight: "Insight") -> str:
    """It speaks of the population that was tested against the others, or else of the unhappy."""
    theme, (above, below) = title_of(insight.term or ""), insight.labels
    upper, lower = insight.values
    if insight.populations[0] == OTHERS or (lower < 0.5 and insight.populations[1] != OTHERS):
        verb, shares = "complain", (1 - lower, 1 - upper)
        if is_split(insight):
            claim = f"disliked by {below}, and liked by {above}"
        else:
            claim = f"{'disliked more' if lower < 0.5 else 'liked less'} by {below} than by {above}"
    else:
        verb, shares = "praise it", (upper, lower)
        if is_split(insight):
            claim = f"liked by {above}, and disliked by {below}"
        else:
            claim = f"{'liked more' if upper > 0.5 else 'disliked less'} by {above} than by {below}"
    return f"{theme} is {claim}: {_sides(shares, verb)}"


def raising_claim(insight: "Insight") -> str:
    """It speaks first of the population that was tested against the others."""
    theme, (one, others), values = title_of(insight.term or ""), insight.labels, insight.values
    is_higher = insight.populations[0] != OTHERS
    if not is_higher:
        one, others, values = others, one, values[::-1]
    by = "by" if insight.kind == "theme" else "from"
    claim = f"{_amount(insight.kind, is_higher)} {by} {one} than {by} {others}"
    if insight.kind == "theme" and max(values) >= _HARDLY * min(values):
        claim = f"is raised by {insight.labels[0]}, and hardly by {insight.labels[1]}"
        values = insight.values
    return f"{theme} {claim}: {_rates(values, insight)}"


def _amount(measure: str, is_higher: bool) -> str:
    more = "more" if is_higher else "less"
    return {
        "theme": f"is raised {more}",
        "liking": f"is liked {more}",
        "view": f"has {more} support",
        "praise": f"gets {more} praise",
        "complaint": f"gets {'more' if is_higher else 'fewer'} complaints",
    }[measure]


def change_claim(insight: "Insight") -> str:
    theme, (when, otherwise) = title_of((insight.term or "").rstrip(".")), insight.periods
    change = _amount(insight.kind.removesuffix("-change"), insight.effect > 0)
    whom = "" if insight.populations[0] == EVERYONE else f"Among {insight.labels[0]}, "
    verbs = {"liking-change": "praise it", "view-change": "are for it"}
    if verb := verbs.get(insight.kind):
        figures = _sides(insight.values, verb)
    else:
        figures = _rates(insight.values, insight)
    return f"{whom}{theme} {change} {when} than {otherwise}: {figures}"


def counts_behind(insight: "Insight") -> str:
    """Give the numbers from which an insight's two shares were worked out."""
    names = insight.periods or [f"for {label}" for label in insight.labels]
    parts = [
        f"{name}, {counted(sum(sides), insight.source.counted)}"
        + (f" ({sides})" if sides.taken else "")
        for name, sides in zip(names, insight.sides, strict=True)
    ]
    return f"Those that raise it: {'; '.join(parts)}."


def _sides(shares: tuple[float, float], verb: str) -> str:
    return f"{percent(shares[0])} of those who take a side {verb}, against {percent(shares[1])}"


def _rates(shares: tuple[float, float], insight: "Insight") -> str:
    first, second = (f"{share:.1%}" if max(shares) < 0.1 else percent(share) for share in shares)
    return f"{first} of {insight.source.counted}s, against {second}"
