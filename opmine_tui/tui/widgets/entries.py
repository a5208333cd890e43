"""A scrolling list of wrapped entries that draws only the lines on screen."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from engine.core.text import printable
from engine.core.turn import Pin
from opmine_tui.tui.widgets import app_of

_WORD = re.compile(r"[^ ]+")
_NARROW = 24  # With less left of a line, a hanging indent would cost too much of it.
_KEPT, _KEPT_FOR_A_READER = 1_000, 20_000
_CITATION = (-1, -1)  # It stands among the spans for the line of a citation.
_CITATION_GAP = 2


class Entry(NamedTuple):
    """An entry is one item of a list: a response, a passage, an insight or a plain line."""

    gutter: Text  # It ends in a space, where a pin's star goes.
    body: Text
    pin: Pin | None = None  # What pinning it would keep.
    subject: Any = None  # What choosing it is about.
    unfolded: Text | None = None  # The body that choosing it would show first.
    citation: str = ""  # It stands last, at the right.
    most_lines: int | None = None  # Of the body. The rest is cut off.

    @classmethod
    def of_line(cls, line: str, style: str = "") -> "Entry":
        """Return a line of plain text, with its indent kept."""
        body = line.lstrip(" ")
        return cls(Text(" " * (len(line) - len(body))), Text(printable(body), style))

    @property
    def markable(self) -> bool:
        return bool(self.pin) or self.subject is not None

    @property
    def copied(self) -> str:
        """This is what the clipboard gets."""
        return self.pin.quotation if self.pin else self.gutter.plain + self.body.plain


BLANK = Entry.of_line("")


def wrap(text: str, first: int, rest: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each line, given the cells of the first line and of the rest."""
    start = end = used = 0
    room = first
    for word in _WORD.finditer(text):
        at, size = word.start(), cell_len(word[0])
        pieces = [(word[0], size)]
        if size > min(first, rest):
            pieces = [(piece, cell_len(piece)) for piece in chop_cells(word[0], min(first, rest))]
        for piece, size in pieces:
            if end > start and used + at - end + size > room:
                yield start, end
                end, used, room = at, 0, rest
            if not used:
                start = end = at
            used += at - end + size
            at = end = at + len(piece)
    yield start, end


def _indent(gutter: Text, width: int) -> int:
    is_roomy = width - gutter.cell_len >= _NARROW
    return gutter.cell_len if is_roomy else min(1, gutter.cell_len)


def lines_of(entry: Entry, width: int) -> list[tuple[int, int]]:
    """Return the start and end of each line of an entry's body, in a list of this width.

    The citation gets a line of its own only if it does not fit at the end of the last.
    """
    body = entry.body.plain
    first, rest = width - entry.gutter.cell_len, width - _indent(entry.gutter, width)
    spans = list(islice(wrap(body, max(2, first), max(2, rest)), entry.most_lines))
    if entry.citation:
        needed = cell_len(body[spans[-1][0] :]) + _CITATION_GAP + cell_len(entry.citation)
        if needed > (rest if spans[1:] else first):
            spans.append(_CITATION)
    return spans


def _citation_line(citation: str, width: int) -> Text:
    """Set a citation to the right. If it is too long its end is kept, where the row or verse is."""
    if cell_len(citation) > width:
        citation = citation[-width:]
        while citation and cell_len(citation) >= width:
            citation = citation[1:]
        citation = f"…{citation}"
    return Text.assemble(" " * (width - cell_len(citation)), (citation, "dim italic"))


@dataclass
class _About(Message):
    entries: "Entries"
    entry: Entry

    @property
    def control(self) -> "Entries":
        return self.entries


