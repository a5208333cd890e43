"""Writing a session to a file, in the format that the file's name asks for.

The UI imports this to check a name, so each format's libraries are imported only when it is chosen.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from engine.core.errors import Option, Remedy, UserError, writing
from engine.core.paths import check_free, replacing

if TYPE_CHECKING:
    from engine.report.privacy import Screen
    from engine.sessions.reader import SessionReader

FORMATS = (".html", ".md", ".docx", ".xlsx", ".csv", ".jsonl")
_FOR_A_BROWSER, _FOR_WORD = 10_000, 400  # The texts that each opens and scrolls with ease.
_ALSO = {".htm": ".html", ".markdown": ".md", ".ndjson": ".jsonl"}
_REMEDY = "Choose a folder that exists and that you can write to."


def check(
    path: Path, overwrite: bool, sources: Iterable[Path], formats: Sequence[str] = FORMATS
) -> str:
    """Return a file's format, or refuse it before any work. A source is never replaced."""
    if (suffix := _ALSO.get(path.suffix.lower(), path.suffix.lower())) not in formats:
        raise UserError(f"Cannot export to {path}. End the name in {' or '.join(formats)}.")
    with writing(path, _REMEDY):
        path.absolute().parent.stat()
        check_free(path, overwrite)
        if path.resolve() in map(Path.resolve, sources):
            raise UserError(f"{path} is what the report is made from. Choose another name.")
    return suffix


@contextmanager
def _new_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """Open a file that takes its name only once it is whole."""
    with writing(path, _REMEDY), replacing(path) as draft:
        with draft.open("wb") as file:
            yield file
        check_free(path, overwrite)  # It may have been made meanwhile.


def write(path: Path, lines: Iterable[str], overwrite: bool) -> None:
    with _new_file(path, overwrite) as file:
        file.writelines(f"{line}{os.linesep}".encode() for line in lines)


def export(
    session: "SessionReader",
    path: Path,
    overwrite: bool = False,
    passages: bool = False,
    table: str | None = None,
    max_responses: int | None = None,
) -> list[str]:
    """Write a session, and give sentences that tell its user what was left out and why.

    Without `passages`, a user's own corpus is left out, and so is whatever may repeat it.
    `max_responses` shortens the transcript of a report.
    """
    suffix = check(path, overwrite, [session.path])
    from engine.report import data
    from engine.report.privacy import Screen

    screen = Screen(session, passages)
    if suffix == ".xlsx":
        _write_workbook(session, screen, path, overwrite, table)
    elif suffix in (".csv", ".jsonl"):
        table = table or data.usual_table(session)
        lines = data.csv_lines if suffix == ".csv" else data.json_lines
        write(path, lines(data.rows(session, table, screen)), overwrite)
    elif table:
        remedy = Remedy("Leave out {}, or end the name in .csv.", Option("rows"))
        raise UserError(f"A {suffix} report holds every table.", remedy)
    else:
        _write_report(session, screen, path, suffix, overwrite, max_responses)
    return [*screen.notes(of_responses=_has_responses(table)), *screen.faults]


def _has_responses(table: str | None) -> bool:
    return table is None or table.lower() == "responses"


def _write_report(
    session: "SessionReader",
    screen: "Screen",
    path: Path,
    suffix: str,
    overwrite: bool,
    max_responses: int | None,
) -> None:
    from engine.report.document import Detail, build

    if suffix == ".html":
        from engine.report import html

        detail = Detail(max_responses or _FOR_A_BROWSER, _FOR_A_BROWSER, "all")
        write(path, [html.render(build(session, screen, detail))], overwrite)
    elif suffix == ".md":
        from engine.report import markdown

        write(path, markdown.render(build(session, screen, Detail(max_responses))), overwrite)
    else:
        from engine.report import office

        document = build(session, screen, Detail(max_responses or _FOR_WORD, 0, "leading"))
        with _new_file(path, overwrite) as file:
            office.write_word(document, file)


def _write_workbook(
    session: "SessionReader", screen: "Screen", path: Path, overwrite: bool, table: str | None
) -> None:
    from engine.report import data, office
    from engine.report.document import GENERATED
    from engine.report.privacy import HOW_TO_INCLUDE

    def notes() -> Iterator[str]:
        yield f"The tables of the session “{session.path.stem}”. Each has its own sheet."
        if _has_responses(table) and session.response_count():
            yield GENERATED
        if withheld := screen.notes(of_responses=_has_responses(table)):
            yield from (*withheld, HOW_TO_INCLUDE.worded())

    if table:
        tables = {table.lower(): data.rows(session, table, screen)}
    else:
        tables = data.every_table(session, screen)
    with _new_file(path, overwrite) as file:
        office.write_workbook(tables, notes(), file)
