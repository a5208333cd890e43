"""Words as they are written, and the classes that list them."""

import re

from engine.analysis.terms import LETTERS, capitalised_names, places
from engine.text import composed
from engine.turn import Classes

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
# Letters and digits are apart, so that "covid-19", "COVID19" and "Covid 19" are the same entry.
_WORD_OR_NUMBER = re.compile(rf"{LETTERS}(?:['’]{LETTERS})*|\d+(?:[.,]\d+)*")


def words(text: str) -> list[str]:
    """In lower case, without a possessive 's. Stored corpora hold hashes of exactly these."""
    return [word.removesuffix("'s") for word in _WORD.findall(text.lower().replace("’", "'"))]


def words_and_numbers(text: str) -> list[str]:
    """What classes are matched on, in lower case and without a possessive 's."""
    plain = composed(text.lower().replace("’", "'"))
    return [word.removesuffix("'s") for word in _WORD_OR_NUMBER.findall(plain)]


class ClassMatcher:
    """Entries match in any letter case. An entry such as "US" matches only where it is the name."""

    def __init__(self, classes: Classes) -> None:
        self._names = list(classes)
        written = " ".join(entry for entries in classes.values() for entry in entries)
        self._homographs = capitalised_names().intersection(_WORD_OR_NUMBER.findall(written))
        self._classes: dict[tuple[str, ...], list[int]] = {}
        for number, entries in enumerate(classes.values()):
            for entry in entries:
                self._classes.setdefault(self._key(entry), []).append(number)
        self._lengths = set(map(len, self._classes))

    def __call__(self, text: str) -> tuple[str, ...]:
        if self._homographs:
            found = [word for word, _, _ in self._placed(text)]
        else:
            found = words_and_numbers(text)
        phrases = {tuple(found[at : at + n]) for n in self._lengths for at in range(len(found))}
        numbers = {n for phrase in self._classes.keys() & phrases for n in self._classes[phrase]}
        return tuple(self._names[number] for number in sorted(numbers))

    def places(self, text: str) -> list[tuple[int, int]]:
        """Where any class's entries stand in a text."""
        found = self._placed(text)
        plain = [word for word, _, _ in found]
        return sorted(
            (found[at][1], found[at + n - 1][2])
            for n in self._lengths
            for at in range(len(found) - n + 1)
            if tuple(plain[at : at + n]) in self._classes
        )

    def _key(self, entry: str) -> tuple[str, ...]:
        entry = f" {entry}"  # An entry starts no sentence, so "us" is a pronoun.
        return tuple(
            entry[start:end] if entry[start:end] in self._homographs else word
            for word, start, end in self._placed(entry)
        )

    def _placed(self, text: str) -> list[tuple[str, int, int]]:
        """Each word of a text with its start and end. A homograph that is the name has capitals."""
        named = [(name, *place) for name in self._homographs for place in places(text, name)]
        others = [
            ("".join(words_and_numbers(word[0])), *word.span())
            for word in _WORD_OR_NUMBER.finditer(text)
            if not any(start <= word.start() < end for _, start, end in named)
        ]
        return sorted(named + others, key=lambda placed: placed[1])
