"""`choose`: a closed question."""

import json
from contextlib import nullcontext
from typing import Annotated

from typer import Argument

from opmine_tui.cli import options


def choose(
    stem: Annotated[str, Argument(help="The start of a sentence, asked as typed.")],
    choices: Annotated[
        list[str], Argument(metavar="OPTION...", help="Two or more ways to go on, of any length.")
    ],
    population: options.Populations = None,
    session: options.AddedTo = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    folder: options.Folder = None,
) -> None:
    """Give each population's exact probabilities over some options, with no sampling."""
    from engine.core import paths
    from engine.populations import registry
    from engine.questions.question import closed_question
    from engine.report.data import choice_record
    from engine.sessions import files
    from engine.sessions.writer import SessionWriter
    from engine.workflows.choose import weigh
    from opmine_tui import preferences
    from opmine_tui.cli.outcome import print_choices
    from opmine_tui.cli.output import progress_display

    populations = registry.find_all(population) if population else preferences.load().chosen()
    question = closed_question(stem, choices)
    path = None if session is None else files.locate(session, paths.sessions_folder(folder))
    with SessionWriter(path) if path else nullcontext() as writer, progress_display() as report:
        [found] = weigh([question], populations, device, report)
        if writer:
            writer.add_choice(found)
    if as_json:
        print(json.dumps(choice_record(found), indent=2))
    else:
        print_choices([found])
