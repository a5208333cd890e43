"""A scrolling list of wrapped entries that draws only the lines on screen."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

_WORD = re.compile(r"[^ ]+")
_NARROW = 28  # Below this width, a hanging indent would cost too much of each line.


class Entry(NamedTuple):
    gutter: Text
    body: Text

    @classmethod
    def of_line(cls, line: str) -> "Entry":
        """A line of a command's output, with its indent kept."""
        body = line.lstrip(" ")
        return cls(Text(" " * (len(line) - len(body))), Text(body))


def wrap(text: str, first: int, rest: int) -> Iterator[tuple[int, int]]:
    """The start and end of each line, given the width in cells of the first line and the rest."""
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


class Entries(ScrollView, can_focus=True):
    LIMIT = 2_000

    def __init__(self, follow: bool, id: str | None = None) -> None:
        """With `follow`, new entries stay in view unless the reader has scrolled away."""
        super().__init__(id=id)
        self._follow = follow
        self._at_end = True
        self.entries: list[Entry] = []
        self._lines: list[tuple[Text, Text, int, int]] = []  # Gutter, body, start, end.
        self._width = 0

    def show(self, entries: Iterable[Entry]) -> None:
        self.entries, self._lines = [], []
        self.extend(entries)

    def extend(self, entries: Iterable[Entry]) -> None:
        at_end = self._at_end or not self._lines
        new = list(entries)
        self.entries += new
        if len(self.entries) > self.LIMIT:
            self.entries = new = self.entries[-self.LIMIT // 2 :]
            self._lines = []
        if self._width:
            for entry in new:
                self._lay_out(entry)
        self.virtual_size = Size(self._width, len(self._lines))
        if self._follow and at_end:
            self.scroll_end(animate=False, immediate=True, x_axis=False, force=True)
            self._at_end = True
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_end = new_value >= self.max_scroll_y

    def _lay_out(self, entry: Entry) -> None:
        gutter, body = entry
        indent = Text(" " * (len(gutter) if self._width >= _NARROW else min(1, len(gutter))))
        first, rest = (max(2, self._width - len(margin)) for margin in (gutter, indent))
        for number, span in enumerate(wrap(body.plain, first, rest)):
            self._lines.append((indent if number else gutter, body, *span))

    def on_resize(self) -> None:
        if (width := self.scrollable_content_region.width) != self._width:
            self._width = width
            self.show(self.entries)
        else:
            self.extend([])  # The end may have moved out of view.

    def render_line(self, y: int) -> Strip:
        number = y + self.scroll_offset.y
        if number >= len(self._lines):
            return Strip.blank(self._width, self.rich_style)
        gutter, body, start, end = self._lines[number]
        line = Text.assemble(gutter, body[start:end])
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.crop_extend(0, self._width, self.rich_style)
