"""The searches that turn offered tokens into responses: sampling and two kinds of beam search."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from engine.core.draws import Completion, Ending, Stratum
from engine.core.settings import Settings
from engine.models.shared_model import Row
from engine.models.stopping import Stopper

# What may follow one hypothesis: its row of each tensor that `sampling.candidates` returns.
Offers = Sequence[Sequence[Any]]


class Hypothesis(NamedTuple):
    """A hypothesis is a response as far as it has been written."""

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
    """A beam search keeps the likeliest few continuations of a stem until they end."""

    def __init__(
        self,
        stratum: Stratum,
        indices: Sequence[int],
        lead: Row,
        settings: Settings,
        prompt: Sequence[int],
    ) -> None:
        """`lead` is the row of the last token of `prompt`, which searches may share."""
        self.stratum, self.indices, self.prompt = stratum, indices, prompt
        self.lead, self.lane = lead, lead.lane
        self.key = stratum.key(settings.seed, indices[0])
        self.live = [Hypothesis(0.0, (), (), lead.cells)]
        self.taken: list[int] = []  # Pool cells to give back.
        self._width = settings.beams or 1
        self._power = 1 if settings.length_penalty is None else settings.length_penalty
        self._ended: list[_Ended] = []
        self.rows = [lead]  # The latest row of each live hypothesis.

    def seeds(self) -> list[int]:
        """Return the source of each live hypothesis's randomness."""
        return [self.key ^ (beam << 48) for beam in range(len(self.live))]

    def take_cells(self, free: list[int]) -> None:
        """Make a row of each live hypothesis's latest token, on a new cell from the free list."""
        self.rows = []
        for hypothesis in self.live:
            cell = free.pop()
            self.taken.append(cell)
            self.rows.append(Row(self.lane, hypothesis.tokens[-1], (*hypothesis.cells, cell)))

    def advance(self, offered: Iterator[Offers], stopper: Stopper[int]) -> None:
        """Take one entry of `offered` for each row fed, and keep the best of what they offer.

        As in transformers, ended hypotheses are ranked by score over length, and the search is
        over when the best live one no longer beats the worst of a full set.
        """
        offers = [
            (parent.score + offer[-1], offer[0], offer[1], parent, row)
            for parent, row in zip(self.live, self.rows, strict=True)
            for offer in zip(*next(offered), strict=True)
        ]
        offers.sort(key=lambda offer: -offer[0])
        self.live = []
        for place, (score, token, logprob, parent, row) in enumerate(offers):
            tokens = (*parent.tokens, token)
            child = Hypothesis(score, tokens, (*parent.logprobs, logprob), row.cells)
            if not (end := stopper.check(self.stratum.stem, tokens)):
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
        """Yield the responses of a search that has ended, best first."""
        for index, (_, hypothesis, ending, cut) in zip(self.indices, self._ended, strict=False):
            text, count = stopper.trim(hypothesis.tokens, cut)
            logprob = sum(hypothesis.logprobs[:count])
            yield Completion(
                self.stratum, index, text, count, logprob, ending, hypothesis.tokens[:count]
            )


class Sample(Search):
    """A sample is a search of width one. It ranks nothing, which spares most of the host's work."""

    def seeds(self) -> list[int]:
        return [self.key]

    def advance(self, offered: Iterator[Offers], stopper: Stopper[int]) -> None:
        offer, parent = next(offered), self.live[0]
        tokens, logprobs = (*parent.tokens, offer[0][0]), (*parent.logprobs, offer[1][0])
        self.live = [Hypothesis(0.0, tokens, logprobs, self.rows[0].cells)]
        if end := stopper.check(self.stratum.stem, tokens):
            self._ended.append(_Ended(0.0, self.live.pop(), *end))


class StochasticSearch(Search):
    """This search draws whole responses without replacement (Kool and others, 2019).

    Every possible response has a Gumbel draw around its log-probability, and the highest win. A
    hypothesis's score is the highest among all its continuations, which is drawn from the top down.
    """

    def advance(self, offered: Iterator[Offers], stopper: Stopper[int]) -> None:
        children = []
        for parent, row in zip(self.live, self.rows, strict=True):
            offers = [offer for offer in zip(*next(offered), strict=True) if offer[2] > -math.inf]
            for token, logprob, gain, noisy in offers:
                highest = parent.mass + offers[0][3]
                score = _truncated_gumbel(parent.score, parent.mass + noisy, highest)
                tokens, logprobs = (*parent.tokens, token), (*parent.logprobs, logprob)
                children.append(Hypothesis(score, tokens, logprobs, row.cells, parent.mass + gain))
        scores = sorted([child.score for child in children] + [ended.rank for ended in self._ended])
        least, self.live = scores[-self._width :][0], []
        self._ended = [ended for ended in self._ended if ended.rank >= least]
        for child in sorted(children, reverse=True)[: self._width - len(self._ended)]:
            if end := stopper.check(self.stratum.stem, child.tokens):
                self._ended.append(_Ended(child.score, child, *end))
            else:
                self.live.append(child)
        self._ended.sort(key=lambda ended: -ended.rank)


def start_search(
    stratum: Stratum, indices: Sequence[int], lead: Row, settings: Settings, prompt: Sequence[int]
) -> Search:
    """Start the kind of search that the settings' decoder needs."""
    return _KINDS.get(settings.decoder, Sample)(stratum, indices, lead, settings, prompt)


_KINDS = {"beam": Search, "stochastic-beam": StochasticSearch}


def _truncated_gumbel(bound: float, drawn: float, highest: float) -> float:
    """Move a Gumbel draw so that the highest of its siblings' is `bound`, and not `highest`."""
    if drawn >= highest:
        return bound
    gap = bound - drawn + math.log(-math.expm1(drawn - highest))
    return bound - max(gap, 0) - math.log1p(math.exp(-abs(gap)))
