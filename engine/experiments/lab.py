"""Decoders side by side, each continuing held-out text whose true continuation is known."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.core.draws import Stratum
from engine.core.errors import UserError
from engine.core.insight import percent
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.settings import Settings
from engine.corpus.document import sentences
from engine.models import hub
from engine.populations.corpora import tuning_texts
from engine.report.terminal import aligned
from engine.workflows.turns import TurnRunner

if TYPE_CHECKING:
    from engine.models.shared_model import SharedModel

HUMAN = "human"
TEXTS, TOKENS, BEAMS = 100, 64, 8
_CONTEXT_WORDS, _FEWEST = 16, 5
_SELF_BLEU_TEXTS = 100  # It rises with their number, and its cost with the square of that.
_ZIPF_RANKS = 5_000
_BERT_LAYERS = 6

Tokens = Sequence[int]


def self_bleu(texts: Sequence[str]) -> float:
    """Give the mean BLEU-4 of each text against the others, from 0 to 1. Lower is more varied."""
    from sacrebleu import BLEU

    bleu, texts = BLEU(effective_order=True), list(texts[:_SELF_BLEU_TEXTS])
    others = (texts[:at] + texts[at + 1 :] for at in range(len(texts)))
    return fmean(map(lambda *pair: bleu.sentence_score(*pair).score, texts, others)) / 100


def zipf(texts: Sequence[Tokens]) -> float:
    """Return minus the slope of log frequency on log rank. Higher leans more on common tokens."""
    counts = [count for _, count in Counter(chain(*texts)).most_common(_ZIPF_RANKS)]
    if len(counts) < 2:
        return 0.0
    return -float(np.polyfit(np.log(np.arange(1, len(counts) + 1)), np.log(counts), 1)[0])


def ends_in_a_loop(tokens: Tokens) -> bool:
    """Whether its last phrase, of two tokens or more, comes three times running."""
    sizes = range(2, len(tokens) // 3 + 1)
    return any(tokens[-3 * size : -size] == tokens[-2 * size :] for size in sizes)


def repeated_share(tokens: Tokens, size: int = 4) -> float:
    """Return the share of a text's n-grams that it has had before (Welleck and others, 2020)."""
    grams = [tuple(tokens[at : at + size]) for at in range(len(tokens) - size + 1)]
    return 1 - len(set(grams)) / len(grams) if grams else 0.0


class Overlap:
    """This measures how like the true continuations some texts are, by published packages."""

    def __init__(self, encoder: Path) -> None:
        from bert_score import BERTScorer
        from rouge_score.rouge_scorer import RougeScorer

        self._rouge = RougeScorer(["rougeL"])
        self._bert = BERTScorer(str(encoder), _BERT_LAYERS, device="cpu", use_fast_tokenizer=True)

    def __call__(self, texts: Sequence[str], truths: Sequence[str]) -> tuple[float, float, float]:
        """Return corpus BLEU, and the mean F1 of ROUGE-L and of BERTScore, all from 0 to 1."""
        from sacrebleu import corpus_bleu

        rouge = (score["rougeL"].fmeasure for score in map(self._rouge.score, truths, texts))
        said = [text.strip() or "." for text in texts]  # The package cannot encode an empty text.
        bert = float(self._bert.score(said, list(truths))[2].mean())
        return corpus_bleu(texts, [truths]).score / 100, fmean(rouge), bert


class Context(NamedTuple):
    """A context is the start of some held-out text, with the tokens that truly follow it."""

    stratum: Stratum  # Its stem opens a held-out sentence.
    truth: tuple[int, ...]


class Text(NamedTuple):
    """A text is one continuation's tokens, with their log-probability under the model."""

    tokens: Sequence[int]
    logprob: float


class Measured(NamedTuple):
    """These are the measures of one decoder's texts, or of the true ones."""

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
    """A comparison has a row of measures for each decoder, on one population."""

    population: str
    texts: int
    tokens: int
    seed: int
    context: str  # That of the examples.
    rows: list[Measured]


