"""Tells English words from misspellings and from letters typed at random."""

import re
from collections.abc import Callable, Collection
from functools import cache

import prompts
from engine.questions import grammar

_WORD = re.compile(r"(?<![\w./-])[^\W\d_]+(?![\w-]|'t|[./]\w)")
_SHORTEST, _LONG = 3, 7  # A long word may have two letters wrong, and a shorter one only one.
_COMMON = 5  # Times in a million words. A rarer word is not offered for two wrong letters.
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_RUN = 4  # So many neighbouring keys in a row are no word.


def words_in(line: str) -> list[str]:
    return _WORD.findall(line)


def is_english(word: str) -> bool:
    word = word.lower()
    if len(word) < _SHORTEST or word in _listed() or _usual().get(word, 0) >= _COMMON:
        return word.isascii()
    import simplemma  # Its dictionary takes a moment to load, and most lines do without.

    return simplemma.is_known(word, "en") or word.title() in grammar.lexicon()


@cache
def _usual() -> dict[str, int]:
    """Return the words of a million words of books, each with how often it comes."""
    return {word: int(count) for word, count in grammar.textblob_table("spelling").items()}


@cache
def _listed() -> frozenset[str]:
    return frozenset(prompts.load("chat")["words"]["known"].split())


@cache
def _counts() -> dict[str, int]:
    """Return the words that a misspelling may stand for, each with how common it is."""
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory

    # The large dictionary has rare short words too, which would be taken for every name.
    long = (word for word in DefaultDictionaryFactory().get_dictionary("en") if len(word) > _LONG)
    plain = {word: 0 for word in (*grammar.lexicon(), *long) if word.isalpha() and word.islower()}
    return plain | dict.fromkeys(_listed(), 0) | _usual()


def nearest(word: str, favoured: Collection[str]) -> str | None:
    """Return the word that a misspelling is likeliest to stand for, if any is near enough."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    typed, counts = word.lower(), _counts()
    most = 2 if len(typed) >= _LONG else 1
    near = process.extract(
        typed, [*favoured, *counts], scorer=OSA.distance, score_cutoff=most, limit=None
    )
    ranked = [
        (distance, other not in favoured, other[0] != typed[0], -counts.get(other, 0), other)
        for other, distance, _ in near
        if other in favoured or is_english(other)
        # A short word is near too many others, unless it has only had two letters swapped.
        if len(typed) > _SHORTEST + 1 or sorted(other) == sorted(typed) or len(other) > len(typed)
        if other[0] == typed[0] or (distance == 1 and len(typed) > _SHORTEST + 1)
        if distance == 1 or other in favoured or counts[other] >= _COMMON
    ]
    if not ranked:
        return None
    best = min(ranked)[-1]
    return best.title() if word.istitle() else best


def corrections(
    line: str, names: Collection[str], is_used: Callable[[str], bool]
) -> dict[str, str]:
    """Return each misspelt word with its correction. `is_used` says whether a corpus has a word."""
    found = {}
    for word in words_in(line):
        is_acronym = word.isupper() and not line.isupper()
        if is_acronym or word.lower() in names or is_english(word):
            continue
        if (better := nearest(word, {*names, *_commands()})) and not is_used(word):
            found[word] = better
    return found


@cache
def _commands() -> frozenset[str]:
    return frozenset(prompts.load("chat")["words"]["often_typed"].split())


def corrected(line: str, changes: dict[str, str]) -> str:
    return _WORD.sub(lambda word: changes.get(word[0], word[0]), line)


def is_random(word: str) -> bool:
    """Return whether a word that no dictionary has could not be a name or a new word either."""
    word = word.lower()
    runs = (word[at : at + _RUN] for at in range(len(word) - _RUN + 1))
    if any(run in _KEYBOARD or len(set(run)) == 1 for run in runs):
        return True
    triples = _triples(word)
    return 4 * sum(triple not in _english_triples() for triple in triples) >= len(triples)


def _triples(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[at : at + 3] for at in range(len(word))]


@cache
def _english_triples() -> frozenset[str]:
    return frozenset(triple for word in _usual() for triple in _triples(word))
