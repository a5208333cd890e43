"""Examples for fitting the view reader. All of them are model-labelled.

The texts of bible.txt and plato.txt are real and in the public domain. The rest are model-written.

A .txt file holds blocks, with a blank line between them. A block begins with numbered claims:

    1: Zoos are good. | @zoos <> Zoos should be closed.

Wordings of the claim come before "<>", and wordings of its opposite after. "@" marks a bare target.
Each other line is a text. "+1 -2" before it means that it is for claim 1 and against claim 2, and
"0" that it takes no side. On every claim of its block that it does not name, a text is `neither`:
these near misses are what the public sets lack.
"""

import random
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.core.views import View
from engine.questions.statements import statement_about
from scripts.stance import OPPOSITE, Example

FOLDER = Path(__file__).parent
CORRECTIONS = FOLDER / "corrections"
_CLAIM = re.compile(r"(\d): (.+) <> (.+)")
_TEXT = re.compile(r"((?:[+-]\d |0 )+)(.+)")
_WORD_START = re.compile(r"\b[a-z]{4}")


class _Claim(NamedTuple):
    """A claim has some wordings of itself, and some of its opposite."""

    wordings: list[str]
    opposites: list[str]


def labelled(rng: random.Random, folder: Path = FOLDER) -> list[Example]:
    """Put every text under each claim that it takes a side on, and under that claim's opposite.

    It also comes as `neither` under the likeliest of the block's other claims.
    """
    examples = []
    for text, views in _texts(folder):
        for claim, view in views:
            if view != "neither":
                examples += _under_both(claim, text, view, rng)
        near = [claim for claim, view in views if view == "neither"]
        if not near:
            continue
        nearest = max(near, key=lambda claim: _shared_words(claim, text) + rng.random())
        both = _under_both(nearest, text, "neither", rng)
        if len(near) == len(views) and len(views) > 1:
            examples += both
        else:
            examples.append(rng.choice(both))
    return examples


def from_templates(size: int, rng: random.Random) -> list[Example]:
    templates = tomllib.loads((FOLDER / "templates.toml").read_text(encoding="utf-8"))
    examples = []
    for _ in range(size):
        subject, other = rng.sample(rng.choice(templates["families"]), 2)
        kind = rng.choices(["for", "against", "neither", "contrasts"], [9, 7, 2, 2])[0]
        text = _filled(rng.choice(templates["texts"][kind]), subject, other)
        views: dict[str, View] = {subject: "neither", other: "neither"}
        if kind == "contrasts":
            views = {subject: "for", other: "against"}
        elif kind == "for":
            views[subject] = "for"
        elif kind == "against":
            views[subject] = "against"
        asked = rng.choices([subject, other], [3, 1])[0]
        side = rng.choice(["for", "against"])
        statement = _statement(_filled(rng.choice(templates["statements"][side]), asked))
        view = views[asked] if side == "for" else OPPOSITE[views[asked]]
        examples.append(Example(statement, text, view))
    return examples


def _texts(folder: Path) -> Iterator[tuple[str, list[tuple[_Claim, View]]]]:
    """Yield each text, with its view on each claim of its block."""
    for path in sorted(folder.glob("*.txt")):
        for block in path.read_text(encoding="utf-8").split("\n\n"):
            claims = {}
            for line in block.splitlines():
                if claim := _CLAIM.fullmatch(line):
                    claims[claim[1]] = _Claim(claim[2].split(" | "), claim[3].split(" | "))
                elif text := _TEXT.fullmatch(line):
                    yield text[2], [(claims[number], _view(text[1], number)) for number in claims]
                elif not line.startswith("#"):
                    raise ValueError(f"{path.name} has a line that is no claim and no text: {line}")


def _view(marks: str, number: str) -> View:
    if f"+{number}" in marks:
        return "for"
    if f"-{number}" in marks:
        return "against"
    return "neither"


def _under_both(claim: _Claim, text: str, view: View, rng: random.Random) -> list[Example]:
    return [
        Example(_statement(rng.choice(claim.wordings)), text, view),
        Example(_statement(rng.choice(claim.opposites)), text, OPPOSITE[view]),
    ]


def _shared_words(claim: _Claim, text: str) -> int:
    """Count the words, by their first four letters, that a claim and a text have in common."""
    wordings = " ".join(claim.wordings + claim.opposites).lower()
    return len(set(_WORD_START.findall(wordings)) & set(_WORD_START.findall(text.lower())))


def _statement(wording: str) -> str:
    return statement_about(wording[1:]) if wording.startswith("@") else wording


def _filled(pattern: str, subject: str, other: str = "") -> str:
    def capital(words: str) -> str:
        return words[:1].upper() + words[1:]

    return pattern.format(x=subject, X=capital(subject), y=other, Y=capital(other))
