"""`populations` and `tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from opmine_tui.cli import options


def populations(as_json: options.Json = False) -> None:
    """List the populations that can be asked."""
    from engine.populations import registry
    from opmine_tui.cli.output import print_table, say

    found, faults = registry.available()
    for fault in faults:
        say(f"Skipped: {fault}")
    if as_json:
        cards = [item.card.model_dump(mode="json") | {"hash": item.hash} for item in found]
        print(json.dumps({"populations": cards}, indent=2))
        return
    rows = []
    for card in (population.card for population in found):
        own = ", ".join(f"{replicate.perplexity:.1f}" for replicate in card.replicates)
        words = f"{card.corpus.words:,}" if card.corpus else ""
        rows.append([card.name, words, own and f"{own} ({card.base_perplexity:.1f})", card.about])
    print_table(["name", "words", "perplexity (base)", "about"], rows)


def tune(
    name: Annotated[str, Argument(help="What to call the population.")],
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="UTF-8 text files, or folders of them.")
    ],
    base: Annotated[
        str | None, Option(metavar="MODEL", help="A GPT-2 model's Hub name or folder.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="Fixes the halves and the training. [default: 0]")
    ] = None,
    tokens: Annotated[
        int | None, Option(help="The most that each replicate trains on. [default: 500,000]")
    ] = None,
    recipe: Annotated[
        Path | None, Option(metavar="FILE", help="Cleaning rules and training settings, in TOML.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder to hold it, outside OPMINE_HOME.")
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Make a population from your own texts. Run it again to resume."""
    from engine.tuning import job
    from engine.tuning.recipe import load_recipe
    from opmine_tui.cli.output import progress_display, say

    chosen = load_recipe(recipe, base=base, seed=seed, tokens=tokens)
    try:
        with progress_display() as report:
            population = job.tune(name, paths, chosen, report, device, out)
    except KeyboardInterrupt:
        say("Stopped. The same command resumes from the last checkpoint.")
        raise typer.Exit(130) from None
    card = population.card
    own = " and ".join(f"{replicate.perplexity:.1f}" for replicate in card.replicates)
    print(f"Made {card.name} in {population.folder}.")
    print(f"Held-out perplexity: {own}, against the base's {card.base_perplexity:.1f}.")
    if out is None:
        print(f"Ask it with: opmine-tui -p {card.name} -p base")
