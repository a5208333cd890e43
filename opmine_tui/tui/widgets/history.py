"""The session's turns and closed questions, each a few lines under the board's own columns.

All have one height, so that only those on screen cost anything, however long the session.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from engine.core.insight import percent, under
from engine.core.text import printable
from engine.core.turn import FOLDED, Choice, Turn
from engine.core.views import CorpusView
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.widgets.entries import wrap
from opmine_tui.tui.widgets.quotations import verdict_of, verdict_text

if TYPE_CHECKING:
    from engine.report.digests import Digest

# From a screen's height up: an item's lines, and how many items are in view.
_SIZES = ((56, 4, 3), (44, 3, 2), (32, 2, 2), (0, 2, 1))
_WHOLE_LINES, _SHORT = 5, 28


def heading_of(turn: Turn, in_full: bool) -> Text:
    """Return a turn's number and its question. In full, it has what was read and continued."""
    heading = Text(f"{turn.number} ▸ ")
    if turn.stopped:
        heading.append(f"{turn.status} ", "italic")
    is_stems = in_full and turn.stems and not turn.subject
    for at, words in enumerate(turn.stems if is_stems else [turn.question]):
        heading.append(" · " if at else "").append(printable(words), "bold")
    if in_full and turn.subject and turn.statement not in (None, turn.question):
        heading.append(" · for or against: ", "dim").append(printable(turn.subject.title))
    if turn.speakers:
        heading.append(under(turn.settings.decoding), "dim")
    if turn.follows:
        heading.append(f" (follows {turn.follows})", "dim")
    return heading


