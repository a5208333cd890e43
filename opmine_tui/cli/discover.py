"""The command discover, and the options that choose and date a table's rows, which load shares."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.cli.output import outcome_of, print_outcome
from opmine_tui.cli.sessions import write_export

if TYPE_CHECKING:
    from engine.corpus.selection import Selection

DateColumn = Annotated[
    str | None, Option(metavar="C", help="A column of dates, to show and test change over time.")
]
DateOrder = Annotated[
    str | None,
    Option(metavar="dmy|mdy", help="For dates such as 01/02/2024. [default: as they show]"),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="FILTER", help='Only rows such as "site=North" or "age>=18"; repeat for more.'),
]
Band = Annotated[
    list[str] | None,
    Option(metavar="C=BANDS", help='Group by bands of a number, as in "rating=1-2,3,4-5".'),
]


def discover(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH...]", help="Your files, to be loaded first. Or name populations."),
    ] = None,
    population: options.Populations = None,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    where: Where = None,
    band: Band = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    statements: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Your own statements to try, one a line.")
    ] = None,
    likes: Annotated[
        bool | None,
        Option("--likes/--no-likes", help="Read likes and dislikes. [default: if it is reviews]"),
    ] = None,
    output: Annotated[
        list[Path] | None,
        Option(
            "-o", "--output", metavar="FILE", help="A report or data to write; repeat for more."
        ),
    ] = None,
    force: options.Force = False,
    passages: Annotated[
        bool, Option("--passages", help="Quote your own texts in the files that are written.")
    ] = False,
    session: options.AddedTo = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Find, unasked, what some texts are about, what they like, and where they disagree."""
    from engine.report import export
    from engine.requests import Discover, SessionRef
    from engine.workflows.setup import Options
    from opmine_tui import preferences

    selection = options.selection(
        paths or [], text_column, group_column, group, sheet, author_column
    )
    selection = with_rows_chosen(selection, date_column, date_order, where, band)
    if paths and population:
        raise UserError("Name either files or populations (-p), and not both.")
    if not paths and selection != type(selection)(()):
        raise UserError(
            "Those options say how to read files. Name the files, or give the options to load."
        )
    outputs = list(dict.fromkeys(path.expanduser() for path in output or ()))
    for path in outputs:
        export.check(path, force, selection.paths)
    request = Discover(
        SessionRef(session, folder),
        Options(tuple(population or ())),
        preferences.load().setup(),
        selection if paths else None,
        tuple(path.expanduser() for path in statements or ()),
        likes,
    )
    outcome = outcome_of(request, device, precision)
    print_outcome(outcome, as_json)
    for path in outputs:
        write_export(outcome.session, path, force, passages)


def with_rows_chosen(
    selection: "Selection",
    date_column: str | None,
    date_order: str | None,
    filters: list[str] | None,
    bands: list[str] | None,
) -> "Selection":
    if date_order and not (date_column or filters):
        raise UserError("--date-order is for a column of dates. Name one with --date-column.")
    return replace(
        selection,
        date_column=date_column or None,
        date_order=date_order,
        filters=tuple(filters or ()),
        bands=tuple(bands or ()),
    )
