"""`lab`: the decoders compared on one population's held-out text."""

import json
from typing import Annotated

from typer import Argument, Option

from opmine_tui.cli import options


def lab(
    name: Annotated[str, Argument(help="A population whose corpus is at hand.")],
    texts: Annotated[
        int, Option("-n", "--each", min=5, max=1_000, help="The most contexts to continue.")
    ] = 100,
    max_tokens: Annotated[int, Option(min=8, max=256, help="Of each continuation.")] = 64,
    beams: Annotated[int, Option(min=2, max=32, help="For both kinds of beam search.")] = 8,
    seed: Annotated[int, Option(help="Fixes the samples.")] = 0,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Compare seven decoders with each other and with human text."""
    from engine.core.text import printable
    from engine.experiments.lab import (
        compare_decoders,
        comparison_notes,
        comparison_table,
        decoders,
    )
    from engine.populations import registry
    from engine.workflows.turns import TurnRunner
    from opmine_tui.cli.output import progress_display

    population = registry.find(name)
    with progress_display() as report:
        survey = TurnRunner(device, precision, report)
        found = compare_decoders(survey, population, texts, max_tokens, seed, decoders(beams))
    if as_json:
        rows = [row._asdict() for row in found.rows]
        print(json.dumps(found._asdict() | {"rows": rows}, indent=2))
    else:
        print("\n".join(map(printable, [*comparison_table(found), *comparison_notes(found)])))
