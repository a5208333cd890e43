"""Words as they are written, and the classes that list them."""

import re

from engine.turn import Classes

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


def words(text: str) -> list[str]:
    """In lower case, without a possessive 's."""
    return [word.removesuffix("'s") for word in _WORD.findall(text.lower().replace("’", "'"))]


class ClassMatcher:
    def __init__(self, classes: Classes) -> None:
        self._names = list(classes)
        self._classes: dict[tuple[str, ...], list[int]] = {}
        for number, terms in enumerate(classes.values()):
            for term in terms:
                self._classes.setdefault(tuple(words(term)), []).append(number)
        self._lengths = set(map(len, self._classes))

    def __call__(self, text: str) -> tuple[str, ...]:
        found = words(text)
        phrases = {tuple(found[at : at + n]) for n in self._lengths for at in range(len(found))}
        numbers = {n for phrase in self._classes.keys() & phrases for n in self._classes[phrase]}
        return tuple(self._names[number] for number in sorted(numbers))

    def places(self, text: str) -> list[tuple[int, int]]:
        """Where any class's entries stand in a text."""
        found = list(_WORD.finditer(text.replace("’", "'")))
        plain = [word[0].lower().removesuffix("'s") for word in found]
        return sorted(
            (found[at].start(), found[at + n - 1].end())
            for n in self._lengths
            for at in range(len(found) - n + 1)
            if tuple(plain[at : at + n]) in self._classes
        )
