"""`corpus` and `tune`: from a user's files to a preview, a comparison or populations."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.wording import for_command

if TYPE_CHECKING:
    from engine.report.previews import Preview

_SHOWN = 15


def corpus(
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    compare: Annotated[
        bool, Option("--compare", help="Test the differences between the groups' real texts.")
    ] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="A .md report of --compare.")
    ] = None,
    force: options.Force = False,
    passages: Annotated[
        bool, Option("--passages", help="Quote the texts under --compare's insights.")
    ] = False,
    scorer: options.Scorer = None,
    classes: options.Classes = None,
    base: options.Base = None,
    tokens: options.Tokens = None,
    min_words: options.MinWords = None,
    recipe: options.Recipe = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Show what tuning would see of some files, or compare their groups with no tuning."""
    from engine.corpus.reader import read
    from engine.measures.classes import choose_analysis, load_classes
    from engine.report import export
    from engine.report.previews import Preview
    from engine.workflows.tuning.plan import load_recipe, plan
    from opmine_tui.cli.output import print_insights, print_table, progress_display, say

    if not compare and (output or passages or scorer or classes):
        raise UserError("-o, --passages, --scorer and --classes are for --compare. Add it.")
    if output:
        export.check(output := output.expanduser(), force, paths, [".md"])
    analysis = choose_analysis(scorer, load_classes(classes) if classes else None, None)
    chosen = load_recipe(recipe, base=base, tokens=tokens)
    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    with progress_display() as report:
        reading = read(selection, chosen.cleaning, report)
        preview = Preview.of(reading, plan(reading, chosen, min_words))
        if compare:
            from engine.measures.sentiment import load_scorer
            from engine.report import comparisons
            from engine.report.data import insight_record
            from engine.stats.groups import compare_groups

            loaded = load_scorer(analysis.scorer, device, report)
            comparison = compare_groups(reading, analysis, loaded, 1, report)
    if not compare:
        _show(preview, as_json)
        return
    insights = comparison.insights
    quoted = [insight.quotations for insight in insights] if passages else []
    if output:
        export.write(output, comparisons.report(comparison, reading, quoted), force)
    if as_json:
        records = list(map(insight_record, insights))
        for record, own in zip(records, quoted, strict=False):
            record["passages"] = [passage._asdict() for passage in own]
        print(json.dumps(preview.record | {"insights": records}, indent=2))
    else:
        header, *rows = comparisons.group_rows(comparison)
        print_table(header, rows)
        below = {
            id(i): [f"“{text}” {id_}" for id_, text in own]
            for i, own in zip(insights, quoted, strict=False)
        }
        print_insights(
            "Differences in the real texts", insights[:_SHOWN], None, lambda i: below.get(id(i), [])
        )
    for note in filter(None, [*map(for_command, reading.remarks()), comparison.note]):
        say(note)
    if output:
        say(f"Report written: {output}")
    elif len(insights) > _SHOWN and not as_json:
        say(f"There are {len(insights):,} in all. -o FILE.md writes a report; --json lists them.")


def _show(preview: "Preview", as_json: bool) -> None:
    from engine.core.text import printable
    from opmine_tui.cli.output import say

    if as_json:
        print(json.dumps(preview.record, indent=2))
        for remark in preview.remarks:
            say(for_command(remark))
    else:
        print("\n".join(map(printable, preview.lines(for_command))))


def tune(
    name: Annotated[str, Argument(help="What to call the population. Groups become NAME-group.")],
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    base: options.Base = None,
    seed: Annotated[
        int | None, Option(help="Fixes the halves and the training. [default: 0]")
    ] = None,
    tokens: options.Tokens = None,
    min_words: options.MinWords = None,
    recipe: options.Recipe = None,
    unlikelihood: Annotated[
        float | None, Option(metavar="WEIGHT", help="Penalise tokens that have come before.")
    ] = None,
    scheduled_sampling: Annotated[
        float | None, Option(metavar="SHARE", help="Feed it its own tokens, up to this share.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder to hold it, outside OPMINE_HOME.")
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Make a population from your own texts, or one for each group. Run it again to resume."""
    from engine.core.text import printable
    from engine.report.terminal import perplexities
    from engine.workflows.tuning import job
    from engine.workflows.tuning.plan import load_recipe
    from opmine_tui.cli.output import progress_display, resumable

    chosen = load_recipe(
        recipe,
        base=base,
        seed=seed,
        tokens=tokens,
        unlikelihood=unlikelihood,
        scheduled_sampling=scheduled_sampling,
    )
    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    with resumable(), progress_display() as report:
        made = job.tune(name, selection, chosen, report, device, out, min_words)
    for population in made:
        print(printable(f"Made {population.name} in {population.folder}."))
        print(f"  Held-out perplexity: {perplexities(population.card)}.")
    if out is None:
        print(f"Ask {'them' if made[1:] else 'it'} with: {options.asking(name.lower(), made)}")
