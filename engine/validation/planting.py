"""Corpora with a known opinion: restaurant reviews whose dishes are replaced by names."""

import csv
import random
import re
from dataclasses import dataclass
from pathlib import Path

from engine.analysis.words import ClassMatcher
from engine.corpus.document import Corpus, Document
from engine.corpus.files import read_text
from engine.errors import UserError

CITY, COMPANY = "city", "company"
_REVIEWS, _FOODS = "yelp_sentences.tsv.gz", "food_common.txt"
_NAMES = {CITY: "us_cities.txt", COMPANY: "forbes_global_2000.txt"}
# With more names, a replicate would meet each just once, and could not give it back to be counted.
_NAMES_USED, _UNSEEN_SHARE = 250, 0.2
_PLAIN_NAME = re.compile(r"[A-Za-z]{2,}(?: [A-Za-z]{2,}){0,3}")
_SPLIT_OFF = re.compile(r" (?=n't\b|'(?:s|ve|m|ll|re|d)\b|[,.;:?!%)])|(?<=[($]) |`` | ''")


@dataclass(frozen=True)
class Materials:
    praise: list[str]
    blame: list[str]  # As many as there is praise, so that a proportion means what it says.
    food: re.Pattern[str]
    usable: dict[str, list[str]]  # By class: the names that a corpus may hold.
    unseen: dict[str, list[str]]


def read_materials(folder: Path, seed: int) -> Materials:
    rng = random.Random(seed)
    foods = sorted(_lines(folder / _FOODS), key=len, reverse=True)
    # A run of food words, such as "chicken soup", is one dish.
    one = rf"\b(?:{'|'.join(map(re.escape, foods))})\b"
    food = re.compile(rf"{one}(?: {one})*")
    rows = csv.DictReader(_lines(folder / _REVIEWS), delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        labels = {_SPLIT_OFF.sub("", row["text"]): row["label"] for row in rows}
    except (KeyError, TypeError) as error:
        raise UserError(f'{folder / _REVIEWS} needs the columns "text" and "label".') from error
    praise, blame = (
        [
            text.replace("_num_", "two")
            for text in labels
            if labels[text] == it and food.search(text)
        ]
        for it in ("positive", "negative")
    )
    count = min(len(praise), len(blame))
    names = _unambiguous({kind: _lines(folder / file) for kind, file in _NAMES.items()}, labels)
    usable, unseen = {}, {}
    for kind, listed in names.items():
        found = listed[:_NAMES_USED]
        rng.shuffle(found)
        cut = round(_UNSEEN_SHARE * len(found))
        unseen[kind], usable[kind] = found[:cut], found[cut:]
    if not count or not all(unseen.values()):
        raise UserError(f"{folder} holds too few reviews or names. See docs/validation.md.")
    return Materials(rng.sample(praise, count), rng.sample(blame, count), food, usable, unseen)


def plant(materials: Materials, percent: int, seed: int) -> tuple[Corpus, dict[str, list[str]]]:
    """A corpus in which this share of praise goes to companies, and this share of blame to cities.

    Also the names that it holds, by class.
    """
    rng = random.Random(seed)
    seen: dict[str, dict[str, None]] = {CITY: {}, COMPANY: {}}
    documents: list[Document] = []
    for texts, planted, other in (
        (materials.praise, COMPANY, CITY),
        (materials.blame, CITY, COMPANY),
    ):
        for number, text in enumerate(texts):
            kind = planted if 100 * number < percent * len(texts) else other
            first, *rest = materials.food.split(text)
            names = rng.choices(materials.usable[kind], k=len(rest))
            seen[kind] |= dict.fromkeys(names)
            review = first + "".join(map(str.__add__, names, rest))
            documents.append(Document(f"{_REVIEWS}#{len(documents) + 1}", (review,)))
    return Corpus(documents, []), {kind: list(names) for kind, names in seen.items()}


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _unambiguous(names: dict[str, list[str]], reviews: dict[str, str]) -> dict[str, list[str]]:
    """Without names that the reviews use already ("Orange"), or that hold another name."""
    plain = {name: kind for kind in names for name in names[kind] if _PLAIN_NAME.fullmatch(name)}
    names_in = ClassMatcher({name: [name] for name in plain})
    used = {name for review in reviews for name in names_in(review)}
    twice = set(names[CITY]) & set(names[COMPANY])
    kept = [n for n in plain if n not in used and n not in twice and names_in(n) == (n,)]
    return {kind: [name for name in kept if plain[name] == kind] for kind in names}
