"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import io
import sys

import typer

from engine.errors import UserError
from engine.text import printable
from opmine_tui.cli import ask, populations, sessions, ui

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(ui.ui)
for command in (
    ask.ask,
    sessions.insights,
    sessions.export,
    sessions.sessions,
    populations.populations,
    populations.tune,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A model can say what a terminal cannot show.
    try:
        app(prog_name="opmine-tui")
    except UserError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
