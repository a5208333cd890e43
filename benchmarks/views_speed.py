"""How long a user waits to ask texts for their views, and to load a corpus.

    python -m benchmarks.views_speed PATH [--statements 5] [--precision auto]

PATH is a corpus to load, of about 300,000 words. Times are seconds on the clock, so run it on a
quiet machine. All but the cold command have their models loaded. The first statement also opens
each corpus.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.common import machine
from engine.core.events import Viewed
from engine.corpus.cleaning import Cleaning
from engine.corpus.reader import read
from engine.corpus.selection import Selection
from engine.questions.question import for_the_texts
from engine.questions.questionnaire import Questionnaire
from engine.requests import Ask, FindPassages, Load, ReadViews, SessionRef
from engine.service import Engine
from engine.workflows.setup import Options

THREE = ("plato", "bible", "ep")
STATEMENTS = (
    "War is good.",
    "Taxes should be lower.",
    "The death penalty is just.",
    "Women are equal to men.",
    "Farmers deserve more support.",
)


def ask(engine: Engine, names: Sequence[str], statement: str) -> tuple[float, float, int]:
    """Return the seconds to the first quotation and to the verdicts, and the passages read."""
    asked = Questionnaire(statement, [for_the_texts(statement)])
    start, first, passages = time.perf_counter(), None, 0
    for event in engine.run(Ask(SessionRef(is_kept=False), asked, Options(tuple(names)))):
        if isinstance(event, Viewed):
            sample = event.view.sample
            if first is None and any(passage.view != "neither" for passage in sample.passages):
                first = time.perf_counter() - start
            if event.is_whole:
                passages += len(sample.passages)
    whole = time.perf_counter() - start
    return first or whole, whole, passages


def time_asking(engine: Engine, names: Sequence[str], statements: Sequence[str]) -> None:
    firsts, wholes, passages = zip(*(ask(engine, names, one) for one in statements), strict=True)
    print(
        f"ask {', '.join(names)}: a median of {median(firsts):.2f} s to the first quotation that "
        f"takes a side (most {max(firsts):.2f}), and {median(wholes):.2f} s to the verdicts "
        f"(most {max(wholes):.2f}), with {median(passages):.0f} passages read"
    )


def time_loading(engine: Engine, name: str, path: Path) -> None:
    start = time.perf_counter()
    [made] = engine.result(Load(name, Selection((path,))))
    print(f"load {name}, {made.card.corpus.words:,} words: {time.perf_counter() - start:.1f} s")


def write_tenth(path: Path, folder: Path) -> Path:
    """Write every tenth paragraph of a corpus, each in the document that it was in."""
    [group] = read(Selection((path,)), Cleaning()).groups
    tenth, seen = folder / "tenth.jsonl", 0
    with tenth.open("w", encoding="utf-8") as file:
        for document in group.corpus().documents:
            if kept := document.paragraphs[-seen % 10 :: 10]:
                print(json.dumps({"text": "\n\n".join(kept)}), file=file)
            seen += len(document.paragraphs)
    return tenth


def time_cold_command(precision: str) -> None:
    command = [sys.executable, "-m", "opmine_tui", "views", STATEMENTS[0], "--device", "cpu"]
    start = time.perf_counter()
    subprocess.run([*command, "--precision", precision], check=True, capture_output=True)
    print(f'cold views "{STATEMENTS[0]}": {time.perf_counter() - start:.1f} s')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--statements", type=int, default=len(STATEMENTS), help="how many to ask")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    statements = STATEMENTS[: options.statements]
    print(machine())
    with tempfile.TemporaryDirectory() as home:
        os.environ["OPMINE_HOME"] = home
        engine = Engine("cpu", options.precision)
        engine.result(ReadViews(["Ready"], "It is ready."))
        engine.result(FindPassages("gita", ["toothpaste"], 1))  # This loads the search model.
        time_asking(engine, THREE, statements)
        tenth = write_tenth(options.path, Path(home))
        for name, path in (("whole", options.path), ("tenth", tenth)):
            time_loading(engine, name, path)
            time_asking(engine, [name], statements)
        time_cold_command(options.precision)


if __name__ == "__main__":
    main()
