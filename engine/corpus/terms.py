"""Terms: the lemmas and short phrases that responses and corpora are compared on.

The terms of a text never depend on its letter case, so that a habit of typing in lower case or in
capitals cannot become a finding. Names are kept by a list in `prompts/terms.toml`, and the few that
are spelled like a common word ("US", "May") are told from it by their neighbours. Capitals count
only in looking a word up: in what the user types, and in the keys of a corpus's index.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import prompts
from engine.core.text import composed

# Stored indexes carry this number. Raise it when words get other terms, and extend `has_changed`.
VERSION = 2

LETTERS = r"[^\W\d_]+(?:[\u0300-\u036f]+[^\W\d_]*)*"  # An accent may be a character of its own.
_WITH_DIGITS = (
    r"covid-?19"
    r"|(?!(?:age|mid|pre|sub|top)-)[a-z]{1,3}-?\d{1,2}(?:[a-z]\d{1,2})?"  # CO2, F-16, H1N1
    r"|(?<![.,])(?:[2-6]g|[234]d|40[13][kb]|2fa)"  # Others that begin with a digit are amounts.
)
_MASK = re.compile(r"\[(?:name|handle|email|phone|card)\]")  # What masking leaves is no term.
_TOKEN = re.compile(
    rf"{_MASK.pattern}|\bu\.s\b(?:\.a\b)?\.?|\b(?:{_WITH_DIGITS})\b|{LETTERS}(?:['-]{LETTERS})*"
    r"|\d+(?:(?:st|nd|rd|th|am|pm)\b)?|\S",
    re.IGNORECASE,
)
_NAME_WITH_DIGITS = re.compile(_WITH_DIGITS)
_OLD_VERB = re.compile(r"(\w{2,}?)e(?:th|st)")
_SENTENCE_ENDS = frozenset(".!?")
_SEARCH_MARK = "_"  # No term begins with it.

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
# Letters and digits are apart, so that "covid-19", "COVID19" and "Covid 19" are the same entry.
WORD_OR_NUMBER = re.compile(rf"{LETTERS}(?:['’]{LETTERS})*|\d+(?:[.,]\d+)*")


class _Homograph(NamedTuple):
    """A homograph is a spelling that stands for another term beside certain words."""

    term: str
    after: frozenset[str]
    before: frozenset[str]
    not_after: frozenset[str]
    not_before: frozenset[str]

    def is_at(self, tokens: list[str], at: int, starts_sentence: bool) -> bool:
        if at > 0:
            previous = _neighbour(tokens[at - 1])
        elif starts_sentence:
            previous = "."
        else:
            previous = ""
        following = _neighbour(tokens[at + 1]) if at + 1 < len(tokens) else "."
        if previous in self.not_after or following in self.not_before:
            return False
        if previous in self.after or following in self.before:
            return True
        return at > 1 and f"{tokens[at - 2]} {previous}" in self.after


def lemmas(text: str) -> list[str]:
    return list(filter(None, map(lemma, _tokens(text))))


def terms(text: str) -> set[str]:
    """Give its lemmas, and as written its pairs of such words: "human rights", "rule of law"."""
    return _terms(_tokens(text))


def words(text: str) -> list[str]:
    """Give its words in lower case, without 's. Stored corpora hold hashes of exactly these."""
    return [word.removesuffix("'s") for word in _WORD.findall(text.lower().replace("’", "'"))]


def words_and_numbers(text: str) -> list[str]:
    """Give the words that classes are matched on, in lower case and without a possessive 's."""
    plain = composed(text.lower().replace("’", "'"))
    if "[" in plain:
        plain = _MASK.sub(" ", plain)
    return [word.removesuffix("'s") for word in WORD_OR_NUMBER.findall(plain)]


def places(text: str, term: str) -> list[tuple[int, int]]:
    """Find a term in a text: a word in any of its forms, or a phrase as written."""
    found, wanted = list(_TOKEN.finditer(text.replace("’", "'"))), term.split()
    tokens = _resolved([_spelled(token[0].lower()) for token in found], text)
    size = len(wanted)
    if size == 1:
        tokens = list(map(lemma, tokens))
    starts = (at for at in range(len(tokens)) if tokens[at : at + size] == wanted)
    return [(found[at].start(), found[at + size - 1].end()) for at in starts]


def lemmas_of(term: str) -> list[str]:
    return list(filter(None, map(lemma, term.split()))) if " " in term else [term]


def typed_tokens(text: str) -> list[str]:
    """Give the tokens of typed text, where capitals show a name even if its neighbours do not."""
    tokens, written = _tokens(text), _TOKEN.findall(text.replace("’", "'"))
    if len(written) != len(tokens):  # A form of address was left out, so they do not line up.
        return tokens
    is_shouted = text.isupper() and len(text.split()) > 1
    for at, word in enumerate(written):
        if word in capitalised_names() and not is_shouted:
            is_first = at == 0 or written[at - 1] in _SENTENCE_ENDS
            if word.isupper() or not is_first or len(written) == 1:  # Not "May I ask?"
                tokens[at] = word
    return tokens


def typed_lemmas(text: str) -> list[str]:
    """Give the lemmas of a question or a search, in which "IT" is a name wherever it stands."""
    return list(filter(None, map(lemma, typed_tokens(text))))


