"""One population's column: finished responses, those being written, and tallies."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from engine.insights.findings import Findings
from engine.text import printable
from engine.turn import Response
from opmine_tui.colours import BAD, GOOD, colour_of
from opmine_tui.widgets.entries import Entries, Entry
from opmine_tui.widgets.tallies import Tallies

_STEM_WORDS = 2


class Drafts(Widget):
    """The growing ends of a few unfinished responses."""

    texts: Sequence[str] = ()

    def show(self, texts: Sequence[str]) -> None:
        if texts != self.texts:
            self.texts = texts
            self.refresh()

    def render(self) -> Text:
        lines = []
        for text in self.texts:
            whole = printable(text).lstrip() + "▌"
            tail = whole[-max(1, self.size.width) :]
            while cell_len(tail) > self.size.width:
                tail = tail[1:]
            lines.append(whole if tail == whole else "…" + tail[1:])
        return Text("\n".join(lines), no_wrap=True)


class PopulationColumn(Vertical):
    def __init__(self, population: str, label: str, about: str) -> None:
        super().__init__()
        self.population = population
        self.responses, self.drafts = Entries(follow=True), Drafts()
        self.tallies = Tallies(population)
        self.responses.show([Entry(Text(), Text(printable(about), "dim"))] if about else [])
        self.border_title = Text(printable(label))
        self.styles.border = ("round", colour_of(population))
        self.drafts.styles.color = colour_of(population)
        self.count = 0
        self.waiting: list[Response] = []  # Stored, and not yet drawn.

    def compose(self) -> ComposeResult:
        yield from (self.responses, self.drafts, self.tallies)

    def clear(self) -> None:
        self.responses.show([])
        self.drafts.show([])
        self.tallies.show(None)
        self.waiting = []
        self._set_count(0)

    def catch_up(self, findings: Findings | None, with_stems: bool) -> None:
        count = self.count + len(self.waiting)
        if self.waiting:
            self.responses.extend(_entry(response, with_stems) for response in self.waiting)
            self.waiting = []
        if findings and findings is not self.tallies.findings:
            self.tallies.show(findings)
            # A resumed turn may have more responses than it shows.
            count = max(count, findings.summaries[self.population].responses)
        if count != self.count:
            self._set_count(count)

    def _set_count(self, count: int) -> None:
        self.count = count
        self.border_subtitle = Text(f"n {count:,}")


def _entry(response: Response, with_stem: bool) -> Entry:
    item = response.completion
    words = item.cell.stem.split()
    lead = "…" * (len(words) > _STEM_WORDS) + " ".join(words[-_STEM_WORDS:])
    body = Text.assemble(
        (printable(lead) * with_stem, "dim"),
        printable(item.text),
        (" …" * (item.ending == "length"), "dim"),
        (" [copied]" * bool(response.copied), "italic"),
    )
    return Entry(_score(response.sentiment), body)


def _score(sentiment: float | None) -> Text:
    if sentiment is None:
        return Text("· ", "dim")
    if not (rounded := round(sentiment, 1)):
        return Text(" .0 ", "dim")
    figure = f"{rounded:+.0f}." if abs(rounded) == 1 else f"{rounded:+.1f}".replace("0.", ".")
    return Text(f"{figure} ", GOOD if rounded > 0 else BAD)
