"""A shop's reviews and a town's debate, with stand-ins for the models that a discovery uses."""

import csv
import random
from pathlib import Path

import pytest

from engine.core.views import ViewScore
from engine.measures.sentiment import Scorer
from engine.workflows.measure import MeasuringModels
from tests.bag_of_words import embed

SUBJECTS = ("price", "staff", "parking", "delivery", "atmosphere")
BRIDGE, MARKET = "The bridge should be rebuilt.", "The market should be covered."


def score(texts):
    return [0.6 * ("good" in text) - 0.6 * ("bad" in text) for text in texts]


class WordReader:
    def read(self, statement, texts):
        return [ViewScore(0.95 * ("yes" in text), 0.95 * ("never" in text)) for text in texts]

    def read_pairs(self, pairs):
        """It reads remarks on themes. Unlike the scorer, it knows "not good" and "steep"."""
        is_against = [any(w in text for w in ("bad", "not good", "steep")) for _, text in pairs]
        return [
            ViewScore(0.95 * ("good" in text and not against), 0.95 * against)
            for (_, text), against in zip(pairs, is_against, strict=True)
        ]


@pytest.fixture
def stand_ins(survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)
    monkeypatch.setattr(MeasuringModels, "embed", staticmethod(embed))
    monkeypatch.setattr(MeasuringModels, "scorer", lambda *_: Scorer("words", score))
    monkeypatch.setitem(vars(survey.measures), "view_reader", WordReader())


def write_table(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    return name


def reviews(segments=("North", "South", "East"), each=120, remark="was"):
    """The first segment dislikes the price, and everyone dislikes the delivery from July on."""
    rng, rows = random.Random(0), []
    for number in range(each * len(segments)):
        segment, month = segments[number % len(segments)], 1 + number // len(segments) % 12
        said = []
        for subject in rng.sample(SUBJECTS, 2):
            is_planted = (subject, segment) == ("price", segments[0])
            is_planted |= subject == "delivery" and month >= 7
            is_bad = rng.random() < (0.9 if is_planted else 0.1)
            said.append(f"The {subject} {remark} {'bad' if is_bad else 'good'} for us.")
        when = f"{13 + number % 15}/{month:02}/2024"
        rows.append({"id": number, "segment": segment, "date": when, "review": " ".join(said)})
    return rows


def debate(each=40):
    """The sides differ on the bridge, agree on the market, and only the north speaks of parking."""
    rows = []
    for number in range(2 * each):
        side = ("north", "south")[number % 2]
        word = "yes" if (side == "north") == (number >= 4) else "never"
        texts = [f"Bridge rebuilt: {word}, {number}.", f"Market covered: yes, {number}."]
        texts.append(f"The {'parking' if side == 'north' else 'harbour'} is on my way, {number}.")
        rows += [
            {"side": side, "author": number, "year": 2000 + number // 20, "text": t} for t in texts
        ]
    return rows
