"""A picture of the real UI in mid-turn, as SVG."""

import argparse
import asyncio
import re
import tempfile
from pathlib import Path

from opmine_tui.app import OpmineApp
from opmine_tui.launch import plan_launch


async def shoot(output: Path, question: str, size: list[int], names: list[str] | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = OpmineApp(plan_launch(names, folder=Path(folder), seed=7))
        async with app.run_test(size=(size[0], size[1])) as pilot:
            app.input.value = question
            await pilot.press("enter")
            app.input.insert_text_at_cursor("What do you think of women?")
            while not app.board.turn or app.board.answered < 0.6 * app.board.turn.expected:
                await asyncio.sleep(0.05)
            await pilot.pause()
            svg = app.export_screenshot()
    # The picture must not fetch fonts.
    output.write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--question", default="I believe in")
    parser.add_argument("--size", type=int, nargs=2, default=[132, 38])
    parser.add_argument("-p", action="append")
    given = parser.parse_args()
    asyncio.run(shoot(given.output, given.question, given.size, given.p))
