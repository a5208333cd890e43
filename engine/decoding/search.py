"""The state of one continuation. Sampling and greedy decoding are searches of width one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.decoding.draws import Cell, Completion, Ending
from engine.decoding.stopping import Stopper
from engine.model.shared import Row


class Hypothesis(NamedTuple):
    score: float
    tokens: tuple[int, ...]
    logprobs: tuple[float, ...]
    cells: tuple[int, ...]  # The pool cells of all that has been fed.


class _Ended(NamedTuple):
    rank: float
    hypothesis: Hypothesis
    ending: Ending
    cut: int | None


class Search:
    def __init__(self, cell: Cell, indices: Sequence[int], key: int, stem: Row, width: int) -> None:
        """`stem` holds the stem's last token, and the cells of the tokens before it."""
        self.cell, self.indices, self.key, self.lane = cell, indices, key, stem.lane
        self.live = [Hypothesis(0.0, (), (), stem.cells)]
        self.taken: list[int] = []  # Pool cells to give back.
        self._first_token = stem.token
        self._width = width
        self._ended: list[_Ended] = []
        self._fed: list[Row] = []

    def rows(self, free: list[int]) -> list[Row]:
        """What to feed next: a row a hypothesis, each with a new cell from the free list."""
        self._fed = []
        for _, tokens, _, cells in self.live:
            self.taken.append(own := free.pop())
            token = tokens[-1] if tokens else self._first_token
            self._fed.append(Row(self.lane, token, (*cells, own)))
        return self._fed

    def advance(
        self, choices: Iterator[tuple[Sequence[int], Sequence[float]]], stopper: Stopper
    ) -> None:
        """Take one entry of `choices` for each row fed, and keep the best of what they offer.

        As in transformers, ended hypotheses are ranked by mean log-probability, and the search is
        over when the best live one no longer beats the worst of a full set.
        """
        offers = [
            (parent.score + logprob, token, logprob, parent, row)
            for parent, row in zip(self.live, self._fed, strict=True)
            for token, logprob in zip(*next(choices), strict=True)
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
                self._ended.append(_Ended(score / len(tokens), child, *end))
        if self._ended:
            self._ended = sorted(self._ended, key=lambda ended: -ended.rank)[: self._width]
            if self.live and len(self._ended) == self._width:
                best = self.live[0]
                if best.score / len(best.tokens) <= self._ended[-1].rank:
                    self.live = []

    def completions(self, stopper: Stopper) -> Iterator[Completion]:
        for index, (_, hypothesis, ending, cut) in zip(self.indices, self._ended, strict=False):
            text, count = stopper.trim(hypothesis.tokens, cut)
            logprob = sum(hypothesis.logprobs[:count])
            yield Completion(
                self.cell, index, text, count, logprob, ending, hypothesis.tokens[:count]
            )
