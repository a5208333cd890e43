"""The decoding loop. Each step schedules some searches, runs the model, and finishes what ended.

A search is one response in progress, or the beams that compete to give several. The `Scheduler`
keeps the books and touches no tensor. The `Runner` does all the arithmetic.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from engine.core.draws import DRAFTS, Completion, Draft, Draws, Step, Steps, Stratum, in_turn
from engine.core.settings import Settings
from engine.models.attention import Pool
from engine.models.decoding.prefixes import Prefixes
from engine.models.decoding.reshaping import Reshaper
from engine.models.decoding.sampling import candidates
from engine.models.decoding.search import Offers, Search, start_search
from engine.models.memory import is_out_of_memory, shrunk
from engine.models.shared_model import Row, SharedModel
from engine.models.stopping import Stopper
from engine.models.tokens import decode_on

Tokens = tuple[int, ...]
Waiting = Iterator[tuple[Stratum, Sequence[int]]]  # Each search to come, by its responses' indices.

_CPU_LOGIT_ROWS = 128  # On a CPU, the probabilities of this many rows stay in the cache.


@dataclass(frozen=True)
class Job:
    """A job is the responses that one turn wants, with what they continue as token ids.

    A response continues its prompt if it has one, and otherwise its stratum's stem.
    """

    draws: Draws
    settings: Settings
    lanes: Mapping[Stratum, int]
    stems: Mapping[Stratum, Tokens]
    prompts: Mapping[tuple[Stratum, int], Tokens]

    @property
    def beams(self) -> int:
        """The most rows that one search feeds in a step."""
        return self.settings.beams or 1

    @property
    def responses_a_search(self) -> int:
        return 1 if self.prompts else self.beams

    @cached_property
    def searches(self) -> int:
        counts = (len(indices) / self.responses_a_search for indices in self.draws.values())
        return sum(map(math.ceil, counts))

    @cached_property
    def distinct_prompts(self) -> set[tuple[int, Tokens]]:
        """Each lane's prompts. One that several responses continue is read once."""
        return {(self.lanes[stratum], tokens) for (stratum, _), tokens in self.prompts.items()}

    @cached_property
    def longest(self) -> int:
        """The tokens in the longest stem or prompt."""
        return max(map(len, chain(self.stems.values(), self.prompts.values())), default=0)

    @property
    def cells_a_row(self) -> int:
        """The cells of the pool that a row fills, with its share of the prompts'."""
        read = sum(len(tokens) for _, tokens in self.distinct_prompts)
        return self.settings.max_tokens + math.ceil(read / max(1, self.searches * self.beams))

    def lead(self, stratum: Stratum, index: int) -> Tokens:
        return self.prompts.get((stratum, index)) or self.stems[stratum]

    def in_order(self) -> Waiting:
        """Yield the searches. All strata keep one pace, and those of one prompt come together."""
        together: dict[tuple[Stratum, Tokens], list[int]] = {}
        for (stratum, index), tokens in self.prompts.items():
            together.setdefault((stratum, tokens), []).append(index)
        for stratum, indices in in_turn(self.draws, self.responses_a_search):
            if tokens := self.prompts.get((stratum, indices[0]), ()):
                yield from ((stratum, [index]) for index in together.pop((stratum, tokens), []))
            else:
                yield stratum, indices


def decode(model: SharedModel, job: Job, reshaper: Reshaper | None = None) -> Steps:
    """Draw a job's responses, and yield what each step has finished.

    If the device runs out of memory, what was in progress begins again, half as many at a time.
    """
    slots = max(job.beams, model.slot_count(job.cells_a_row, job.longest))
    waiting = job.in_order()
    while True:
        scheduler = Scheduler(job, waiting, slots)
        try:
            yield from _steps(model, job, scheduler, reshaper)
            return
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            waiting = scheduler.unfinished()
        slots = shrunk(slots, job.beams)


