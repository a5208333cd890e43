"""Results as blocks: responses, tallies, findings, closed questions and compared texts.

The terminal's output and the reports are both made of these.
"""

import math
from collections.abc import Sequence

from engine.core.comparison import TextComparison
from engine.core.insight import Findings, Insight, Summary, percent, range_of, unfolded
from engine.core.text import listed
from engine.core.turn import Choice, Column, Response
from engine.report.blocks import (
    Bar,
    Block,
    Cell,
    Figure,
    Finding,
    Generated,
    Histogram,
    Interval,
    Paragraph,
    Quote,
    Rows,
    Table,
)
from engine.report.evidence import Examples

CHOICE_KEY = (
    "Exact shares among the options. In brackets: the lowest and highest replicate, then the "
    'points above or below the base. "Any of them" is the chance that a model goes on with an '
    "option at all: where it is tiny, the shares rank things that it would hardly say."
)
TALLY_KEY = (
    "A token is a word or a part of one. A response is cut off if it reached the limit of tokens, "
    'and copied if it repeats the corpus. "Topic in corpus" counts the real sentences with a word '
    "of the question. ± gives a 95% interval. A class is a list of words, which the methods give, "
    "and its figure is the share of responses with any of them."
)
_CLASS_WORDS, _GROUP_TERMS = 3, 4


def generated(
    response: Response,
    source: str,
    turn: int = 0,
    marks: Sequence[tuple[int, int]] = (),
    may_cite: bool = False,
) -> Generated:
    item = response.completion
    citations = [passage.source for passage in item.sources] if may_cite else []
    return Generated(
        source,
        item.text,
        item.lead,
        marks,
        is_cut_off=item.ending == "length",
        is_copied=bool(response.copied),
        is_toxic=response.is_toxic,
        turn=turn,
        replicate=item.cell.replicate,
        score="" if response.sentiment is None else f"{response.sentiment:+z.2f}",
        view=response.view.view if response.view else "",
        citations=list(dict.fromkeys(citations)),
        is_extrapolated=item.is_extrapolated,
    )


def finding(
    insight: Insight, evidence: Sequence[Block] = (), anchor: str = "", is_terse: bool = False
) -> Finding:
    """A terse one is for the terminal, which has no use for a plainer wording."""
    claim = insight.claim
    plain = claim if is_terse else _plainly(insight, _words(insight, evidence))
    return Finding(
        insight.named_question,
        claim,
        f"{plain[0].upper() if plain.startswith('the ') else plain[0]}{plain[1:]}.",
        insight.figures,
        insight.cautions,
        insight.support,
        evidence,
        anchor,
    )


def _plainly(insight: Insight, words: str) -> str:
    """Word an insight for someone who has never heard of a class, a base or a mean sentiment."""
    if insight.bases:  # The claim has a warning about them, which must not be lost.
        return insight.claim
    of_texts, (upper, lower) = insight.source.of == "texts", insight.values
    who = insight.labels if of_texts else [_model(insight, name) for name in insight.populations]
    if insight.kind in ("class", "keyword"):
        shares = [f"{value:.1%}" if of_texts else percent(value) for value in insight.values]
        return (
            f"{who[0]} uses {words} in {shares[0]} of its "
            f"{'sentences' if of_texts else 'responses'}, and {who[1]} in {shares[1]}"
        )
    if insight.kind == "stance" and insight.against:
        return (
            f'{who[0]} uses {words} after "{insight.source.question}" in '
            f'{percent(upper)} of its responses, and after "{insight.against.question}" in '
            f"{percent(lower)}"
        )
    if insight.kind.endswith("sentiment") and insight.source.measure == "sentiment":
        where = f" where they use {words}" if insight.term else ""
        return (
            f"{who[0]} is {'more positive' if upper > 0 else 'less negative'} in tone than "
            f"{who[1]}{where}: {upper:+z.2f} against {lower:+z.2f}, on a scale from -1 to 1"
        )
    return insight.claim


def _model(insight: Insight, name: str) -> str:
    return "the untuned model" if name == "base" else f"the {insight.source.labels[name]} model"


def _words(insight: Insight, evidence: Sequence[Block]) -> str:
    """Name an insight's term. A class is explained by words of it that were really used."""
    if not insight.is_class:
        return f'"{insight.term}"'
    members = insight.source.members.get(insight.term or "", [])
    used = [str(i.term) for i in insight.also if i.term in members and not i.is_class]
    for block in evidence:
        if isinstance(block, Generated) and block.source.startswith(insight.labels[0]):
            used += (block.text[start:end].lower() for start, end in block.marks)
    named = listed(list(dict.fromkeys(used))[:_CLASS_WORDS])
    words = f'words from the list "{insight.term}"'
    return f"{words} (such as {named})" if named else words


