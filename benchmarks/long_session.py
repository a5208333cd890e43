"""A session of 200 turns and 200,000 responses against one of 2: in the UI, and as a report."""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.mining import build
from benchmarks.processes import run
from benchmarks.ui import KEYS, Terminal
from opmine_tui.tui.open_session import unpack_example

EARLIER, LATER, PAGE_UP, PAGE_DOWN = "\x1b[1;5A", "\x1b[1;5B", "\x1b[5~", "\x1b[6~"
F7, F8 = "\x1b[18~", "\x1b[19~"


def in_the_ui(path: Path) -> Iterator[tuple[str, float]]:
    terminal = Terminal("--resume", path)
    yield "First frame", terminal.wait_for("opmine") - terminal.started
    yield "The last turn's responses", terminal.wait_for("n 250") - terminal.started
    yield "Its insights", terminal.wait_for("significant") - terminal.started
    terminal.wait_for(" · ready")
    for _ in range(10):
        yield "A key's echo", terminal.answer(key := next(KEYS), key)
        terminal.type("\x7f")
    for keys in (EARLIER, LATER) * 3:
        yield "Another turn, with its insights", terminal.answer(keys, "significant")
    for keys in (PAGE_DOWN, PAGE_UP) * 3:
        time.sleep(0.5)
        yield "A page of the columns", terminal.answer(keys, "\x1b[")
    yield "The whole history", terminal.answer(F8, "open below")
    for keys in ("\x1b[A", "\x1b[B") * 3:
        yield "A step in it", terminal.answer(keys, "▸")
    terminal.answer(F8, "significant")
    yield "The heat map", terminal.answer(F7, "Mean sentiment")
    terminal.quit()


def in_a_browser(report: Path) -> float:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.screenshot()
        return time.perf_counter() - started


def main(folder: Path) -> None:
    paths = {turns: folder / f"{turns}.sqlite" for turns in (2, 200)}
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for turns, path in paths.items():
        build(path, unpack_example(), turns, 1000 * turns)
    for turns, path in [*paths.items()] * 3:
        for name, seconds in in_the_ui(path):
            times[name][turns].append(seconds)
    for name, own in times.items():
        print(name, *(f"{1000 * statistics.median(s):,.0f} ms" for s in own.values()), sep=" | ")
    for turns, path in paths.items():
        run("opmine_tui", "export", path, "-o", report := path.with_suffix(".html"))
        size = report.stat().st_size / 1e6
        print(f"{turns} turns, {size:.1f} MB of HTML in Chromium: {in_a_browser(report):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