def _steps(
    model: SharedModel, job: Job, scheduler: "Scheduler", reshaper: Reshaper | None
) -> Iterator[Step]:
    stopper = Stopper(partial(decode_on, model.tokenizer), model.end_tokens, job.settings)
    with model.turn_pool(scheduler.cells) as pool:
        runner = Runner(model, pool, job, reshaper)
        while batch := scheduler.schedule():
            offers = runner.run(batch)
            finished = scheduler.finish(batch, offers, stopper)
            yield Step(finished, _drafts(model, scheduler.running, job.beams), len(offers))


@dataclass
class Batch:
    """A batch is the work of one step."""

    unread: list[Row]  # Tokens of stems or prompts.
    ends: list[int]  # The places in `unread` of those that end one.
    continuing: list[Search]  # They feed their latest tokens.
    starting: list[Search]  # They choose their first tokens.

    @property
    def searches(self) -> list[Search]:
        return self.continuing + self.starting


class Scheduler:
    """The scheduler decides which searches run in each step, and lends them cells of the pool."""

    def __init__(self, job: Job, waiting: Waiting, slots: int) -> None:
        """A step feeds at most `slots` rows of responses, and as many of what they continue."""
        self._job, self._waiting, self._slots = job, waiting, slots
        # These stay for the whole job. A first token costs the most to read, unless all are read
        # in one step.
        firsts = sorted({(lane, tokens[:1]) for lane, tokens in job.distinct_prompts})
        kept = len(firsts) + sum(map(len, job.stems.values()))
        rows = min(slots, job.searches * job.beams)  # A small job needs only a small pool.
        self._longest_prompt = job.longest if job.prompts else 0
        self.cells = kept + self._longest_prompt + rows * job.cells_a_row
        self._free = list(range(self.cells, 0, -1))  # See `SharedModel.turn_pool` for cell 0.
        self._prefixes = Prefixes(self._free)
        for lane, first in firsts:
            self._prefixes.hold(lane, first, is_whole=False)
        for stratum, tokens in job.stems.items():
            self._prefixes.hold(job.lanes[stratum], tokens)
        # Earlier tokens go first, since the later ones attend to them.
        self._prefixes.unread.sort(key=lambda row: len(row.cells))
        self.running: list[Search] = []  # The oldest comes first.
        self._admitted: list[Search] = []  # They wait for their stems or prompts to be read.

    def schedule(self) -> Batch | None:
        """Fill the empty slots, and return the next step's work, or None if all is done."""
        self._admit()
        queue = self._prefixes.unread
        if not (self.running or self._admitted or queue):
            return None
        continuing = sorted(self.running, key=lambda search: search.lane)
        for search in continuing:
            search.take_cells(self._free)
        unread, queue[: self._slots] = queue[: self._slots], []
        ends = [at for at, row in enumerate(unread) if self._prefixes.ends_a_text(row)]
        lacking = {row.cells[-1] for row in queue}
        starting = [search for search in self._admitted if search.lead.cells[-1] not in lacking]
        self._admitted = [search for search in self._admitted if search.lead.cells[-1] in lacking]
        self.running += starting
        return Batch(unread, ends, continuing, starting)

    def _admit(self) -> None:
        """Take up searches while they fit, and while less than a step's reading is waiting."""
        job, prefixes = self._job, self._prefixes
        while len(prefixes.unread) <= self._slots:
            rows = (len(self.running) + len(self._admitted) + 1) * job.beams
            cells = len(prefixes) + self._longest_prompt + rows * job.settings.max_tokens
            if rows > self._slots or cells > self.cells:
                return
            if not (wanted := next(self._waiting, None)):
                return
            stratum, indices = wanted
            tokens = job.lead(stratum, indices[0])
            last = prefixes.hold(job.lanes[stratum], tokens)
            self._admitted.append(start_search(stratum, indices, last, job.settings, tokens))

    def finish(self, batch: Batch, offers: list[Offers], stopper: Stopper[int]) -> list[Completion]:
        """Extend each search, and return the responses of those that have now ended."""
        remaining = iter(offers)
        for search in batch.searches:
            search.advance(remaining, stopper)
        finished: list[Completion] = []
        for search in self.running:
            if not search.live:
                finished += search.completions(stopper)
                self._free += search.taken
                self._prefixes.release(search.lead)
        self.running = [search for search in self.running if search.live]
        return finished

    def unfinished(self) -> Waiting:
        """Return the searches that have been taken up, and then those that have not."""
        begun = [(search.stratum, search.indices) for search in self.running + self._admitted]
        return chain(begun, self._waiting)


