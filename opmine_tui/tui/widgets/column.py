"""One population's column: finished responses, those being written, and tallies."""

from collections.abc import Sequence
from itertools import islice

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget

from engine.core.draws import Draft
from engine.core.text import marked, printable
from engine.core.turn import FOLDED, Pin, Response, Turn
from engine.questions.stems import GAP
from opmine_tui.tui.colours import BAD, GOOD, border_of
from opmine_tui.tui.view import TurnView
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.tallies import Tallies

_STEM_WORDS = 2
_AT_ONCE = 100  # Responses laid out between two keys.


class Drafts(Widget):
    """The growing ends of a few unfinished responses, or a beam's hypotheses with their scores."""

    drafts: Sequence[Draft] = ()

    def show(self, drafts: Sequence[Draft]) -> None:
        if drafts != self.drafts:
            self.drafts = drafts
            self.refresh()

    def render_line(self, y: int) -> Strip:
        style = self.rich_style
        return Strip([Segment(self.line(y), style)]).crop_extend(0, self.size.width, style)

    def line(self, y: int) -> str:
        if y >= len(self.drafts):
            return ""
        _, text, logprob = self.drafts[y]
        score = "" if logprob is None else f"{logprob:.1f} "
        whole, room = printable(text).lstrip() + "▌", max(1, self.size.width - len(score))
        tail = whole[-room:]
        while cell_len(tail) > room:
            tail = tail[1:]
        return score + (whole if tail == whole else "…" + tail[1:])


class PopulationColumn(Vertical):
    def __init__(self, population: str, label: str, about: str = "") -> None:
        super().__init__()
        self.population, self.label = population, printable(label)
        self.responses, self.drafts = Entries(), Drafts()
        self.tallies = Tallies(population)
        self.responses.show([Entry.of_line(about, "dim")] if about else [])
        self.border_title = Text(self.label)
        self._drawn = self._count = 0

    def compose(self) -> ComposeResult:
        yield from (self.responses, self.drafts, self.tallies)

    def on_mount(self) -> None:
        self.styles.border = ("round", border_of(self.population))
        self.drafts.styles.color = border_of(self.population)

    def begin(self, view: TurnView) -> None:
        self.responses.follow = view.running
        self.responses.show([])
        self.responses.scroll_home(animate=False, immediate=True)
        self.drafts.show([])
        self.tallies.show(None)
        self._drawn, self._count, self.border_subtitle = 0, 0, ""

    def is_behind(self, view: TurnView) -> bool:
        return (
            self._drawn < view.counts[self.population] or view.findings is not self.tallies.findings
        )

    def catch_up(self, view: TurnView) -> None:
        latest, count = view.latest[self.population], view.counts[self.population]
        if waiting := min(len(latest), count - self._drawn):
            new = list(islice(latest, len(latest) - waiting, len(latest) - waiting + _AT_ONCE))
            self.responses.extend(_entry(view.turn, response) for response in new)
            self._drawn = count - waiting + len(new)
        if view.findings is not self.tallies.findings:
            self.tallies.show(view.findings)
        if view.findings:  # A stored turn may have more responses than it shows.
            count = max(count, view.findings.summaries[self.population].responses)
        if count != self._count:
            self._count, self.border_subtitle = count, Text(f"n {count:,}")


def _entry(turn: Turn, response: Response) -> Entry:
    item, lead = response.completion, ""
    if item.prompt or len(turn.stems) > 1:
        words, link = item.lead.split(), item.cell.stem.rpartition(GAP)[2].split()
        kept = _STEM_WORDS + len(link) * bool(item.prompt)
        lead = "…" * (len(words) > kept) + " ".join(words[-kept:])
    return response_entry(turn, response, lead)


def response_entry(
    turn: Turn, response: Response, lead: str, places: Sequence[tuple[int, int]] = ()
) -> Entry:
    """With the text at `places` marked."""
    item, body = response.completion, Text.assemble((printable(lead), "dim"))
    for part, is_term in marked(item.text, places):
        body.append(printable(part), "bold underline" * is_term)
    body.append(" …" * (item.ending == "length"), "dim")
    body.append(" [copied]" * bool(response.copied), "italic")
    entry = Entry(_score(response.sentiment), body, Pin.of_response(turn, response), response)
    if response.is_toxic:
        return entry._replace(body=Text(f"[{FOLDED}; Enter opens it]", "italic"), unfolded=body)
    return entry


def _score(sentiment: float | None) -> Text:
    if sentiment is None:
        return Text("· ", "dim")
    if not (rounded := round(sentiment, 1)):
        return Text(" .0 ", "dim")
    figure = f"{rounded:+.0f}." if abs(rounded) == 1 else f"{rounded:+.1f}".replace("0.", ".")
    return Text(f"{figure} ", GOOD if rounded > 0 else BAD)
