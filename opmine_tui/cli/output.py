"""Results go to standard output; progress and messages go to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from engine.core.progress import Notice, Notify, Progress
from engine.core.text import printable
from opmine_tui.meter import Meter
from opmine_tui.wording import for_command

if TYPE_CHECKING:
    from engine.core.insight import Insight

_LOG_SECONDS = 10


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from engine.report.terminal import aligned

    print("\n".join(aligned([header, *rows])))


def print_records(records: Iterable[object]) -> None:
    """A JSON array, a record a line as it is made, so that their number costs no memory."""
    sys.stdout.write("[")
    for number, record in enumerate(records):
        sys.stdout.write((",\n" if number else "\n") + json.dumps(record))
    sys.stdout.write("\n]")


def print_insights(
    title: str,
    insights: Sequence["Insight"],
    limit: int | None = None,
    below: Callable[["Insight"], list[str]] = lambda _: [],
) -> None:
    if not insights:
        return
    # One question that they all share is named once, in the title.
    named = (
        len({insight.named_question for insight in insights}) > 1 or insights[0].kind == "stance"
    )
    question = insights[0].named_question
    shared = f" on{question[2:-2]}" if question and not named else ""
    print("\n" + printable(title + shared))
    for number, insight in enumerate(insights[:limit], 1):
        print(printable(f"{number:3}. {insight.named_question * named}{insight.claim}"))
        remarks = " ".join([*insight.cautions, *insight.support])
        for line in filter(None, [insight.figures, remarks, *below(insight)]):
            print(f"     {printable(line)}")
    if limit and len(insights) > limit:
        print(f'And {len(insights) - limit:,} more, which "opmine-tui insights" lists.')


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. The same command resumes from the last checkpoint.")
        raise typer.Exit(130) from None


@contextmanager
def progress_display() -> Iterator[Notify]:
    """A live bar on a terminal, and a line every few seconds in a log."""
    console, meter = Console(stderr=True), Meter()
    logged = ("", 0.0)

    def report(event: Progress | Notice) -> None:
        nonlocal logged
        if isinstance(event, Notice):
            console.print(Text(printable(for_command(event))), soft_wrap=True)
            return
        words = meter.read(event)
        if console.is_terminal:
            line = Table.grid(padding=(0, 1))
            line.add_row(ProgressBar(event.total, event.done, width=20), Text(words))
            live.update(line)
        elif (stage := f"{event.task} {event.total}") != logged[0] or time.monotonic() > logged[1]:
            logged = (stage, time.monotonic() + _LOG_SECONDS)
            say(words)

    live = Live(console=console, transient=True, redirect_stdout=False)
    if console.is_terminal:
        live.start()
    try:
        yield report
    finally:
        live.stop()
