"""Draw the real UI on a stored session, as SVG. With --record, make that session anew first.

    python -m benchmarks.screenshot docs/screenshot.svg --record

records the session behind /example, which leads with views, and draws the README's picture from it.
"""

import argparse
import asyncio
import lzma
import re
import shutil
import tempfile
from itertools import product
from pathlib import Path

from engine.questions.question import understand
from engine.questions.questionnaire import Questionnaire
from engine.requests import Ask, FollowUp, SessionRef
from engine.service import Engine
from engine.workflows.setup import Options
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.launch import plan_launch
from opmine_tui.tui.open_session import PACKED_EXAMPLE, unpack_example

QUESTIONS = (
    "The death penalty is just.",
    "What do you think of democracy?",
    "What is justice?",
    "I believe in",
    "because",
)
TYPED = "Plato, should women rule?"  # It stands in the input line, with its meaning above it.
SIZES = ((80, 24), (120, 35), (160, 45))
SEED = 7


def record(given: argparse.Namespace) -> None:
    """Ask the questions with the usual settings, whatever this machine's user has saved."""
    engine, options = Engine(), Options(tuple(given.p or ()), {"each": given.n, "seed": SEED})
    with tempfile.TemporaryDirectory() as folder:
        session = SessionRef(Path(folder) / "example.sqlite")
        for line in given.question or QUESTIONS:
            if line == "because":
                path = engine.result(FollowUp(session, None, line))
            else:
                path = engine.result(Ask(session, Questionnaire(line, understand(line)), options))
        PACKED_EXAMPLE.write_bytes(lzma.compress(path.read_bytes()))


async def draw(given: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(given.session or unpack_example(), Path(folder) / "example.sqlite")
        app = OpmineApp(plan_launch(resume=str(copy), folder=Path(folder)))
        async with app.run_test(size=tuple(given.size)) as pilot:
            app.turns.open(given.turn)
            while not _is_settled(app):
                await asyncio.sleep(0.1)
            app.input.put(TYPED)
            pictures = product(SIZES, ("dark", "light")) if given.all else [(given.size, "dark")]
            for size, theme in pictures:
                app.theme = theme
                await pilot.resize_terminal(*size)
                await pilot.pause(1.5)
                name = f"{given.output.stem}-{size[0]}-{theme}" if given.all else given.output.stem
                # The picture must not fetch fonts.
                svg = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.S)
                given.output.with_stem(name).write_text(svg, encoding="utf-8")


def _is_settled(app: OpmineApp) -> bool:
    is_reading = any(worker.group in ("turn", "history") for worker in app.workers)
    return app.queue.is_idle and not (is_reading or app.board.is_behind)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path)
    parser.add_argument("--session", type=Path, help="draw this, and not the example")
    parser.add_argument("--turn", type=int, default=1, help="the turn that is open")
    parser.add_argument("--size", type=int, nargs=2, default=[132, 42])
    parser.add_argument("--all", action="store_true", help="draw three sizes in each theme")
    parser.add_argument("--record", action="store_true", help="replace the example first")
    parser.add_argument("--question", action="append", help="record this, and not the usual ones")
    parser.add_argument("-p", action="append", help="a population to record")
    parser.add_argument("-n", type=int, default=16, help="the responses of each, to each wording")
    arguments = parser.parse_args()
    if arguments.record:
        record(arguments)
    asyncio.run(draw(arguments))