class Runner:
    """The runner feeds a batch to the model, and finds the tokens that may follow each row."""

    def __init__(self, model: SharedModel, pool: Pool, job: Job, reshaper: Reshaper | None) -> None:
        self._model, self._pool, self._job, self._reshaper = model, pool, job, reshaper
        self._states: dict[int, Tensor] = {}  # [width], by the last cell of each stem or prompt.
        self._candidates = candidates
        if model.place.int8:
            from engine.models.int8 import sampling

            self._candidates = sampling.candidates

    @torch.inference_mode()
    def run(self, batch: Batch) -> list[Offers]:
        """Return the offers for each live hypothesis of the batch's searches, in their order."""
        written = [row for search in batch.continuing for row in search.rows]
        parts = []
        if written or batch.unread:
            hidden = self._feed(written + batch.unread)
            parts.append(hidden[: len(written)])
            for at in batch.ends:
                self._states[batch.unread[at].cells[-1]] = hidden[len(written) + at].clone()
        parts += (self._states[search.lead.cells[-1]][None] for search in batch.starting)
        return self._sample(batch.searches, torch.cat(parts)) if batch.searches else []

    def _feed(self, rows: list[Row]) -> Tensor:
        """Return the states [row, width] of rows in any order."""
        order = np.argsort([row.lane for row in rows], kind="stable")
        hidden = self._model.feed([rows[at] for at in order], self._pool)
        return hidden[torch.from_numpy(order.argsort()).to(hidden.device)]

    def _sample(self, searches: list[Search], hidden: Tensor) -> list[Offers]:
        """`hidden` [row, width] has the final state of each live hypothesis."""
        model, settings = self._model, self._job.settings
        seeds = [seed for search in searches for seed in search.seeds()]
        lengths = [len(live.tokens) for search in searches for live in search.live]
        keys, steps = torch.from_numpy(np.array([seeds, lengths], np.int64)).to(hidden.device)
        lanes, texts = [], []
        if self._reshaper:
            lanes = [search.lane for search in searches for _ in search.live]
            texts = [(*search.prompt, *live.tokens) for search in searches for live in search.live]
        offers: list[Offers] = []
        size = _CPU_LOGIT_ROWS if hidden.is_cpu else len(hidden)
        for start in range(0, len(hidden), size):
            part = slice(start, start + size)
            logits = model.logits(hidden[part])  # [row, token]
            reshaped = None
            if self._reshaper:
                reshaped = self._reshaper(logits, hidden[part], lanes[part], texts[part])
            found = self._candidates(
                logits, keys[part], steps[part], model.end_tokens, settings, reshaped
            )
            offers += zip(*(column.tolist() for column in found), strict=True)  # Each is [row, k].
        return offers


def _drafts(model: SharedModel, running: list[Search], beams: int) -> list[Draft]:
    """Return each population's oldest live responses, which a reader can follow to their end.

    In beam search, they are the hypotheses of its oldest search, best first.
    """
    most = DRAFTS if beams == 1 else 1
    shown: Counter[str] = Counter()
    drafts = []
    for search in running:
        if shown[search.stratum.population] < most:
            shown[search.stratum.population] += 1
            for live in search.live:
                # A character can span tokens: hide its first bytes until it is whole.
                text = decode_on(model.tokenizer, live.tokens).rstrip("\N{REPLACEMENT CHARACTER}")
                logprob = sum(live.logprobs) if beams > 1 else None
                drafts.append(Draft(search.stratum, text, logprob))
    return drafts
