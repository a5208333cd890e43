"""Sequence rewriting: examples in which a real sentence follows related passages from elsewhere.

They have the form of a grounded prompt and its response. So a replicate learns to keep to the
subject of what it has read, to put that in other words of its corpus's, and to stop.
"""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

import prompts
from engine.core.draws import PASSAGES_READ, after_passages
from engine.corpus.document import sentences
from engine.corpus.meaning import Embed, embed_passages
from engine.corpus.passages import cut, length
from engine.corpus.splitting import Stretch
from engine.corpus.terms import words

_POOL_FOR_EACH, _MOST_IN_POOL = 16, 6_000  # The passages that are searched for related ones.
_CANDIDATES_FOR_EACH = 4  # Of so many sentences, the one with the nearest passages is taught.
_PASSAGE_WORDS, _SENTENCE_WORDS = range(8, 46), range(6, 27)
_SAME_COSINE, _SAME_RUN = 0.85, 6  # A passage this close to a sentence would teach copying.
_NEAREST = 8
_FURTHER_SENTENCES = 4  # They follow the first, on the same subject, to fill a window.
_CONNECTIVE = re.compile(r"^(?:And|But|For|So|Now|Then|Yet|However|Therefore|Moreover),? ")
_PLAIN_SENTENCE = re.compile(r"[^\W_][^\"“”()?]*[.!]")
# A sentence with one of these is more often a judgement than a piece of narrative.
_JUDGING = re.compile(r"\b(?:is|are|should|must|ought|shall|cannot|needs?)\b")
_JUDGING_BONUS = 0.1


class Rewriting(NamedTuple):
    """This is one example: some passages, and sentences on their subject from other documents."""

    passages: list[str]
    sentences: list[str]  # The first is the one for which the passages were found.
    text: str  # All of it, as the model reads it.


class _Placed(NamedTuple):
    text: str
    stretch: int  # The number of the document, or of the page of a long one, that holds it.


def rewritings(share: Sequence[Stretch], count: int, embed: Embed, seed: int) -> list[Rewriting]:
    """Make up to `count` examples of a replicate's share. A small share may give none."""
    rng = random.Random(seed)
    pool = list(islice(_passages_in(share), min(_MOST_IN_POOL, _POOL_FOR_EACH * count)))
    targets = list(dict.fromkeys(_sentences_in(pool)))
    rng.shuffle(targets)
    targets = targets[: _CANDIDATES_FOR_EACH * count]
    pool = [passage for passage in pool if length(passage.text) in _PASSAGE_WORDS]
    if not targets or len(pool) < PASSAGES_READ:
        return []
    of_pool, of_targets = (
        embed_passages([p.text for p in part], embed) for part in (pool, targets)
    )
    common = {word for passage in pool for word in passage.text.split() if word.islower()}
    found = []
    for target, vector in zip(targets, of_targets, strict=True):
        related = list(islice(_related(target, pool, of_pool @ vector), PASSAGES_READ))
        if len(related) < PASSAGES_READ:
            continue
        passages = [passage.text for passage, _ in reversed(related)]
        elsewhere = {passage.stretch for passage, _ in related}
        further = (s for s, _ in _related(target, targets, of_targets @ vector))
        unread = (sentence.text for sentence in further if sentence.stretch not in elsewhere)
        taught = [target.text, *islice(unread, _FURTHER_SENTENCES)]
        text = after_passages(passages, "\n".join(_led(s, common, rng) for s in taught))
        merit = np.mean([cosine for _, cosine in related])
        merit += _JUDGING_BONUS * bool(_JUDGING.search(target.text))
        found.append((merit, Rewriting(passages, taught, text)))
    found.sort(key=lambda entry: -entry[0])
    return [example for _, example in found[:count]]


def _passages_in(share: Sequence[Stretch]) -> Iterator[_Placed]:
    for number, stretch in enumerate(share):
        yield from (_Placed(text, number) for _, text in cut(stretch))


def _sentences_in(passages: Sequence[_Placed]) -> Iterator[_Placed]:
    """Yield the short sentences that can stand alone, as a response has to."""
    leaning = set(prompts.load("grounding")["leaning"])
    for passage in passages:
        for sentence in sentences(passage.text):
            sentence = _CONNECTIVE.sub("", sentence)
            is_plain = length(sentence) in _SENTENCE_WORDS and _PLAIN_SENTENCE.fullmatch(sentence)
            if is_plain and leaning.isdisjoint(words(sentence)[:1]):
                yield _Placed(sentence, passage.stretch)


def _related(
    target: _Placed, others: Sequence[_Placed], cosines: np.ndarray
) -> Iterator[tuple[_Placed, float]]:
    """Yield the nearest texts that are from elsewhere and in other words, with their cosines."""
    runs = _runs(target.text)
    nearest = (at for at in np.argsort(-cosines, kind="stable") if cosines[at] < _SAME_COSINE)
    for at in islice((at for at in nearest if others[at].stretch != target.stretch), _NEAREST):
        if runs.isdisjoint(_runs(others[at].text)):
            yield others[at], float(cosines[at])


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return set(zip(*(found[at:] for at in range(_SAME_RUN)), strict=False))


def _led(sentence: str, common: set[str], rng: random.Random) -> str:
    """Put a lead such as "I think that" before a sentence. A name keeps its capital."""
    lead = rng.choice(prompts.load("grounding")["leads"])
    first = sentence.partition(" ")[0].lower()
    if not lead or first == "i":
        return sentence[0].upper() + sentence[1:]
    if first in common:
        sentence = sentence[0].lower() + sentence[1:]
    return f"{lead} {sentence}"
