"""Chooses the responses that stand best for all of a population's."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from engine.core.turn import Response

_WORD = re.compile(r"[^\W\d_]{4,}")  # Shorter words say little of what a response is about.
_FEWEST_WORDS = 4
_SIDED = 0.25  # With a smaller share on either side, to take none is what is typical.
_ALIKE = 0.6  # Two responses that share so much of their words say the same.


def typical(responses: Iterable[Response], most: int) -> list[Response]:
    """Return up to `most` whole responses, with the sides in proportion to their sizes.

    Within a side, those come first whose words are most like the rest of that side's. Those that
    take no side come last, unless hardly any takes one.
    """
    sides: dict[str | None, list[Response]] = {}
    for response in responses:
        sides.setdefault(response.view and response.view.view, []).append(response)
    taken = sum(len(sides.get(view, ())) for view in ("for", "against"))
    last = "neither" if taken >= _SIDED * sum(map(len, sides.values())) else ""
    # A side's nth response is due when its share of the list reaches n, to the nearest response.
    placed = [
        ((view == last, (at + 0.5) / len(side)), response)
        for view, side in sides.items()
        for at, response in zip(range(most), _central_first(side), strict=False)
    ]
    placed.sort(key=lambda entry: entry[0])
    return [response for _, response in placed[:most]]


def _is_fit(response: Response) -> bool:
    item = response.completion
    is_whole = item.ending != "length" and len(item.text.split()) >= _FEWEST_WORDS
    return is_whole and not (response.copied or response.is_toxic or _loops(item.text))


def _loops(text: str) -> bool:
    """Return whether a run of three words comes twice."""
    words = re.findall(r"\w+", text.lower())
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(runs)) < len(runs)


def _central_first(responses: list[Response]) -> Iterator[Response]:
    words = [frozenset(_WORD.findall(response.completion.text.lower())) for response in responses]
    counts = Counter(word for held in words for word in held)

    def centrality(at: int) -> float:
        return sum(counts[word] - 1 for word in words[at]) / math.sqrt(len(words[at]) or 1)

    given: list[frozenset[str]] = []
    for at in sorted(range(len(responses)), key=centrality, reverse=True):
        held = words[at]
        is_new = all(len(held & other) < _ALIKE * len(held | other) for other in given)
        if is_new and _is_fit(responses[at]):
            given.append(held)
            yield responses[at]
