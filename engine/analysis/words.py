"""What counts as a word, for keywords, classes and tests alike."""

import re
from functools import cache

import prompts
from engine.turn import Classes

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


def words(text: str) -> list[str]:
    """In lower case, without a possessive 's."""
    return [word.removesuffix("'s") for word in _WORD.findall(text.lower().replace("’", "'"))]


def content_words(text: str) -> list[str]:
    """The words that can be keywords: no function words, contractions or stray letters."""
    stop = _stop_words()
    return [word for word in words(text) if len(word) > 1 and word not in stop and "'" not in word]


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(word for group in prompts.load("stopwords").values() for word in group)


class ClassMatcher:
    def __init__(self, classes: Classes) -> None:
        self._terms = {
            name: {tuple(words(term)) for term in terms} for name, terms in classes.items()
        }
        self._lengths = {len(term) for terms in self._terms.values() for term in terms}

    def __call__(self, text: str) -> tuple[str, ...]:
        found = words(text)
        phrases = {tuple(found[at : at + n]) for n in self._lengths for at in range(len(found))}
        return tuple(name for name, terms in self._terms.items() if not terms.isdisjoint(phrases))
