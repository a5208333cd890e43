"""Whether a stem affirms or denies."""

import re
from functools import lru_cache

_WHOLE = {"can't": "can not", "cannot": "can not", "won't": "will not", "shan't": "shall not"}
_NEGATIONS = {"not", "never", "no"}


def is_negated(stem: str) -> bool:
    return sum(word in _NEGATIONS for word in _words(stem)) % 2 == 1


def denies(first: str, second: str) -> bool:
    """Whether one is the other with a "not": "I trust in" and "I don't trust in"."""
    return is_negated(first) != is_negated(second) and _bare(first) == _bare(second)


@lru_cache(4096)
def _words(stem: str) -> list[str]:
    found = re.findall(r"[\w']+", stem.lower().replace("’", "'"))
    return " ".join(_WHOLE.get(word, word.replace("n't", " not")) for word in found).split()


def _bare(stem: str) -> list[str]:
    """Without negation, or the "do" that it brings and the "s" that this takes from a verb."""
    dropped = _NEGATIONS | {"do", "does"}
    return [word.removesuffix("s") for word in _words(stem) if word not in dropped]
