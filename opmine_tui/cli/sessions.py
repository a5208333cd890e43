"""`insights`, `export` and `sessions`. None of them loads a model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from opmine_tui.cli import options

if TYPE_CHECKING:
    from engine.sessions.reader import Session


def _open(name: str, folder: Path | None) -> "Session":
    from engine import paths
    from engine.sessions import files
    from engine.sessions.reader import Session

    return Session(files.existing(name, paths.sessions_folder(folder)))


def insights(
    name: options.SessionName, as_json: options.Json = False, folder: options.Folder = None
) -> None:
    """List a session's significant insights, best first."""
    with _open(name, folder) as session:
        from engine.report.records import insight_record
        from engine.sessions.replay import findings_of
        from engine.text import printable

        turns = [(turn, findings_of(session, turn)) for turn in session.turns()]
    if as_json:
        found = [(insight, turn) for turn, findings in turns for insight in findings.insights]
        found.sort(key=lambda pair: pair[0].rank)
        print(json.dumps({"insights": [insight_record(*pair) for pair in found]}, indent=2))
        return
    for turn, findings in turns:
        print(printable(f"Question {turn.number}: {turn.question} ({turn.settings.describe()})"))
        for number, insight in enumerate(findings.insights, 1):
            print(printable(f"{number:4}. {insight.text}"))
        if findings.note:
            print(printable(f"  {findings.note}"))
        print()


def export(
    name: options.SessionName,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .md file.")],
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    folder: options.Folder = None,
) -> None:
    """Write a session's transcript as Markdown."""
    with _open(name, folder) as session:
        from engine.report.export import export as write
        from opmine_tui.cli.output import say

        write(session, output.expanduser(), force)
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
