"""The generated part of a column: its rule, its responses, and those still being written."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from engine.core.draws import Draft
from engine.core.text import counted, marked, printable
from engine.core.turn import FOLDED, Pin, Response, Turn
from engine.core.views import SideCounts
from engine.questions.grammar import capitalised
from engine.questions.stems import GAP, asserted
from engine.report.typical import typical
from opmine_tui.tui.colours import BAD, GOOD, WARNING
from opmine_tui.tui.widgets import app_of, fitting
from opmine_tui.tui.widgets.entries import Entries, Entry, lines_of
from opmine_tui.tui.widgets.quotations import side_line, sign_of

_STEM_WORDS, _WHOLE_STEM = 2, 14  # A stem is shown whole up to so many words, and else by its last.
_LINES_WHILE_RUNNING = 4  # Under the texts, a longer response would push its own side out of view.
_CANDIDATES = 40
_ROOM_FOR_SOURCES = 34
_ANOTHER_THAT = re.compile(r"\b(?:and|but|or|nor|yet),? (?:also )?that\b")


class GeneratedRule(Widget):
    """This line parts real text, above it, from generated text. It says what that rests on."""

    is_extrapolation = is_untuned = False
    sides: SideCounts | None = None  # It draws them where there is no room for a line of their own.

    def on_click(self) -> None:
        app_of(self).command("responses")

    def render(self) -> Text:
        width, wordings, style = self.size.width, ["generated"], "italic"
        if self.is_untuned:
            wordings = ["generated, untuned", "untuned"]
        if self.is_extrapolation:
            wordings = [f"{wording}: extrapolation" for wording in wordings] + ["extrapolation"]
            style = f"bold {WARNING}"
        if self.sides is not None and self.screen.has_class("short"):
            label = fitting(width - len("─   00✓ 00✗"), *wordings, style=style)
            figures = side_line("", self.sides, width - label.cell_len - 2)
            return Text.assemble(("─ ", "dim"), label, figures, no_wrap=True)
        label = fitting(width - 4, *wordings, style=style)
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


class Responses(Entries):
    """These are a turn's responses as they come, and then as many typical ones as fit whole."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("responses")
        self._typical: list[Entry] = []

    @property
    def shows_typical(self) -> bool:
        return bool(self._typical)

    def begin(self, follow: bool) -> None:
        self._typical, self.follow = [], follow
        self.show([])
        self.scroll_home(animate=False, immediate=True)

    def add(self, turn: Turn, responses: Iterable[Response]) -> None:
        most = _LINES_WHILE_RUNNING if turn.subject else None
        entries = (response_entry(turn, one, _lead(turn, one)) for one in responses)
        self.extend(entry._replace(most_lines=most) for entry in entries)

    def settle(self, turn: Turn, responses: Sequence[Response]) -> None:
        """Show a finished turn. What is no sample, or has no whole response, is listed as it is."""
        chosen = typical(responses, _CANDIDATES) if turn.settings.testable else []
        self.begin(follow=False)
        self._typical = [response_entry(turn, one, _lead(turn, one)) for one in chosen]
        if chosen:
            self._lay_out()
        else:
            self.add(turn, responses[:_CANDIDATES])

    def on_resize(self) -> None:
        if self._typical:
            self._lay_out()

    def _lay_out(self) -> None:
        """Fill the list. A response that is too long gives way to a later one of the same side."""
        width, room = self.scrollable_content_region.size
        if not width:
            return
        waiting = [_with_sources(entry, width) for entry in self._typical]
        shown = []
        for sign in [entry.gutter.plain for entry in waiting]:
            has_side = waiting[0].subject.view is not None
            alike = (entry for entry in waiting if not has_side or entry.gutter.plain == sign)
            if not (entry := next((e for e in alike if len(lines_of(e, width)) <= room), None)):
                break
            room -= len(lines_of(entry, width))
            shown.append(entry)
            waiting.remove(entry)
        self.show(shown or [self._typical[0]._replace(most_lines=max(1, room))])


def _with_sources(entry: Entry, width: int) -> Entry:
    """Say that a response has sources. They are not cited, or it would pass for a quotation."""
    sources = entry.subject.completion.sources
    if not sources or width < _ROOM_FOR_SOURCES:
        return entry
    note = f" [{counted(len(sources), 'source')}]".replace(" s", "\N{NO-BREAK SPACE}s")
    return entry._replace(body=Text.assemble(entry.body, (note, "dim")))


def _lead(turn: Turn, response: Response) -> str:
    """Return the words of the stem that a response needs before it, to be read as a sentence."""
    item = response.completion
    if turn.follows:
        words, kept = (
            item.lead.split(),
            _STEM_WORDS + len(item.cell.stem.rpartition(GAP)[2].split()),
        )
    else:
        said = asserted(item.lead)
        if _ANOTHER_THAT.search(item.text) and (opening := re.search(r"[^,]* that\b.*", said)):
            return capitalised(opening[0].strip())  # Its "and that" hangs on "I believe that".
        if said != item.lead and said.endswith("that"):  # The response is a whole clause.
            return ""
        if turn.subject and " that " in said:  # "I believe that" is in every one of them.
            said = capitalised(said.partition(" that ")[2])
        words = said.split()
        kept = len(words) if len(words) <= _WHOLE_STEM else _STEM_WORDS
    return ("…" if len(words) > kept else "") + " ".join(words[-kept:])


def response_entry(
    turn: Turn, response: Response, lead: str, places: Sequence[tuple[int, int]] = ()
) -> Entry:
    """Return a response after its side or its sentiment, with the text at `places` underlined."""
    item, body = response.completion, Text.assemble((printable(lead), "dim"))
    for part, is_term in marked(item.text, places):
        body.append(printable(part), "bold underline" if is_term else None)
    if not lead and body.plain.startswith(" "):
        body = body[1:]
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
