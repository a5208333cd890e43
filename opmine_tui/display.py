"""Progress and messages on standard error, for the commands and the Python API."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine.core.progress import Notice, Notify, Progress
from engine.core.text import printable
from opmine_tui.wording import for_command

_LOG_SECONDS = 10


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_display(word: Callable[[Notice], str] = for_command) -> Iterator[Notify]:
    """Show a live bar on a terminal, and a line every few seconds in a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    from opmine_tui.meter import Meter

    console, meter = Console(stderr=True), Meter()
    live = Live(console=console, transient=True, redirect_stdout=False)
    logged, next_line_at = "", 0.0

    def show(event: Progress | Notice) -> None:
        nonlocal logged, next_line_at
        if isinstance(event, Notice):
            console.print(Text(printable(word(event))), soft_wrap=True)
            return
        words, task = meter.read(event), f"{event.task} {event.total}"
        if console.is_terminal:
            line = Table.grid(padding=(0, 1))
            line.add_row(ProgressBar(event.total, event.done, width=20), Text(words))
            live.update(line)
        elif task != logged or time.monotonic() > next_line_at:
            logged, next_line_at = task, time.monotonic() + _LOG_SECONDS
            say(words)

    if console.is_terminal:
        live.start()
    try:
        yield show
    finally:
        live.stop()