def search_lemmas(words: Sequence[str]) -> list[str]:
    """Give the lemmas of search words, read together and each as a name in its own right."""
    names = [word for word in words if word in capitalised_names()]
    return list(dict.fromkeys([*typed_lemmas(" ".join(words)), *names]))


def class_terms(entries: Iterable[str]) -> list[str]:
    """Give the terms of a class's entries. "The state" has none: "state" says more."""
    found = set()
    for entry in entries:
        tokens = typed_tokens(f" {entry}")  # An entry starts no sentence, so "us" is a pronoun.
        term = lemma(tokens[0]) if len(tokens) == 1 else " ".join(tokens)
        if term in _terms(tokens):
            found.add(term)
    return sorted(found)


def index_keys(text: str) -> set[str]:
    """Give a sentence's terms, and the search keys of the names that its capitals show."""
    keys = terms(text)
    names = keys & capitalised_names()
    if any(name in text for name in capitalised_names()):
        names |= capitalised_names().intersection(typed_tokens(text))
    return keys.union(map(search_key, names))


def search_key(term: str) -> str:
    """Give the key under which an index has every mention of a term. It is never tested."""
    return _SEARCH_MARK + term if term in capitalised_names() else term


def has_changed(term: str) -> bool:
    """Say whether an index of version 1 lacks the term, or counts other words with it."""
    words = term.split()
    if any(word != former_lemma(word) for word in words if _is_name(word)):
        return True
    if len(words) > 1:
        return not {"aid", "covid"}.isdisjoint(words)
    return term in _merged_with_names()


def former_lemma(word: str) -> str:
    """Give what an index of version 1 has for a lemma: "wale" for "wales", and nothing for "US"."""
    if word in capitalised_names() or not word.replace("-", "").isalpha():
        return ""
    return _dictionary_form(word) if word in _names() else word


@lru_cache(200_000)
def lemma(token: str) -> str:
    """Give a token's dictionary form, or nothing if the token cannot be a term."""
    word = token.removesuffix("'s")
    if _is_name(word):
        return word
    return "" if word[:1].isdigit() or word.startswith("[") else _dictionary_form(word)


@cache
def capitalised_names() -> frozenset[str]:
    """Give the names that keep their capitals, since in lower case they are other words."""
    return frozenset(rule.term for rule in _homographs().values() if not rule.term.islower())


def _is_name(word: str) -> bool:
    return (
        word in _names() or word in capitalised_names() or bool(_NAME_WITH_DIGITS.fullmatch(word))
    )


def _dictionary_form(word: str) -> str:
    import simplemma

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


def _terms(tokens: list[str]) -> set[str]:
    found = set()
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


def _tokens(text: str) -> list[str]:
    text, (cues, address) = text.replace("’", "'").lower(), _address()
    tokens = _split(text)
    if not cues.isdisjoint(tokens):
        tokens = _split(address.sub(",", text))
    return _resolved(tokens, text)


def _split(text: str) -> list[str]:
    return list(chain.from_iterable(map(_pieces, text.split())))


@lru_cache(200_000)
def _pieces(chunk: str) -> list[str]:
    return list(map(_spelled, _TOKEN.findall(chunk)))


def _spelled(token: str) -> str:
    """Spell a word in one way, however typed: "COVID19", "F-16", "U.S.", a loose accent."""
    token = composed(token)
    if _NAME_WITH_DIGITS.fullmatch(token):
        token = token.replace("-", "")
    return str(prompts.load("terms")["spellings"].get(token, token))


def _resolved(tokens: list[str], text: str) -> list[str]:
    """Replace each homograph where its neighbours show what it is."""
    homographs = _homographs()
    if homographs.keys().isdisjoint(tokens):
        return tokens
    starts_sentence = not text[0].isspace()  # A response begins in the middle of its stem's.
    for at, token in enumerate(tokens):
        if token in homographs and homographs[token].is_at(tokens, at, starts_sentence):
            tokens[at] = homographs[token].term
    return tokens


def _neighbour(token: str) -> str:
    """In the lists of neighbours, "." stands for any end of a sentence and "0" for any number."""
    if token in _SENTENCE_ENDS:
        return "."
    return "0" if token[0].isdigit() else token


@cache
def _homographs() -> dict[str, _Homograph]:
    return {
        written: _Homograph(
            rule["term"], *(frozenset(rule.get(side, ())) for side in _Homograph._fields[1:])
        )
        for written, rule in prompts.load("terms")["homographs"].items()
    }


@cache
def _names() -> frozenset[str]:
    return frozenset(prompts.load("terms")["names"])


@cache
def _merged_with_names() -> frozenset[str]:
    """Give the lemmas under which version 1 also counted a name, or a piece of "21st" or "CO2"."""
    return frozenset({*map(former_lemma, _names()), "st", "pm", "co", "usa"} - {""})


@cache
def _address() -> tuple[frozenset[str], re.Pattern[str]]:
    lists = prompts.load("terms")
    return frozenset(lists["address_cues"]), re.compile("|".join(lists["address"]))


@cache
def _stop_words() -> frozenset[str]:
    lists = prompts.load("terms")
    return frozenset(lists["function"] + lists["manner"] + lists["contractions"])
