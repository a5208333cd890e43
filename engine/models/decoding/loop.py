"""The decoding loop. Each step schedules some searches, runs the model, and finishes what ended.

A search is one response in progress, or the beams that compete to give several. The `Scheduler`
keeps the books and touches no tensor. The `Runner` does all the arithmetic.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from engine.core.draws import DRAFTS, Completion, Draft, Draws, Step, Steps, Stratum, in_turn
from engine.core.settings import Settings
from engine.models.attention import Pool
from engine.models.decoding.reshaping import Reshaper
from engine.models.decoding.sampling import candidates
from engine.models.decoding.search import Offers, Search, start_search
from engine.models.memory import is_out_of_memory, shrunk
from engine.models.shared_model import Row, SharedModel, text_rows
from engine.models.stopping import Stopper
from engine.models.tokens import decode_on

Waiting = Iterator[tuple[Stratum, Sequence[int]]]  # Each search to come, by its responses' indices.

_CPU_LOGIT_ROWS = 64  # On a CPU, the probabilities of this many rows stay in the cache.


@dataclass(frozen=True)
class Job:
    """A job is the responses that one turn wants, with what they continue as token ids.

    Either a stratum's responses share its stem, which is read once, or each has a prompt.
    """

    draws: Draws
    settings: Settings
    lanes: Mapping[Stratum, int]
    stems: Mapping[Stratum, list[int]]
    prompts: Mapping[tuple[Stratum, int], list[int]]

    @property
    def beams(self) -> int:
        """The most rows that one search feeds in a step."""
        return self.settings.beams or 1

    @property
    def responses_a_search(self) -> int:
        return 1 if self.prompts else self.beams

    @property
    def searches(self) -> int:
        counts = (len(indices) / self.responses_a_search for indices in self.draws.values())
        return sum(map(math.ceil, counts))

    @property
    def cells_a_row(self) -> int:
        """The most cells of the pool that a row fills, apart from those of a shared stem."""
        return self.settings.max_tokens + max(map(len, self.prompts.values()), default=0)


def decode(model: SharedModel, job: Job, reshaper: Reshaper | None = None) -> Steps:
    """Draw a job's responses, and yield what each step has finished.

    If the device runs out of memory, what was in progress begins again, half as many at a time.
    """
    longest_stem = max(map(len, job.stems.values()), default=0)
    slots = max(job.beams, model.slot_count(job.cells_a_row, longest_stem))
    waiting = in_turn(job.draws, job.responses_a_search)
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
            for _ in runner.read(batch, scheduler.slots):
                yield Step([], [], 0)  # The reading of long stems can be cancelled too.
            offers = runner.run(batch)
            finished = scheduler.finish(batch, offers, stopper)
            yield Step(finished, _drafts(model, scheduler.running, job.beams), len(offers))


@dataclass
class Batch:
    """A batch is the work of one step."""

    unread: list[list[Row]] = field(default_factory=list)  # The stems or prompts to read first.
    continuing: list[Search] = field(default_factory=list)  # They feed their latest tokens.
    starting: list[Search] = field(default_factory=list)  # They choose their first tokens.

    @property
    def searches(self) -> list[Search]:
        return self.continuing + self.starting


class Scheduler:
    """The scheduler decides which searches run in each step, and lends them cells of the pool."""

    def __init__(self, job: Job, waiting: Waiting, slots: int) -> None:
        """A step feeds at most `slots` rows."""
        self._job, self._waiting, self.slots = job, waiting, slots
        rows = min(slots, job.searches * job.beams)  # A small job needs only a small pool.
        self.cells = sum(map(len, job.stems.values())) + rows * job.cells_a_row
        self.running: list[Search] = []  # The oldest comes first.
        self._free = list(range(self.cells, 0, -1))  # See `SharedModel.turn_pool` for cell 0.
        self._unread = {
            stratum: text_rows(job.lanes[stratum], tokens, self._free)
            for stratum, tokens in job.stems.items()
        }
        self._stem_ends = {stratum: rows[-1] for stratum, rows in self._unread.items()}

    def schedule(self) -> Batch | None:
        """Fill the empty slots, and return the next step's work, or None if all is done."""
        by_lane = sorted(self.running, key=lambda search: search.lane)
        batch = Batch(list(self._unread.values()), by_lane)
        self._unread.clear()
        self._admit(batch)
        for search in batch.continuing:
            search.take_cells(self._free)
        return batch if self.running else None

    def _admit(self, batch: Batch) -> None:
        job, prompt_tokens = self._job, 0
        room = self.slots // job.beams - len(self.running)
        for stratum, indices in islice(self._waiting, room):
            if job.prompts:
                tokens = job.prompts[stratum, indices[0]]
                rows = text_rows(job.lanes[stratum], tokens, self._free)
                search = start_search(stratum, indices, rows[-1], job.settings, tokens)
                search.taken += rows[-1].cells
                batch.unread.append(rows)
                prompt_tokens += len(rows)
            else:
                last_row, tokens = self._stem_ends[stratum], job.stems[stratum]
                search = start_search(stratum, indices, last_row, job.settings, tokens)
            self.running.append(search)
            batch.starting.append(search)
            if prompt_tokens >= self.slots:
                return  # Otherwise nothing would be written until every prompt had been read.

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
        self.running = [search for search in self.running if search.live]
        return finished

    def unfinished(self) -> Waiting:
        """Return the searches that are running, and then those that have yet to start."""
        return chain([(search.stratum, search.indices) for search in self.running], self._waiting)


class Runner:
    """The runner feeds a batch to the model, and finds the tokens that may follow each row."""

    def __init__(self, model: SharedModel, pool: Pool, job: Job, reshaper: Reshaper | None) -> None:
        self._model, self._pool, self._job, self._reshaper = model, pool, job, reshaper
        self._states: dict[Row, Tensor] = {}  # [width], by the last row of each stem or prompt.

    def read(self, batch: Batch, size: int) -> Iterator[None]:
        """Read the new stems or prompts, `size` rows at a time. Yield between many such parts."""
        if self._job.prompts:
            self._states.clear()  # A prompt's state is used once.
        last_rows = {rows[-1] for rows in batch.unread}
        # Earlier tokens go first, since the later ones attend to them.
        unread = sorted(chain.from_iterable(batch.unread), key=lambda row: len(row.cells))
        for start in range(0, len(unread), size):
            rows = sorted(unread[start : start + size])
            hidden = self._model.feed(rows, self._pool)  # [row, width]
            for number, row in enumerate(rows):
                if row in last_rows:
                    self._states[row] = hidden[number].clone()
            if len(unread) > 2 * size:
                yield

    @torch.inference_mode()
    def run(self, batch: Batch) -> list[Offers]:
        """Return the offers for each live hypothesis of the batch's searches, in their order."""
        parts = []
        if batch.continuing:
            rows = [row for search in batch.continuing for row in search.rows]
            parts.append(self._model.feed(rows, self._pool))
        if batch.starting:
            parts.append(torch.stack([self._states[search.rows[0]] for search in batch.starting]))
        return self._sample(batch.searches, torch.cat(parts))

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
            found = candidates(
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
