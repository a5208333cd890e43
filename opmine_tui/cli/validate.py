"""`validate`: the experiments whose right answers are known."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from opmine_tui.cli import options

if TYPE_CHECKING:
    from engine.experiments.bench import Bench
    from engine.experiments.placebo import Placebo
    from engine.experiments.planted import Planted
    from engine.workflows.tuning.plan import Recipe

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Check that planted opinions are found, and none where there are none.",
)
Out = Annotated[
    Path, Option(metavar="DIR", help="Holds the work and the results; a rerun resumes.")
]
Seed = Annotated[int | None, Option(help="Fixes the corpora, tuning and responses. [default: 0]")]


@app.command()
def planted(
    reviews: Annotated[
        Path, Argument(metavar="FOLDER", help="The reviews and names: see docs/validation.md.")
    ],
    out: Out = Path("validation/planted"),
    proportion: Annotated[
        list[int] | None,
        Option(min=0, max=100, help="A percentage; repeat for more. [default: 0, 25, 50, 75, 100]"),
    ] = None,
    tokens: options.Tokens = None,
    passes: Annotated[int | None, Option(help="The most passes over a share. [default: 4]")] = None,
    recipe: options.Recipe = None,
    seed: Seed = None,
    device: options.Device = "auto",
) -> None:
    """Plant an opinion of cities and companies in reviews, and measure how much comes back."""
    from engine.experiments.planted import PROPORTIONS, run_planted
    from engine.workflows.tuning.plan import load_recipe

    wanted = sorted(set(proportion or PROPORTIONS))
    chosen = load_recipe(recipe, seed=seed, tokens=tokens, passes=passes)
    _run(lambda bench: run_planted(bench, reviews.expanduser(), wanted), out, chosen, device)


@app.command()
def placebo(
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    out: Out = Path("validation/placebo"),
    third: Annotated[
        str, Option(metavar="NAME", help="A very different population, for the third column.")
    ] = "ep",
    recipe: options.Recipe = None,
    seed: Seed = None,
    device: options.Device = "auto",
) -> None:
    """Split a corpus at random into two populations, and count the differences reported."""
    from engine.core.errors import UserError
    from engine.experiments.placebo import REPLICATES, run_placebo
    from engine.populations import registry
    from engine.workflows.tuning.plan import load_recipe

    other = registry.find(third)
    if len(other.adapters) > 2:
        raise UserError(f'"{other.name}" has over two replicates. Name another with --third.')
    chosen = load_recipe(recipe, seed=seed, replicates=REPLICATES)
    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    _run(lambda bench: run_placebo(bench, selection, other), out, chosen, device)


def _run(
    experiment: Callable[["Bench"], "Planted | Placebo"], out: Path, recipe: "Recipe", device: str
) -> None:
    from engine.experiments import results
    from engine.experiments.bench import Bench
    from opmine_tui.cli.output import print_table, progress_display, resumable, say

    with resumable(), progress_display() as report:
        bench = Bench(out, recipe, device, report)
        result = experiment(bench)
    for title, header, rows in results.tables(result):
        print(f"\n{title}")
        print_table(header, rows)
    say(f"Report written: {results.save(result, bench.folder)}")