class Entries(ScrollView, can_focus=True):
    """This is a list in which an entry can be marked, chosen, pinned and copied."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"entries--marked"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("enter", "choose"),
        Binding("p", "app.command('pin')"),
        Binding("delete", "unpin"),
        Binding("i", "app.command('inspect')"),
        Binding("c", "app.command('copy')"),
    ]

    class Marked(_About):
        """The mark has moved to this entry."""

    class Chosen(_About):
        """The user has pressed Enter on this entry, or has clicked it."""

    def __init__(
        self, follow: bool = False, id: str | None = None, one_click: bool = False
    ) -> None:
        """With `follow`, new entries stay in view unless the reader has scrolled away."""
        super().__init__(id=id)
        self.follow, self._one_click, self.at_end = follow, one_click, True
        self.entries: list[Entry] = []
        self.cursor: int | None = None
        self._starts: list[int] = []  # Each entry's first line.
        self._spans: list[tuple[int, int]] = []  # Each line's part of its entry's body.
        self._width = 0

    @property
    def marked(self) -> Entry | None:
        return None if self.cursor is None else self.entries[self.cursor]

    def show(self, entries: Iterable[Entry]) -> None:
        """Replace the entries. The mark stays on its entry, if that is still among them."""
        key = self.marked and self.marked.pin and self.marked.pin.key
        self.entries, self._starts, self._spans, self.cursor = [], [], [], None
        self.extend(entries)
        self.cursor = self.find(key) if key else None

    def find(self, key: str) -> int | None:
        return next((at for at, e in enumerate(self.entries) if e.pin and e.pin.key == key), None)

    def extend(self, entries: Iterable[Entry]) -> None:
        at_end = self.at_end or not self._spans
        self.entries += entries
        if self.follow and len(self.entries) > (2 * _KEPT if at_end else _KEPT_FOR_A_READER):
            self.entries = self.entries[-_KEPT:]
            self._starts, self._spans, self.cursor = [], [], None
        for entry in self.entries[len(self._starts) :] if self._width else ():
            self._starts.append(len(self._spans))
            self._spans += lines_of(entry, self._width)
        self.virtual_size = Size(self._width, len(self._spans))
        if self.follow and at_end:
            self.scroll_end(animate=False, immediate=True, x_axis=False, force=True)
            self.at_end = True
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.at_end = new_value >= self.max_scroll_y

    def on_resize(self) -> None:
        if (width := self.scrollable_content_region.width) != self._width:
            first = not self._width
            self._width, self._starts, self._spans = width, [], []
            at_end, self.at_end = self.at_end, self.at_end or first
            self.extend([])
            if self.cursor is not None and not (self.follow and at_end):
                self._reveal(self.cursor)
        else:
            self.extend([])  # The end may have moved out of view.

    def mark(self, at: int | None) -> None:
        self.cursor = at
        self.refresh()
        if at is not None:
            self._reveal(at)
            self.post_message(self.Marked(self, self.entries[at]))

    def scroll_to_entry(self, at: int) -> None:
        """Bring an entry to the top."""
        if at < len(self._starts):
            self.scroll_to(y=self._starts[at], animate=False, immediate=True)

    def _reveal(self, at: int) -> None:
        if at < len(self._starts):
            start, end = [*self._starts[at : at + 2], len(self._spans)][:2]
            height = min(end - start, self.scrollable_content_region.height)
            self.scroll_to_region(
                Region(0, start, 1, height), animate=False, force=True, immediate=True
            )

    def action_step(self, step: int) -> None:
        """Move to the next entry that can be marked, if it is near. Otherwise scroll."""
        top, height = self.scroll_offset.y, self.scrollable_content_region.height
        first, last = (bisect_right(self._starts, line) - 1 for line in (top, top + height - 1))
        if self.cursor is not None and first <= self.cursor <= last:
            at = self.cursor + step
        else:
            at = min(last, bisect_left(self._starts, top)) if step > 0 else last
        near = (
            range(at, min(last + 3, len(self._starts)))
            if step > 0
            else range(at, max(first - 3, -1), -1)
        )
        if (found := next((n for n in near if n >= 0 and self.entries[n].markable), None)) is None:
            self.scroll_relative(y=step, animate=False, immediate=True)
        else:
            self.mark(found)

    def action_choose(self) -> None:
        if self.cursor is None:  # Straight after Tab, Enter opens the first entry in view.
            self.action_step(1)
        if (entry := self.marked) and entry.unfolded and self.cursor is not None:
            self.entries[self.cursor] = entry._replace(body=entry.unfolded, unfolded=None)
            del self._spans[self._starts[self.cursor] :], self._starts[self.cursor :]
            self.extend([])
        elif self.marked:
            self.post_message(self.Chosen(self, self.marked))

    def action_unpin(self) -> None:
        if self.marked and self.marked.pin:
            app_of(self).command("unpin")

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place and (line := place.y + self.scroll_offset.y) < len(self._spans):
            at = bisect_right(self._starts, line) - 1
            if self.entries[at].markable:
                self.mark(at)
                if self._one_click or event.chain > 1:
                    self.action_choose()

    def render_line(self, y: int) -> Strip:
        number, style = y + self.scroll_offset.y, self.rich_style
        if number >= len(self._spans):
            return Strip.blank(self._width, style)
        at = bisect_right(self._starts, number) - 1
        if at == self.cursor:
            style = self.get_component_rich_style("entries--marked")
        strip = Strip(self._line(self.entries[at], number, at).render(self.app.console))
        return strip.apply_style(style).crop_extend(0, self._width, style)

    def _line(self, entry: Entry, number: int, at: int) -> Text:
        if self._spans[number] == _CITATION:
            return _citation_line(entry.citation, self._width)
        gutter, line = entry.gutter, number - self._starts[at]
        if line:
            gutter = Text(" " * _indent(gutter, self._width))
        elif entry.pin and entry.pin.key in app_of(self).session.pins:
            gutter = gutter[:-1].append("★", "not dim bold")
        start, end = self._spans[number]
        text = Text.assemble(gutter, entry.body[start:end])
        if line + 1 == entry.most_lines and end < len(entry.body):  # It is cut between words.
            if text.cell_len >= self._width and " " in entry.body.plain[start:end]:
                text = text[: text.plain.rindex(" ")]
            text.append("…")
        text.truncate(self._width, overflow="ellipsis")
        is_cited_below = self._spans[number + 1 : number + 2] == [_CITATION]
        if entry.citation and not (is_cited_below or entry.body.plain[end:].strip()):
            text.append(_citation_line(entry.citation, self._width - text.cell_len))
        return text