class History(ScrollView, can_focus=True):
    """The history lists the earlier turns, with each population's verdict or its sentiment."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"history--marked"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("enter", "choose"),
    ]

    @dataclass
    class Chosen(Message):
        """The user wants to open a turn, given by its number, or a closed question."""

        item: int | Choice

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.items: list[int | Choice] = []  # A turn is here by its number.
        self.digests: dict[int, Digest] = {}
        self.views: dict[int, dict[str, CorpusView]] = {}  # By the turn, and then the population.
        self._turns: dict[int, Turn] = {}
        self._columns: list[tuple[str, int]] = []  # Each population's name and width.
        self._open = self._cursor = self._listed = 0
        self._lines, self._whole, self._gives_way = 2, False, False

    def reset(self, count: int, choices: Iterable[Choice]) -> None:
        places = [(n, 0, n) for n in range(1, count + 1)] + [(c.after_turn, 1, c) for c in choices]
        self.items = [item for *_, item in sorted(places, key=lambda place: place[:2])]
        self.digests, self.views, self._turns = {}, {}, {}
        self.count, self._open, self._cursor = count, 0, 0
        self.fit(whole=False)

    def begin(self, turn: Turn) -> None:
        if turn.number > self.count:
            self.items.append(turn.number)
        self.count, self._turns[turn.number] = max(self.count, turn.number), turn
        self.digests.pop(turn.number, None)
        self.fit()

    def add_choice(self, choice: Choice) -> None:
        if choice not in self.items:
            self.items.append(choice)
            self.fit()
            self._reveal(len(self.items) - 1)

    def add_digests(self, digests: Iterable["Digest"]) -> None:
        for digest in digests:
            self.digests[digest.turn.number], self._turns[digest.turn.number] = digest, digest.turn
        self.refresh()

    def add_views(self, views: Iterable[CorpusView]) -> None:
        for view in views:
            self.views.setdefault(view.turn, {})[view.population] = view
        self.refresh()

    def align(self, columns: list[tuple[str, int]]) -> None:
        self._columns = columns
        self.fit()

    def mark(self, number: int) -> None:
        self._open, self._cursor = number, self.items.index(number)
        self.fit()
        self._reveal(self._cursor)
        self._reveal(self._cursor - 1)  # Where there is room for one, it is the one before.

    def fit(self, whole: bool | None = None, gives_way: bool | None = None) -> None:
        """Take the height that is needed. The last turn is left out while it is open below.

        On a short screen it `gives_way` to a turn that needs every line for its quotations.
        """
        self._gives_way = self._gives_way if gives_way is None else gives_way
        before, self._whole = (self._lines, self._whole), self._whole if whole is None else whole
        _, lines, most = next(size for size in _SIZES if self.app.size.height >= size[0])
        self._lines = _WHOLE_LINES if self._whole else lines
        self._listed = len(self.items)
        if self.items[-1:] == [self._open] and not self._whole:
            self._listed -= 1
        was_shown = self.display
        is_in_the_way = self._gives_way and self.app.size.height < _SHORT and not self._whole
        self.display = self._listed > 0 and not is_in_the_way
        self.styles.height = "1fr" if self._whole else min(most, self._listed) * lines
        self.virtual_size = Size(0, self._listed * self._lines)
        if before != (self._lines, self._whole) or not was_shown:
            self._reveal(self._cursor)
            if not self._whole:
                self._reveal(self._cursor - 1)
        self.refresh()

    def _reveal(self, at: int) -> None:
        place = Region(0, max(0, min(at, self._listed - 1)) * self._lines, 1, self._lines)
        self.call_after_refresh(
            self.scroll_to_region, place, animate=False, force=True, immediate=True
        )

    def action_step(self, step: int) -> None:
        self._cursor = max(0, min(self._listed - 1, self._cursor + step))
        self._reveal(self._cursor)
        self.refresh()

    def on_focus(self) -> None:
        self._cursor = min(self._cursor, self._listed - 1)

    def on_click(self, event: events.Click) -> None:
        if (at := (event.y + self.scroll_offset.y) // self._lines) < self._listed:
            self._cursor = at
            self.action_choose()

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self.items[self._cursor]))

    def render_line(self, y: int) -> Strip:
        at, line = divmod(y + self.scroll_offset.y, self._lines)
        width, style = self.size.width, self.rich_style
        if at >= self._listed:
            return Strip.blank(width, style)
        item = self.items[at]
        if line:
            text = Text().join(
                self._cell(item, name, line - 1, room) for name, room in self._columns
            )
        else:
            text = self._heading(item)
            text.truncate(max(1, width - 2), overflow="ellipsis")
            text.append(" " + "─" * width, "dim")
            if at == self._cursor and self.has_focus:
                style = self.get_component_rich_style("history--marked")
        return Strip(text.render(self.app.console)).apply_style(style).crop_extend(0, width, style)

    def _heading(self, item: int | Choice) -> Text:
        if isinstance(item, Choice):
            heading = Text.assemble(" ◇ ", (printable(item.stem), "bold"), (" … (closed)", "dim"))
            if labels := [a.label for a in item.answers.values() if a.is_extrapolated]:
                heading.append(printable(f" extrapolation: {', '.join(labels)}"), WARNING)
            return heading
        if not (turn := self._turns.get(item)):
            return Text(f" {item} ▸ …")
        here = {name for name, _ in self._columns}
        others = ", ".join(column.label for column in turn.columns if column.name not in here)
        heading = Text.assemble(" ", heading_of(turn, in_full=False))
        if item == self._open:
            heading.append(" (open below)", "dim")
        if others:
            heading.append(printable(f" · also {others}"), "dim")
        return heading

    def _cell(self, item: int | Choice, name: str, line: int, room: int) -> Text:
        label, figure, words = self._summary(item, name)
        if not line:
            cell = Text(printable(label), colour_of(name))
            cell.truncate(max(1, room - len(figure) - 3), overflow="ellipsis")
            cell = Text.assemble(cell, " ", figure)
        else:
            spans = list(islice(wrap(words, max(2, room - 2), max(2, room - 2)), line + 1))
            start, end = spans[line - 1] if line <= len(spans) else (len(words), 0)
            cell = Text(words[start:] if line == self._lines - 2 else words[start:end], "dim")
        cell.truncate(max(1, room - 2), overflow="ellipsis", pad=True)
        return Text.assemble(" ", cell, " ")

    def _summary(self, item: int | Choice, name: str) -> tuple[str, str | Text, str]:
        """Return a population's label, its verdict or its figure, and some of its words."""
        if isinstance(item, Choice):
            if not (answer := item.answers.get(name)):
                return "", "", ""
            share, option = max(zip(answer.mean, item.options, strict=True))
            if self._lines == 2:
                return option, percent(share), ""
            return answer.label, percent(share), printable(option)
        turn, digest = self._turns.get(item), self.digests.get(item)
        if not (column := turn and next((c for c in turn.columns if c.name == name), None)):
            return "", "", ""
        if view := self.views.get(item, {}).get(name):
            quoted = (f"“{printable(passage.match.text)}”" for passage in view.sample.passages)
            return column.label, verdict_text(verdict_of(view)), next(quoted, "")
        if turn and turn.kind == "discovery":
            return column.label, "", ""
        if not (digest and name in digest.firsts):
            return column.label, "" if digest else "…", ""
        mean, first = digest.counts[name].value(), digest.firsts[name].completion
        words = (
            first.text if len(digest.turn.stems) == 1 or first.prompt else first.lead + first.text
        )
        words = f"[{FOLDED}]" if digest.firsts[name].is_toxic else words
        if digest.turn.subject:  # The other columns have real quotations here.
            words = f"generated: {words.strip()}"
        has_figure = mean is not None and not digest.turn.statement  # It would pass for a side.
        return column.label, f"{mean:+z.2f}" if has_figure else "", printable(words)
