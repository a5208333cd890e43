"""Terms: the lemmas and short phrases that responses and corpora are compared on."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain

import prompts

_TOKEN = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*|\S")
_pieces = lru_cache(200_000)(_TOKEN.findall)
_OLD_VERB = re.compile(r"(\w{2,}?)e(?:th|st)")


def lemmas(text: str) -> list[str]:
    return list(filter(None, map(lemma, _tokens(text))))


def terms(text: str) -> set[str]:
    """Its lemmas, and as written its pairs of such words: "human rights", "rule of law"."""
    tokens, found = _tokens(text), set()
    last = -3
    for at, word in enumerate(map(lemma, tokens)):
        if word:
            found.add(word)
            if at - last == 1:
                found.add(f"{tokens[last]} {tokens[at]}")
            elif at - last == 2 and tokens[at - 1] == "of":
                found.add(f"{tokens[last]} of {tokens[at]}")
            last = at
    return found


def places(text: str, term: str) -> list[tuple[int, int]]:
    """Where a term stands in a text: a word in any of its forms, or a phrase as written."""
    found, wanted = list(_TOKEN.finditer(text.replace("’", "'"))), term.split()
    tokens, size = [token[0].lower() for token in found], len(wanted)
    tokens = list(map(lemma, tokens)) if size == 1 else tokens
    starts = (at for at in range(len(tokens)) if tokens[at : at + size] == wanted)
    return [(found[at].start(), found[at + size - 1].end()) for at in starts]


def lemmas_of(term: str) -> list[str]:
    return list(filter(None, map(lemma, term.split()))) if " " in term else [term]


def class_terms(entries: Iterable[str]) -> list[str]:
    """The terms that stand for a class's entries. "The state" has none: "state" says more."""
    whole = (" ".join(_tokens(entry)) for entry in entries)
    found = (entry if " " in entry else lemma(entry) for entry in whole)
    return sorted({term for term in found if term and (" " not in term or term in terms(term))})


@lru_cache(200_000)
def lemma(token: str) -> str:
    """A lower-case word's dictionary form, or nothing if the word cannot be a term."""
    import simplemma

    word = token.removesuffix("'s")
    if len(word) < 2 or "'" in word or word in _stop_words():
        return ""
    if listed := prompts.load("terms")["lemmas"].get(word):
        word = listed
    else:
        if (old := _OLD_VERB.fullmatch(word)) and not simplemma.is_known(word, "en"):
            # "giveth", "knoweth", "putteth" and "wouldest", as they are said today.
            forms = (f"{old[1]}es", f"{old[1]}s", f"{old[1][:-1]}s", old[1])
            word = next((form for form in forms if simplemma.is_known(form, "en")), word)
        if "-" not in word:
            word = simplemma.lemmatize(word, "en").lower()
    return "" if word in _stop_words() else word


def _tokens(text: str) -> list[str]:
    text, (cues, address) = text.replace("’", "'"), _address()
    tokens = _split(text)
    return tokens if cues.isdisjoint(tokens) else _split(address.sub(",", text))


def _split(text: str) -> list[str]:
    return list(chain.from_iterable(map(_pieces, text.lower().split())))


@cache
def _address() -> tuple[frozenset[str], re.Pattern[str]]:
    lists = prompts.load("terms")
    return frozenset(lists["address_cues"]), re.compile("|".join(lists["address"]))


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(prompts.load("terms")["function"] + prompts.load("terms")["manner"])
