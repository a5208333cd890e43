"""The time and memory of `opmine-tui insights` on large sessions, made from a real one's responses.

Each response is the first half of one real response joined to the second half of another, so that
the vocabulary of phrases keeps growing as it would.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarks.processes import cost
from engine.core.draws import Stratum
from engine.core.turn import Response, Turn
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter

SHAPES = ((1, 40_000), (1, 400_000), (20, 40_000), (200, 400_000))  # Turns, responses.


def build(path: Path, source: Path, turns: int, total: int) -> None:
    rng = random.Random(0)
    with SessionReader(source) as session:
        real = [
            (replace(turn, subject=None), list(session.responses(turn)))
            for turn in session.turns()
            if turn.speakers and not turn.follows
        ]
    with SessionWriter(path) as writer:
        for number in range(turns):
            model, responses = real[number % len(real)]
            if turns == 1:
                responses = [response for _, own in real for response in own]
            stem, cells = f"{model.stems[0]} {number}", {cell[:2] for cell in model.draws}
            each = total // turns // len(model.columns)
            sizes = {column.name: each // column.replicates for column in model.columns}
            draws = {Stratum(*cell, stem): range(sizes[cell[0]]) for cell in sorted(cells)}
            turn = replace(
                model, number=number + 1, question=stem, stems=(stem,), draws=draws, opposes=()
            )
            writer.begin(turn)
            _fill(writer, turn, responses, rng)
            writer.mark(turn, "complete")


def _fill(writer: SessionWriter, turn: Turn, real: list[Response], rng: random.Random) -> None:
    def spliced(cell: Stratum, index: int, own: list[Response]) -> Response:
        first, second = rng.choice(own), rng.choice(own)
        head, tail = first.completion.text.split(" "), second.completion.text.split(" ")
        text = " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])
        return replace(
            first, completion=replace(first.completion, cell=cell, index=index, text=text)
        )

    for cell, indices in turn.draws.items():
        own = [r for r in real if r.completion.cell.population == cell.population]
        made = (spliced(cell, index, own) for index in indices)
        while batch := list(islice(made, 10_000)):
            writer.add(turn, batch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("session", type=Path, help='such as one from "opmine-tui survey paper"')
    parser.add_argument("--keep", type=Path, help="a folder that keeps the large sessions")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for turns, total in SHAPES:
            path = (given.keep or Path(scratch)) / f"{turns}-{total}.sqlite"
            if not path.exists():
                build(path, given.session, turns, total)
            print(
                f"{turns} turns, {total:,} responses:",
                cost("opmine_tui", "insights", path, "--json"),
            )
