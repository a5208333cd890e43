"""A discovery as blocks: its themes, their likes and dislikes, and their change over time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from engine.core.discovery import Count, Discovery, Quotation, Theme, ThemeView
from engine.core.insight import CHANGE_KINDS, Insight
from engine.core.text import counted, listed, percent
from engine.core.theme_claims import OTHERS, title_of
from engine.core.views import SideCounts
from engine.report.blocks import Bar, Block, Cell, Figure, Fold, Paragraph, Quote, Section

ListFindings = Callable[[str, Sequence[Insight]], list[Block]]

_VERDICTS = {"for": "Liked", "against": "Disliked", "divided": "Mixed", "silent": "Few say"}
NAMED = 3  # So many themes are named as the best liked, and as the most disliked.
_WORDS_SHOWN, _EACH_SIDE = 20, 2
_LEADING = 6  # So many findings may be in a summary.
_ROOMY = 4  # With up to so many populations, a cell has room for a figure beside its word.
_FEW = 5  # A share of fewer than this is shaded faintly.
_MARK = "◆"
_SHADES = "Blue is liked, and orange disliked."
_BARS = (
    "In a two-coloured bar, blue at the left is for, orange at the right against, and grey neither."
)


def anchor(turn: int, discovery: Discovery, theme: Theme) -> str:
    return f"theme-{turn}-{discovery.themes.index(theme) + 1}"


def share_of(count: Count) -> str:
    return _percent(count.share)


def sides_of(count: Count, marked: Collection[str] = ()) -> str:
    """Give the shares of everyone who praise a theme and who complain, as findings give them."""
    verbs = {"praise": count.sides.in_favour, "complain": count.sides.against}
    return ", ".join(
        _marked(f"{_percent(number / (count.total or 1))} {verb}", verb in marked)
        for verb, number in verbs.items()
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else percent(share)


def _marked(figure: str, is_marked: bool) -> str:
    return f"{figure} {_MARK}" if is_marked else figure


def most_clearly(discovery: Discovery, verdict: str) -> list[Theme]:
    """Return the best liked themes, or the most disliked. A broad one stands for its parts."""
    found = [theme for theme in discovery.themes if theme.verdict == verdict]
    parts = {part for theme in found for part in theme.parts}
    found.sort(key=lambda theme: -abs(theme.overall.sides.in_favour - theme.overall.sides.against))
    return [theme for theme in found if theme.name not in parts][:NAMED]


def _name(theme: Theme) -> str:
    return title_of(theme.name).strip("“”")


def overview(turn: int, discovery: Discovery, most: int | None = None) -> list[Figure]:
    """Return a picture of the themes by population. Those of the summary are the last to go."""
    if not discovery.themes:
        return []
    named = [*most_clearly(discovery, "for"), *most_clearly(discovery, "against")]
    terms = [insight.term for insight in discovery.insights]
    telling = list(dict.fromkeys([*terms[:_LEADING], *(theme.name for theme in named), *terms]))
    first = sorted(discovery.themes, key=lambda t: [*telling, t.name].index(t.name))[:most]
    differences = (insight for insight in discovery.insights if not insight.periods)
    marked = {(i.term, _standing_out(i)): _figure_tested(i) for i in differences}
    rows = [[Cell(""), *(Cell(label, name) for name, label in discovery.labels.items())]]
    for theme in (theme for theme in discovery.themes if theme in first):
        row = [Cell(_name(theme), link=anchor(turn, discovery, theme))]
        shaded = _cells(discovery, [view.tally for view in theme.views])
        for view, cell in zip(theme.views, shaded, strict=True):
            figure = marked.get((theme.name, view.population), "")
            text, detail = _marked(cell.text, figure == "raise"), ""
            if discovery.has_sides:
                text = sides_of(view.tally, [figure])
                if len(theme.views) <= _ROOMY:  # A line may then break only after the comma.
                    text = ", ".join(part.replace(" ", "\xa0") for part in text.split(", "))
                detail = _marked(f"{cell.text} raise it", figure == "raise")
            row.append(replace(cell, text=text, detail=detail))
        rows.append(row)
    key, legend = _key(discovery)
    if discovery.has_sides:
        key = f"Each figure is a share of all the {discovery.counted}s in its column."
    if marked:
        key += f" {_MARK} marks a difference from the others that chance is unlikely to explain."
    if len(first) < len(discovery.themes):
        key = f"These are {len(first)} of the {len(discovery.themes)} themes. {key}"
    return [Figure(rows, key, legend=legend)]


def _standing_out(insight: Insight) -> str:
    higher, lower = insight.populations
    return lower if higher == OTHERS else higher


def _figure_tested(insight: Insight) -> str:
    """Say which of a cell's figures shows a difference."""
    if insight.kind == "liking":
        return "complain" if insight.populations[0] == OTHERS else "praise"
    return {"praise": "praise", "complaint": "complain"}.get(insight.kind, "raise")


