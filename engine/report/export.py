"""Writing a document to a file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core.errors import UserError, writing
from engine.core.paths import check_free, replacing

if TYPE_CHECKING:
    from engine.sessions.reader import SessionReader

FORMATS = (".html", ".md", ".csv", ".jsonl")
_ALSO = {".htm": ".html", ".markdown": ".md", ".ndjson": ".jsonl"}
_REMEDY = "Choose a folder that exists and that you can write to."


def check(
    path: Path, overwrite: bool, sources: Iterable[Path], formats: Sequence[str] = FORMATS
) -> str:
    """Its format, before any work. What the document is made from is never replaced."""
    if (suffix := _ALSO.get(path.suffix.lower(), path.suffix.lower())) not in formats:
        raise UserError(f"Cannot export to {path}. End the name in {' or '.join(formats)}.")
    with writing(path, _REMEDY):
        path.absolute().parent.stat()
        check_free(path, overwrite)
        if path.resolve() in map(Path.resolve, sources):
            raise UserError(f"{path} is what the report is made from. Choose another name.")
    return suffix


def write(path: Path, lines: Iterable[str], overwrite: bool) -> None:
    with writing(path, _REMEDY), replacing(path) as draft:
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        check_free(path, overwrite)  # It may have been made meanwhile.


def export(
    session: "SessionReader",
    path: Path,
    overwrite: bool = False,
    passages: bool = False,
    table: str | None = None,
) -> list[str]:
    """Write a session, and give sentences that tell its user what was left out and why.

    Without `passages`, a user's own corpus is left out, and so is whatever may repeat it.
    """
    suffix = check(path, overwrite, [session.path])
    from engine.report import data, html, markdown
    from engine.report.privacy import Screen

    screen = Screen(session, passages)
    if suffix in (".csv", ".jsonl"):
        records = data.rows(session, table or "responses", screen)
        lines = data.csv_lines(records) if suffix == ".csv" else data.json_lines(records)
    elif table:
        raise UserError(f"A {suffix} report holds every table. Leave out --rows, or use .csv.")
    else:
        lines = (html.report if suffix == ".html" else markdown.transcript)(session, screen)
    write(path, lines, overwrite)
    notes = screen.notes(of_responses=(table or "responses").lower() == "responses")
    return [*notes, *screen.faults]
