"""What lies behind an insight or a term, as entries: a plot, responses and corpus passages."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from rich.text import Text

from engine.core.insight import percent
from engine.core.text import listed, printable
from engine.core.turn import Pin
from engine.report.evidence import BINS, Examples
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.widgets.column import response_entry
from opmine_tui.tui.widgets.entries import Entry
from opmine_tui.worker.reading import Evidence

_LEVELS = " ▁▂▃▄▅▆▇█"
_BIN_WIDTH, _BAR, _LABEL = 2, 16, 12
_ATTACH = '"opmine-tui populations attach NAME PATH" puts a corpus at hand.'
BLANK = Entry.of_line("")


def plot(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    """Each side's distribution of sentiment, two lines high and all on one scale."""
    peak = max([0.01, *(share for side in sides for share in side.shape)])
    for side in sides:
        colour, heights = colour_of(side.population), [-int(-16 * s // peak) for s in side.shape]
        mean = "" if side.mean is None else f"mean {side.mean:+z.2f}"
        if evidence.focus.term:
            bar = Text.assemble(
                (("━" * round(_BAR * side.share)), colour),
                ("─" * (_BAR - round(_BAR * side.share)), "dim"),
            )
            figures = Text.assemble(
                bar, f" {percent(side.share)}, {side.holding:,} of {side.responses:,}"
            )
        else:
            figures = Text(f"{side.responses:,} responses")
        title = Text.assemble((printable(side.label), f"bold {colour}"), " ", (mean, "dim"))
        for floor, words in ((8, title), (0, figures)):
            bars = "".join(_LEVELS[max(0, min(8, own - floor))] * _BIN_WIDTH for own in heights)
            yield Entry(Text.assemble(("│", "dim"), (bars, colour), ("│ ", "dim")), words)
    half = BINS * _BIN_WIDTH // 2
    about = f" where {evidence.focus.subject} is mentioned" * bool(evidence.focus.term)
    yield Entry(
        Text(f"{'-1':<{half}}0{'+1':>{half + 1}} ", "dim"),
        Text(printable(f"sentiment{about}"), "dim"),
    )


def responses(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    """The sides take turns."""
    labels = {
        c.name: Text(printable(c.label), colour_of(c.name))
        for t in evidence.turns.values()
        for c in t.columns
    }
    width = min(_LABEL, max(labels[side.population].cell_len for side in sides))
    for label in labels.values():
        label.truncate(width, overflow="ellipsis", pad=True)
    shown, holding = sum(len(side.shown) for side in sides), sum(side.holding for side in sides)
    which = f", the first {shown:,} of {holding:,}" * (shown < holding)
    yield BLANK
    yield Entry.of_line(f"Generated responses{which}" if shown else "No response holds it.", "bold")
    for turn, response, places in filter(
        None, chain(*zip_longest(*(side.shown for side in sides)))
    ):
        entry = response_entry(evidence.turns[turn], response, response.completion.lead, places)
        yield entry._replace(
            gutter=Text.assemble(labels[response.completion.cell.population], " ", entry.gutter)
        )


def passages(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    quotes = [q for q in evidence.quotes if any(side.population == q.population for side in sides)]
    for population, label, found in (own for own in quotes if own.passages):
        yield from (
            BLANK,
            Entry.of_line(f"Quoted from the {label} corpus", f"bold {colour_of(population)}"),
        )
        for passage in found or ():
            body = Text.assemble(
                f"“{printable(passage.text)}” ", (printable(passage.document), "dim")
            )
            pin = Pin.of_passage(max(evidence.turns), label, passage)
            yield Entry(Text("▏ ", colour_of(population)), body, pin)
    if absent := [own.label for own in quotes if own.passages is None]:
        yield from (BLANK, Entry.of_line(f"No passages of {listed(absent)}. {_ATTACH}", "dim"))
    if silent := [own.label for own in quotes if own.passages == []]:
        yield from (BLANK, Entry.of_line(f"No sentence of {listed(silent)} holds it.", "dim"))
