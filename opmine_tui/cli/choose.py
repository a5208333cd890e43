"""`choose`: a closed question."""

import json
from typing import Annotated

from typer import Argument

from opmine_tui.cli import options


def choose(
    stem: Annotated[str, Argument(help="The start of a sentence, asked as typed.")],
    choices: Annotated[
        list[str], Argument(metavar="OPTION...", help="Two or more ways to go on, of any length.")
    ],
    population: options.Populations = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Give each population's exact probabilities over some options, with no sampling."""
    from engine import choice
    from engine.populations import registry
    from engine.report.records import choice_record
    from engine.report.tables import CHOICE_KEY, choice_rows
    from engine.text import printable
    from opmine_tui.cli.output import print_table, progress_display

    populations = registry.find_all(population or registry.DEFAULTS)
    with progress_display() as report:
        found = choice.choose(stem, choices, populations, device, report)
    if as_json:
        print(json.dumps(choice_record(found), indent=2))
        return
    print(printable(f"{found.stem} …"))
    header, *rows = choice_rows(found)
    print_table(header, rows)
    print(CHOICE_KEY)
