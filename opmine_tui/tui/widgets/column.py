"""One population's column: what its texts say above, and below it what its model generates."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget

from engine.core.comparison import GroupProfile, TextComparison
from engine.core.draws import Draft
from engine.core.insight import Insight, named, unfolded
from engine.core.text import counted, marked, printable
from engine.core.turn import FOLDED, Column, Pin, Response, Turn
from engine.core.views import CorpusView, SideCounts
from engine.questions.stems import GAP
from opmine_tui.tui.colours import BAD, GOOD, WARNING, border_of
from opmine_tui.tui.open_session import ShownTurn
from opmine_tui.tui.widgets import fitting
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.tui.widgets.quotations import (
    Quotations,
    is_silent,
    sign_of,
    verdict_of,
    verdict_text,
)
from opmine_tui.tui.widgets.tallies import SideTallies, Tallies

_STEM_WORDS = 2
_LINES_UNDER_TEXTS = 4  # A longer response would push its own side out of the little room there is.
_AT_ONCE = 100  # No more responses than this are laid out between two keys.
_TERMS = 8  # A compared group's column has so many of the terms that it mentions more.


class BoardColumn(Vertical):
    """A column is a frame in its population's colour, with its label and any verdict on top."""

    def __init__(self, population: str, label: str) -> None:
        super().__init__()
        self.population, self.label = population, printable(label)
        self.verdict = Text()
        self.entries = Entries()  # Its responses or, where there are none, what is said of it.
        self._width = 0

    def compose(self) -> ComposeResult:
        yield self.entries

    def on_mount(self) -> None:
        self.styles.border = ("round", border_of(self.population))

    def set_width(self, width: int) -> None:
        self.styles.width = self._width = width
        self._entitle()

    def _entitle(self) -> None:
        """Set the title. Where there is too little room, the label gives way to the verdict."""
        title = Text(self.label)
        if self.verdict:
            room = self._width - 6 - len(self.verdict)
            gap = " · " if title.cell_len + 3 <= room else " "
            title.truncate(max(1, room - len(gap)), overflow="ellipsis")
            title = Text.assemble(title, gap, self.verdict)
        self.border_title = title


def card_column(population: str, label: str, entries: Iterable[Entry]) -> BoardColumn:
    """Return a column that only says something of its population."""
    column = BoardColumn(population, label)
    column.entries.show(entries)
    return column


def group_entries(turn: Turn, comparison: TextComparison, group: GroupProfile) -> Iterator[Entry]:
    """Describe one group of a comparison of real texts, and quote it on what it mentions more."""
    sizes = [counted(group.documents, "document"), counted(group.words, "word")]
    if group.authors:
        sizes.insert(1, counted(group.authors, "author"))
    yield Entry.of_line(", ".join(sizes), "dim")
    yield Entry(Text(), Text.assemble((f"{group.score.measure} ", "dim"), (str(group.score), "b")))
    leading: dict[str, Insight] = {}
    for insight in unfolded(comparison.insights):
        if insight.populations[0] == group.label and insight.kind in ("keyword", "class"):
            leading.setdefault(named(insight.term, insight.is_class), insight)
    for term, insight in islice(leading.items(), _TERMS):
        shares = f" {insight.values[0]:.1%} to {insight.values[1]:.1%} in {insight.labels[1]}"
        line = Text.assemble((printable(term), "bold"), (printable(shares), "dim"))
        yield from (BLANK, Entry(Text("▲ "), line, Pin.of_insight(insight), insight))
        for passage in insight.quotations[:1]:
            pin = Pin.of_passage(turn.number, group.label, passage)
            quoted = Text(f"“{printable(passage.text)}”")
            yield Entry(Text("  "), quoted, pin, citation=printable(passage.document))


class GeneratedRule(Widget):
    """This line parts real text, above it, from generated text."""

    is_extrapolation = False

    def render(self) -> Text:
        width = self.size.width
        if self.is_extrapolation:
            wordings = ("generated: extrapolation", "extrapolation")
            label = fitting(width - 4, *wordings, style=f"bold {WARNING}")
        else:
            label = Text("generated", "italic")
        rest = "─" * max(0, width - label.cell_len - 3)
        return Text.assemble(("─ ", "dim"), label, (f" {rest}", "dim"), no_wrap=True)


class Drafts(Widget):
    """These are the growing ends of a few responses, or a beam's hypotheses with their scores."""

    drafts: Sequence[Draft] = ()

    def show(self, drafts: Sequence[Draft]) -> None:
        if drafts != self.drafts:
            self.drafts = drafts
            self.refresh()

    def render_line(self, y: int) -> Strip:
        style = self.rich_style
        return Strip([Segment(self._line(y), style)]).crop_extend(0, self.size.width, style)

    def _line(self, y: int) -> str:
        if y >= len(self.drafts):
            return ""
        draft = self.drafts[y]
        score = "" if draft.logprob is None else f"{draft.logprob:.1f} "
        whole, room = printable(draft.text).lstrip() + "▌", max(1, self.size.width - len(score))
        tail = whole[-room:]
        while cell_len(tail) > room:
            tail = tail[1:]
        return score + (whole if tail == whole else "…" + tail[1:])


