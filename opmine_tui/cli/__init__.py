"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from engine.core.errors import UserError
from engine.core.text import printable
from opmine_tui.cli import ask, corpus, discover, experiments, insights, populations, sessions, ui
from opmine_tui.wording import for_command

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(ui.ui)
app.command()(discover.discover)
app.command()(ask.views)
app.command()(corpus.load)
app.command("ask", help="Ask the texts and the models one question, and save the turn.")(ask.ask)
app.command("survey", help="Ask a questionnaire. With the same --session, it resumes.")(ask.survey)
for command in (
    ask.follow,
    ask.finish,
    ask.choose,
    insights.insights,
    populations.passages,
    insights.rescore,
    insights.score,
    sessions.export,
    sessions.replay,
    sessions.settings,
    corpus.corpus,
    corpus.tune,
    experiments.lab,
):
    app.command()(command)
app.add_typer(sessions.app, name="sessions")
app.add_typer(populations.app, name="populations")
app.add_typer(experiments.app, name="validate")


_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main() -> None:
    if sys.stdout is None:
        _fail("Standard output is closed. Send it to a file, or to the null device.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A model can say what a terminal cannot show.
    try:
        try:
            app(prog_name="opmine-tui")
        finally:
            sys.stdout.flush()  # Otherwise a short output would fail only as Python exits.
    except UserError as error:
        _fail(for_command(error))
    except BrokenPipeError:  # A reader such as "head" has all that it wants.
        _drop_unwritten_output()
        sys.exit(1)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _fail(f"Cannot write to {error.filename or 'the output'}: {error.strerror}. Make room.")


def _fail(message: str) -> NoReturn:
    with suppress(OSError):
        print(f"Error: {printable(message)}", file=sys.stderr)
    _drop_unwritten_output()
    sys.exit(2)


def _drop_unwritten_output() -> None:
    """Keep Python from trying to write it again as it exits, and from reporting that failure."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
