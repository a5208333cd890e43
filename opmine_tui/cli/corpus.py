"""The commands that read a user's files: corpus, load and tune."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.cli.discover import Band, DateColumn, DateOrder, Where, with_rows_chosen
from opmine_tui.cli.output import (
    Outcome,
    outcome_of,
    print_blocks,
    print_json,
    print_lines,
    result_of,
    resumable,
)
from opmine_tui.display import say
from opmine_tui.wording import for_command

_SHOWN = 15  # Insights of a comparison.
_Name = Annotated[str, Argument(help="What to call the population. Groups become NAME-group.")]


def corpus(
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    where: Where = None,
    band: Band = None,
    compare: Annotated[
        bool, Option("--compare", help="Test the differences between the groups' real texts.")
    ] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="A report of --compare.")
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
    session: options.AddedTo = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    folder: options.Folder = None,
) -> None:
    """Show what would be read of some files, or compare the words and tone of their groups."""
    from engine.report import export
    from engine.requests import CompareTexts, PreviewCorpus, RecipeOptions, SessionRef
    from engine.workflows.setup import Options

    if not compare and (output or passages or scorer or classes or session):
        raise UserError(
            "-o, --passages, --scorer, --classes and --session are for --compare. Add it."
        )
    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    selection = with_rows_chosen(selection, date_column, date_order, where, band)
    chosen = RecipeOptions(recipe, {"base": base, "tokens": tokens})
    if not compare:
        preview = result_of(PreviewCorpus(selection, chosen, min_words), device)
        if as_json:
            print_json(preview.record)
            for remark in preview.remarks:
                say(for_command(remark))
        else:
            print_lines(preview.lines(for_command))
        return
    if output:
        export.check(output := output.expanduser(), force, paths)
    measures = Options(scorer=scorer, classes=options.classes_in(classes))
    request = CompareTexts(
        SessionRef(session, folder), selection, measures, recipe=chosen, min_words=min_words
    )
    outcome = outcome_of(request, device)
    _print_comparison(outcome, passages, as_json)
    if output:
        from opmine_tui.cli.sessions import write_export

        write_export(outcome.session, output, force, passages)
    say(f"Session saved: {outcome.session}")


def _print_comparison(outcome: Outcome, passages: bool, as_json: bool) -> None:
    from engine.report import data, terminal

    assert outcome.compared
    comparison = outcome.compared.comparison
    if as_json:
        records = list(map(data.insight_record, comparison.insights))
        for record, insight in zip(records, comparison.insights, strict=True):
            if passages:
                record["passages"] = [passage._asdict() for passage in insight.quotations]
        print_json(
            outcome.compared.preview | {"session": str(outcome.session), "insights": records}
        )
    else:
        print_blocks(terminal.compared_texts(comparison, _SHOWN, passages))
    if comparison.note:
        say(comparison.note)
    if len(comparison.insights) > _SHOWN and not as_json:
        count = f"{len(comparison.insights):,}"
        say(f"There are {count} in all. -o FILE.html writes a report; --json lists them.")


def load(
    name: _Name,
    paths: options.Corpus,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    where: Where = None,
    band: Band = None,
    recipe: options.Recipe = None,
    device: options.Device = "auto",
) -> None:
    """Make a population of your own texts, or one for each group, with no tuning."""
    from engine.core.text import counted
    from engine.requests import Load, RecipeOptions

    selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
    selection = with_rows_chosen(selection, date_column, date_order, where, band)
    made = result_of(Load(name, selection, RecipeOptions(recipe)), device)
    for population in made:
        facts = population.card.corpus
        assert facts
        size = f"{counted(facts.documents, 'document')}, {counted(facts.words, 'word')}"
        print_lines([f"Loaded {population.name}: {size}."])
    them, name = "them" if made[1:] else "it", shlex.quote(name.lower())
    print(f"Find the themes and the disputes with: opmine-tui discover -p {name}")
    print(f'Ask {them} with: opmine-tui views "A statement or a topic" -p {name}')
    print(f"Or in the UI: opmine-tui -p {name}")


def tune(
    name: _Name,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH...]", help="Your files or folders; none, if NAME is loaded."),
    ] = None,
    text_column: options.TextColumn = None,
    group_column: options.GroupColumn = None,
    author_column: options.AuthorColumn = None,
    group: options.Groups = None,
    sheet: options.Sheet = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    where: Where = None,
    band: Band = None,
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
    """Tune a model on your own texts, or one for each group. Run it again to resume."""
    from engine.report.terminal import perplexities
    from engine.requests import RecipeOptions, Tune

    reading = (text_column, group_column, author_column, group, sheet, date_column, where, band)
    if not paths and any(reading):
        raise UserError("Those options say how to read files. Name the files, or leave them out.")
    values = {
        "base": base,
        "seed": seed,
        "tokens": tokens,
        "unlikelihood": unlikelihood,
        "scheduled_sampling": scheduled_sampling,
    }
    selection = None
    if paths:
        selection = options.selection(paths, text_column, group_column, group, sheet, author_column)
        selection = with_rows_chosen(selection, date_column, date_order, where, band)
    with resumable():
        made = result_of(
            Tune(name, selection, RecipeOptions(recipe, values), out, min_words), device
        )
    for population in made:
        print_lines([f"Made {population.name} in {population.folder}."])
        print(f"  Held-out perplexity: {perplexities(population.card)}.")
    if out is None:
        print(f"Ask {'them' if made[1:] else 'it'} with: {options.asking(name.lower(), made)}")
