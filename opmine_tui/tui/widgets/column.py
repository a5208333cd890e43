"""One population's column: what its texts say above, and below it what its model generates."""

from collections.abc import Iterable, Iterator
from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from engine.core.comparison import GroupProfile, TextComparison
from engine.core.insight import Insight, named, unfolded
from engine.core.text import counted, printable
from engine.core.turn import Column, Pin, Turn
from engine.core.views import CorpusView, SideCounts
from opmine_tui.tui.colours import border_of
from opmine_tui.tui.open_session import ShownTurn
from opmine_tui.tui.widgets import app_of, fitting
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.tui.widgets.quotations import (
    Quotations,
    verdict_of,
    verdict_text,
)
from opmine_tui.tui.widgets.responses import Drafts, GeneratedRule, Responses
from opmine_tui.tui.widgets.tallies import SideTallies, Tallies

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


class TurnColumn(BoardColumn):
    """This is a population's answer to a question: through its texts, its model or both."""

    def __init__(self, population: str, label: str) -> None:
        super().__init__(population, label)
        self.sides, self.quotations, self.rule = SideTallies(), Quotations(), GeneratedRule()
        self.drafts, self.tallies = Drafts(), Tallies(population)
        self.entries = self.responses = Responses()
        self._drawn, self._is_settled, self._subtitle = 0, False, ""
        self._texts: tuple[CorpusView | None, bool, str] | None = None  # As they were last drawn.

    def compose(self) -> ComposeResult:
        yield from (self.sides, self.quotations, self.rule, self.entries, self.drafts, self.tallies)

    def on_mount(self) -> None:
        self.drafts.styles.color = border_of(self.population)

    def _record(self, turn: Turn) -> Column:
        return next(column for column in turn.columns if column.name == self.population)

    def begin(self, shown: ShownTurn) -> None:
        """Clear the column for another turn."""
        record = self._record(shown.turn)
        self.set_class(record not in shown.turn.speakers, "texts-only")
        self.set_class(not record.provenance, "no-texts")
        self.sides.set_class(bool(shown.turn.statement and shown.turn.speakers), "with-model")
        self.rule.is_untuned = record.speaks_untuned
        self.responses.begin(follow=shown.is_running)
        self.drafts.show([])
        self.tallies.show(None)
        self._drawn, self._is_settled, self._texts = 0, False, None
        self._subtitle = self.border_subtitle = ""

    def is_behind(self, shown: ShownTurn) -> bool:
        has_more = self._drawn < shown.counts[self.population]
        has_ended = not (shown.is_running or self._is_settled)
        return has_more or has_ended or shown.findings is not self.tallies.findings

    def catch_up(self, shown: ShownTurn) -> None:
        """Draw what has come since the last time, or as much of it as can be done at once."""
        self.draw_texts(shown)
        latest, count = shown.latest[self.population], shown.counts[self.population]
        if not (shown.is_running or self._is_settled):
            self.responses.settle(shown.turn, list(latest))
            self._drawn, self._is_settled = count, True
        elif waiting := min(len(latest), count - self._drawn):
            new = list(islice(latest, len(latest) - waiting, len(latest) - waiting + _AT_ONCE))
            self.responses.add(shown.turn, new)
            self._drawn = count - waiting + len(new)
        findings = shown.findings
        if findings is not self.tallies.findings:
            self.tallies.show(findings)
        if findings and self.population in findings.summaries:
            # A stored turn may have more responses than it shows.
            count = max(count, findings.summaries[self.population].responses)
        if count:
            self._say_how_many(count)

    def _say_how_many(self, count: int) -> None:
        wordings = [f"n {count:,}"]
        if self.responses.shows_typical:
            key = app_of(self).key_for("responses")
            wordings = [
                f"typical of {count:,} · {key} all",
                f"typical · {key} all {count:,}",
                f"{key} all {count:,}",
            ]
        if (subtitle := fitting(self._width - 6, *wordings).plain) != self._subtitle:
            self._subtitle, self.border_subtitle = subtitle, Text(subtitle)

    def draw_texts(self, shown: ShownTurn) -> None:
        """Draw the verdict, the bars and the quotations. The verdict waits until all is read."""
        turn, view = shown.turn, shown.views.get(self.population)
        is_whole = self.population not in shown.being_read
        absence = "" if view or not turn.subject else self._absence(shown)
        generated = None
        if turn.statement and self._record(turn) in turn.speakers and not shown.is_silent:
            counted_so_far = shown.findings.generated if shown.findings else {}
            generated = counted_so_far.get(self.population, SideCounts())
        self.sides.show(view, is_whole, absence, generated)
        self.rule.sides = generated
        self.rule.refresh()
        if (view, is_whole, absence) == self._texts:
            return
        self._texts = (view, is_whole, absence)
        self.verdict = verdict_text(verdict_of(view) if view and is_whole else None)
        self._entitle()
        self.rule.is_extrapolation = bool(view and is_whole and view.is_silent)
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
