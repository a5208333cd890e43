"""Checks on new replicates: how much they disagree, and signs of too little or too much tuning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

import numpy as np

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
from engine.stats.replicates import estimate
from engine.stats.rows import Rows, Sample
from engine.workflows.ask import answer
from engine.workflows.turns import TurnRunner

RESPONSES = "calibration.sqlite"


def calibrate(population: Population, survey: TurnRunner, path: Path) -> Calibration:
    """The responses are kept in a session at `path`, from which an interrupted run goes on."""
    stems, each = (prompts.load("calibration")[key] for key in ("stems", "responses_per_stem"))
    replicates = len(population.adapters)
    question, settings = (
        Question("Calibration", tuple(stems)),
        Settings.choose(seed=0, each=each * replicates),
    )
    with SessionWriter(path) as session:
        turn, _ = answer(
            survey, session, question, population, settings, "Comparing the replicates"
        )
        return calibration_of(session.responses(turn), replicates, turn.stems)


def calibration_of(
    responses: Iterable[Response], replicates: int, stems: tuple[str, ...]
) -> Calibration:
    rows = {scorer: Rows(replicates, stems) for scorer in (DEFAULT, TEXTBLOB)}
    for response in responses:
        rows[DEFAULT].add(1, response)
        rows[TEXTBLOB].add(1, replace(response, sentiment=response.textblob))
    return estimate(
        {name: Sample(own, np.ones(len(own.table()), bool)) for name, own in rows.items()}
    )


_EACH, _TOKENS, _GRAM = 10, 16, 5  # Responses to each calibration stem, their length, in words.


class Snapshot(NamedTuple):
    tokens: int  # Trained on by then.
    adapter: Path


@dataclass(frozen=True)
class _Moments(Population):
    """Snapshots as the replicates of one population, so that they share a batch."""

    folders: list[Path]

    @property
    def adapters(self) -> list[Path | None]:
        return list(self.folders)


def measure(
    card: Card,
    snapshots: Sequence[Sequence[Snapshot]],
    shares: Sequence[Sequence[Stretch]],
    survey: TurnRunner,
    report: Notify,
) -> None:
    """Enter each replicate's curves on the card. They begin with the base, untrained."""
    folders = [snapshot.adapter for own in snapshots for snapshot in own]
    facts = [ReplicateFacts(sha256=hash_adapter(folder)) for folder in folders]
    moments = _Moments(
        Card(name="moments", label="", base=card.base, replicates=facts), None, folders
    )
    base, stems = untuned(card.base), prompts.load("calibration")["stems"]
    settings = Settings.choose(seed=0, max_tokens=_TOKENS)
    draws = {
        **plan([moments], stems, _EACH * len(folders), settings, {}),
        **plan([base], stems, _EACH, settings, {}),
    }
    survey.prepare([base], None)
    found: list[Completion] = []
    for step in survey.steps(draws, settings, [moments, base]):
        found += step.finished
        report(Progress("Taking the diagnostics", len(found), _EACH * len(draws), "responses"))
    score = survey.measures.scorer(DEFAULT).score
    cells = iter(range(len(folders)))
    for replicate, own, share in zip(card.replicates, snapshots, shares, strict=True):
        known = _grams_in(share, {_first_gram(item) for item in found})
        replicate.diagnostics = []
        for tokens, cell in [(0, (base.name, 0)), *((n, ("moments", next(cells))) for n, _ in own)]:
            items = [item for item in found if item.cell[:2] == cell]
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
    found: set[tuple[str, ...]] = set()
    for passage in share:
        text = words(" ".join(passage))
        found |= wanted.intersection(zip(*(text[at:] for at in range(_GRAM)), strict=False))
    return found
