"""The board: the session's history above, and then the open turn's columns and insights."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from engine.core.population import Population
from engine.core.text import counted, printable
from engine.core.turn import TOXIC
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.open_session import ShownTurn
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.column import BoardColumn, TurnColumn, card_column, group_entries
from opmine_tui.tui.widgets.discovery import theme_entries
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.tui.widgets.history import History, heading_of
from opmine_tui.tui.widgets.insights import InsightsPanel

_PANEL_SECONDS = 0.1
_TICKS_ON_CPU = 4  # While it decodes, every moment of drawing holds up all the engine's threads.
_NARROWEST, _NARROWEST_WITH_TEXTS = 16, 26
_STATES = ("asked", "running", "beams", "texts", "sides", "discovery")


class HiddenColumns(Static):
    """This line names the populations for which there is no room."""

    def on_click(self) -> None:
        app_of(self).command("columns")


class Board(Vertical):
    """The board shows one turn or, before there is any, the populations that will be asked."""

    def __init__(self, upcoming: list[Population]) -> None:
        super().__init__()
        self.upcoming = upcoming  # The next question goes to them.
        self.shown: ShownTurn | None = None
        self.columns: dict[str, BoardColumn] = {}
        self.history, self.insights = History(), InsightsPanel()
        self.last_marked: Entries | None = None
        self._heading, self._row = Static(id="heading"), Horizontal(id="columns")
        self._hidden = HiddenColumns()
        self._page = self._next = self._ticks = 0

    def compose(self) -> ComposeResult:
        yield from (self.history, self._heading, self._row, self._hidden, self.insights)

    def on_mount(self) -> None:
        self.set_interval(_PANEL_SECONDS, self._catch_up)

    @property
    def _answers(self) -> list[TurnColumn]:
        return [column for column in self.columns.values() if isinstance(column, TurnColumn)]

    @property
    def _answers_in_view(self) -> list[TurnColumn]:
        return [column for column in self._answers if column.display]

    @property
    def shows_history(self) -> bool:
        """Whether the whole history stands in place of the open turn."""
        return self.has_class("history")

    @property
    def is_scrolled_away(self) -> bool:
        """Whether the user has scrolled up from the responses that are coming in."""
        lists = [column.entries for column in self._answers_in_view]
        return any(entries.follow and not entries.at_end for entries in lists)

    @property
    def is_behind(self) -> bool:
        """Whether some of the open turn has yet to be drawn."""
        shown = self.shown
        return bool(shown and any(column.is_behind(shown) for column in self._answers_in_view))

    def introduce(self, is_opening: bool = False) -> None:
        """Show who will be asked, in place of a turn."""
        self.shown = None
        self.remove_class(*_STATES, "history")
        self._place([card_column(p.name, p.card.label, _introduction(p)) for p in self.upcoming])
        if is_opening:
            self.insights.say("Opening the session…")
        else:
            self.insights.welcome(self.upcoming)

    def display_turn(self, shown: ShownTurn) -> None:
        self.shown, turn = shown, shown.turn
        self.add_class("asked")
        self.set_class(bool(turn.settings.beams), "beams")
        self.set_class(bool(turn.subject), "texts")
        self.set_class(bool(turn.statement), "sides")
        self.set_class(turn.kind == "discovery", "discovery")
        labels = [(column.name, printable(column.label)) for column in turn.columns]
        if comparison := shown.comparison:
            self._place(
                [
                    card_column(group.label, group.label, group_entries(turn, comparison, group))
                    for group in comparison.groups
                ]
            )
        elif discovery := shown.discovery:
            self._place(
                [card_column(n, label, theme_entries(turn, discovery, n)) for n, label in labels]
            )
        elif [(column.population, column.label) for column in self._answers] != labels:
            self._place([TurnColumn(name, label) for name, label in labels])
        else:
            self._arrange()
        for column in self._answers:
            column.begin(shown)
        if not shown.is_running:
            self.insights.say("Testing…")
        else:
            self.insights.say("Reading the texts…" if turn.subject else "Waiting for responses…")
        self.insights.scroll_home(animate=False)
        self.settle()

    def settle(self) -> None:
        """Draw the whole turn as it stands."""
        if not (shown := self.shown):
            return
        self.set_class(shown.is_running, "running")
        self.history.fit(gives_way=bool(shown.turn.subject or shown.discovery))
        if (heading := heading_of(shown.turn, in_full=True)) != self._heading.content:
            self._heading.update(heading)
        for column in self._answers_in_view:
            column.catch_up(shown)
        self._present(shown)

    def show_drafts(self) -> None:
        if not (shown := self.shown):
            return
        drafts = shown.drafts
        if TOXIC in shown.turn.classes:  # They have not been scored yet.
            drafts = [draft._replace(text="· " * len(draft.text.split())) for draft in drafts]
        for column in self._answers_in_view:
            column.drafts.show([d for d in drafts if d.cell.population == column.population])

    def next_columns(self) -> None:
        self._page += 1
        self._refocus()
        self._arrange()
        self.settle()

    def toggle_history(self) -> None:
        self.toggle_class("history")
        self.history.fit(whole=self.shows_history)
        self.screen.set_focus(self.history if self.shows_history else self.screen.query_one(Input))

    def page(self, direction: int) -> None:
        """Scroll the history or all the columns, by a page."""
        lists = [column.entries for column in self.columns.values() if column.display]
        for scrolled in [self.history] if self.shows_history else lists:
            lines = direction * max(1, scrolled.size.height - 1)
            scrolled.scroll_relative(y=lines, animate=False, immediate=True)

    def on_resize(self) -> None:
        self._arrange()
        self.settle()

    def _place(self, columns: Sequence[BoardColumn]) -> None:
        self.columns, self._page = {column.population: column for column in columns}, 0
        self.last_marked = None
        self._refocus()
        self._row.remove_children()
        self._row.mount_all(columns)
        self._arrange()

    def _refocus(self) -> None:
        if self.screen.focused and self._row in self.screen.focused.ancestors:
            self.screen.set_focus(self.screen.query_one(Input))

    def _arrange(self) -> None:
        """Show whole columns only, in as few pages as will be readable, all equally full."""
        columns, width = list(self.columns.values()), self.size.width or self.app.size.width
        pages = self._pages(columns, width)
        in_view = pages[self._page % len(pages)]
        edges = [width * at // max(1, len(in_view)) for at in range(len(in_view) + 1)]
        widths = {
            column.population: right - left
            for column, (left, right) in zip(in_view, pairwise(edges), strict=True)
        }
        for column in columns:
            column.display = column in in_view
            if column.display:
                column.set_width(widths[column.population])
        self.history.align(list(widths.items()))
        self._hidden.display = len(pages) > 1
        self._list_hidden()

    def _pages(self, columns: list[BoardColumn], width: int) -> list[list[BoardColumn]]:
        """Divide them. If the rest then fit on one page, those with no texts go on another."""
        turn = self.shown.turn if self.shown else None
        has_texts = turn and (turn.subject or turn.kind != "question")
        most = max(1, width // (_NARROWEST_WITH_TEXTS if has_texts else _NARROWEST))
        bases = {c.name for c in turn.columns if not c.provenance} if turn and has_texts else set()
        with_texts = [column for column in columns if column.population not in bases]
        if 0 < len(with_texts) <= most < len(columns) and len(bases) <= most:
            return [with_texts, [column for column in columns if column.population in bases]]
        count = max(1, -(-len(columns) // most))
        edges = [len(columns) * page // count for page in range(count + 1)]
        return [columns[start:stop] for start, stop in pairwise(edges)]

    def _list_hidden(self) -> None:
        """Name the columns that are out of view, each with its verdict or else its sentiment."""
        if not self._hidden.display:
            return
        shown, names = self.shown, []
        is_alone = sum(not column.display for column in self.columns.values()) == 1
        summaries = shown.findings.summaries if shown and shown.findings else {}
        for name, column in self.columns.items():
            if column.display:
                continue
            names.append(Text.assemble((column.label, colour_of(name))))
            if shown and shown.turn.subject and isinstance(column, TurnColumn):
                column.draw_texts(shown)
                if column.verdict:
                    names[-1].append(" ").append(column.verdict)
                elif (sides := column.rule.sides) and is_alone and name not in shown.views:
                    counts = f"{sides.in_favour:,} for, {sides.against:,} against"
                    names[-1].append(f" has no texts; its model: {counts}", "dim")
            elif name in summaries:
                names[-1].append(f" {summaries[name].mood().partition(' ')[0]}")
        key = app_of(self).key_for("columns")
        self._hidden.update(Text.assemble((f"{key} ▸ ", "bold"), Text(" · ").join(names)))

    def _present(self, shown: ShownTurn) -> None:
        if shown.findings and shown.discovery:
            self.insights.present_discovery(shown.turn, shown.discovery, shown.findings)
        elif shown.findings and shown.is_silent:
            self.insights.present_silence(shown.findings, shown.turn)
        elif shown.findings:
            self.insights.present(shown.findings, shown.turn, is_final=not shown.is_running)
        self._list_hidden()

    def _catch_up(self) -> None:
        """Redraw one panel that is behind. All at once would take long enough to hold up a key."""
        if not (shown := self.shown) or len(self.app.screen_stack) > 1:
            return
        self._ticks += 1
        is_on_cpu = shown.is_running and shown.turn.device.startswith("cpu")
        if is_on_cpu and self._ticks % _TICKS_ON_CPU:
            return
        panels: list[TurnColumn | None] = [*self._answers_in_view, None]
        for _ in panels:
            self._next = (self._next + 1) % len(panels)
            if (column := panels[self._next]) and column.is_behind(shown):
                return column.catch_up(shown)
            if not column and shown.findings is not self.insights.findings:
                return self._present(shown)

    @on(Entries.Marked)
    def _note_mark(self, event: Entries.Marked) -> None:
        if self.last_marked and self.last_marked is not event.entries:
            self.last_marked.mark(None)
        self.last_marked = event.entries


def _introduction(population: Population) -> Iterator[Entry]:
    card = population.card
    if card.about:
        yield from (Entry.of_line(card.about), BLANK)
    if card.corpus:
        model = "and a model" if population.has_voice else "and no tuning yet"
        yield Entry.of_line(f"{counted(card.corpus.words, 'word')}, {model}.", "dim")
