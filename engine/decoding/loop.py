"""The decoding loop: fill the slots, take a step, hand over what has finished."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, starmap
from operator import attrgetter

import torch

from engine.decoding.draws import Cell, Completion, Draft, Draws, Step
from engine.decoding.reshaping import Reshaper
from engine.decoding.sampling import candidates
from engine.decoding.search import Offered, Search, StochasticSearch
from engine.decoding.settings import Settings
from engine.decoding.stopping import Stopper
from engine.model.attention import Pool
from engine.model.shared import Row, SharedModel, text_rows
from engine.model.tokens import decode_on

_CPU_SLOTS, _CPU_POOL_BYTES, _CPU_LOGIT_ROWS = 256, 700 * 2**20, 32
_ACCELERATOR_SLOTS, _ACCELERATOR_POOL_BYTES = 1024, 2 * 2**30
_DRAFTS = 3


def decode(
    model: SharedModel,
    draws: Draws,
    lanes: Mapping[Cell, int],
    stems: Mapping[Cell, list[int]],
    prompts: Mapping[tuple[Cell, int], list[int]],
    settings: Settings,
    reshaper: Reshaper | None = None,
) -> Iterator[Step]:
    """Continue each cell's stem, which is read once, or else each response's own prompt."""
    width = settings.beams or 1
    length = settings.max_tokens + max(map(len, prompts.values()), default=0)
    slots = max(width, _slots(model, length))
    pool = Pool(model.config, model.place, sum(map(len, stems.values())) + slots * length)
    stopper = Stopper(model.tokenizer, model.end_token, settings)
    unread: list[Row] = []

    def start(cell: Cell, tokens: list[int]) -> Row:
        unread.extend(read := text_rows(lanes[cell], tokens[:-1], pool))
        return Row(lanes[cell], tokens[-1], read[-1].cells if read else ())

    def begin(cell: Cell, indices: Sequence[int]) -> Search:
        tokens = stems.get(cell) or prompts[cell, indices[0]]
        stem = shared.get(cell) or start(cell, tokens)
        kind = StochasticSearch if settings.decoder == "stochastic-beam" else Search
        search = kind(cell, indices, stem, settings, tokens)
        search.taken += () if cell in shared else stem.cells
        return search

    shared = {cell: start(cell, tokens) for cell, tokens in stems.items()}
    waiting = starmap(begin, _in_turn(draws, 1 if prompts else width))
    running: list[Search] = []  # Oldest first.
    while True:
        for search in islice(waiting, slots // width - len(running)):
            running.append(search)
            if prompts and len(unread) >= slots:  # Or no one would speak until all had read.
                break
        if not running:
            return
        unread.sort(key=lambda row: len(row.cells))
        for at in range(0, len(unread), slots):
            model.feed(sorted(unread[at : at + slots]), pool)
            if len(unread) > 2 * slots:
                yield Step([], [], 0)  # A long stem can be cancelled too.
        unread.clear()
        ordered = sorted(running, key=attrgetter("lane"))
        fed = _step(model, ordered, pool, stopper, settings, reshaper)
        finished: list[Completion] = []
        for search in running:
            if not search.live:
                finished += search.completions(stopper)
                pool.free += search.taken
        running = [search for search in running if search.live]
        yield Step(finished, _drafts(model, running, width), fed)


def _slots(model: SharedModel, length: int) -> int:
    """How many rows run at once. The pool's size caps it, whatever the number of responses."""
    on_cpu = model.place.device.type == "cpu"
    budget = _CPU_POOL_BYTES if on_cpu else _ACCELERATOR_POOL_BYTES
    fit = budget // (Pool.cell_bytes(model.config, model.place) * length)
    return min(fit, _CPU_SLOTS if on_cpu else _ACCELERATOR_SLOTS)


def _in_turn(draws: Draws, size: int) -> Iterator[tuple[Cell, Sequence[int]]]:
    """The searches to run, each for `size` responses, so that all cells progress at one pace."""

    def of(cell: Cell, indices: Sequence[int]) -> Iterator[tuple[float, Cell, Sequence[int]]]:
        for at in range(0, len(indices), size):
            yield at / len(indices), cell, indices[at : at + size]

    merged = heapq.merge(*(of(*draw) for draw in draws.items()), key=lambda entry: entry[0])
    return ((cell, indices) for _, cell, indices in merged)


@torch.inference_mode()
def _step(
    model: SharedModel,
    searches: list[Search],
    pool: Pool,
    stopper: Stopper,
    settings: Settings,
    reshaper: Reshaper | None,
) -> int:
    rows = [row for search in searches for row in search.rows(pool.free)]
    hidden = model.feed(rows, pool)
    origins = torch.tensor(
        [
            (key, len(live.tokens))
            for search in searches
            for key, live in zip(search.seeds(), search.live, strict=True)
        ],
        device=hidden.device,
    )
    logits = model.logits(hidden)
    reshaped = None
    if reshaper:
        texts = [(*search.prompt, *live.tokens) for search in searches for live in search.live]
        reshaped = reshaper(logits, hidden, [row.lane for row in rows], texts)
    # On a CPU, a few rows' probabilities at a time stay in the cache.
    size = _CPU_LOGIT_ROWS if hidden.is_cpu else len(hidden)
    choices: list[Offered] = []
    for part in (slice(at, at + size) for at in range(0, len(rows), size)):
        keys, steps = origins[part].unbind(1)
        own = None if reshaped is None else reshaped[part]
        found = candidates(logits[part], keys, steps, model.end_token, settings, own)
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
        if shown[search.cell.population] < (_DRAFTS if width == 1 else 1):
            shown[search.cell.population] += 1
            for live in search.live:
                # A character can span tokens: hide its first bytes until it is whole.
                text = decode_on(model.tokenizer, live.tokens).rstrip("\N{REPLACEMENT CHARACTER}")
                drafts.append(Draft(search.cell, text, sum(live.logprobs) if width > 1 else None))
    return drafts
