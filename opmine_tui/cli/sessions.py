"""`export` and `sessions`. Neither loads a model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from opmine_tui.cli import options


def locate(name: str, folder: Path | None) -> Path:
    from engine import paths
    from engine.sessions import files

    return files.existing(name, paths.sessions_folder(folder))


def export(
    name: options.SessionName,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .md file.")],
    force: options.Force = False,
    passages: Annotated[
        bool, Option("--passages", help="Keep the responses that repeat your own corpora.")
    ] = False,
    folder: options.Folder = None,
) -> None:
    """Write a session's transcript as Markdown."""
    from engine.sessions.reader import Session

    with Session(locate(name, folder)) as session:
        from engine.report.export import check, write
        from engine.report.markdown import transcript
        from opmine_tui.cli.output import say

        check(output := output.expanduser(), force, [session.path])
        write(output, transcript(session, passages), force)
    say(f"Transcript written: {output}")


def sessions(as_json: options.Json = False, folder: options.Folder = None) -> None:
    """List the saved sessions, newest first."""
    from engine import paths
    from engine.errors import UserError
    from engine.sessions import files
    from engine.sessions.reader import Session
    from opmine_tui.cli.output import print_table, say

    home = paths.sessions_folder(folder)
    records = []
    for path in files.session_files(home):
        try:
            with Session(path) as session:
                turns = session.turn_count()
                records.append(
                    {
                        "name": path.stem,
                        "path": str(path),
                        "turns": turns,
                        "responses": session.response_count(),
                        "question": session.turn(1).question if turns else "",
                    }
                )
        except UserError as error:
            say(f"Skipped: {error}")
    if as_json:
        print(json.dumps({"sessions": records}, indent=2))
    elif records:
        keys = ("name", "turns", "responses", "question")
        print_table(keys, ([str(record[key]) for key in keys] for record in records))
    else:
        say(f'There are no sessions in {home}. "opmine-tui" starts one.')