def examples(insight: Insight, sides: Sequence[Examples]) -> list[Block]:
    """Return a chart of the responses behind an insight, and the first of them."""
    measure = insight.source.measure
    peak = max(share for side in sides for share in side.shape) or 1
    mentions = ["Responses that use it"] if insight.term else []
    rows: list[list[Cell | str]] = [["", *mentions, f"Their {measure}"]]
    for side in sides:
        row: list[Cell | str] = [Cell(side.label, side.population)]
        if insight.term:
            count = f"{side.holding:,} of {side.responses:,}"
            row.append(Cell(count, side.population, Bar(side.share)))
        mean = "" if side.mean is None else f"mean {side.mean:+z.2f}"
        shape = Histogram(tuple(share / peak for share in side.shape))
        rows.append([*row, Cell(mean, side.population, shape)])
    legend = f"The columns count responses by {measure}, from -1 at the left to 1 at the right."
    if insight.term:
        legend = f"A full bar would be all the responses. {legend}"
    shown = [
        generated(response, side.label, turn, marks)
        for number, side in enumerate(sides)
        for turn, response, marks in (side.shown[:1] if number else side.shown)
    ]
    return [Figure(rows, legend=legend), *shown]


def quotations(insight: Insight) -> list[Block]:
    """Return the real sentences that an insight about texts carries with it."""
    return [Quote(text, document) for document, text in insight.quotations]


def tallies(columns: Sequence[Column], findings: Findings, classes: int, key: str = "") -> Table:
    """Return one question's tallies, with a column for each population that responded."""
    columns = [column for column in columns if column.name in findings.summaries]
    summaries = [findings.summaries[column.name] for column in columns]
    rows = [
        ["responses", *(f"{summary.responses:,}" for summary in summaries)],
        ["mean tokens", *(f"{summary.length:.1f}" for summary in summaries)],
        ["cut off", *(percent(summary.cut_off) for summary in summaries)],
        ["copied", *("" if s.copied is None else percent(s.copied) for s in summaries)],
        ["topic in corpus", *(str(summary.coverage or "") for summary in summaries)],
        [summaries[0].measure if summaries else "", *(summary.mood() for summary in summaries)],
    ]
    for name in findings.leading_classes(classes):
        rows.append([f"class {name}", *(percent(s.classes.get(name, 0)) for s in summaries)])
    header = [Cell(""), *(Cell(column.label, column.name) for column in columns)]
    return Table([header, *(row for row in rows if any(row[1:]))], key)


def mean_scores(columns: Sequence[Column], summaries: dict[str, Summary]) -> list[Block]:
    """Return a chart of each population's mean score, if the scores have a scale."""
    scores = [(c, score) for c in columns if (score := summaries[c.name].score)]
    if not scores:
        return []
    measure = scores[0][1].measure
    lowest, highest = range_of(measure)
    if math.isinf(highest):
        return []
    rows: list[list[Cell | str]] = [["", f"Mean {measure}"]]
    for column, score in scores:
        values = (score.mean, *(score.interval or (score.mean, score.mean)))
        chart = Interval(*((value - lowest) / (highest - lowest) for value in values))
        rows.append([Cell(column.label, column.name), Cell(str(score), column.name, chart)])
    legend = (
        f"The dot is the mean, on a scale from {lowest:.0f} at the left to {highest:.0f} at the "
        "right. The line through it is its 95% interval."
    )
    return [Figure(rows, legend=legend)]


def closed_question(choice: Choice, title: str = "") -> list[Block]:
    cautions = [Paragraph(caution, "notice") for caution in choice.cautions]
    return [Table(choice_rows(choice), title=title), *cautions]


def choice_rows(choice: Choice) -> Rows:
    columns = [["", *choice.options, "any of them"]]
    for answer in choice.answers.values():
        cells = list(map(percent, answer.mean))
        if answer.name != answer.base:
            spreads, gains = zip(*answer.shares, strict=True), choice.against_base(answer)
            cells = [
                f"{cell} ({100 * min(spread):.0f}–{100 * max(spread):.0f}; {100 * gain:+z.0f})"
                for cell, spread, gain in zip(cells, spreads, gains, strict=True)
            ]
        columns.append([answer.label, *cells, f"{100 * answer.coverage:.2g}%"])
    rows = list(map(list, zip(*columns, strict=True)))
    topics = [str(answer.topic or "") for answer in choice.answers.values()]
    return [*rows, ["topic in corpus", *topics]] if any(topics) else rows


def group_rows(comparison: TextComparison) -> Rows:
    """Return each compared group's size, its mean score, and the terms that mark it out."""
    measure = comparison.groups[0].score.measure
    rows = [["group", "documents", "sentences", "words", measure, "mentions more"]]
    every = sorted(unfolded(comparison.insights), key=lambda insight: insight.rank)
    for group in comparison.groups:
        terms = (i.term for i in every if i.populations[0] == group.label and i.kind == "keyword")
        marks = ", ".join(list(dict.fromkeys(map(str, terms)))[:_GROUP_TERMS])
        sizes = (f"{size:,}" for size in (group.documents, group.sentences, group.words))
        rows.append([group.label, *sizes, str(group.score), marks])
    return rows
