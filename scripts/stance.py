"""The public sets of labelled texts, in the form that docs/view-reader.md gives."""

import gzip
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.core.views import View
from engine.models import hub
from engine.models.encoder import Encoder
from engine.models.network import Placement
from engine.questions.statements import statement_about

OPPOSITE: dict[View, View] = {"for": "against", "against": "for", "neither": "neither"}
_TARGETS_THAT_ARE_STATEMENTS = {"Climate Change is a Real Concern"}  # One of SemEval-2016's.
# Perspectrum often has one claim in several wordings. Statements this alike are one topic.
_SAME_TOPIC = 0.6


class Example(NamedTuple):
    """An example is a text, with the view that it takes on a statement."""

    statement: str
    text: str
    view: View


def read_set(folder: Path, name: str, split: str) -> list[Example]:
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["split"] == split]
    return [Example(_statement(row), row["text"], row["label"]) for row in rows]


def _statement(row: dict[str, str]) -> str:
    if "statement" in row:
        return row["statement"]
    if row["target"] in _TARGETS_THAT_ARE_STATEMENTS:
        return row["target"]
    return statement_about(row["target"])


def sample(examples: Sequence[Example], size: int, rng: random.Random) -> list[Example]:
    return rng.sample(examples, min(size, len(examples)))


def unit_embeddings(texts: Sequence[str], place: Placement) -> np.ndarray:
    vectors = Encoder(hub.fetch(hub.pinned(hub.KEYWORD_MODEL)), place)(texts)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def under_nearest_topic(examples: Sequence[Example], place: Placement) -> list[Example]:
    """Pair each text with the most similar statement on another topic, as `neither`."""
    statements = sorted({example.statement for example in examples})
    vectors = unit_embeddings(statements, place)
    similarity = vectors @ vectors.T
    similarity[similarity >= _SAME_TOPIC] = -1
    nearest = {s: statements[row.argmax()] for s, row in zip(statements, similarity, strict=True)}
    return [Example(nearest[example.statement], example.text, "neither") for example in examples]
