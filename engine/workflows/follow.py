"""Follow-ups, in which each respondent continues its own earlier response."""

import re
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from engine.core.draws import Grounds, Stratum
from engine.core.errors import UserError
from engine.core.turn import TOXIC, Response, Turn
from engine.questions.stems import GAP, as_typed
from engine.sessions.reader import SessionReader

_ENDING = re.compile(r"""[\s.!?;:,…]+(["'”’)\]]*)$""")
_UNFINISHED = re.compile(r"[,;:] [^,;:]*$")


class Parent(NamedTuple):
    """The earlier response that a respondent goes on from."""

    prompt: str  # Its whole sentence, and the words that lead on from it.
    copied: bool | None
    is_toxic: bool
    grounds: Grounds  # The respondent reads the same passages again.


Parents = dict[tuple[Stratum, int], Parent]


def link_of(words: str) -> str:
    """The words that lead on, as they will be asked."""
    words = words.strip().lstrip(".…").strip()
    if words.lower().rstrip("?!.… ") in ("", "why", "because"):
        return "because"
    return as_typed(words.rstrip(".…?"))


def link_in(follow_up: Turn) -> str:
    return follow_up.stems[0].rpartition(GAP)[2]


def joined(earlier: str, link: str) -> str:
    """A link in lower case carries the sentence on, and one with a capital begins the next."""
    if not link[0].isupper():
        earlier = _ENDING.sub(r"\1", earlier)
    elif not _ENDING.search(earlier):
        earlier += "."
    return earlier + link if link[0] in ",;:" else f"{earlier} {link}"


def follow_up_of(session: SessionReader, parent: Turn, link: str) -> Turn:
    """Return the parent with a follow-up's stems and draws. Each response keeps its parent's index.

    A stopped turn is followed as far as each cell's first gap, past which it is a biased sample.
    """
    if not parent.speakers:
        raise UserError(
            f"No model answered in turn {parent.number}, so there is nothing to follow."
        )
    draws = {}
    for cell, indices in parent.draws.items():
        stored = {response.completion.index for response in session.responses_of(parent, cell)}
        gap = next(at for at in count(indices.start) if at not in stored)
        draws[cell._replace(stem=cell.stem + GAP + link)] = range(indices.start, gap)
    if not any(draws.values()):
        raise UserError(f"Turn {parent.number} stopped too early to follow up. Finish it first.")
    return replace(
        parent,
        question=parent.question + GAP + link,
        stems=tuple(stem + GAP + link for stem in parent.stems),
        opposes=tuple(stem + GAP + link for stem in parent.opposes),
        draws=draws,
        follows=parent.number,
        columns=parent.speakers,
        subject=None,
    )


def parents_of(session: SessionReader, turn: Turn) -> Parents:
    if not turn.follows:
        return {}
    parents, link = {}, link_in(turn)
    for response in session.responses(session.turn(turn.follows)):
        item = response.completion
        cell = item.cell._replace(stem=item.cell.stem + GAP + link)
        # One that was cut off goes on from its last whole clause.
        text = _UNFINISHED.sub("", item.text) if item.ending == "length" else item.text
        grounds = Grounds(item.sources, item.is_extrapolated)
        parents[cell, item.index] = Parent(
            joined(item.lead + text, link), response.copied, response.is_toxic, grounds
        )
    return parents


def inheriting(response: Response, parents: Parents) -> Response:
    """It holds its parent's words, and so repeats a corpus or is toxic if they do or are."""
    item = response.completion
    if not (parent := parents.get((item.cell, item.index))):
        return response
    return replace(
        response,
        completion=replace(item, prompt=parent.prompt),
        copied=True if parent.copied else response.copied,
        classes=(TOXIC,) * parent.is_toxic,
    )