def decoders(beams: int) -> dict[str, dict[str, Any]]:
    """Return the options of the decoders that are compared by default, by their labels."""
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
    runner: TurnRunner,
    population: Population,
    texts: int = TEXTS,
    tokens: int = TOKENS,
    seed: int = 0,
    chosen: dict[str, dict[str, Any]] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Comparison:
    """Have each decoder continue a population's held-out texts, and measure what it wrote.

    Every text has the same number of tokens. Of a beam's hypotheses, the likeliest counts.
    """
    length: dict[str, Any] = {
        "min_tokens": tokens,
        "max_tokens": tokens,
        "stop": "none",
        "seed": seed,
    }
    settings = {
        name: Settings.choose(**options, **length)
        for name, options in (chosen or decoders(BEAMS)).items()
    }
    held_out = tuning_texts(population := population.here()).held_out
    model = (backend := runner.backend(population)).model
    contexts = _contexts(model, population, held_out, tokens)[:texts]
    if len(contexts) < _FEWEST:
        raise UserError(
            f'"{population.name}" has held-out text for only {len(contexts)} continuations, and '
            f"the lab needs {_FEWEST}. Ask for fewer tokens, or tune on more text."
        )
    lanes = backend.stack([population])
    found = {HUMAN: [_human(model, lanes[context.stratum[:2]], context) for context in contexts]}
    done, total = (
        0,
        len(contexts) * tokens * sum(decoder.beams or 1 for decoder in settings.values()),
    )
    for name, decoder in settings.items():
        draws = {context.stratum: range(decoder.beams or 1) for context in contexts}
        best: dict[Stratum, Text] = {}
        for step in runner.steps(draws, decoder, [population]):
            if cancelled():
                raise UserError("The lab was cancelled.")
            done += step.tokens
            runner.notify(Progress("The lab", done, total, "tokens", name))
            for item in sorted(step.finished, key=lambda item: item.logprob or 0):
                best[item.cell] = Text(item.token_ids or (), item.logprob or 0)
        found[name] = [best[context.stratum] for context in contexts]
    runner.notify(Progress("Measuring"))
    overlap = Overlap(hub.fetch(hub.pinned(hub.KEYWORD_MODEL), runner.notify))
    rows = [_measured(model, name, found[name], found[HUMAN], overlap) for name in found]
    return Comparison(
        population.card.label, len(contexts), tokens, seed, contexts[0].stratum.stem, rows
    )


def _contexts(
    model: "SharedModel", population: Population, passages: Sequence[str], tokens: int
) -> list[Context]:
    """Cut contexts that do not overlap. The passages take turns, and so do the replicates."""
    from engine.models.tokens import decode_on, encode_on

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
        Context(Stratum(population.name, at % count, stem), truth)
        for at, (stem, truth) in enumerate(pairs.items())
    ]


def _human(model: "SharedModel", lane: int, context: Context) -> Text:
    """Return a context's true continuation, scored by the model."""
    lead, truth = model.tokenizer.encode(context.stratum.stem).ids, context.truth
    states = model.read(lane, [*lead, *truth[:-1]])[len(lead) - 1 :]
    logs = model.logits(states).float().log_softmax(-1)
    return Text(truth, float(logs[range(len(truth)), truth].sum()))


def _measured(
    model: "SharedModel", name: str, texts: list[Text], truths: list[Text], overlap: Overlap
) -> Measured:
    from scipy import special

    from engine.models.tokens import decode_on

    said, true = ([decode_on(model.tokenizer, t.tokens) for t in side] for side in (texts, truths))
    losses, ids = [-t.logprob / len(t.tokens) for t in texts], [t.tokens for t in texts]
    reach = special.stdtrit(len(texts) - 1, 0.975) * stdev(losses) / math.sqrt(len(texts))
    perplexity, low, high = (math.exp(fmean(losses) + by) for by in (0, -reach, reach))
    bleu, rouge, bert = (None, None, None) if name == HUMAN else overlap(said, true)
    looping, repeated = fmean(map(ends_in_a_loop, ids)), fmean(map(repeated_share, ids))
    variety = (self_bleu(said), zipf(ids))
    return Measured(
        name, perplexity, low, high, *variety, looping, repeated, bleu, rouge, bert, said[0]
    )


_KEY = (
    "Closer to the human row is better. Perplexity is the model's own, with its 95% interval. "
    "Loops is the share of texts that end in a phrase said three times, and rep-4 the share of "
    "repeated 4-grams. The last three compare with the true continuations."
)


def comparison_table(comparison: Comparison) -> list[str]:
    rows = [
        ["", "", "self-", "", "", "", "", "", "BERT-"],
        ["", "perplexity", "BLEU", "Zipf", "loops", "rep-4", "BLEU", "ROUGE", "Score"],
    ]
    for row in comparison.rows:
        form = ".1f" if row.perplexity < 10 else ".0f"
        overlap = (
            "" if score is None else f"{score:.3f}"[1:]
            for score in (row.bleu, row.rouge_l, row.bertscore)
        )
        rows.append(
            [
                row.name,
                f"{row.perplexity:{form}} ({row.low:{form}}–{row.high:{form}})",
                f"{row.self_bleu:.2f}",
                f"{row.zipf:.2f}",
                percent(row.looping),
                percent(row.repeated),
                *overlap,
            ]
        )
    return list(aligned([[row[0] + " ", row[1] + " ", *row[2:]] for row in rows], " "))


def comparison_notes(comparison: Comparison) -> Iterator[str]:
    yield ""
    yield (
        f"{comparison.population}: {comparison.texts} held-out contexts, each continued for "
        f"{comparison.tokens} tokens, with seed {comparison.seed}. {_KEY}"
    )
    yield from ("", f"After “{comparison.context}”:")
    for row in comparison.rows:
        source = "quoted from the corpus" if row.name == HUMAN else "generated"
        yield f"  {row.name} ({source}):{row.example}"
