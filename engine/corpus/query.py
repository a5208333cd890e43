"""What a search looks for: the subject of a statement or a topic, in its words and in others."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

import prompts
from engine.corpus.old_words import modernised
from engine.corpus.terms import lemma, typed_tokens

WORDS_WEIGHT = 0.2  # What a passage gains in relevance by holding all the words of the subject.
_OTHER_WORDING = 0.04  # What it loses if it is near only to another wording of the subject.
_MOST_WORDINGS = 5
_MOST_WORDS = 12
_ENDING = re.compile(r"(?<=\w{4})(?:ations?|ity|ery|ism|ing|ies|ant|ion|cy|al|ic|ed|es|[eys])$")
_ENDINGS = (
    "e|e?s|e?d|eth|ing|ery|cy|ity|ism|ship|[ae]?nce|t?ic|(?:at)?ions?|(?:al|er|ant|ent|ist|ment)s?"
)
_GAP = r"(?:\W+\w+){0,3}\W+"
_BY_LAW = re.compile(r"\bby law\b", re.IGNORECASE)
_PARTIAL = 1.5  # The power of the share of its words, so that "death" is far from "death penalty".


class Wording(NamedTuple):
    """One way to put a query has its whole text, and the words of it that name the subject."""

    text: str
    words: list[str]  # Another wording of the subject, such as "put to death", counts as one.


def wordings_of(query: str) -> list[Wording]:
    """Give the query, and then the query with its subject in other words, where any are known."""
    wordings = [Wording(modernised(query), _subject_words(modernised(query)))]
    places = [(found, others) for name, others in _related() if (found := name.search(query))]
    places.sort(key=lambda place: -len(place[0][0]))
    for found, others in places:
        is_part_of_longer = any(found[0] in longer[0] != found[0] for longer, _ in places)
        if not is_part_of_longer:
            before, after = query[: found.start()], query[found.end() :]
            rest = _subject_words(f"{before} {after}", may_be_empty=True)
            wordings += [Wording(before + other + after, [other, *rest]) for other in others]
    return wordings[:_MOST_WORDINGS]


@cache
def _related() -> list[tuple[re.Pattern[str], list[str]]]:
    return [
        (
            re.compile(rf"\b{re.escape(name.removesuffix('s'))}s?\b", re.IGNORECASE),
            [other for other in names if other != name],
        )
        for names in prompts.load("related_words")["subjects"]
        for name in names
    ]


def _subject_words(text: str, may_be_empty: bool = False) -> list[str]:
    """Leave out function words and, if any others remain, the words that only take a side."""
    words = [token for token in dict.fromkeys(typed_tokens(_BY_LAW.sub("", text))) if lemma(token)]
    of_subject = [word for word in words if lemma(word) not in _sides()]
    return (of_subject if of_subject or may_be_empty else words)[:_MOST_WORDS]


@cache
def _sides() -> frozenset[str]:
    lists = prompts.load("topics")
    verdicts = prompts.load("related_words")["verdicts"]
    return frozenset(map(lemma, lists["attitudes"] + lists["framing"] + verdicts))


class Query(NamedTuple):
    """It judges how relevant a passage is, by the same measure in every corpus.

    Relevance is the cosine between the passage and the query, plus up to `WORDS_WEIGHT` for the
    subject's words that the passage holds. The best of the query's wordings counts.
    """

    vectors: np.ndarray  # [wording, dimension]
    patterns: list[re.Pattern[str]]  # Each finds one word, in any of its forms, in lower case.
    weights: np.ndarray  # [word, wording]. Those of a wording add up to 1.

    @classmethod
    def of(cls, text: str, embed: Callable[[Sequence[str]], np.ndarray]) -> Self:
        wordings = wordings_of(text)
        words = list(dict.fromkeys(word for wording in wordings for word in wording.words))
        subjects = [" ".join(wording.words) or wording.text for wording in wordings]
        embedded = embed([*(wording.text for wording in wordings), *subjects, *words])
        whole, bare, of_words = np.split(embedded, [len(wordings), 2 * len(wordings)])
        # The whole statement alone would favour the passages that take its own side.
        vectors = whole + 2 * bare
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        # A word weighs by how much of the query's meaning it carries, whatever the corpus.
        is_in = np.array([[word in wording.words for wording in wordings] for word in words])
        weights = is_in.reshape(-1, len(wordings)) * (of_words @ vectors.T).clip(0.05) ** 2
        return cls(vectors, list(map(_pattern, words)), weights / weights.sum(0).clip(1e-9))

    def gains(self, texts: Sequence[str]) -> np.ndarray:
        """Give what each text adds to its cosine with each wording, as [text, wording]."""
        holds = np.zeros((len(texts), len(self.patterns)), np.float32)
        lowered = [text.lower() for text in texts]
        for column, pattern in enumerate(self.patterns):
            holds[:, column] = [pattern.search(text) is not None for text in lowered]
        gains = WORDS_WEIGHT * (holds @ self.weights) ** _PARTIAL
        gains[:, 1:] -= _OTHER_WORDING
        return gains


def _pattern(phrase: str) -> re.Pattern[str]:
    """Match a word, or the main words of a phrase in their order, with a few others between."""
    first, *others = phrase.split()
    words = [first, *(word for word in others if lemma(word.lower()))]
    return re.compile(_GAP.join(map(_forms, words)))


def _forms(word: str) -> str:
    """Match a word's other forms ("slavery", "slaves") and the old words for them ("bondman")."""
    stems = {_ENDING.sub("", form) for form in (word.lower(), lemma(word).lower()) if form}
    # A word that ends in "e" takes no "y", or "police" would match "policy".
    endings = _ENDINGS if lemma(word).endswith("e") else f"{_ENDINGS}|y|ies"
    forms = [
        re.escape(word.lower()),
        *(f"{re.escape(stem)}(?:{endings})?" for stem in sorted(stems)),
    ]
    modern = re.compile(rf"(?:{'|'.join(forms)})$")
    glossary = prompts.load("old_words")["words"]
    forms += [old for old, new in glossary.items() if modern.match(new.lower().split()[-1])]
    return rf"\b(?:{'|'.join(forms)})\b"
