"""Authors: who counts as one person, and keeping their names out of everything that is stored."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property

from engine.corpus.language import is_in_dictionary

UNKNOWN = 0  # The number of an author who is not known.
MIN_AUTHORS = 5  # With fewer, a group's opinions cannot be told from a few people's.
NAME_MARK = "[name]"

_NOBODY = re.compile(
    r"[\[(<]?(?:|-+|\?+|n/?a|null|nan|none|unknown|anon|anonymous|guest|deleted|removed"
    r"|(?:deleted|anonymous|unknown|guest)(?:user|account)"
    r"|(?:an?)?(?:amazon|kindle|google|verified)(?:customer|user|buyer))[\])>]?"
)
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_LONGEST_NAME = 4  # Words.
_WORD = re.compile(r"\w+(?:[.'’-]\w\w+)*")
_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation + "’“”‘…–—", " "))


def _key(name: str) -> str:
    """Names that differ only in case, spacing or a full stop are one author's, as are 7 and 7.0."""
    key = "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("@").rstrip(".")
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


class Authors:
    """This gives each author a number, which is all that documents keep of who wrote them."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._spellings: dict[str, int] = {"": UNKNOWN}
        self._aliases: set[str] = set()

    def number(self, name: str) -> int:
        number = self._spellings.get(name)
        if number is None:
            key = _key(name)
            if _NOBODY.fullmatch(key):
                number = UNKNOWN
            else:
                number = self._numbers.setdefault(key, len(self._numbers) + 1)
            self._spellings[name] = number
        return number

    def hide(self, names: Iterable[str]) -> None:
        """Have more names masked, which count as no author."""
        self._aliases.update(names)

    @property
    def count(self) -> int:
        return len(self._numbers)

    def masked(self, text: str) -> str:
        """Mask the authors' whole names and handles. Call this only once all are numbered."""
        return self._mask(text)

    @cached_property
    def _mask(self) -> "NameMask":
        known = (name for name, number in self._spellings.items() if number != UNKNOWN)
        aliases = (name for name in self._aliases if not _NOBODY.fullmatch(_key(name)))
        return NameMask(_distinctive([*known, *aliases]))


class NameMask:
    """This puts NAME_MARK in a text for each of some names, which have up to four words."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._last_parts = {part for name in self._names for part in _parts(name)[-1:]}

    def __call__(self, text: str) -> str:
        if not self._names or self._last_parts.isdisjoint(_parts(text)):
            return text
        words = list(_WORD.finditer(text))
        kept, kept_from = [], 0
        for first, word in enumerate(words):
            if word.start() < kept_from:
                continue
            for last in reversed(range(first, min(first + _LONGEST_NAME, len(words)))):
                if " ".join(part[0] for part in words[first : last + 1]) in self._names:
                    kept += [text[kept_from : word.start()], NAME_MARK]
                    kept_from = words[last].end()
                    break
        return "".join([*kept, text[kept_from:]])


def _parts(text: str) -> list[str]:
    """Split at punctuation too. This is many times as quick as finding the words."""
    return text.translate(_PUNCTUATION).split()


def _distinctive(names: Iterable[str]) -> Iterator[str]:
    """A lone word that is in the dictionary, such as "Austin", may not mean the author at all."""
    for name in names:
        words = _WORD.findall(name.removeprefix("u/"))
        if not any(map(str.isalpha, name)) or not 0 < len(words) <= _LONGEST_NAME:
            continue
        if len(words) > 1:
            if all(word[0].isalpha() for word in words) and words[-1][0].isupper():
                yield " ".join(map(_capitalised, words))
                yield " ".join(words).upper()
                if not all(is_in_dictionary(word.lower()) for word in words):
                    yield " ".join(words).lower()
            continue
        if len(words[0]) > 3 and not is_in_dictionary(words[0].lower()):
            yield words[0]
            if "." in words[0] and words[0].istitle():  # Cleaning parts "Ann.Lee" as two sentences.
                yield words[0].replace(".", " ")


def _capitalised(word: str) -> str:
    """Transcripts often give a speaker in capitals, and the text gives her as usual."""
    return word.title() if word.isupper() else word


def spoken_names(speakers: Iterable[str], transcript: str) -> Iterator[str]:
    """Give the names by which the speakers of one transcript may address each other.

    A part of a name that the transcript also has in lower case, such as "price", is left out.
    """
    used = set(_parts(transcript))
    for speaker in speakers:
        for word in _WORD.findall(speaker):
            if len(word) > 2 and word[0].isupper() and word.lower() not in used:
                yield _capitalised(word)
        yield from _distinctive([speaker])


def names_author(file_name: str, author: str) -> bool:
    """Say whether a file is called after its author, as the file of an interview often is."""
    in_file = set(re.findall(r"[^\W_]+", file_name.casefold()))
    words = [word for word in re.findall(r"[^\W\d_]+", author.casefold()) if len(word) > 2]
    return any(word in in_file for word in words) or "".join(words) in in_file
