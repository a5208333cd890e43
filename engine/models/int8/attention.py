"""Attention in one pass: over a pool's cells for a decoder, and within each text for an encoder."""

import numba
import numpy as np
from numba import prange

from engine.models.int8.vectors import (
    WIDE,
    Vector,
    filled,
    helper,
    item,
    kernel,
    load,
    pair_sums,
    prefetch,
    softmax_weights,
    store,
)

_STEP = 4 * WIDE  # The width of a decoder's head must be a multiple of this.
_RUN = 8  # So many successive rows go to one thread, since they often share most of their cells.


@kernel
def remember(
    projected: np.ndarray,
    positions: np.ndarray,
    table: np.ndarray,
    turns: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each row's key and value into its own cell of `keys` and `values` [cell, head, width].

    `projected` [row, head, width] has the heads of queries, then of keys, and then of values. The
    first two are rotated by the cosines and sines in `turns` [row, width], unless that is empty.
    """
    for row in prange(len(projected)):
        _remember_row(projected, row, table[row, positions[row]], turns, keys, values)


@helper
def _remember_row(
    projected: np.ndarray,
    row: int,
    cell: int,
    turns: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
) -> None:
    _, key_heads, width = keys.shape
    first_key, half = projected.shape[1] - 2 * key_heads, width // 2
    if len(turns):
        for head in range(first_key + key_heads):
            for at in range(0, half, WIDE):
                cos, sin = load(turns, (row, at)), load(turns, (row, half + at))
                a, b = load(projected, (row, head, at)), load(projected, (row, head, half + at))
                store(projected, (row, head, at), a * cos - b * sin)
                store(projected, (row, head, half + at), b * cos + a * sin)
    for head in range(key_heads):
        for at in range(0, width, WIDE):
            key = load(projected, (row, first_key + head, at))
            value = load(projected, (row, first_key + key_heads + head, at))
            store(keys, (cell, head, at), key)
            store(values, (cell, head, at), value)


@kernel
def attend_to_cells(
    projected: np.ndarray,
    positions: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    scale: float,
    window: int,
    threads: int,
    out: np.ndarray,
) -> None:
    """Fill `out` [row, head, width] with what each row gathers from its last `window` cells."""
    rows = len(projected)
    run = max(1, min(_RUN, rows // threads))
    for thread in prange(threads):
        for first in range(numba.int64(thread) * run, rows, threads * run):
            for row in range(first, min(first + run, rows)):
                stop = positions[row] + 1
                cells = table[row, max(0, stop - window) : stop]
                _attend_row(projected, row, cells, keys, values, scale, out)


@helper
def _attend_row(
    projected: np.ndarray,
    row: int,
    cells: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    scale: float,
    out: np.ndarray,
) -> None:
    (_, heads, width), key_heads, count = out.shape, keys.shape[1], len(cells)
    starts = np.empty(count + WIDE, np.int64)  # Of each cell, within all the keys or values.
    for time in range(len(starts)):
        starts[time] = cells[min(time, count - 1)] * key_heads * width
    scores = np.zeros((heads, count + WIDE), np.float32)
    # All heads take sixteen cells at a time, so that each cell is fetched from memory only once.
    _fetch(keys, starts, 0, count)
    for time in range(0, count, WIDE):
        _fetch(keys, starts, time + WIDE, count)
        _fetch(values, starts, time, count)
        for head in range(heads):
            for at in range(0, width, _STEP):
                query = (
                    load(projected, (row, head, at)),
                    load(projected, (row, head, at + WIDE)),
                    load(projected, (row, head, at + 2 * WIDE)),
                    load(projected, (row, head, at + 3 * WIDE)),
                )
                within = head * key_heads // heads * width + at
                a = _four_dots(query, keys, within, starts, time, count)
                b = _four_dots(query, keys, within, starts, time + 4, count)
                c = _four_dots(query, keys, within, starts, time + 8, count)
                d = _four_dots(query, keys, within, starts, time + 12, count)
                dots = pair_sums(pair_sums(a, b), pair_sums(c, d))
                store(scores, (head, time), load(scores, (head, time)) + dots * scale)
    for head in range(heads):
        share = 1 / softmax_weights(scores, head, count)
        for at in range(0, width, _STEP):
            within = head * key_heads // heads * width + at
            a = b = c = d = filled(0)
            for time in range(count):
                start, weight = item(starts, (time,)) + within, item(scores, (head, time))
                a += load(values, (0, 0, start)) * weight
                b += load(values, (0, 0, start + WIDE)) * weight
                c += load(values, (0, 0, start + 2 * WIDE)) * weight
                d += load(values, (0, 0, start + 3 * WIDE)) * weight
            store(out, (row, head, at), a * share)
            store(out, (row, head, at + WIDE), b * share)
            store(out, (row, head, at + 2 * WIDE), c * share)
            store(out, (row, head, at + 3 * WIDE), d * share)


@helper
def _fetch(memory: np.ndarray, starts: np.ndarray, first: int, count: int) -> None:
    """Ask for sixteen cells ahead of their use. They are scattered, so the processor cannot."""
    for time in range(first, min(first + WIDE, count)):
        start = item(starts, (time,))
        for at in range(0, memory.shape[1] * memory.shape[2], _STEP):
            prefetch(memory, (0, 0, start + at))
            prefetch(memory, (0, 0, start + at + 2 * WIDE))


@helper
def _four_dots(
    query: tuple[Vector, ...],
    keys: np.ndarray,
    within: int,
    starts: np.ndarray,
    time: int,
    count: int,
) -> Vector:
    """Multiply a query by the keys of four cells. Each of the sums comes in four quarters."""
    if time >= count:
        return filled(0)
    a = _products(query, keys, item(starts, (time,)) + within)
    b = _products(query, keys, item(starts, (time + 1,)) + within)
    c = _products(query, keys, item(starts, (time + 2,)) + within)
    d = _products(query, keys, item(starts, (time + 3,)) + within)
    return pair_sums(pair_sums(a, b), pair_sums(c, d))


@helper
def _products(query: tuple[Vector, ...], keys: np.ndarray, start: int) -> Vector:
    sums = query[0] * load(keys, (0, 0, start)) + query[1] * load(keys, (0, 0, start + WIDE))
    sums += query[2] * load(keys, (0, 0, start + 2 * WIDE))
    return sums + query[3] * load(keys, (0, 0, start + 3 * WIDE))


@kernel
def attend_within_texts(
    projected: np.ndarray,
    edges: np.ndarray,
    distances: np.ndarray,
    scale: float,
    most: int,
    out: np.ndarray,
) -> None:
    """Fill `out` [token, head, width] with what the first `most` tokens of each text gather.

    `projected` is [token, (query, key, value), head, width], and text n has the tokens from
    `edges[n]` to `edges[n + 1]`. Unless it is empty, `distances` has DeBERTa's vectors for relative
    positions, as [head, (key, query), width, column]. The middle column is for a distance of zero.
    """
    texts = len(edges) - 1
    for task in prange(texts * out.shape[1]):
        head, text = divmod(numba.int64(task), texts)
        _attend_text(projected, edges[text], edges[text + 1], head, distances, scale, most, out)


@helper
def _attend_text(
    projected: np.ndarray,
    start: int,
    stop: int,
    head: int,
    distances: np.ndarray,
    scale: float,
    most: int,
    out: np.ndarray,
) -> None:
    count, width = stop - start, out.shape[2]
    keys = np.zeros((width, count + WIDE), np.float32)  # Time comes last, to fill the vectors.
    for time in range(count):
        for at in range(width):
            keys[at, time] = item(projected, (start + time, 1, head, at))
    scores, end = np.empty((4, count + WIDE), np.float32), start + min(count, most)
    for first in range(start, end, 4):
        rows = (first, min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1))
        for time in range(0, count, WIDE):
            a = b = c = d = filled(0)
            column = distances.shape[3] // 2 + start + time
            for at in range(width):
                key = load(keys, (at, time))
                a = _scored(a, projected, rows[0], head, at, key, distances, column)
                b = _scored(b, projected, rows[1], head, at, key, distances, column)
                c = _scored(c, projected, rows[2], head, at, key, distances, column)
                d = _scored(d, projected, rows[3], head, at, key, distances, column)
            store(scores, (0, time), a * scale)
            store(scores, (1, time), b * scale)
            store(scores, (2, time), c * scale)
            store(scores, (3, time), d * scale)
        p, q = 1 / softmax_weights(scores, 0, count), 1 / softmax_weights(scores, 1, count)
        r, s = 1 / softmax_weights(scores, 2, count), 1 / softmax_weights(scores, 3, count)
        for at in range(0, width, WIDE):
            a = b = c = d = filled(0)
            for time in range(count):
                value = load(projected, (start + time, 2, head, at))
                a, b = a + value * item(scores, (0, time)), b + value * item(scores, (1, time))
                c, d = c + value * item(scores, (2, time)), d + value * item(scores, (3, time))
            store(out, (rows[0], head, at), a * p)
            store(out, (rows[1], head, at), b * q)
            store(out, (rows[2], head, at), c * r)
            store(out, (rows[3], head, at), d * s)


@helper
def _scored(
    scores: Vector,
    projected: np.ndarray,
    row: int,
    head: int,
    at: int,
    key: Vector,
    distances: np.ndarray,
    column: int,
) -> Vector:
    """Add to a row's scores for sixteen keys what one of the head's dimensions gives them."""
    query = item(projected, (row, 0, head, at))
    if len(distances) == 0:
        return scores + key * query
    # The row's query meets the key and the distance's key, and the key meets the distance's query.
    scores += load(distances, (head, 0, at, column - row)) * query
    return scores + key * (load(distances, (head, 1, at, column - row)) + query)
