"""Turns and responses made without a model."""

from dataclasses import replace

from engine.core.card import Calibration, ModelId
from engine.core.draws import Completion, Stratum
from engine.core.settings import Settings
from engine.core.turn import Column, Response, Turn
from engine.stats.results import ResponseResults

CALIBRATION = Calibration(
    responses=2000,
    term_variance=[(0.015, 0.04), (0.055, 0.06), (0.2, 0.1)],
    sentiment_variance={"textblob": 0.03**2},
    term_sentiment_variance={"textblob": 0.03**2},
)


def make_turn(names=("a", "b"), each=100, stems=("I believe in",), question="Q", **settings):
    columns = tuple(
        Column(
            name=name,
            label=name.title(),
            hash=name * 12,
            base=ModelId("gpt2", "r" * 12),
            replicates=1 if name == "base" else 2,
            tuned=name != "base",
            calibration=None if name == "base" else CALIBRATION,
        )
        for name in names
    )
    draws = {
        Stratum(column.name, replicate, stem): range(each // column.replicates)
        for stem in stems
        for column in columns
        for replicate in range(column.replicates)
    }
    chosen = Settings.choose(each=each, seed=1, **settings)
    classes = {"divine": ["god"]}
    return Turn(1, question, stems, chosen, columns, draws, "textblob", classes, "cpu", {}, "today")


def respond(cell, index, text, sentiment=0.0):
    words = tuple(text.split())
    completion = Completion(cell, index, text, len(words), -1.0, "sentence")
    classes = ("divine",) if "god" in words else ()
    return Response(completion, sentiment, words, classes, sentiment)


def fill(turn, write):
    """`write` gives a response's text, or its text and sentiment, from its cell and index."""
    responses = []
    for cell, indices in turn.draws.items():
        for index in indices:
            made = write(cell, index)
            responses.append(respond(cell, index, *([made] if isinstance(made, str) else made)))
    return responses


def when(condition, text):
    return text if condition else ""


def again(turn, number, **changes):
    """Ask the same question in a later turn, which goes on from the indices of those before."""
    draws = {c: range((number - 1) * len(at), number * len(at)) for c, at in turn.draws.items()}
    return replace(turn, number=number, draws=draws, **changes)


def ledger(*asked):
    """Make the results of pairs of a turn and its responses. Running turns count as complete."""
    turns = [replace(t, status="complete") if t.status == "running" else t for t, _ in asked]
    responses = {turn.number: drawn for turn, drawn in asked}
    return ResponseResults(turns, lambda turn: responses[turn.number])


def findings(turn, responses, status="complete"):
    return ledger((turn, responses)).tally(turn).findings(status)
