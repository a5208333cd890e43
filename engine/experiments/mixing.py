"""Mixes a population's held-out sentences with its model's own, for a user to rate blind."""

import random
import re
from collections.abc import Callable, Sequence

import torch

from engine.core.draws import Stratum
from engine.core.errors import UserError
from engine.core.mixed import MixedSentence
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.settings import Settings
from engine.corpus.document import sentences
from engine.models.decoding.backend import LocalBackend
from engine.models.tokens import encode_on
from engine.populations.corpora import tuning_texts
from engine.workflows.turns import TurnRunner

_OPENING = 3  # The words of a held-out sentence that the model goes on from.
_LENGTHS = range(8, 31)  # In words. Both kinds must fit, or their length would give them away.
_TRIES = 3  # So many sentences are generated for each that is wanted, since some do not fit.


def mix(
    runner: TurnRunner,
    population: Population,
    settings: Settings,
    count: int,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[MixedSentence]:
    """Return up to `count` sentences in a random order, of which exactly half are real.

    No generated sentence opens as a real one does, since a pair would show that one is generated.
    """
    population = population.here()
    held_out = _by_opening(tuning_texts(population).held_out)
    backend = runner.backend(population)
    half = min(count // 2, len(held_out) // (1 + _TRIES))
    replicates = len(population.adapters)
    cells = [Stratum(population.name, at % replicates, stem) for at, stem in enumerate(held_out)]
    real = [(cell, held_out[cell.stem]) for cell in cells[:half]]
    openings = cells[half : half * (1 + _TRIES)]
    generated = _generated(runner, population, settings, openings, cancelled)[:half]
    if not generated:
        raise UserError(
            f'"{population.name}" has too few held-out sentences of {_LENGTHS[0]} to '
            f"{_LENGTHS[-1]} words, or its model wrote none. Choose another population."
        )
    source = (population.card.label, population.hash, settings.decoding)
    mixed = [
        MixedSentence(cell.stem + rest, is_real, _logprob(backend, population, cell, rest), *source)
        for is_real, kind in ((True, real[: len(generated)]), (False, generated))
        for cell, rest in kind
    ]
    random.shuffle(mixed)
    return mixed


def _fits(sentence: str) -> bool:
    """Say whether it has a fit length, ends as a sentence does, and leaves no quotation open."""
    is_closed = sentence.count('"') % 2 == 0 and sentence.count("“") == sentence.count("”")
    return len(sentence.split()) in _LENGTHS and is_closed and sentence.endswith((".", "!", "?"))


def _by_opening(passages: Sequence[str]) -> dict[str, str]:
    """Return the rest of each fit sentence by its opening words, in a random order."""
    found = [one.split() for passage in passages for one in sentences(passage) if _fits(one)]
    random.shuffle(found)
    return {" ".join(words[:_OPENING]): " " + " ".join(words[_OPENING:]) for words in found}


def _generated(
    runner: TurnRunner,
    population: Population,
    settings: Settings,
    openings: Sequence[Stratum],
    cancelled: Callable[[], bool],
) -> list[tuple[Stratum, str]]:
    """Have the model finish each opening. They keep their order, so the short are not favoured."""
    settings = settings.changed(stop=["sentence"], seed=random.randrange(2**31))
    draws = {cell: range(settings.beams or 1) for cell in openings}
    written: dict[Stratum, str] = {}
    for step in runner.steps(draws, settings, [population]) if draws else ():
        if cancelled():
            raise UserError("The sentences were cancelled.")
        for item in sorted(step.finished, key=lambda item: item.logprob or 0):
            written[item.cell] = re.sub(r"\s+", " ", item.text).rstrip()  # A beam's best is last.
        runner.notify(Progress("Writing sentences", len(written), len(openings), "sentences"))
    return [(cell, written[cell]) for cell in openings if _fits(cell.stem + written.get(cell, ""))]


@torch.inference_mode()
def _logprob(backend: LocalBackend, population: Population, cell: Stratum, rest: str) -> float:
    """Return the mean log-probability of the tokens after the opening, alike for both kinds."""
    model, lane = backend.model, backend.stack([population])[cell[:2]]
    lead, tokens = model.tokenizer.encode(cell.stem).ids, encode_on(model.tokenizer, rest)
    states = model.read(lane, [*lead, *tokens[:-1]])[len(lead) - 1 :]
    logs = model.logits(states).float().log_softmax(-1)
    return float(logs[range(len(tokens)), tokens].mean())
