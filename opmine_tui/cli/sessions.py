"""`export`, `replay` and `sessions`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options

app = typer.Typer(rich_markup_mode=None)


def locate(name: str, folder: Path | None) -> Path:
    from engine.core import paths
    from engine.sessions import files

    return files.existing(name, paths.sessions_folder(folder))


def export(
    name: options.SessionName,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="A .html, .md, .csv or .jsonl file.")
    ],
    rows: Annotated[
        str | None,
        Option(
            metavar="TABLE",
            help="responses (the default), insights, tallies, choices, pins or ratings.",
        ),
    ] = None,
    force: options.Force = False,
    passages: Annotated[
        bool, Option("--passages", help="Quote your own corpora, and keep what may repeat them.")
    ] = False,
    folder: options.Folder = None,
) -> None:
    """Write a session's report or its data."""
    from engine.report import export
    from engine.sessions.reader import SessionReader
    from opmine_tui.cli.output import say

    with SessionReader(locate(name, folder)) as session:
        notes = export.export(session, output := output.expanduser(), force, passages, rows)
    say(f"Written: {output}")
    if notes:
        say(" ".join([*notes, "--passages includes it all."]))


def replay(
    name: options.SessionName,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Draw a session's responses again from its record. It exits with 1 unless all are the same."""
    from engine.core.text import printable
    from engine.sessions.reader import SessionReader
    from engine.workflows import replay
    from engine.workflows.turns import TurnRunner
    from opmine_tui.cli.output import progress_display

    with SessionReader(locate(name, folder)) as session, progress_display() as report:
        if precision == "auto" and all(turn.device.endswith("fp32") for turn in session.turns()):
            precision = "fp32"
        found = list(replay.replay(TurnRunner(device, precision, report), session))
    same = all(own.same == own.responses for own in found)
    if as_json:
        print(json.dumps({"same": same, "questions": [own._asdict() for own in found]}, indent=2))
    else:
        print(*(printable(own.text) for own in found), replay.verdict(found), sep="\n")
    raise typer.Exit(not same)


@app.callback(invoke_without_command=True)
def sessions(
    context: typer.Context, as_json: options.Json = False, folder: options.Folder = None
) -> None:
    """List the saved sessions, newest first."""
    if command := context.invoked_subcommand:
        context.default_map = {command: {"as_json": as_json, "folder": folder}}
    else:
        search(None, as_json, folder)


@app.command()
def search(
    words: Annotated[
        list[str] | None, Argument(metavar="WORD...", help="Each must begin a word of the text.")
    ] = None,
    as_json: options.Json = False,
    folder: options.Folder = None,
) -> None:
    """Search every session's name, questions, responses and notes."""
    from engine.core import paths
    from engine.core.text import counted, printable
    from engine.sessions.catalogue import catalogue
    from opmine_tui.cli.output import print_table, say

    home, query, found = paths.sessions_folder(folder), " ".join(words or ()).strip(), []
    for listed in catalogue(home, query):
        if isinstance(listed, UserError):
            say(f"Skipped: {listed}")
        else:
            found.append(listed)
    if as_json:
        print(json.dumps({"sessions": [listed.record() for listed in found]}, indent=2))
    elif not found:
        nothing = f"No session in {home} holds that. Try fewer words."
        say(nothing if query else f'There are no sessions in {home}. "opmine-tui" starts one.')
    elif not query:
        keys = ("name", "turns", "responses", "question")
        print_table(keys, ([str(listed.record()[key]) for key in keys] for listed in found))
    for listed in found if query and not as_json else ():
        print(printable(f"{listed.path.stem}: {counted(listed.matches, 'text')}"))
        sys.stdout.writelines(f"  {printable(f'{hit.place}: {hit.text}')}\n" for hit in listed.hits)


@app.command()
def rename(
    name: options.SessionName,
    new: Annotated[str, Argument(metavar="NAME", help="Its new name, and its reports' title.")],
    folder: options.Folder = None,
) -> None:
    """Give a session another name."""
    from engine.sessions import catalogue
    from opmine_tui.cli.output import say

    say(f"It is now {catalogue.rename(locate(name, folder), new)}")


@app.command()
def delete(
    name: options.SessionName, yes: options.Yes = False, folder: options.Folder = None
) -> None:
    """Delete a session for good."""
    from engine.core.text import printable
    from engine.sessions import catalogue
    from opmine_tui.cli.output import say

    path = locate(name, folder)
    if not (yes or sys.stdin.isatty()):
        raise UserError(f"This would delete {path} for good. Confirm it with --yes.")
    if not yes:
        typer.confirm(printable(f"Delete {path} for good?"), abort=True, err=True)
    catalogue.delete(path)
    say(f"Deleted {path}")
