"""Part of each replicate's share of a corpus, and the text that none saw, kept with the corpus."""

import json
from itertools import accumulate, takewhile
from pathlib import Path
from typing import NamedTuple

from engine.corpus.document import Corpus
from engine.corpus.shares import Passage, divide, trainable
from engine.errors import UserError
from engine.populations.card import Card
from engine.populations.registry import Population

FILE = "shares.json"
_CHARACTERS = 400_000  # Of a share: more than nearest-neighbour decoding can use.


class Texts(NamedTuple):
    shares: list[list[str]]  # Passages, in the order that they were trained on.
    held_out: list[str]


def save_texts(corpus: Corpus, card: Card, folder: Path) -> None:
    """The corpus must be the very one that was tuned on, or its division would be another."""

    def first(passages: list[Passage]) -> list[str]:
        texts = list(map(" ".join, passages))
        sizes = accumulate(map(len, texts), initial=0)
        return texts[: len(list(takewhile(lambda size: size < _CHARACTERS, sizes)))]

    count = card.recipe.get("replicates", len(card.replicates))
    by_author = bool(card.corpus and card.corpus.authors)
    division = divide(trainable(corpus), count, card.recipe["seed"], by_author)
    texts = Texts(list(map(first, division.shares)), first(division.held_out))
    (folder / FILE).write_text(json.dumps(texts._asdict()), encoding="utf-8")


def texts_of(population: Population) -> Texts:
    name, folder = population.name, population.corpus_folder
    if not (folder and population.card.corpus):
        raise UserError(f'"{name}" has no corpus, which this needs. Choose a tuned population.')
    try:
        return Texts(**json.loads((folder / FILE).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f'This needs the very texts that "{name}" was tuned on. Put them at hand with '
            f'"opmine-tui populations attach {name} PATH".'
        ) from error
