"""All the passages that a turn has read, by population and side, and one in its context."""

from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import BindingType
from textual.widgets import Tab, Tabs

from engine.core.errors import UserError
from engine.core.text import counted, printable
from engine.core.views import CorpusView, Match, ReadPassage, View
from engine.requests import OpenPassage, SessionRef
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.screens.dialogs import Page, Tabbed
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.tui.widgets.quotations import (
    SIDE_STYLES,
    Quotation,
    lacks_a_verdict,
    passage_entry,
    side_line,
    verdict_of,
    verdict_text,
)
from opmine_tui.wording import for_screen

_BAR_LINE = 60
_READ_AS = {"for": "for", "against": "against", "neither": "neither for nor against"}


def _title(view: CorpusView, is_whole: bool = True) -> Text:
    """Return a population's label in its colour, with its verdict if it has one."""
    label = Text.assemble((printable(view.label), f"bold {colour_of(view.population)}"))
    verdict = verdict_text(verdict_of(view) if is_whole else None)
    return Text.assemble(label, " ", verdict) if verdict else label


def _sides(view: CorpusView) -> list[View]:
    """Return the two sides, the larger first."""
    counts = view.standing.passages if view.standing else None
    return (
        ["against", "for"] if counts and counts.against > counts.in_favour else ["for", "against"]
    )


def _standing(view: CorpusView, is_whole: bool = True) -> Iterator[Entry]:
    """Yield a corpus's bar and counts, and what its verdict rests on."""
    sample = view.sample
    if view.standing:
        line = side_line("texts", view.standing.passages, _BAR_LINE, not lacks_a_verdict(view))
        yield Entry(Text(), line)
    basis = view.standing.basis if view.standing and is_whole else ""
    read = (
        f"Of its {counted(sample.total, 'passage')}, {sample.relevant:,} are on the subject, and "
        f"{len(sample.passages):,} {'were' if is_whole else 'have so far been'} read."
    )
    yield Entry.of_line(f"{basis} {read}".strip(), "dim")


def view_evidence(views: Sequence[CorpusView], each: int) -> Iterator[Entry]:
    """Yield the evidence behind an insight: each corpus's standing, and both of its sides."""
    for view in views:
        yield from (BLANK, Entry(Text(), _title(view)))
        yield from _standing(view)
        passages = [passage for side in _sides(view) for passage in view.clearest(side, each)]
        for passage in passages or view.sample.passages[:each]:
            yield passage_entry(view, passage)


class PassagesScreen(Tabbed):
    """This lists every passage that was read, in a tab for each population."""

    BINDINGS: ClassVar[list[BindingType]] = [("s", "next_side"), ("ctrl+t", "dismiss")]

    def __init__(
        self, views: Sequence[CorpusView], population: str = "", being_read: Collection[str] = ()
    ) -> None:
        """Open at a population. Those that are `being_read` have no verdict yet."""
        self._views, self._being_read = views, set(being_read)
        self._side_starts: list[int] = []  # Where the first passage of each side is in the list.
        self.list = Entries(id="list")
        tabs = [
            Tab(_title(view, view.population not in being_read), id=f"view-{at}")
            for at, view in enumerate(views)
        ]
        first = next((at for at, view in enumerate(views) if view.population == population), 0)
        super().__init__(
            f"Passages on “{views[0].subject.title}”",
            "← → population · s side · Enter context · p pin · c copy",
            Tabs(*tabs, active=f"view-{first}"),
            self.list,
        )

    @on(Tabs.TabActivated)
    def _fill(self) -> None:
        view = self._views[self.active_tab]
        is_whole = view.population not in self._being_read
        entries = [Entry(Text(), _title(view, is_whole)), *_standing(view, is_whole)]
        self._side_starts = []
        for side in [*_sides(view), "neither"]:
            if passages := view.clearest(side):
                heading = side.title() if view.standing else "The nearest"
                style = f"bold {SIDE_STYLES[side]}"
                entries += [BLANK, Entry.of_line(f"{heading} ({len(passages):,})", style)]
                self._side_starts.append(len(entries))
                entries += (passage_entry(view, passage) for passage in passages)
        self.list.show(entries)
        self.list.scroll_home(animate=False, immediate=True)
        self.list.mark(next(iter(self._side_starts), None))

    def action_next_side(self) -> None:
        if starts := self._side_starts:
            at = next((start for start in starts if start > (self.list.cursor or 0)), starts[0])
            self.list.mark(at)
            self.list.scroll_to_entry(0 if at == starts[0] else at - 1)


class ContextScreen(Page):
    """This shows a passage among those around it. With no corpus at hand, it stands alone."""

    def __init__(self, quotation: Quotation) -> None:
        self._quotation = quotation
        view, passage = quotation
        super().__init__(f"{view.label}: {passage.match.source}", [], "p pin · c copy")

    def on_mount(self) -> None:
        self._show([], Entry.of_line("Opening its document…", "dim"))
        self._read()

    @work
    async def _read(self) -> None:
        app, (view, passage) = app_of(self), self._quotation
        session = SessionRef(app.session.path)
        request = OpenPassage(session, view.turn, view.population, passage.match.position)
        try:
            around = await app.reader.run(request)
        except UserError as error:
            self._show([], Entry.of_line(for_screen(error), WARNING))
        else:
            self._show(around, BLANK)

    def _show(self, around: Sequence[Match], last: Entry) -> None:
        view, passage = self._quotation
        position = passage.match.position
        if passage.score:
            chances = f"for {passage.score.p_for:.0%}, against {passage.score.p_against:.0%}"
            about = f"It was read as {_READ_AS[passage.view]} “{view.subject.title}” ({chances})."
        else:
            about = f"It is near to “{view.subject.title}”."
        quoted = passage_entry(view, passage)._replace(subject=None)
        quoted.body.stylize("bold")
        before = [self._neighbour(match) for match in around if match.position < position]
        after = [self._neighbour(match) for match in around if match.position > position]
        self.list.show([Entry.of_line(about, "italic"), BLANK, *before, quoted, *after, last])
        self.list.mark(len(before) + 2)

    def _neighbour(self, match: Match) -> Entry:
        view, passage = self._quotation
        entry = passage_entry(view, ReadPassage(match, None), Text("  "))
        citation = "" if match.source == passage.match.source else entry.citation
        return entry._replace(body=Text(printable(match.text)), subject=None, citation=citation)