def _cells(discovery: Discovery, counts: Sequence[Count]) -> Iterator[Cell]:
    """Shade one theme's counts by their sides or, where there are none, against their largest."""
    peak = max(count.share for count in counts) or 1
    for count in counts:
        in_favour, against, _ = count.sides
        if not count.total:
            yield Cell("")
        elif discovery.has_sides:
            heat = (in_favour - against) / (count.sides.taken + _FEW)
            yield Cell(share_of(count), heat=heat)
        else:
            yield Cell(share_of(count), heat=0.7 * (count.share / peak) ** 2)


def _key(discovery: Discovery) -> tuple[str, str]:
    key = f"Each figure is the share of {discovery.counted}s that raise the theme."
    if discovery.has_sides:
        return key, _SHADES
    return key, "The darkest in each row is the largest."


def section(
    turn: int, discovery: Discovery, list_findings: ListFindings, quotes_all: bool
) -> Section:
    """Return all that a discovery found of its themes. `quotes_all` adds more quotations."""
    by_title: dict[str, list[Insight]] = {}
    for insight in discovery.insights:
        by_title.setdefault(heading_of(insight), []).append(insight)
    blocks = [block for title, found in by_title.items() for block in list_findings(title, found)]
    if discovery.note:
        blocks.append(Paragraph(discovery.note, "remark"))
    if discovery.themes:
        blocks.append(Fold("Every theme, side by side", overview(turn, discovery)))
    if discovery.themes and discovery.periods:
        blocks.append(Fold("Every theme over time", [_all_over_time(turn, discovery)]))
    blocks += [_theme(turn, discovery, theme, quotes_all) for theme in discovery.themes]
    return Section("Likes and dislikes" if discovery.has_sides else "Themes", blocks)


def heading_of(insight: Insight) -> str:
    if insight.kind in CHANGE_KINDS:
        return "What has changed"
    return "Who raises what" if insight.kind == "theme" else "Who likes what"


def _all_over_time(turn: int, discovery: Discovery) -> Figure:
    rows = [[Cell(""), *map(Cell, discovery.periods)]]
    for theme in discovery.themes:
        title = Cell(_name(theme), link=anchor(turn, discovery, theme))
        rows.append([title, *_cells(discovery, theme.periods)])
    key, legend = _key(discovery)
    return Figure(rows, key, legend=legend)


def _theme(turn: int, discovery: Discovery, theme: Theme, quotes_all: bool) -> Section:
    words = list(theme.words[:_WORDS_SHOWN])
    if more := len(theme.words) - len(words):
        words.append(counted(more, "rarer word"))
    titles = [Cell(discovery.labels[view.population], view.population) for view in theme.views]
    verdicts = [view.verdict for view in theme.views]
    blocks: list[Block] = [
        Paragraph(f"Counted by its words: {listed(words)}.", "aside"),
        _chart(discovery, titles, [view.tally for view in theme.views], verdicts),
        *_clearest(discovery, theme),
    ]
    every = [_quote(discovery, view, quoted) for view in theme.views for quoted in view.quotations]
    if quotes_all and (others := [quote for quote in every if quote not in blocks]):
        title = "More quotations"
        blocks.append(
            Fold(f"{title}, less sure of their side" if discovery.has_sides else title, others)
        )
    if theme.periods:
        blocks.append(Fold("Over time", [_over_time(discovery, theme.periods)]))
    verdict = (
        f": {_VERDICTS[theme.verdict].lower()}"
        if theme.verdict in ("for", "against", "divided")
        else ""
    )
    return Section(_name(theme) + verdict, blocks, anchor(turn, discovery, theme))


