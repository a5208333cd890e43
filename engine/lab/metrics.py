"""Measures of generated text. The first three are as in Holtzman and others (2020)."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np

_SELF_BLEU_TEXTS = 100  # It rises with their number, and its cost with the square of that.
_ZIPF_RANKS = 5_000
_BERT_LAYERS = 6

Tokens = Sequence[int]


def self_bleu(texts: Sequence[str]) -> float:
    """The mean BLEU-4 of each text against all the others, from 0 to 1. Lower is more varied."""
    from sacrebleu import BLEU

    bleu, texts = BLEU(effective_order=True), list(texts[:_SELF_BLEU_TEXTS])
    others = (texts[:at] + texts[at + 1 :] for at in range(len(texts)))
    return fmean(map(lambda *pair: bleu.sentence_score(*pair).score, texts, others)) / 100


def zipf(texts: Sequence[Tokens]) -> float:
    """The slope of log frequency on log rank, negated. Higher leans more on common tokens."""
    counts = [count for _, count in Counter(chain(*texts)).most_common(_ZIPF_RANKS)]
    if len(counts) < 2:
        return 0.0
    return -float(np.polyfit(np.log(np.arange(1, len(counts) + 1)), np.log(counts), 1)[0])


def ends_in_a_loop(tokens: Tokens) -> bool:
    """Whether its last phrase, of two tokens or more, comes three times running."""
    sizes = range(2, len(tokens) // 3 + 1)
    return any(tokens[-3 * size : -size] == tokens[-2 * size :] for size in sizes)


def repeated(tokens: Tokens, size: int = 4) -> float:
    """The share of its n-grams that it has had before (Welleck and others, 2020)."""
    grams = [tuple(tokens[at : at + size]) for at in range(len(tokens) - size + 1)]
    return 1 - len(set(grams)) / len(grams) if grams else 0.0


class Overlap:
    """How like the true continuations some texts are. Each measure is its own package's."""

    def __init__(self, encoder: Path) -> None:
        from bert_score import BERTScorer
        from rouge_score.rouge_scorer import RougeScorer

        self._rouge = RougeScorer(["rougeL"])
        self._bert = BERTScorer(str(encoder), _BERT_LAYERS, device="cpu", use_fast_tokenizer=True)

    def __call__(self, texts: Sequence[str], truths: Sequence[str]) -> tuple[float, float, float]:
        """Corpus BLEU, and the mean F1 of ROUGE-L and of BERTScore, all from 0 to 1."""
        from sacrebleu import corpus_bleu

        rouge = (score["rougeL"].fmeasure for score in map(self._rouge.score, truths, texts))
        said = [text.strip() or "." for text in texts]  # The package cannot encode an empty text.
        bert = float(self._bert.score(said, list(truths))[2].mean())
        return corpus_bleu(texts, [truths]).score / 100, fmean(rouge), bert
