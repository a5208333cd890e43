"""Finds the populations that a typed line names."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import prompts
from engine.questions.grammar import tag

# In a marked line, each mention of a population is one character from a range that no text uses.
_NAMED, _ALIASED, _MOST = 0xF0000, 0xF0100, 0x100
NAMED = f"[{chr(_NAMED)}-{chr(_ALIASED - 1)}]"
CALLED = f"[{chr(_NAMED)}-{chr(_ALIASED + _MOST - 1)}]"
_SMALL_WORDS = ("PRP", "DT", "IN", "TO", "CC", "MD", "W", "UH", "CD")
_KIND = r"(?: (?:party|group|corpus|texts?|model|population|column|segment|platforms?|reviews))?"
# "A republican" is no population, though "a biblical perspective" is one's.
_ONE_OF_MANY = r"(?:(?<!\ba )|(?=\w+ (?:perspective|point of view|standpoint|viewpoint)))"


class Named(NamedTuple):
    """This is all that a population can be called by."""

    name: str
    label: str
    family: str = ""  # The name that it shares with the other groups of its files.


class Marked(NamedTuple):
    """This is a line with one character in place of each mention of a population."""

    text: str
    mentions: dict[str, tuple[str, str]]  # The words and the names behind each character.

    def restored(self, part: str) -> str:
        """Return a part of the line in the user's words."""
        return re.sub(CALLED, lambda mark: self.mentions[mark[0]][0], part)

    def populations(self, part: str) -> tuple[str, ...]:
        """Return the names of the populations that a part of the line mentions."""
        named = (self.mentions[mark][1].split() for mark in re.findall(CALLED, part))
        return tuple(dict.fromkeys(name for names in named for name in names))


class Names:
    """These are the populations on this machine, and which of them are being asked."""

    def __init__(self, populations: Iterable[Named], asked: Sequence[str] = ()) -> None:
        # Where two have one label, the one that is being asked is meant.
        self._populations = sorted(populations, key=lambda one: one.name not in asked)
        labels = {one.name: one.label for one in self._populations}
        self.usual = tuple(asked)
        self.asked = [labels.get(name, name) for name in asked]
        self.labels = list(labels.values())

    @cached_property
    def _wordings(self) -> dict[str, tuple[str, int]]:
        """Each way to write a population, with its name and the range of its mark."""
        found: dict[str, tuple[str, int]] = {}
        for one in self._populations:
            found.setdefault(one.name, (one.name, _NAMED))
        for one in self._populations:
            label = one.label.lower().removeprefix("the ")
            if any(map(str.isalpha, label)):
                for wording in (label, *_plurals(label)):
                    found.setdefault(wording, (one.name, _NAMED))
        chat = prompts.load("chat")
        for one in self._populations:
            if one.family:
                found.setdefault(one.family, (one.family, _ALIASED))
            for wording in chat["full_names"].get(one.name, ()):
                found.setdefault(wording, (one.name, _NAMED))
            for wording in chat["aliases"].get(one.name, ()):
                found.setdefault(wording, (one.name, _ALIASED))
        for group, wordings in chat["groups"].items():
            found |= {wording: (group, _ALIASED) for wording in wordings if wording not in found}
        # A population may be called "us" or "no", but in a line that is the ordinary word.
        return {w: known for w, known in found.items() if not tag(w).startswith(_SMALL_WORDS)}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._wordings, key=len, reverse=True)
        wordings = "|".join(map(re.escape, longest_first)) or "(?!)"
        return re.compile(
            rf"(?<![\w/.-]){_ONE_OF_MANY}(?:the )?({wordings}){_KIND}(?![\w-]|\.\w)", re.I
        )

    @property
    def words(self) -> set[str]:
        """The words that the names consist of, which are never misspellings."""
        return {word for wording in self._wordings for word in re.findall(r"[^\W\d_]+", wording)}

    def mark(self, line: str) -> Marked:
        mentions: dict[str, tuple[str, str]] = {}

        def marked(mention: re.Match[str]) -> str:
            known = self._wordings.get(mention[1].lower())
            if not known or len(mentions) == _MOST:
                return mention[0]
            mark = chr(known[1] + len(mentions))
            mentions[mark] = (mention[0], known[0])
            return mark

        return Marked(self._pattern.sub(marked, re.sub(CALLED, "", line)), mentions)


def _plurals(label: str) -> list[str]:
    """Return what a group's members are called, as "democrats" are for "democratic"."""
    if len(label) < 4:
        return []
    return [label.removesuffix("s"), f"{label}s", f"{label.removesuffix('ic')}s"]