def _chart(
    discovery: Discovery,
    titles: Sequence[Cell],
    counts: Sequence[Count],
    verdicts: Sequence[str | None] = (),
) -> Figure:
    peak = max(count.share for count in counts) or 1
    header = ["", f"{discovery.counted.capitalize()}s that raise it"]
    if discovery.has_sides:
        header += ["Their sides", *(["Verdict"] if verdicts else [])]
    rows = [list(map(Cell, header))]
    for title, count, verdict in zip_longest(titles, counts, verdicts):
        raised = f"{share_of(count)} ({count.raised:,} of {count.total:,})"
        cells = [
            title,
            Cell(raised, title.population, Bar(count.share / peak)),
            sides_cell(count.sides),
            Cell(_VERDICTS[verdict] if verdict else ""),
        ]
        rows.append(cells[: len(header)])
    legend = f"A full bar is the largest share here. {_BARS if discovery.has_sides else ''}"
    return Figure(rows, legend=legend.strip())


def sides_cell(sides: SideCounts) -> Cell:
    return Cell(str(sides), chart=sides) if sum(sides) else Cell("")


def _over_time(discovery: Discovery, counts: Sequence[Count]) -> Figure:
    return _chart(discovery, list(map(Cell, discovery.periods)), counts)


def _clearest(discovery: Discovery, theme: Theme) -> Iterator[Quote]:
    """Quote what is surely on each side, from the populations in which that side is commonest."""
    for at, side in enumerate(("for", "against", "neither")):
        views = sorted(
            theme.views, key=lambda view: -view.tally.sides[at] / (view.tally.total or 1)
        )
        each = (
            [(view, q) for q in view.quotations if q.view == side and q.is_sure] for view in views
        )
        in_turn: dict[str, Quote] = {}
        for view, quoted in (pair for rank in zip_longest(*each) for pair in rank if pair):
            in_turn.setdefault(quoted.text.casefold(), _quote(discovery, view, quoted))
        yield from list(in_turn.values())[:_EACH_SIDE]


def _quote(discovery: Discovery, view: ThemeView, quoted: Quotation) -> Quote:
    source = quoted.source
    if len(discovery.labels) > 1:
        source = f"{discovery.labels[view.population]}, {source}"
    return Quote(quoted.text, source, quoted.view if discovery.has_sides else "")


def chart_of_change(discovery: Discovery, insight: Insight) -> list[Figure]:
    """Return the counts behind a change in a theme, period by period."""
    if not insight.periods or insight.source.subject:
        return []
    theme = next(theme for theme in discovery.themes if theme.name == insight.term)
    own = (view.periods for view in theme.views if view.population == insight.populations[0])
    return [_over_time(discovery, next(own, theme.periods))]


def views_over_time(discovery: Discovery, turn: int) -> list[Block]:
    """Return the sides that each population took in each period, on one turn's statement."""
    if not (trends := [trend for trend in discovery.trends if trend.turn == turn]):
        return []
    rows = [[Cell(""), *(Cell(discovery.labels[t.population], t.population) for t in trends)]]
    for at, period in enumerate(discovery.periods):
        rows.append([Cell(period), *(sides_cell(trend.periods[at]) for trend in trends)])
    key = f"These are the {discovery.counted}s that were read on the statement, by their dates."
    return [Fold("Over time", [Figure(rows, key, legend=_BARS)])]
