"""The study's three signs of too little or too much tuning, at moments during it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

import prompts
from engine.analysis.sentiment import DEFAULT
from engine.analysis.words import words
from engine.corpus.shares import Passage
from engine.decoding.draws import Completion, plan
from engine.decoding.settings import Settings
from engine.model.folder import hash_adapter
from engine.populations import registry
from engine.populations.card import Card, Diagnostics, ReplicateFacts
from engine.populations.registry import Population
from engine.progress import Progress, Report
from engine.survey import Survey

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
    shares: Sequence[Sequence[Passage]],
    survey: Survey,
    report: Report,
) -> None:
    """Enter each replicate's curves on the card. They begin with the base, untrained."""
    folders = [snapshot.adapter for own in snapshots for snapshot in own]
    facts = [ReplicateFacts(sha256=hash_adapter(folder)) for folder in folders]
    moments = _Moments(
        Card(name="moments", label="", base=card.base, replicates=facts), None, folders
    )
    base, stems = registry.untuned(card.base), prompts.load("calibration")["stems"]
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
    score = survey.instruments.scorer(DEFAULT).score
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


def _grams_in(share: Sequence[Passage], wanted: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
    found: set[tuple[str, ...]] = set()
    for passage in share:
        text = words(" ".join(passage))
        found |= wanted.intersection(zip(*(text[at:] for at in range(_GRAM)), strict=False))
    return found
