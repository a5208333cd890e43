"""Pictures of the real UI in mid-turn, as SVG: one, or with --all each size in each theme."""

import argparse
import asyncio
import re
import tempfile
from itertools import product
from pathlib import Path

from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.launch import plan_launch

SIZES = ((80, 24), (120, 35), (200, 50))


async def shoot(given: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = OpmineApp(plan_launch(given.p, folder=Path(folder), each=given.n, seed=7))
        async with app.run_test(size=tuple(given.size)) as pilot:
            for question in given.question or ["I trust in", "I believe in"]:
                app.input.value = question
                await pilot.press("enter")
            app.input.insert_text_at_cursor("What do you think of women?")
            while app.queue.waiting or not (view := app.board.shown) or not _well_under_way(view):
                await asyncio.sleep(0.05)
            app.turns.receive = lambda _: None  # So that every picture is of one moment.
            for size, theme in (
                product(SIZES, ("dark", "light")) if given.all else [(given.size, "dark")]
            ):
                app.theme = theme
                await pilot.resize_terminal(*size)
                app.board.show_drafts()
                await pilot.pause(1.5)
                name = f"{given.output.stem}-{size[0]}-{theme}" if given.all else given.output.stem
                # The picture must not fetch fonts.
                svg = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.S)
                given.output.with_stem(name).write_text(svg, encoding="utf-8")


def _well_under_way(view) -> bool:
    return view.is_running and view.findings and view.counts.total() >= 0.6 * view.turn.expected


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--question", action="append")
    parser.add_argument("--size", type=int, nargs=2, default=[132, 40])
    parser.add_argument("--all", action="store_true")
    parser.add_argument("-p", action="append")
    parser.add_argument("-n", type=int)
    asyncio.run(shoot(parser.parse_args()))
