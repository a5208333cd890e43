"""The decoding loop: fill the slots, take a step, hand over what has finished."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor

from engine.core.draws import DRAFTS, Completion, Draft, Draws, Step, Steps, Stratum, in_turn
from engine.core.settings import Settings
from engine.models.attention import Pool
from engine.models.decoding.reshaping import Reshaper
from engine.models.decoding.sampling import candidates
from engine.models.decoding.search import Offered, Sample, Search, StochasticSearch
from engine.models.memory import shrunk
from engine.models.network import decode_on
from engine.models.shared_model import Row, SharedModel, slot_count, text_rows
from engine.models.stopping import Stopper

_CPU_LOGIT_ROWS = 64


def decode(
    model: SharedModel,
    draws: Draws,
    lanes: Mapping[Stratum, int],
    stems: Mapping[Stratum, list[int]],
    prompts: Mapping[tuple[Stratum, int], list[int]],
    settings: Settings,
    reshaper: Reshaper | None = None,
) -> Steps:
    """Continue each cell's stem, which is read once, or else each response's own prompt.

    If the device runs out of memory, what was in progress begins again, half as many at a time.
    """
    width = settings.beams or 1
    length = settings.max_tokens + max(map(len, prompts.values()), default=0)
    lead = max(map(len, stems.values()), default=0)
    slots = max(width, slot_count(model, length, lead))
    stopper = Stopper(partial(decode_on, model.tokenizer), model.end_token, settings)
    kind = {"beam": Search, "stochastic-beam": StochasticSearch}.get(settings.decoder, Sample)
    waiting = in_turn(draws, 1 if prompts else width)
    running: list[Search] = []  # Oldest first.

    def steps(pool: Pool) -> Iterator[Step]:
        unread: list[Row] = []
        states: dict[Row, Tensor] = {}  # After each stem, once it has been read.

        def start(cell: Stratum, tokens: list[int]) -> Row:
            unread.extend(text_rows(lanes[cell], tokens, pool))
            states[unread[-1]] = torch.empty(0)
            return unread[-1]

        shared = {cell: start(cell, tokens) for cell, tokens in stems.items()}
        while True:
            begun = len(running)
            for cell, indices in islice(waiting, slots // width - begun):
                tokens = stems.get(cell) or prompts[cell, indices[0]]
                stem = shared.get(cell) or start(cell, tokens)
                running.append(search := kind(cell, indices, stem, settings, tokens))
                search.taken += () if cell in shared else stem.cells
                if prompts and len(unread) >= slots:  # Or no one would speak until all had read.
                    break
            if not running:
                return
            unread.sort(key=lambda row: len(row.cells))
            for at in range(0, len(unread), slots):
                hidden = model.feed(rows := sorted(unread[at : at + slots]), pool)
                states |= {row: hidden[n].clone() for n, row in enumerate(rows) if row in states}
                if len(unread) > 2 * slots:
                    yield Step([], [], 0)  # A long stem can be cancelled too.
            unread.clear()
            old, new = sorted(running[:begun], key=attrgetter("lane")), running[begun:]
            rows = [row for search in old for row in search.rows(pool.free)]
            parts = [model.feed(rows, pool)] if rows else []
            parts += [torch.stack([states[search.fed[0]] for search in new])] if new else []
            if prompts:
                states.clear()
            fed = _step(model, old + new, torch.cat(parts), stopper, settings, reshaper)
            finished: list[Completion] = []
            for search in running:
                if not search.live:
                    finished += search.completions(stopper)
                    pool.free += search.taken
            running[:] = [search for search in running if search.live]
            yield Step(finished, _drafts(model, running, width), fed)

    def attempt() -> Iterator[Step]:
        with model.turn_pool(sum(map(len, stems.values())) + slots * length) as pool:
            yield from steps(pool)

    while True:
        try:
            yield from attempt()
            return
        except torch.OutOfMemoryError:
            waiting = chain([(search.cell, search.indices) for search in running], waiting)
        running.clear()
        slots = shrunk(slots, width)


@torch.inference_mode()
def _step(
    model: SharedModel,
    searches: list[Search],
    hidden: Tensor,
    stopper: Stopper[int],
    settings: Settings,
    reshaper: Reshaper | None,
) -> int:
    """Choose what follows each live hypothesis, given its state."""
    rows = [row for search in searches for row in search.fed]
    seeds = [seed for search in searches for seed in search.seeds()]
    lengths = [len(live.tokens) for search in searches for live in search.live]
    keys, steps = torch.from_numpy(np.array([seeds, lengths], np.int64)).to(hidden.device)
    texts = [(*s.prompt, *live.tokens) for s in searches for live in s.live] if reshaper else []
    choices: list[Offered] = []
    # On a CPU, a few rows' probabilities at a time stay in the cache.
    size = _CPU_LOGIT_ROWS if hidden.is_cpu else len(rows)
    for part in (slice(at, at + size) for at in range(0, len(rows), size)):
        logits, reshaped = model.logits(hidden[part]), None
        if reshaper:
            reshaped = reshaper(logits, hidden[part], [row.lane for row in rows[part]], texts[part])
        found = candidates(logits, keys[part], steps[part], model.end_token, settings, reshaped)
        choices += zip(*(column.tolist() for column in found), strict=True)
    remaining = iter(choices)
    for search in searches:
        search.advance(remaining, stopper)
    return len(choices)


def _drafts(model: SharedModel, running: list[Search], width: int) -> list[Draft]:
    """Each population's oldest live responses, so that a reader can follow them to their end.

    In beam search, they are the hypotheses of its oldest search, best first.
    """
    shown: Counter[str] = Counter()
    drafts = []
    for search in running:
        if shown[search.cell.population] < (DRAFTS if width == 1 else 1):
            shown[search.cell.population] += 1
            for live in search.live:
                # A character can span tokens: hide its first bytes until it is whole.
                text = decode_on(model.tokenizer, live.tokens).rstrip("\N{REPLACEMENT CHARACTER}")
                drafts.append(Draft(search.cell, text, sum(live.logprobs) if width > 1 else None))
    return drafts
