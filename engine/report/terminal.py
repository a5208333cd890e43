"""What the commands print: results as blocks, blocks as plain lines, and a population's card."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Literal

from rich.cells import cell_len, set_cell_size

from engine.core.card import Card, ReplicateFacts
from engine.core.comparison import TextComparison
from engine.core.discovery import Discovery
from engine.core.errors import Action, Remedy
from engine.core.insight import Findings, Insight
from engine.core.population import Population
from engine.core.progress import Notice
from engine.core.text import counted, printable
from engine.core.turn import FOLDED, Choice, Column, Turn
from engine.report import sections, summary, themes, views
from engine.report.blocks import (
    Block,
    Bullets,
    FindingList,
    Fold,
    Generated,
    Link,
    Paragraph,
    Quote,
    Rows,
    Section,
    Table,
    Transcript,
)
from engine.workflows.tuning.plan import OPTIONAL

if TYPE_CHECKING:
    from engine.sessions.reader import SessionReader

_RESPONSES_SHOWN, _CLASSES_SHOWN, _FINDINGS_SHOWN, _THEMES_SHOWN = 6, 6, 10, 15
_TURNS_WITH_EXAMPLES = 2  # More turns than this are printed as their tallies alone.
_BARS = "▁▂▃▄▅▆▇█"
_SOURCES = 8
_SCALE = (0, 0.5)  # At least, so that a small change in a diagnostic looks small.
_RECIPE = ("tokens", "passes", "rank", "learning_rate", "window", "batch", "seed")
_DIAGNOSTICS = {
    "distinct_tokens": ("distinct tokens", "{:,}"),
    "copied": ("copied 5-grams", "{:.0%}"),
    "sentiment_spread": ("spread of sentiment", "{:.2f}"),
}


def lines(blocks: Iterable[Block], word: Callable[[Notice], str] = str) -> Iterator[str]:
    """Yield lines that are safe to print. `word` names options and actions for the front end."""
    previous = None
    for block in blocks:
        if _needs_a_gap(previous, block):
            yield ""
        yield from map(printable, _lines(block, word))
        previous = block


def _needs_a_gap(previous: Block | None, block: Block) -> bool:
    if isinstance(block, Table):
        return isinstance(previous, Transcript) or bool(block.title and previous)
    if isinstance(block, Paragraph):
        return block.style in ("remark", "label")
    return isinstance(block, Section | Fold | Transcript | FindingList)


def _lines(block: Block, word: Callable[[Notice], str]) -> Iterator[str]:
    match block:
        case Section() | Fold():
            yield block.title
            yield from lines(block.blocks, word)
        case Paragraph():
            yield block.text
        case Notice():
            yield word(block)
        case Bullets():
            yield from (f"- {item.text}" for item in block.items)
        case Table():
            yield from filter(None, [block.title, *aligned(block.texts), block.key])
        case Quote():
            side = f"{block.view}: " if block.view else ""
            yield f"  {side}“{block.text}” {block.source}"
        case Generated() if block.is_toxic or block.withheld:
            yield f"  [{block.withheld or FOLDED}]"
        case Generated():
            notes = filter(None, ["copied" if block.is_copied else "", block.basis])
            yield f"  {block.sentence}" + "".join(f" [{note}]" for note in notes)
        case Transcript():
            yield f"{block.label}:"
            yield from lines(block.responses())
        case FindingList():
            yield from _findings(block, word)


def _findings(block: FindingList, word: Callable[[Notice], str]) -> Iterator[str]:
    is_shared = block.shared_question.startswith("On ")
    yield f"{block.title} on {block.shared_question[3:-2]}" if is_shared else block.title
    for number, finding in enumerate(block.findings, 1):
        yield f"{number:3}. {'' if is_shared else finding.question}{finding.claim}"
        remarks = " ".join([*finding.cautions, *finding.support])
        evidence = (line.removeprefix("  ") for line in lines(finding.evidence, word))
        yield from (f"     {line}" for line in (finding.figures, remarks, *evidence) if line)


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> Iterator[str]:
    """Lay rows out in columns that are never cut or folded, so that names can be copied."""
    lines = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield gap.join(map(set_cell_size, line, widths)).rstrip()


def outcome(
    session: "SessionReader",
    answered: Sequence[tuple[Turn, Findings]],
    findings: Findings,
    choices: Sequence[Choice] = (),
) -> list[Block]:
    """Return all that a request came to: each turn with its own findings, then those of the lot."""
    blocks: list[Block] = []
    has_examples = len(answered) <= _TURNS_WITH_EXAMPLES
    is_labelled = False
    for turn, found in answered:
        if turn.speakers and not is_labelled and not found.views:
            blocks.append(_generated_label(turn, "plain"))
            is_labelled = True
        if len(answered) > 1:
            blocks.append(Paragraph(f"Question {turn.number}: {turn.question}", "label"))
        if found.views:
            labels = {column.name: column.label for column in turn.columns}
            blocks += views.in_brief(found.views, found.generated, labels, has_examples)
        if not turn.speakers:
            continue
        if found.views:
            blocks.append(_generated_label(turn, "label"))
        if has_examples:
            blocks += [_first_responses(session, turn, column) for column in turn.speakers]
        blocks.append(sections.tallies(turn.speakers, found, _CLASSES_SHOWN))
    return [
        *blocks,
        *closed_questions(choices),
        *insight_list("Differences", findings.insights, _FINDINGS_SHOWN),
        *insight_list("Stance", findings.stance, _FINDINGS_SHOWN),
        *remarks(findings.note),
    ]


def discovered(turn: Turn, discovery: Discovery, findings: Findings) -> list[Block]:
    """Return a discovery's main answers, its findings, and its tables of themes and statements."""
    answers = summary.of_discovery(turn.number, discovery, findings)
    pictures = [
        *views.overview(summary.by_interest(findings)),
        *themes.overview(turn.number, discovery, _THEMES_SHOWN),
    ]
    by_title: dict[str, list[Insight]] = {}
    for insight in findings.insights:
        title = "Disputes" if insight.kind == "view" else themes.heading_of(insight)
        by_title.setdefault(title, []).append(insight)
    blocks: list[Block] = [Bullets([Link(answer.text) for answer in answers])]
    for picture in pictures:
        title = "Statements" if picture is pictures[0] and findings.views else "Themes"
        blocks.append(Table(picture.rows, picture.key, title))
    for title, found in by_title.items():
        blocks += insight_list(title, found, _FINDINGS_SHOWN)
    return [*blocks, *remarks(findings.note)]


