"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import io
import sys

import typer

from engine.errors import UserError
from engine.text import printable
from opmine_tui.cli import (
    ask,
    choose,
    corpus,
    insights,
    lab,
    populations,
    sessions,
    settings,
    ui,
    validate,
)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(ui.ui)
app.command("ask", help="Ask one question, save the turn and print what came of it.")(ask.ask)
app.command("survey", help="Ask a questionnaire. With the same --session, it resumes.")(ask.survey)
for command in (
    ask.follow,
    ask.finish,
    choose.choose,
    insights.insights,
    populations.passages,
    insights.rescore,
    insights.score,
    sessions.export,
    sessions.replay,
    settings.settings,
    corpus.corpus,
    corpus.tune,
    lab.lab,
):
    app.command()(command)
app.add_typer(sessions.app, name="sessions")
app.add_typer(populations.app, name="populations")
app.add_typer(validate.app, name="validate")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A model can say what a terminal cannot show.
    try:
        app(prog_name="opmine-tui")
    except UserError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
