"""`populations`, `passages` and `tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from opmine_tui.cli import options

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, Argument(help="A tuned population.")]


@app.callback(invoke_without_command=True)
def populations(context: typer.Context, as_json: options.Json = False) -> None:
    """List the populations that can be asked."""
    if context.invoked_subcommand:
        return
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


@app.command()
def attach(name: Name, paths: options.Corpus, device: options.Device = "auto") -> None:
    """Put a population's corpus at hand, for passages and for marking copied responses."""
    from engine.evidence import attaching
    from engine.populations import registry
    from opmine_tui.cli.output import progress_display

    population = registry.find(name)
    with progress_display() as report:
        folder = attaching.attach(population, paths, device, report)
    print(f"The corpus of {population.name} is indexed in {folder}")


def passages(
    name: Name,
    words: Annotated[list[str], Argument(metavar="WORD...", help="Found in any of their forms.")],
    limit: Annotated[int, Option(min=1, metavar="N", help="The most to show.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Quote sentences of a population's corpus that hold all of some words."""
    from engine.analysis.terms import lemmas
    from engine.errors import UserError
    from engine.evidence import shelf
    from engine.populations import registry
    from engine.report.quotations import not_at_hand
    from engine.text import printable
    from opmine_tui.cli.output import say

    population = registry.find(name)
    if not population.folder:
        raise UserError(f'"{population.name}" is untuned, and has no corpus. Name a tuned one.')
    if not (wanted := lemmas(" ".join(words))):
        raise UserError("Function words and numbers are not indexed. Add a word with a meaning.")
    if (found := shelf.quote(population, [[word] for word in wanted], limit)) is None:
        raise UserError(not_at_hand(population.name))
    if as_json:
        print(json.dumps({"passages": [passage._asdict() for passage in found]}, indent=2))
        return
    for document, text in found:
        print(printable(f"{document}: {text}"))
    if not found:
        say(f"No sentence holds {' and '.join(wanted)}.")


def tune(
    name: Annotated[str, Argument(help="What to call the population.")],
    paths: options.Corpus,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="A GPT-2 model's Hub name or folder.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="Fixes the halves and the training. [default: 0]")
    ] = None,
    tokens: options.Tokens = None,
    recipe: options.Recipe = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder to hold it, outside OPMINE_HOME.")
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Make a population from your own texts. Run it again to resume."""
    from engine.tuning import job
    from engine.tuning.recipe import load_recipe
    from opmine_tui.cli.output import progress_display, resumable

    chosen = load_recipe(recipe, base=base, seed=seed, tokens=tokens)
    with resumable(), progress_display() as report:
        population = job.tune(name, paths, chosen, report, device, out)
    card = population.card
    own = " and ".join(f"{replicate.perplexity:.1f}" for replicate in card.replicates)
    print(f"Made {card.name} in {population.folder}.")
    print(f"Held-out perplexity: {own}, against the base's {card.base_perplexity:.1f}.")
    if out is None:
        print(f"Ask it with: opmine-tui -p {card.name} -p base")
