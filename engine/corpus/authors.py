"""Authors: who counts as one person, and keeping their names out of everything that is stored."""

import re
import unicodedata
from collections.abc import Iterable

from engine.corpus.language import is_in_dictionary

UNKNOWN = 0  # The number of an author who is not known.
MIN_AUTHORS = 5  # With fewer, a group's opinions cannot be told from a few people's.
NAME_MARK = "[name]"

_NOBODY = re.compile(
    r"[\[(<]?(?:|-+|\?+|0|n/?a|null|nan|none|unknown|anon|anonymous|guest|deleted|removed"
    r"|(?:deleted|anonymous|unknown|guest)(?:user|account)"
    r"|(?:an?)?(?:amazon|kindle|google|verified)(?:customer|user|buyer))[\])>]?"
)
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_LONGEST_NAME = 4  # Words.
_WORD = re.compile(r"(?:@|\bu/)?\w+(?:[.'’-]\w\w+)*")


def _key(name: str) -> str:
    """Names that differ only in case and spacing are one author's, as are 7 and 7.0."""
    key = "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("@")
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


class Authors:
    """Gives each author a number, which is all that documents keep of who wrote them."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._spellings: dict[str, int] = {"": UNKNOWN}
        self._names: set[str] | None = None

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

    def masked(self, text: str) -> str:
        """Mask the authors' whole names and handles. Call this only once all are numbered."""
        if self._names is None:
            known = (name for name, number in self._spellings.items() if number != UNKNOWN)
            self._names = set(_distinctive(known))
        return mask_names(text, self._names) if self._names else text


def _distinctive(names: Iterable[str]) -> Iterable[str]:
    """A lone word that is in the dictionary, such as "Austin", may not mean the author at all."""
    for name in names:
        words = _WORD.findall(name.lstrip("@"))
        if not any(map(str.isalpha, name)) or not 0 < len(words) <= _LONGEST_NAME:
            continue
        if len(words) > 1:
            if all(word[0].isalpha() for word in words) and words[-1][0].isupper():
                yield " ".join(map(_capitalised, words))
            continue
        yield from (f"@{words[0]}", f"u/{words[0]}")
        if len(words[0]) > 3 and not is_in_dictionary(words[0].lower()):
            yield words[0]


def _capitalised(word: str) -> str:
    """Transcripts often give a speaker in capitals, and the text gives her as usual."""
    return word.title() if word.isupper() else word


def spoken_names(speakers: Iterable[str]) -> set[str]:
    """Give the names by which the speakers of one transcript may address each other."""
    words = (word for speaker in speakers for word in _WORD.findall(speaker))
    return {_capitalised(word) for word in words if len(word) > 2 and word[0].isupper()}


def mask_names(text: str, names: set[str]) -> str:
    """Put NAME_MARK for each of these names, which have up to four words."""
    words = list(_WORD.finditer(text))
    parts, kept_from = [], 0
    for first, word in enumerate(words):
        if word.start() < kept_from:
            continue
        longest = _LONGEST_NAME if word[0][0].isupper() else 1
        for last in reversed(range(first, min(first + longest, len(words)))):
            if " ".join(part[0] for part in words[first : last + 1]) in names:
                parts += [text[kept_from : word.start()], NAME_MARK]
                kept_from = words[last].end()
                break
    return "".join([*parts, text[kept_from:]])


def names_author(file_name: str, author: str) -> bool:
    """Say whether a file is called after its author, as the file of an interview often is."""
    in_file = set(re.findall(r"[^\W_]+", file_name.casefold()))
    words = [word for word in re.findall(r"[^\W\d_]+", author.casefold()) if len(word) > 2]
    return any(word in in_file for word in words) or "".join(words) in in_file
