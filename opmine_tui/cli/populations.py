"""`populations` and `passages`."""

import json
import sys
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
    from engine.core import paths
    from engine.populations import registry
    from opmine_tui.cli.output import print_table, say

    found, faults = registry.available()
    for fault in faults:
        say(f"Skipped: {fault}")
    for folder in sorted(paths.checkpoints().glob("*/")):
        say(f'"{folder.name}" is unfinished. "tune" resumes it; "populations remove" frees it.')
    if as_json:
        print(json.dumps({"populations": [item.record() for item in found]}, indent=2))
        return
    rows = []
    for card in (population.card for population in found):
        own = ", ".join(f"{facts.perplexity:.1f}" for facts in card.replicates if facts.perplexity)
        words = f"{card.corpus.words:,}" if card.corpus else ""
        rows.append([card.name, words, own and f"{own} ({card.base_perplexity:.1f})", card.about])
    print_table(["name", "words", "perplexity (base)", "about"], rows)


@app.command()
def show(name: Name, as_json: options.Json = False) -> None:
    """Show a population's card: its sources, recipe, perplexity and diagnostics."""
    from engine.core.text import printable
    from engine.populations import registry
    from engine.report.terminal import card_lines

    found = registry.find_all([name])
    if as_json:
        print(json.dumps({"populations": [item.record() for item in found]}, indent=2))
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
    from opmine_tui.cli.output import progress_display

    with progress_display() as report:
        population = adding.add(name, source, base, report)
    print(f"Added {population.name}. It has no replicate, so its tests are cautious.")
    print(f"Ask it with: {options.asking(population.name, [population])}")


@app.command()
def remove(name: Name, yes: options.Yes = False) -> None:
    """Delete a population, or all its groups, with their corpora, indexes and checkpoints."""
    from engine.core.text import listed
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
    from opmine_tui.cli.output import say

    archive.export(registry.find(name), output.expanduser(), with_corpus, force)
    holds = "It holds the corpus." if with_corpus else "A model can repeat what it was tuned on."
    say(f"Population written: {output}. {holds}")


def _export_for_server(name: str, output: Path, form: str, has_more: bool) -> None:
    from engine.core.errors import UserError
    from engine.populations import registry, servers
    from opmine_tui.cli.output import progress_display, say

    if form not in ("merged", "lora"):
        raise UserError(f'There is no form "{form}". --as takes merged or lora.')
    if has_more:
        raise UserError("--with-corpus and --force are for a .zip file. Leave them out.")
    population = registry.find(name)
    with progress_display() as report:
        folders = servers.export(population, output, form == "merged", report)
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
    from engine.core.text import listed, printable
    from engine.populations import servers
    from opmine_tui.cli.output import progress_display

    with progress_display() as report:
        population, decoders = servers.connect(
            name, url, model, of, key_variable, concurrency, report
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
    from engine.core.text import printable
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
    from engine.populations import registry
    from engine.workflows import attach
    from opmine_tui.cli.output import progress_display

    population = registry.find(name)
    own = [population.card.label] if group_column else None
    selection = options.selection(paths, text_column, group_column, own, sheet, author_column)
    with progress_display() as report:
        folder = attach.attach(population, selection, device, report)
    print(f"The corpus of {population.name} is indexed in {folder}")


def passages(
    name: Name,
    words: Annotated[list[str], Argument(metavar="WORD...", help="Found in any of their forms.")],
    limit: Annotated[int, Option(min=1, metavar="N", help="The most to show.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Quote sentences of a population's corpus that hold all of some words."""
    from engine.core.errors import UserError
    from engine.core.text import printable
    from engine.corpus.search import not_at_hand
    from engine.corpus.terms import search_lemmas
    from engine.populations import corpora, registry
    from opmine_tui.cli.output import say

    population = registry.find(name)
    if not population.card.corpus:
        raise UserError(f'"{population.name}" has no corpus. Name a built-in or a tuned one.')
    if not (wanted := search_lemmas(words)):
        raise UserError("Function words and numbers are not indexed. Add a word with a meaning.")
    if (found := corpora.quote(population, [[word] for word in wanted], limit)) is None:
        raise UserError(not_at_hand(population.name))
    if as_json:
        print(json.dumps({"passages": [passage._asdict() for passage in found]}, indent=2))
        return
    for document, text in found:
        print(printable(f"{document}: {text}"))
    if not found:
        say(f"No sentence holds {' and '.join(wanted)}.")
