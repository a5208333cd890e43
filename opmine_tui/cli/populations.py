"""The commands that list, add, share and quote populations."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from engine.core.errors import UserError
from engine.core.text import listed, printable
from opmine_tui.cli import options
from opmine_tui.cli.output import print_json, print_lines, print_table, result_of
from opmine_tui.display import progress_display, say
from opmine_tui.wording import for_command

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, Argument(help="A population's name.")]


@app.callback(invoke_without_command=True)
def populations(context: typer.Context, as_json: options.Json = False) -> None:
    """List the populations that can be asked."""
    if context.invoked_subcommand:
        return
    from engine.core import paths
    from engine.populations import registry

    found, faults = registry.available()
    for fault in faults:
        say(f"Skipped: {for_command(fault)}")
    for folder in sorted(paths.checkpoints().glob("*/")):
        say(f'"{folder.name}" is unfinished. "tune" resumes it; "populations remove" frees it.')
    if as_json:
        print_json({"populations": [item.record() for item in found]})
        return
    rows = []
    for card in (population.card for population in found):
        figures = [f"{facts.perplexity:.1f}" for facts in card.replicates if facts.perplexity]
        perplexity = f"{', '.join(figures)} ({card.base_perplexity:.1f})" if figures else ""
        if card.origin == "loaded":
            perplexity = "not tuned"
        words = f"{card.corpus.words:,}" if card.corpus else ""
        rows.append([card.name, words, perplexity, card.about])
    print_table(["name", "words", "perplexity (base)", "about"], rows)


@app.command()
def show(name: Name, as_json: options.Json = False) -> None:
    """Show a population's card: its sources, recipe, perplexity and diagnostics."""
    from engine.populations import registry
    from engine.report.terminal import card_lines

    found = registry.find_all([name])
    if as_json:
        print_json({"populations": [item.record() for item in found]})
    else:
        print("\n\n".join("\n".join(map(printable, card_lines(item))) for item in found))


@app.command()
def add(
    name: Annotated[str, Argument(help="What to call the population.")],
    source: Annotated[
        str, Argument(help="The folder of a peft LoRA adapter; a checkpoint's folder or Hub name.")
    ],
    base: options.Base = None,
) -> None:
    """Make a population of weights that were tuned elsewhere."""
    from engine.populations import adding

    with progress_display() as notify:
        population = adding.add(name, source, base, notify)
    print(f"Added {population.name}. It has no replicate, so its tests are cautious.")
    print(f"Ask it with: {options.asking(population.name, [population])}")


@app.command()
def remove(name: Name, yes: options.Yes = False) -> None:
    """Delete a population, or all its groups, with their corpora, indexes and checkpoints."""
    from engine.populations import registry

    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Delete {listed(registry.removable(name))} for good?", abort=True, err=True)
    print(f"Removed {listed(registry.remove(name))}. Sessions keep their responses.")


@app.command()
def export(
    name: Name,
    output: Annotated[
        Path, Option("-o", "--output", metavar="PATH", help="A .zip file, or with --as a folder.")
    ],
    form: Annotated[
        str | None,
        Option("--as", metavar="FORM", help="For a server: merged (whole models) or lora."),
    ] = None,
    with_corpus: Annotated[
        bool, Option("--with-corpus", help="Include the corpus's text.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Write a population, without its corpus, to one file or as a server loads it."""
    if form is not None:
        _export_for_server(name, output.expanduser(), form.lower(), with_corpus or force)
        return
    from engine.populations import archive, registry

    archive.export(registry.find(name), output.expanduser(), with_corpus, force)
    holds = "It holds the corpus." if with_corpus else "A model can repeat what it was tuned on."
    say(f"Population written: {output}. {holds}")


def _export_for_server(name: str, output: Path, form: str, has_more: bool) -> None:
    from engine.populations import registry, servers

    if form not in ("merged", "lora"):
        raise UserError(f'There is no form "{form}". --as takes merged or lora.')
    if has_more:
        raise UserError("--with-corpus and --force are for a .zip file. Leave them out.")
    population = registry.find(name)
    with progress_display() as notify:
        folders = servers.export(population, output, form == "merged", notify)
    print(*folders, sep="\n")
    say(f'Serve these, then run "opmine-tui populations connect" with --of {population.name}.')


@app.command()
def connect(
    name: Annotated[str, Argument(help="What to call the population.")],
    url: Annotated[
        list[str], Option(help="Such as http://localhost:8000/v1: one, or one for each model.")
    ],
    model: Annotated[list[str], Option(help="A replicate's name on the server; repeat for more.")],
    of: Annotated[
        str | None, Option(metavar="NAME", help="The population whose replicates these are.")
    ] = None,
    key_variable: Annotated[
        str | None, Option(metavar="NAME", help="The environment variable that holds the key.")
    ] = None,
    concurrency: Annotated[
        int, Option(min=1, max=512, metavar="N", help="Requests at a time to each URL.")
    ] = 32,
) -> None:
    """Make a population of models on an OpenAI-compatible completions server."""
    from engine.populations import servers

    with progress_display() as notify:
        population, decoders = servers.connect(
            name, url, model, of, key_variable, concurrency, notify
        )
    print(f"Connected {population.name}. Its server has {listed(decoders)} decoding.")
    if of:
        print(printable(f'That these are the replicates of "{of}" is taken on trust.'))
    else:
        print("Without --of, its tests are cautious, and it takes no closed question.")
    print(printable(f"Ask it with: {options.asking(population.name, [population])}"))


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help='One that "populations export" wrote.')],
    name: Annotated[str | None, Option(help="What to call it. [default: its own name]")] = None,
    base: options.Base = None,
) -> None:
    """Add a population from a file."""
    from engine.populations import archive

    population = archive.unpack(file.expanduser(), name, base)
    command = options.asking(population.name, [population])
    print(printable(f"Imported {population.name}. Ask it with: {command}"))


@app.command()
def attach(
    name: Name,
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    sheet: options.Sheet = None,
    device: options.Device = "auto",
) -> None:
    """Put a population's corpus at hand, for passages and for marking copied responses."""
    from engine.requests import Attach

    selection = options.selection(paths, text_column, group_column, None, sheet, author_column)
    folder = result_of(Attach(name, selection), device)
    print_lines([f"The corpus of {name.strip().lower()} is indexed in {folder}"])


def passages(
    name: Name,
    words: Annotated[list[str], Argument(metavar="WORD...", help="Found in any of their forms.")],
    limit: Annotated[int, Option(min=1, metavar="N", help="The most to show.")] = 10,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Quote a population's sentences that hold all of some words or, failing that, mean them."""
    from engine.requests import FindPassages

    found = result_of(FindPassages(name, tuple(words), limit), device)
    if as_json:
        print_json({"passages": [passage._asdict() for passage in found]})
        return
    print_lines(f"{document}: {text}" for document, text in found)
    if not found:
        say(f"No sentence holds {listed(words)}, and none is near in meaning.")