class TurnColumn(BoardColumn):
    """This is a population's answer to a question: through its texts, its model or both."""

    def __init__(self, population: str, label: str) -> None:
        super().__init__(population, label)
        self.sides, self.quotations, self.rule = SideTallies(), Quotations(), GeneratedRule()
        self.drafts, self.tallies = Drafts(), Tallies(population)
        self.entries.add_class("responses")
        self._drawn = self._count = 0
        self._texts: tuple[CorpusView | None, bool, str] | None = None  # As they were last drawn.

    def compose(self) -> ComposeResult:
        yield from (self.sides, self.quotations, self.rule, self.entries, self.drafts, self.tallies)

    def on_mount(self) -> None:
        self.drafts.styles.color = border_of(self.population)

    def _record(self, turn: Turn) -> Column:
        return next(column for column in turn.columns if column.name == self.population)

    def begin(self, shown: ShownTurn) -> None:
        """Clear the column for another turn."""
        self.set_class(self._record(shown.turn) not in shown.turn.speakers, "texts-only")
        self.sides.set_class(bool(shown.turn.statement and shown.turn.speakers), "with-model")
        self.entries.follow = shown.is_running
        self.entries.show([])
        self.entries.scroll_home(animate=False, immediate=True)
        self.drafts.show([])
        self.tallies.show(None)
        self._drawn, self._count, self._texts, self.border_subtitle = 0, 0, None, ""

    def is_behind(self, shown: ShownTurn) -> bool:
        has_more = self._drawn < shown.counts[self.population]
        return has_more or shown.findings is not self.tallies.findings

    def catch_up(self, shown: ShownTurn) -> None:
        """Draw what has come since the last time, or as much of it as can be done at once."""
        self.draw_texts(shown)
        latest, count = shown.latest[self.population], shown.counts[self.population]
        if waiting := min(len(latest), count - self._drawn):
            new = list(islice(latest, len(latest) - waiting, len(latest) - waiting + _AT_ONCE))
            self.entries.extend(_column_entry(shown.turn, response) for response in new)
            self._drawn = count - waiting + len(new)
        findings = shown.findings
        if findings is not self.tallies.findings:
            self.tallies.show(findings)
        if findings and self.population in findings.summaries:
            # A stored turn may have more responses than it shows.
            count = max(count, findings.summaries[self.population].responses)
        if count != self._count:
            self._count, self.border_subtitle = count, Text(f"n {count:,}")

    def draw_texts(self, shown: ShownTurn) -> None:
        """Draw the verdict, the bars and the quotations. The verdict waits until all is read."""
        turn, view = shown.turn, shown.views.get(self.population)
        is_whole = self.population not in shown.being_read
        absence = "" if view or not turn.subject else self._absence(shown)
        generated = None
        if turn.statement and self._record(turn) in turn.speakers:
            counted_so_far = shown.findings.generated if shown.findings else {}
            generated = counted_so_far.get(self.population, SideCounts())
        self.sides.show(view, is_whole, absence, generated)
        if (view, is_whole, absence) == self._texts:
            return
        self._texts = (view, is_whole, absence)
        self.verdict = verdict_text(verdict_of(view) if view and is_whole else None)
        self._entitle()
        self.rule.is_extrapolation = bool(view and is_whole and is_silent(view))
        self.rule.refresh()
        if view:
            self.quotations.quote(view, is_whole)
        elif turn.subject and not self._record(turn).provenance:
            self.quotations.say("It has no corpus, so only its model answers.")
        else:
            self.quotations.say("")
        if view and self.has_class("texts-only"):
            read = len(view.sample.passages)
            self.border_subtitle = Text(f"{read:,} read" if read else "")

    def _absence(self, shown: ShownTurn) -> str:
        """Say why the column has no passages."""
        if not self._record(shown.turn).provenance:
            return "none"
        if not (shown.findings or (shown.is_live and shown.counts)):
            return "reading…"
        return "not read" if shown.turn.stopped else "not at hand"


def _column_entry(turn: Turn, response: Response) -> Entry:
    """Return a response, after the last words that it was given if the heading lacks them."""
    item, lead = response.completion, ""
    if item.prompt or turn.subject or len(turn.stems) > 1:
        words, kept = item.lead.split(), _STEM_WORDS
        if item.prompt and turn.follows:
            kept += len(item.cell.stem.rpartition(GAP)[2].split())
        lead = " ".join(words[-kept:])
        if len(words) > kept:
            lead = f"…{lead}"
    entry = response_entry(turn, response, lead)
    return entry._replace(most_lines=_LINES_UNDER_TEXTS) if turn.subject else entry


def response_entry(
    turn: Turn, response: Response, lead: str, places: Sequence[tuple[int, int]] = ()
) -> Entry:
    """Return a response after its side or its sentiment, with the text at `places` underlined."""
    item, body = response.completion, Text.assemble((printable(lead), "dim"))
    for part, is_term in marked(item.text, places):
        body.append(printable(part), "bold underline" if is_term else None)
    if item.ending == "length":
        body.append(" …", "dim")
    if response.copied:
        body.append(" [copied]", "italic")
    if turn.statement:
        gutter = sign_of(response.view.view) if response.view else Text("  ")
    else:
        gutter = _score(response.sentiment)
    entry = Entry(gutter, body, Pin.of_response(turn, response), response)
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
