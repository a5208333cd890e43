"""`opmine-tui` with no command: the terminal UI."""

import gc
import sys
from typing import Annotated

import typer
from typer import Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.collector import collect_seldom, not_collecting


def ui(
    context: typer.Context,
    population: options.Populations = None,
    resume: Annotated[
        str | None, Option(metavar="SESSION", help="Go on with a saved session.")
    ] = None,
    each: options.Each = None,
    seed: options.Seed = None,
    scorer: options.Scorer = None,
    classes: options.Classes = None,
    toxicity: options.Toxicity = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Ask populations one question, and see side by side who holds which view.

    With no command, this opens the terminal UI.
    """
    if command := context.invoked_subcommand:
        _pass_down(context, command)
        collect_seldom()
        return
    with not_collecting():
        from opmine_tui.tui.launch import plan_launch

        launch = plan_launch(
            population, resume, folder, device, precision, scorer, classes, each, seed, toxicity
        )
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UserError('The UI needs a terminal. From a script, use "opmine-tui ask".')
        from opmine_tui.display import say
        from opmine_tui.tui.app import OpmineApp

    gc.set_threshold(10_000)  # Most of what drawing makes is then gone before it is walked.
    app = OpmineApp(launch)
    try:
        app.run()
    finally:
        app.shut_down()
    for file in app.exporting:
        say(f"{file} was not finished, and so is not written.")
    if path := app.session.saved:
        say(f"Session saved: {path}")
        say(f'Make its report with: opmine-tui export "{path}" -o report.html')
    raise typer.Exit(app.return_code or 0)


def _pass_down(context: typer.Context, command: str) -> None:
    """Options given before a command count as that command's, and are never silently lost."""
    given = {
        name: value for name, value in context.params.items() if value not in (None, "auto", ())
    }
    known = context.command.commands[command].params  # type: ignore[attr-defined]
    for option in context.command.params:
        if option.name in given and option.name not in {taken.name for taken in known}:
            raise UserError(f'"{command}" has no option {option.opts[0]}. Leave it out.')
    context.default_map = {command: given}
