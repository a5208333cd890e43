"""Sentences with a sentiment from -1 to 1: people's ratings, and sentences made by rule."""

import json
import random
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

_EDITORIALS = "vader_nytEditorialSnippets_GroundTruth.txt"
_PRODUCTS = "vader_amazonReviewSnippets_GroundTruth.txt"
_VOTED = ("dynasent_r1_dev.jsonl", "dynasent_r2_dev.jsonl", "sst_dev_validated.jsonl")
_RATING_SCALE = 3.0  # Raters had -4 to 4, but a mean of twenty seldom passes 3.
_WORD_SCALE = 4.0  # A word alone is rated more strongly than a sentence that holds it.
_UNANIMOUS = 0.65  # What five votes of five stand for.


class Rated(NamedTuple):
    text: str
    score: float


def editorials(folder: Path, fifths: tuple[int, ...]) -> list[Rated]:
    """The articles whose number leaves one of these remainders on division by five."""
    return [row for article, row in _snippets(folder / _EDITORIALS) if article % 5 in fifths]


def reviews(folder: Path) -> list[Rated]:
    rows = [row for _, row in _snippets(folder / _PRODUCTS)]
    for name in _VOTED:
        for record in map(json.loads, (folder / name).read_text(encoding="utf-8").splitlines()):
            votes = record["votes"]
            balance = (votes["positive"] - votes["negative"]) / sum(votes.values())
            text = record["text"].replace("-LRB-", "(").replace("-RRB-", ")")
            rows.append(Rated(text, _UNANIMOUS * balance))
    return rows


def words() -> list[Rated]:
    """Single words from VADER's lexicon, each with the mean of ten people's ratings."""
    lexicon = (files("vaderSentiment") / "vader_lexicon.txt").read_text(encoding="utf-8")
    rated = [line.split("\t")[:2] for line in lexicon.splitlines()]
    rows = [Rated(word, float(rating) / _WORD_SCALE) for word, rating in rated if word.isalpha()]
    return [row for row in rows if len(row.text) > 3]


def _snippets(path: Path) -> list[tuple[int, Rated]]:
    rows = (line.split("\t", 2) for line in path.read_text(encoding="utf-8").splitlines() if line)
    return [
        (int(id_.partition("_")[0]), Rated(text, max(-1, min(1, float(rating) / _RATING_SCALE))))
        for id_, rating, text in rows
    ]


_SUBJECTS = (
    "It", "This", "That", "He", "She", "The plan", "The city", "The law", "Their leader", "My life",
    "The king", "The soul", "The report", "The meal", "Our country", "The teacher", "War", "Money",
    "Marriage", "The church", "The market", "The result",
)  # fmt: skip
_PRAISE = (
    "good", "great", "wise", "fair", "just", "honest", "kind", "happy", "beautiful", "useful",
    "safe", "right", "the best", "noble", "a success", "helpful", "wonderful", "acceptable",
    "righteous", "a blessing", "strong", "nice", "worthy", "a good thing",
)  # fmt: skip
_BLAME = (
    "bad", "evil", "foolish", "unfair", "cruel", "ugly", "useless", "dangerous", "wrong",
    "terrible", "a failure", "wicked", "a problem", "harmful", "weak", "a sin", "stupid",
    "a mistake", "awful", "a bad thing",
)  # fmt: skip
_PLAIN = (
    "in the north", "made of wood", "on the table", "a number", "open on Monday",
    "next to the station", "in two parts", "from the east", "a kind of metal",
    "in the second chapter", "round", "ten years old", "here", "a word", "on the list", "in Spain",
    "a noun", "at the door", "the same as before", "written in Latin", "near the river",
)  # fmt: skip
_LIKING = (
    "like", "love", "trust", "enjoy", "admire", "respect", "support", "approve of", "recommend",
    "welcome",
)  # fmt: skip
_DISLIKING = (
    "hate", "fear", "despise", "regret", "dislike", "resent", "blame", "condemn",
)  # fmt: skip
_OBJECTS = (
    "it", "them", "him", "her", "this place", "the plan", "these people", "the law", "my work",
    "the idea",
)  # fmt: skip
_LEADS = ("", "", "", "I think that ", "In my view, ", "They say that ", "To be honest, ")
_DENIALS = ("{} is not {}", "{} isn't {}", "{} was not {}", "{} wasn't {}", "{} is never {}")
_DOUBTS = ("I do not think that {} is {}", "I don't believe {} is {}", "{} cannot be {}")


def by_rule(count: int, rng: random.Random) -> list[Rated]:
    """Pairs of a plain sentence and its denial, which the rated sets hold too few of."""
    rows = []
    for _ in range(count // 2):
        if rng.random() < 0.25:
            verbs, said, denied = rng.choice(((_LIKING, 0.55, -0.45), (_DISLIKING, -0.6, 0.15)))
            who, deed = (
                rng.choice(("I", "We", "They")),
                f"{rng.choice(verbs)} {rng.choice(_OBJECTS)}",
            )
            plain, denial = f"{who} {deed}", f"{who} {rng.choice(('do not', 'never'))} {deed}"
            denial = rng.choice((denial, denial.replace("do not", "don't")))
        else:
            kinds = ((_PRAISE, 0.55, -0.45), (_BLAME, -0.6, 0.25), (_PLAIN, 0.0, 0.0))
            qualities, said, denied = rng.choice(kinds)
            parts, lead = (rng.choice(_SUBJECTS), rng.choice(qualities)), rng.choice(_LEADS)
            plain = lead + "{} is {}".format(*parts)
            denial = rng.choice([*(lead + frame for frame in _DENIALS), *_DOUBTS]).format(*parts)
        rows += [Rated(f"{plain}.", said), Rated(f"{denial}.", denied)]
    return rows
