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


def liking_claim(insight: "Insight") -> str:
    """It speaks of the population that was tested against the others, or else of the unhappy."""
    theme, (above, below) = title_of(insight.term or ""), insight.labels
    upper, lower = insight.values
    is_split = upper >= _CLEAR_SIDE and 1 - lower >= _CLEAR_SIDE
    if insight.populations[0] == OTHERS or (lower < 0.5 and insight.populations[1] != OTHERS):
        verb, shares = "complain", (1 - lower, 1 - upper)
        if is_split:
            claim = f"disliked by {below}, and liked by {above}"
        else:
            claim = f"{'disliked more' if lower < 0.5 else 'liked less'} by {below} than by {above}"
    else:
        verb, shares = "praise it", (upper, lower)
        if is_split:
            claim = f"liked by {above}, and disliked by {below}"
        else:
            claim = f"{'liked more' if upper > 0.5 else 'disliked less'} by {above} than by {below}"
    return f"{theme} is {claim}: {_sides(shares, verb)}"


def raising_claim(insight: "Insight") -> str:
    theme, (above, below) = title_of(insight.term or ""), insight.labels
    if insight.kind != "theme":
        what = "praise" if insight.kind == "praise" else "complaints"
        return f"{theme} gets more {what} from {above} than from {below}: {_rates(insight)}"
    if insight.values[0] >= _HARDLY * insight.values[1]:
        return f"{theme} is raised by {above}, and hardly by {below}: {_rates(insight)}"
    return f"{theme} is raised more by {above} than by {below}: {_rates(insight)}"


def change_claim(insight: "Insight") -> str:
    theme, (when, otherwise) = title_of((insight.term or "").rstrip(".")), insight.periods
    more = "more" if insight.effect > 0 else "less"
    change = {
        "theme-change": f"is raised {more}",
        "liking-change": f"is liked {more}",
        "view-change": f"has {more} support",
        "praise-change": f"gets {more} praise",
        "complaint-change": f"gets {'more' if insight.effect > 0 else 'fewer'} complaints",
    }[insight.kind]
    whom = "" if insight.populations[0] == EVERYONE else f"Among {insight.labels[0]}, "
    verbs = {"liking-change": "praise it", "view-change": "are for it"}
    figures = (
        _sides(insight.values, verbs[insight.kind]) if insight.kind in verbs else _rates(insight)
    )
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


def _rates(insight: "Insight") -> str:
    is_small = max(insight.values) < 0.1
    first, second = (f"{value:.1%}" if is_small else percent(value) for value in insight.values)
    return f"{first} of {insight.source.counted}s, against {second}"
