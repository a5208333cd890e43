"""Checks on new replicates: how much they disagree, and signs of too little or too much tuning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

import prompts
from engine.core.card import Calibration, Card, Diagnostics, ReplicateFacts
from engine.core.draws import Completion, plan
from engine.core.population import Population, untuned
from engine.core.progress import Notify, Progress
from engine.core.settings import Settings
from engine.core.turn import DEFAULT, TEXTBLOB, Response
from engine.corpus.splitting import Stretch
from engine.corpus.terms import words
from engine.models.hub import hash_adapter
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.stats.counts import ResponseCounts, ResponseTable
from engine.stats.replicates import estimate
from engine.workflows.ask import answer
from engine.workflows.turns import TurnRunner

RESPONSES = "calibration.sqlite"
_EACH, _TOKENS = 10, 16  # The diagnostics draw this many responses to a stem, of this length.
_GRAM = 5  # A response is copied if this many of its first words stand together in the corpus.


def calibrate(
    population: Population, runner: TurnRunner, path: Path, each: int | None = None
) -> Calibration:
    """Measure how much a population's replicates disagree on some neutral stems.

    The responses are kept in a session at `path`, from which an interrupted run goes on.
    """
    stems, usual = (prompts.load("calibration")[key] for key in ("stems", "responses_per_stem"))
    replicates = len(population.adapters)
    question = Question("Calibration", tuple(stems))
    settings = Settings.choose(seed=0, each=(each or usual) * replicates)
    with SessionWriter(path) as session:
        turn, _ = answer(
            runner, session, question, population, settings, "Comparing the replicates"
        )
        return calibration_of(session.responses(turn), replicates, turn.stems)


def calibration_of(
    responses: Iterable[Response], replicates: int, stems: tuple[str, ...]
) -> Calibration:
    """Estimate the replicates' disagreement from their responses, under both scorers."""
    rows = {scorer: ResponseTable(replicates, stems) for scorer in (DEFAULT, TEXTBLOB)}
    for response in responses:
        rows[DEFAULT].add(1, response)
        rows[TEXTBLOB].add(1, replace(response, sentiment=response.textblob))
    return estimate({name: ResponseCounts(scored) for name, scored in rows.items()})


class Snapshot(NamedTuple):
    """A snapshot is a replicate's adapter as it stood partway through training."""

    tokens: int  # How many it had been trained on.
    adapter: Path


@dataclass(frozen=True)
class _Snapshots(Population):
    """Snapshots pose as the replicates of one population, so that they share a batch."""

    folders: list[Path]

    @property
    def adapters(self) -> list[Path | None]:
        return list(self.folders)


def measure(
    card: Card,
    snapshots: Sequence[Sequence[Snapshot]],
    shares: Sequence[Sequence[Stretch]],
    runner: TurnRunner,
    notify: Notify,
) -> None:
    """Enter each replicate's curves on the card. They begin with the base, untrained."""
    folders = [snapshot.adapter for taken in snapshots for snapshot in taken]
    facts = [ReplicateFacts(sha256=hash_adapter(folder)) for folder in folders]
    stages = _Snapshots(
        Card(name="moments", label="", base=card.base, replicates=facts), None, folders
    )
    base, stems = untuned(card.base), prompts.load("calibration")["stems"]
    settings = Settings.choose(seed=0, max_tokens=_TOKENS)
    draws = {
        **plan([stages], stems, _EACH * len(folders), settings, {}),
        **plan([base], stems, _EACH, settings, {}),
    }
    runner.prepare([base], None)
    found: list[Completion] = []
    for step in runner.steps(draws, settings, [stages, base]):
        found += step.finished
        notify(Progress("Taking the diagnostics", len(found), _EACH * len(draws), "responses"))
    score = runner.measures.scorer(DEFAULT).score
    numbers = iter(range(len(folders)))
    for replicate, taken, share in zip(card.replicates, snapshots, shares, strict=True):
        known = _grams_in(share, {_first_gram(item) for item in found})
        replicate.diagnostics = []
        sources = [(snapshot.tokens, (stages.name, next(numbers))) for snapshot in taken]
        for tokens, source in [(0, (base.name, 0)), *sources]:
            items = [item for item in found if item.cell[:2] == source]
            grams = [gram for item in items if len(gram := _first_gram(item)) == _GRAM]
            replicate.diagnostics.append(
                Diagnostics(
                    tokens=tokens,
                    distinct_tokens=len({n for item in items for n in item.token_ids or ()}),
                    copied=round(fmean([gram in known for gram in grams] or [0]), 3),
                    sentiment_spread=round(pstdev(score([i.cell.stem + i.text for i in items])), 3),
                )
            )


def _first_gram(item: Completion) -> tuple[str, ...]:
    return tuple(words(item.text)[:_GRAM])


def _grams_in(share: Sequence[Stretch], wanted: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """Return those of the wanted runs of words that a replicate's share of the corpus holds."""
    found: set[tuple[str, ...]] = set()
    for passage in share:
        text = words(" ".join(passage))
        found |= wanted.intersection(zip(*(text[at:] for at in range(_GRAM)), strict=False))
    return found