def _generated_label(turn: Turn, style: Literal["plain", "label"]) -> Paragraph:
    return Paragraph(f"Generated text · {turn.settings.describe()} · {turn.device}", style)


def _first_responses(session: "SessionReader", turn: Turn, column: Column) -> Transcript:
    cells = [cell for cell in turn.draws if cell.population == column.name]
    share = max(1, _RESPONSES_SHOWN // max(1, len(cells)))
    shown = [
        sections.generated(response, column.label, may_cite=True)
        for cell in cells[:_RESPONSES_SHOWN]
        for response in islice(session.responses_of(turn, cell), share)
    ]
    return Transcript(column.label, column.name, len(shown), lambda: iter(shown))


def closed_questions(choices: Sequence[Choice]) -> list[Block]:
    blocks = [b for choice in choices for b in sections.closed_question(choice, f"{choice.stem} …")]
    return [*blocks, Paragraph(sections.CHOICE_KEY)] if choices else []


def insight_list(
    title: str,
    insights: Sequence[Insight],
    limit: int | None = None,
    below: Callable[[Insight], Iterable[str]] = lambda _: [],
) -> list[Block]:
    """Return the first insights, each with the lines that `below` gives for it."""
    if not insights:
        return []
    shown = [
        sections.finding(insight, list(map(Paragraph, below(insight))), is_terse=True)
        for insight in insights[:limit]
    ]
    if len(shown) == len(insights):
        return [FindingList(title, shown)]
    left = f"{len(insights) - len(shown):,}"
    more = Remedy("And {} more, which {} lists.", left, Action("insights"))
    return [FindingList(title, shown), Notice("", more)]


def remarks(note: str) -> list[Block]:
    return [Paragraph(line, "remark") for line in note.splitlines()]


def compared_texts(comparison: TextComparison, limit: int, passages: bool = False) -> list[Block]:
    """Return a table of the groups, and their first differences. Only `passages` quotes them."""
    table = Table(sections.group_rows(comparison))
    shown = [
        sections.finding(insight, sections.quotations(insight) if passages else ())
        for insight in comparison.insights[:limit]
    ]
    return [table, FindingList("Differences in the real texts", shown)] if shown else [table]


def sparkline(values: Sequence[float], spanning: Sequence[float] = ()) -> str:
    low, high = min([*values, *spanning]), max([*values, *spanning])
    return "".join(
        _BARS[round((value - low) / (high - low or 1) * (len(_BARS) - 1))] for value in values
    )


def perplexities(card: Card) -> str:
    if card.base_perplexity is None:
        return ""
    tuned = " and ".join(f"{replicate.perplexity:.1f}" for replicate in card.replicates)
    return f"{tuned}, against the base's {card.base_perplexity:.1f}"


def card_lines(population: Population) -> Iterator[str]:
    card = population.card
    yield f"{card.label} ({card.name})" if card.label != card.name else card.name
    if card.about:
        yield card.about
    yield ""
    yield from aligned(
        [*_model_rows(population), *_corpus_rows(population), *_habit_rows(population)]
    )
    for number, replicate in enumerate(card.replicates if card.corpus else ()):
        yield ""
        yield from _replicate_lines(number, replicate)


def _habit_rows(population: Population) -> Rows:
    """Name the words that it uses on any question, which findings therefore play down."""
    from engine.stats.habits import usual_words

    usual = ", ".join(f"{word} {share:.0%}" for word, share in usual_words(population))
    return [["Usual words", f"{usual} of its sentences"]] if usual else []


def _under(title: str, values: Iterable[str]) -> Rows:
    """Return a row for each value, of which only the first has the title."""
    return [["" if at else title, value] for at, value in enumerate(values)]


def _model_rows(population: Population) -> Rows:
    if not population.has_voice:
        return [["Model", "none: it is loaded, and answers from its texts alone"]]
    card, server, rows = population.card, population.card.server, []
    is_known = not server or server.of  # Nothing is known of what a server runs, unless declared.
    if is_known:
        rows.append(["Base", f"{card.base.short_name}, revision {card.base.revision[:12]}"])
    if server:
        rows += _under("Served as", (f"{at.model} at {at.url}" for at in server.endpoints))
        key = f"the key in {server.key_variable}" if server.key_variable else "no key"
        rows.append(["Requests", f"{server.concurrency} at a time, with {key}"])
    if card.replicates and is_known:
        rows.append(["Weights", ", ".join(facts.sha256[:12] for facts in card.replicates)])
    if card.origin != "tuned":
        rows.append(["Tests", "assume a cautious variance, since it was not calibrated here"])
    return rows


def _corpus_rows(population: Population) -> Rows:
    from engine.populations.corpora import is_at_hand

    card = population.card
    if not (corpus := card.corpus):
        return []
    size = f"{counted(corpus.documents, 'document')}, {counted(corpus.words, 'word')}"
    at_hand = ", at hand" if is_at_hand(population) else ""
    sources = [f"{source.sha256[:12]} {source.name}" for source in corpus.sources]
    if len(sources) > _SOURCES:
        sources[_SOURCES - 1 :] = [f"and {len(sources) - _SOURCES + 1:,} more"]
    rows = [["Corpus", f"{size}, hash {corpus.sha256[:12]}{at_hand}"], *_under("Sources", sources)]
    if population.has_voice:
        shown = [*_RECIPE, *(key for key in OPTIONAL if card.recipe.get(key))]
        settings = (f"{key.replace('_', ' ')} {card.recipe.get(key)}" for key in shown)
        held_out = f"{perplexities(card)}, on {card.held_out_tokens:,} held-out tokens"
        rows += [["Recipe", ", ".join(settings)], ["Perplexity", held_out]]
    return rows


def _replicate_lines(number: int, replicate: ReplicateFacts) -> Iterator[str]:
    yield (
        f"Replicate {number}: trained for {replicate.trained_tokens:,} tokens, "
        f"on a text of {replicate.distinct_tokens:,}"
    )
    if points := replicate.diagnostics:
        curves = [["after tokens", *(f"{point.tokens:,}" for point in points), ""]]
        for key, (name, form) in _DIAGNOSTICS.items():
            values = [getattr(point, key) for point in points]
            curves.append([name, *map(form.format, values), sparkline(values, _SCALE)])
        yield from (f"  {line}" for line in aligned(curves))
    if losses := replicate.losses:
        yield f"  loss {losses[0]:.2f} {sparkline(losses)} {losses[-1]:.2f}"
