"""The state of one continuation, or of the beams that compete to give several."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from engine.core.draws import Completion, Ending, Stratum
from engine.core.settings import Settings
from engine.models.shared_model import Row
from engine.models.stopping import Stopper

Offered = Sequence[Sequence[Any]]  # One row of each tensor that `sampling.candidates` gives.


class Hypothesis(NamedTuple):
    score: float
    tokens: tuple[int, ...]
    logprobs: tuple[float, ...]
    cells: tuple[int, ...]  # The pool cells of all that has been fed.
    mass: float = 0.0  # In a stochastic beam, its log-probability; `score` is that with noise.


class _Ended(NamedTuple):
    rank: float
    hypothesis: Hypothesis
    ending: Ending
    cut: int | None


class Search:
    def __init__(
        self,
        cell: Stratum,
        indices: Sequence[int],
        stem: Row,
        settings: Settings,
        prompt: Sequence[int],
    ) -> None:
        """`stem` is the row of the stem's last token, which is fed once for all its searches."""
        self.cell, self.indices, self.lane, self.prompt = cell, indices, stem.lane, prompt
        self.key = cell.key(settings.seed, indices[0])
        self.live = [Hypothesis(0.0, (), (), stem.cells)]
        self.taken: list[int] = []  # Pool cells to give back.
        self._width = settings.beams or 1
        self._power = 1 if settings.length_penalty is None else settings.length_penalty
        self._ended: list[_Ended] = []
        self.fed = [stem]  # The rows that the next choices follow.

    def seeds(self) -> list[int]:
        """The source of each live hypothesis's randomness."""
        return [self.key ^ (beam << 48) for beam in range(len(self.live))]

    def rows(self, free: list[int]) -> list[Row]:
        """What to feed next: a row a hypothesis, each with a new cell from the free list."""
        self.fed = []
        for _, tokens, _, cells, _ in self.live:
            self.taken.append(own := free.pop())
            self.fed.append(Row(self.lane, tokens[-1], (*cells, own)))
        return self.fed

    def advance(self, choices: Iterator[Offered], stopper: Stopper[int]) -> None:
        """Take one entry of `choices` for each row fed, and keep the best of what they offer.

        As in transformers, ended hypotheses are ranked by score over length, and the search is
        over when the best live one no longer beats the worst of a full set.
        """
        offers = [
            (parent.score + offer[-1], offer[0], offer[1], parent, row)
            for parent, row in zip(self.live, self.fed, strict=True)
            for offer in zip(*next(choices), strict=True)
        ]
        offers.sort(key=lambda offer: -offer[0])
        self.live = []
        for place, (score, token, logprob, parent, row) in enumerate(offers):
            tokens = (*parent.tokens, token)
            child = Hypothesis(score, tokens, (*parent.logprobs, logprob), row.cells)
            if not (end := stopper.check(self.cell.stem, tokens)):
                self.live.append(child)
                if len(self.live) == self._width:
                    break
            elif place < self._width:
                self._ended.append(_Ended(score / len(tokens) ** self._power, child, *end))
        if self._ended:
            self._ended = sorted(self._ended, key=lambda ended: -ended.rank)[: self._width]
            if self.live and len(self._ended) == self._width:
                best = self.live[0]
                if best.score / len(best.tokens) ** self._power <= self._ended[-1].rank:
                    self.live = []

    def completions(self, stopper: Stopper[int]) -> Iterator[Completion]:
        for index, (_, hypothesis, ending, cut) in zip(self.indices, self._ended, strict=False):
            text, count = stopper.trim(hypothesis.tokens, cut)
            logprob = sum(hypothesis.logprobs[:count])
            yield Completion(
                self.cell, index, text, count, logprob, ending, hypothesis.tokens[:count]
            )


class Sample(Search):
    """A search of width one, which has nothing to rank. On a GPU, this is where the time goes."""

    def seeds(self) -> list[int]:
        return [self.key]

    def advance(self, choices: Iterator[Offered], stopper: Stopper[int]) -> None:
        offer, parent = next(choices), self.live[0]
        tokens, logprobs = (*parent.tokens, offer[0][0]), (*parent.logprobs, offer[1][0])
        self.live = [Hypothesis(0.0, tokens, logprobs, self.fed[0].cells)]
        if end := stopper.check(self.cell.stem, tokens):
            self._ended.append(_Ended(0.0, self.live.pop(), *end))


class StochasticSearch(Search):
    """Draws whole responses without replacement (Kool, van Hoof and Welling, 2019).

    Every possible response has a Gumbel draw around its log-probability, and the highest win. A
    hypothesis's score is the highest among all its continuations, which is drawn from the top down.
    """

    def advance(self, choices: Iterator[Offered], stopper: Stopper[int]) -> None:
        children = []
        for parent, row in zip(self.live, self.fed, strict=True):
            offers = [offer for offer in zip(*next(choices), strict=True) if offer[2] > -math.inf]
            for token, logprob, gain, noisy in offers:
                score = _under(parent.score, parent.mass + noisy, parent.mass + offers[0][3])
                tokens, logprobs = (*parent.tokens, token), (*parent.logprobs, logprob)
                children.append(Hypothesis(score, tokens, logprobs, row.cells, parent.mass + gain))
        scores = sorted([child.score for child in children] + [own.rank for own in self._ended])
        least, self.live = scores[-self._width :][0], []
        self._ended = [ended for ended in self._ended if ended.rank >= least]
        for child in sorted(children, reverse=True)[: self._width - len(self._ended)]:
            if end := stopper.check(self.cell.stem, child.tokens):
                self._ended.append(_Ended(child.score, child, *end))
            else:
                self.live.append(child)
        self._ended.sort(key=lambda ended: -ended.rank)


def _under(bound: float, own: float, highest: float) -> float:
    """A Gumbel draw, given that the highest of its siblings' is `bound` and not `highest`."""
    if own >= highest:
        return bound
    gap = bound - own + math.log(-math.expm1(own - highest))
    return bound - max(gap, 0) - math.log1p(math.exp(-abs(gap)))
