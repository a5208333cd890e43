"""The commands that check the tool itself: lab, and the two experiments of validate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from opmine_tui.cli import options
from opmine_tui.cli.output import print_json, print_lines, print_table, result_of, resumable
from opmine_tui.display import say

if TYPE_CHECKING:
    from engine.experiments.placebo import Placebo
    from engine.experiments.planted import Planted

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Check that planted opinions are found, and none where there are none.",
)
Out = Annotated[
    Path, Option(metavar="DIR", help="Holds the work and the results; a rerun resumes.")
]
Seed = Annotated[int | None, Option(help="Fixes the corpora, tuning and responses. [default: 0]")]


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
    from engine.experiments.lab import comparison_notes, comparison_table
    from engine.requests import CompareDecoders

    found = result_of(CompareDecoders(name, texts, max_tokens, beams, seed), device, precision)
    if as_json:
        print_json(found._asdict() | {"rows": [row._asdict() for row in found.rows]})
    else:
        print_lines([*comparison_table(found), *comparison_notes(found)])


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
    from engine.requests import PlantOpinions, RecipeOptions

    chosen = RecipeOptions(recipe, {"seed": seed, "tokens": tokens, "passes": passes})
    request = PlantOpinions(reviews, out, tuple(proportion or ()), chosen)
    with resumable():
        _print_result(*result_of(request, device))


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
    from engine.requests import RecipeOptions, RunPlacebo

    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    request = RunPlacebo(selection, out, third, RecipeOptions(recipe, {"seed": seed}))
    with resumable():
        _print_result(*result_of(request, device))


def _print_result(result: "Planted | Placebo", report: Path) -> None:
    from engine.experiments.results import tables

    for title, header, rows in tables(result):
        print(f"\n{title}")
        print_table(header, rows)
    say(f"Report written: {report}")
