"""The commands on saved sessions: export, replay and sessions; and settings."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from engine.core.errors import UserError
from engine.core.text import counted, printable
from opmine_tui.cli import options
from opmine_tui.cli.output import print_json, print_lines, print_table, result_of
from opmine_tui.display import say
from opmine_tui.wording import for_command

app = typer.Typer(rich_markup_mode=None)


def locate(name: str, folder: Path | None) -> Path:
    """Return the file of a session that exists."""
    from engine.core import paths
    from engine.sessions import files

    return files.existing(name, paths.sessions_folder(folder))


def export(
    name: options.SessionName,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="FILE", help=".html, .md, .docx, .xlsx, .csv or .jsonl"),
    ],
    rows: Annotated[
        str | None,
        Option(
            metavar="TABLE",
            help="Such as responses, views, passages, insights or tallies.",
        ),
    ] = None,
    force: options.Force = False,
    passages: Annotated[
        bool, Option("--passages", help="Quote your own corpora, and keep what may repeat them.")
    ] = False,
    folder: options.Folder = None,
) -> None:
    """Write a session's report or its data."""
    write_export(locate(name, folder), output.expanduser(), force, passages, rows)


def write_export(
    path: Path, output: Path, force: bool, passages: bool, rows: str | None = None
) -> None:
    """Export a session, and say what was withheld."""
    from engine.report import export
    from engine.sessions.reader import SessionReader

    with SessionReader(path) as session:
        notes = export.export(session, output, force, passages, rows)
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
    from engine.requests import Replay, SessionRef
    from engine.workflows.replay import verdict

    replayed = result_of(Replay(SessionRef(name, folder)), device, precision)
    same = all(question.same == question.responses for question in replayed)
    if as_json:
        print_json({"same": same, "questions": [question._asdict() for question in replayed]})
    else:
        print_lines([*(question.text for question in replayed), verdict(replayed)])
    raise typer.Exit(not same)


def settings() -> None:
    """Print the path of the file of saved defaults and keys, make it if need be, and check it."""
    from opmine_tui import preferences

    if not preferences.path().exists():
        preferences.save()
    print(preferences.path(), flush=True)
    preferences.load().setup().find_populations()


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
    from engine.sessions.catalogue import catalogue

    home, query, found = paths.sessions_folder(folder), " ".join(words or ()).strip(), []
    for listed in catalogue(home, query):
        if isinstance(listed, UserError):
            say(f"Skipped: {for_command(listed)}")
        else:
            found.append(listed)
    if as_json:
        print_json({"sessions": [listed.record() for listed in found]})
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

    say(f"It is now {catalogue.rename(locate(name, folder), new)}")


@app.command()
def delete(
    name: options.SessionName, yes: options.Yes = False, folder: options.Folder = None
) -> None:
    """Delete a session for good."""
    from engine.sessions import catalogue

    path = locate(name, folder)
    if not (yes or sys.stdin.isatty()):
        raise UserError(f"This would delete {path} for good. Confirm it with --yes.")
    if not yes:
        typer.confirm(printable(f"Delete {path} for good?"), abort=True, err=True)
    catalogue.delete(path)
    say(f"Deleted {path}")
