"""Decoders side by side, each continuing held-out text whose true continuation is known."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.corpus.document import sentences
from engine.decoding.draws import Cell
from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.lab import metrics
from engine.model import hub
from engine.populations.registry import Population
from engine.populations.texts import texts_of
from engine.progress import Progress
from engine.survey import Survey

if TYPE_CHECKING:
    from engine.model.shared import SharedModel

HUMAN = "human"
TEXTS, TOKENS, BEAMS = 100, 64, 8
_CONTEXT_WORDS, _FEWEST = 16, 5


class Context(NamedTuple):
    cell: Cell  # Its stem opens a held-out sentence.
    truth: tuple[int, ...]


class Text(NamedTuple):
    tokens: Sequence[int]
    logprob: float


class Measured(NamedTuple):
    name: str
    perplexity: float
    low: float  # Of its 95% interval, over the texts.
    high: float
    self_bleu: float
    zipf: float
    looping: float  # The share of texts that end in a loop.
    repeated: float  # The mean share of repeated 4-grams.
    bleu: float | None
    rouge_l: float | None
    bertscore: float | None
    example: str


class Comparison(NamedTuple):
    population: str
    texts: int
    tokens: int
    seed: int
    context: str  # That of the examples.
    rows: list[Measured]


def decoders(beams: int) -> dict[str, dict[str, Any]]:
    return {
        "greedy": {"decoder": "greedy"},
        f"beam {beams}": {"decoder": "beam", "beams": beams},
        f"stoch. beam {beams}": {"decoder": "stochastic-beam", "beams": beams},
        "pure sampling": {"decoder": "temperature", "temperature": 1},
        "temp. 0.9": {"decoder": "temperature"},
        "top-k 50": {"decoder": "top-k"},
        "nucleus 0.95": {"decoder": "nucleus"},
    }


def compare_decoders(
    survey: Survey,
    population: Population,
    texts: int = TEXTS,
    tokens: int = TOKENS,
    seed: int = 0,
    chosen: dict[str, dict[str, Any]] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Comparison:
    """Every text has the same number of tokens. Of a beam's hypotheses, the likeliest counts."""
    length: dict[str, Any] = {
        "min_tokens": tokens,
        "max_tokens": tokens,
        "stop": "none",
        "seed": seed,
    }
    settings = {
        n: Settings.choose(**own, **length) for n, own in (chosen or decoders(BEAMS)).items()
    }
    held_out = texts_of(population := population.here()).held_out
    model = (backend := survey.backend(population)).model
    contexts = _contexts(model, population, held_out, tokens)[:texts]
    if len(contexts) < _FEWEST:
        raise UserError(
            f'"{population.name}" has held-out text for only {len(contexts)} continuations, and '
            f"the lab needs {_FEWEST}. Ask for fewer tokens, or tune on more text."
        )
    lanes = backend.stack([population])
    found = {HUMAN: [_human(model, lanes[own.cell[:2]], own) for own in contexts]}
    done, total = 0, len(contexts) * tokens * sum(own.beams or 1 for own in settings.values())
    for name, own in settings.items():
        draws = {context.cell: range(own.beams or 1) for context in contexts}
        best: dict[Cell, Text] = {}
        for step in survey.steps(draws, own, [population]):
            if cancelled():
                raise UserError("The lab was cancelled.")
            survey.report(Progress("The lab", done := done + step.tokens, total, "tokens", name))
            for item in sorted(step.finished, key=lambda item: item.logprob or 0):
                best[item.cell] = Text(item.token_ids or (), item.logprob or 0)
        found[name] = [best[context.cell] for context in contexts]
    survey.report(Progress("Measuring"))
    overlap = metrics.Overlap(hub.fetch(hub.pinned(hub.KEYWORD_MODEL), survey.report))
    rows = [_measured(model, name, own, found[HUMAN], overlap) for name, own in found.items()]
    return Comparison(
        population.card.label, len(contexts), tokens, seed, contexts[0].cell.stem, rows
    )


def _contexts(
    model: "SharedModel", population: Population, passages: Sequence[str], tokens: int
) -> list[Context]:
    """No two overlap. The passages take turns, and so do the replicates."""
    from engine.model.tokens import decode_on, encode_on

    def within(passage: str) -> Iterator[tuple[str, tuple[int, ...]]]:
        found = sentences(passage)
        while found:
            words = " ".join(found).split()
            stem, rest = " ".join(words[:_CONTEXT_WORDS]), words[_CONTEXT_WORDS:][:tokens]
            if len(truth := encode_on(model.tokenizer, " " + " ".join(rest))[:tokens]) < tokens:
                return
            yield stem, tuple(truth)
            used = len(stem) + len(decode_on(model.tokenizer, truth))
            while found and used > 0:
                used -= len(found.pop(0)) + 1

    pairs = dict(filter(None, chain.from_iterable(zip_longest(*map(within, passages)))))
    count = len(population.adapters)
    return [
        Context(Cell(population.name, at % count, stem), truth)
        for at, (stem, truth) in enumerate(pairs.items())
    ]


def _human(model: "SharedModel", lane: int, context: Context) -> Text:
    lead, truth = model.tokenizer.encode(context.cell.stem).ids, context.truth
    states = model.read(lane, [*lead, *truth[:-1]])[len(lead) - 1 :]
    logs = model.logits(states).float().log_softmax(-1)
    return Text(truth, float(logs[range(len(truth)), truth].sum()))


def _measured(
    model: "SharedModel", name: str, texts: list[Text], truths: list[Text], overlap: metrics.Overlap
) -> Measured:
    from scipy import special

    from engine.model.tokens import decode_on

    said, true = ([decode_on(model.tokenizer, t.tokens) for t in own] for own in (texts, truths))
    losses, ids = [-t.logprob / len(t.tokens) for t in texts], [t.tokens for t in texts]
    reach = special.stdtrit(len(texts) - 1, 0.975) * stdev(losses) / math.sqrt(len(texts))
    perplexity, low, high = (math.exp(fmean(losses) + by) for by in (0, -reach, reach))
    bleu, rouge, bert = (None, None, None) if name == HUMAN else overlap(said, true)
    looping, repeated = (fmean(map(own, ids)) for own in (metrics.ends_in_a_loop, metrics.repeated))
    variety = (metrics.self_bleu(said), metrics.zipf(ids))
    return Measured(
        name, perplexity, low, high, *variety, looping, repeated, bleu, rouge, bert, said[0]
    )
