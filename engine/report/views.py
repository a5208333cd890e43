"""Views as blocks: who is for a statement, who is against, and the quotations that show it."""

from collections.abc import Iterable, Mapping, Sequence

from engine.core.insight import percent
from engine.core.text import counted, listed
from engine.core.views import CorpusView, ReadPassage, SideCounts, Standing, Subject, Verdict
from engine.report.blocks import Block, Cell, Figure, Fold, Paragraph, Quote, Section, Table

_EACH_SIDE = 2  # The quotations that are shown of one population.
_VERDICTS = {"for": "For", "against": "Against", "divided": "Divided", "silent": "Too little said"}
_PREDICATES: dict[Verdict, tuple[str, str]] = {  # Of one population, and of several.
    "for": ("is for it", "are for it"),
    "against": ("is against it", "are against it"),
    "divided": ("is divided", "are divided"),
    "silent": ("says too little to tell", "say too little to tell"),
}
_OF_A_STATEMENT = {
    "for": ("agrees with it", "agree with it"),
    "against": ("disagrees with it", "disagree with it"),
}
_HEAT = {"for": 0.8, "against": -0.8}
_OVERVIEW_KEY = (
    'Each cell gives a verdict, and then counts the real passages on each side. "Divided" means '
    "that neither side is clearly the larger."
)
_SHADES = "Blue is for, and orange against."
_BARS = "In a bar, blue at the left is for, orange at the right against, and grey neither."
_TALLY_KEY = (
    "The share in favour counts each author, document or section at most once, and an unclear "
    "side for less. In brackets is its 95% interval."
)
_MODEL_KEY = " What a model generated is tallied apart, and is no part of a verdict."


def by_subject(views: Iterable[CorpusView]) -> dict[Subject, list[CorpusView]]:
    """Group views by their subject. Where it was asked again, a population's latest counts."""
    latest: dict[Subject, dict[str, CorpusView]] = {}
    for view in sorted(views, key=lambda view: view.turn):
        latest.setdefault(view.subject, {})[view.population] = view
    return {subject: list(found.values()) for subject, found in latest.items()}


def anchor(views: Sequence[CorpusView]) -> str:
    return f"views-{views[0].turn}"


def verdict_of(view: CorpusView) -> Verdict | None:
    return view.standing.verdict if view.standing else None


def answer(views: Sequence[CorpusView]) -> str:
    """Say in one sentence where the populations stand on their subject."""
    if not any(view.standing or view.sample.passages for view in views):
        return "No passage is near it. A question must name a subject that the texts speak of."
    if not views[0].standing:
        found = [f"{view.label} has {counted(view.sample.relevant, 'passage')}" for view in views]
        return f"{listed(found)} on it."
    clauses = []
    for verdict, (one, several) in _PREDICATES.items():
        if labels := [view.label for view in views if verdict_of(view) == verdict]:
            if not views[0].subject.topic:  # "For it" would mislead after "The canteen is bad".
                one, several = _OF_A_STATEMENT.get(verdict, (one, several))
            clauses.append(f"{listed(labels)} {several if len(labels) > 1 else one}")
    return f"{'; '.join(clauses)}."


def titled_answer(views: Sequence[CorpusView]) -> str:
    return f"On “{views[0].subject.title.rstrip('.')}”: {answer(views)}"


def overview(subjects: Iterable[Sequence[CorpusView]]) -> list[Figure]:
    """Return a picture of the verdicts, by statement and population."""
    stated = [views for views in subjects if views[0].standing]
    labels = {view.population: view.label for views in stated for view in views}
    rows = [[Cell(""), *(Cell(label, name) for name, label in labels.items())]]
    for views in stated:
        cells = {view.population: _verdict(view.standing) for view in views if view.standing}
        title = Cell(views[0].subject.title, link=anchor(views))
        rows.append([title, *(cells.get(name, Cell("")) for name in labels)])
    return [Figure(rows, _OVERVIEW_KEY, legend=_SHADES)] if stated else []


def _verdict(standing: Standing, has_counts: bool = True) -> Cell:
    passages = standing.passages
    counts = f"{passages.in_favour:,} for, {passages.against:,} against" if has_counts else ""
    return Cell(_VERDICTS[standing.verdict], heat=_HEAT.get(standing.verdict, 0), detail=counts)


def tally(
    views: Sequence[CorpusView], generated: Mapping[str, SideCounts], labels: Mapping[str, str]
) -> list[Figure]:
    """Return a chart of the verdicts on one statement, and of the sides that the models took."""
    standings = {view.population: view.standing for view in views if view.standing}
    if not standings:
        return []
    rows = [list(map(Cell, ["", "Verdict", "Real passages", "In favour", "Generated responses"]))]
    for name in dict.fromkeys([*standings, *generated]):
        texts = [Cell("")] * 3  # A base model has no texts.
        if standing := standings.get(name):
            texts = [_verdict(standing, False), _sides(standing.passages), Cell(_units(standing))]
        rows.append([Cell(labels[name], name), *texts, _sides(generated.get(name))])
    if generated:
        return [Figure(rows, _TALLY_KEY + _MODEL_KEY, legend=_BARS)]
    return [Figure([row[:-1] for row in rows], _TALLY_KEY, legend=_BARS)]


def _sides(counts: SideCounts | None) -> Cell:
    return Cell("") if counts is None else Cell(str(counts), chart=counts)


def _units(standing: Standing) -> str:
    if not (standing.units.taken and standing.interval):
        return f"no {standing.unit} takes a side"
    units, (low, high) = standing.units, map(percent, standing.interval)
    return (
        f"{percent(standing.share or 0)} ({low} to {high}), {counted(units.taken, standing.unit)}"
    )


def quote(passage: ReadPassage, label: str = "") -> Quote:
    match = passage.match
    source = f"{label}, {match.source}" if label else match.source
    return Quote(match.text, source, passage.view if passage.score else "")


def quotations(view: CorpusView, most: int = 0) -> list[Block]:
    """Return a population's clearest quotations, and behind a fold up to `most` of all it read."""
    sample = view.sample
    blocks: list[Block] = [quote(passage) for passage in view.quotations(_EACH_SIDE)]
    if most and len(sample.passages) > len(blocks):
        shown = sorted(sample.passages[:most], key=lambda passage: passage.view == "neither")
        which = "All" if len(shown) == len(sample.passages) else f"The nearest {len(shown):,} of"
        more = f"{which} {counted(len(sample.passages), 'passage')} that were read"
        if sample.relevant > len(sample.passages):
            more += f", of {sample.relevant:,} on the subject"
        blocks.append(Fold(more, list(map(quote, shown))))
    verdict = verdict_of(view)
    title = f"{view.label}: {_VERDICTS[verdict].lower()}" if verdict else view.label
    return [Section(title, blocks)] if blocks else []


def in_brief(
    views: Sequence[CorpusView],
    generated: Mapping[str, SideCounts],
    labels: Mapping[str, str],
    is_quoted: bool = True,
) -> list[Block]:
    """Return the views of one turn as a command prints them, on the user's own screen."""
    tables = [Table(figure.rows) for figure in tally(views, generated, labels)]
    quoted = [block for view in views for block in quotations(view)] if is_quoted else []
    return [Paragraph(titled_answer(views)), *tables, *quoted]
