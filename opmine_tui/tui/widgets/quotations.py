"""How a corpus's view is drawn: its verdict, its bar and counts, and its quotations.

A side is always shown by a sign or a word as well as by its colour.
"""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from rich.text import Text

from engine.core.text import counted, printable
from engine.core.turn import Passage, Pin
from engine.core.views import CorpusView, ReadPassage, SideCounts, Standing, View
from engine.questions.grammar import is_negated, tag
from opmine_tui.tui.colours import BAD, GOOD, WARNING
from opmine_tui.tui.widgets.entries import Entries, Entry, lines_of

SIGNS: dict[View, str] = {"for": "✓", "against": "✗", "neither": "·"}
SIDE_STYLES: dict[View, str] = {"for": GOOD, "against": BAD, "neither": "dim"}
_VERDICT_STYLES = {"for": GOOD, "against": BAD, "divided": WARNING}
_NO_SIDE = "no side"  # A corpus can say much of a topic, and be neither for it nor against it.
_CLAUSE = re.compile(r"[,;:.?!] (?:and )?| that (?=we |the |it |they )")
_WORDY = 34  # With so many cells, the counts are in words and not in signs.
_LONGEST_BAR = 40
_MOST = 24  # No column is tall enough for more quotations.
_ENOUGH_CELLS = 150  # A quotation gets about so many before the next one gets any.
_FEWEST_CELLS = 60
_STAND_INS = 6  # Where a side's best passage is too long, one of the next few may take its place.
_FEWEST_LINES = 3  # Of a quotation that is cut short, with its citation.


class Quotation(NamedTuple):
    """This is a passage on screen, with the view that it is part of."""

    view: CorpusView
    passage: ReadPassage


def lacks_a_verdict(view: CorpusView) -> bool:
    """Say whether too few passages take a side, or the question has no sides to take."""
    return not view.standing or view.standing.verdict == "silent"


def verdict_of(view: CorpusView) -> str | None:
    """Return a corpus's verdict. A question with no sides has none, unless nothing is said."""
    if view.is_silent:
        return "silent"
    if not view.standing:
        return None
    return _NO_SIDE if lacks_a_verdict(view) else view.standing.verdict


def verdict_text(verdict: str | None) -> Text:
    if not verdict:
        return Text()
    return Text.assemble((verdict.upper(), f"bold {_VERDICT_STYLES.get(verdict, 'dim')}"))


def sign_of(side: View) -> Text:
    """Return the gutter of a text that takes this side."""
    return Text(f"{SIGNS[side]} ", SIDE_STYLES[side])


def side_bar(counts: SideCounts, width: int) -> Text:
    """Draw the shares of the two sides, among the texts that take one. Any text gets a cell."""
    if not counts.taken or width < 2:
        return Text("·" * width, "dim")
    cells = round(width * counts.in_favour / counts.taken)
    if counts.in_favour and counts.against:
        cells = max(1, min(width - 1, cells))
    return Text.assemble(("▇" * cells, GOOD), ("▒" * (width - cells), BAD))


def side_line(label: str, counts: SideCounts, width: int, has_bar: bool = True) -> Text:
    """Return a line such as "texts ▇▇▇▇▒ 19 for 4 against", as wide as is asked."""
    if width >= _WORDY:
        figures = f" {counts.in_favour:>3,} for", f" {counts.against:>2,} against"
    else:
        figures = f" {counts.in_favour:>2,}✓", f" {counts.against:>2,}✗"
    room = max(0, min(_LONGEST_BAR, width - len(label) - 1 - sum(map(len, figures))))
    return Text.assemble(
        (f"{label} ", "dim"),
        side_bar(counts if has_bar else SideCounts(), room) if room > 1 else " " * room,
        (figures[0], GOOD if counts.in_favour else "dim"),
        (figures[1], BAD if counts.against else "dim"),
    )


def short_bases(standing: Standing) -> list[str]:
    """Return what a verdict rests on, in ever fewer words."""
    units = standing.units
    if standing.verdict == "silent" or not standing.interval:
        if not (read := sum(standing.passages)):
            return ["no passage is on the subject", "nothing on it"]
        return [f"too few of {counted(read, 'passage')} take a side", "too few take a side"]
    low, high = standing.interval
    interval = f"{100 * low:.0f}–{high:.0%}"
    share, among = f"{standing.share:.0%} for", counted(units.taken, standing.unit)
    return [f"{among}: {share}, 95% CI {interval}", f"{share}, CI {interval}", f"CI {interval} for"]


def passage_entry(view: CorpusView, passage: ReadPassage, gutter: Text | None = None) -> Entry:
    """Return a passage in quotation marks, over its citation. It can be opened and pinned."""
    match = passage.match
    return Entry(
        sign_of(passage.view) if gutter is None else gutter,
        Text(f"“{printable(match.text)}”"),
        Pin.of_passage(view.turn, view.label, Passage(match.source, match.text)),
        Quotation(view, passage),
        citation=printable(match.source),
    )


def in_proportion(view: CorpusView) -> list[ReadPassage]:
    """Return each side's clearest passage, and then the rest in proportion to the sides' sizes.

    If the sides took turns all the way down, three passages against forty would look like half.
    """
    sides = view.featured()
    placed = [(at / len(side), passage) for side in sides for at, passage in enumerate(side)]
    placed.sort(key=lambda entry: entry[0])
    return [passage for _, passage in placed[:_MOST]]


def share_lines(needs: Sequence[int], enough: int, height: int, least: int = 1) -> list[int]:
    """Share a column's lines among the first quotations, given how many lines each needs.

    It shows as many as can have `enough`, or `least` of them if they can be cut to fit.
    """
    shares: list[int] = []
    for need in needs:
        if sum(shares) + min(need, enough) > height:
            break
        shares.append(min(need, enough))
    if len(shares) < least:
        count = max(1, min(least, height // _FEWEST_LINES))
        shares = [min(need, height // count) for need in needs[:count]]
    while sum(shares) < height and (short := [n for n, got in enumerate(shares) if got < needs[n]]):
        shares[min(short, key=shares.__getitem__)] += 1
    if len(shares) < len(needs) and height - sum(shares) >= _FEWEST_LINES:
        shares.append(height - sum(shares))
    return shares


class Quotations(Entries):
    """These are a corpus's clearest passages, cut to fit with no scrolling."""

    def __init__(self) -> None:
        super().__init__()
        self._candidates: list[Entry] = []
        self._sides = 1
        self._note: list[Entry] = []  # It stands above them.

    def quote(self, view: CorpusView, is_whole: bool) -> None:
        if not view.standing or (is_whole and lacks_a_verdict(view)):
            nearest = view.quotations(_MOST)  # They show no verdict, so they get no side.
            self._candidates = [passage_entry(view, p, sign_of("neither")) for p in nearest]
            self._sides = 1
        else:
            passages = in_proportion(view)
            self._candidates = [passage_entry(view, passage) for passage in passages]
            self._sides = max(1, len({passage.view for passage in passages}))
        self._note = []
        if is_whole and view.is_silent:
            note = (
                "Too little on it. Nearest:"
                if self._candidates
                else "The texts do not speak of it."
            )
            self._note = [Entry.of_line(note, "italic")]
        self._lay_out()

    def say(self, note: str) -> None:
        self._candidates, self._note = [], [Entry.of_line(note, "dim")] if note else []
        self._lay_out()

    def on_resize(self) -> None:
        if self._candidates:
            self._lay_out()

    def _lay_out(self) -> None:
        width, height = self.size
        height -= sum(len(lines_of(entry, max(2, width))) for entry in self._note)
        if not width or height < 2 or not self._candidates:
            self.show(self._note)
            return
        # Two quotations that are cut too short to be understood are worse than one.
        sides = self._sides if height // 2 > _FEWEST_CELLS / width else 1
        candidates = _whole_first(self._candidates, sides, width, height)
        needs = [len(lines_of(entry, width)) for entry in candidates]
        enough = max(_FEWEST_LINES, _ENOUGH_CELLS // width + 1, *needs[:sides])
        shares = share_lines(needs, enough, height, sides)
        quoted = (
            _excerpt(entry, lines - 1, width) if lines < need else entry
            for entry, lines, need in zip(candidates, shares, needs, strict=False)
        )
        self.show([*self._note, *quoted])


def _excerpt(entry: Entry, lines: int, width: int) -> Entry:
    """Cut a quotation to some lines. If they would miss the subject, begin at its clause."""
    text, subject = entry.body.plain, entry.subject.view.subject
    words = [word for word in re.findall(r"\w{3,}", subject.query) if tag(word)[0] in "NJ"]
    key = re.search("|".join(rf"\b{re.escape(word[:5])}\w*" for word in words) or "$", text, re.I)
    shown = lines_of(entry._replace(most_lines=lines, citation=""), width)[-1][1]
    if key and key[0] and key.end() > shown:
        starts = [clause.end() for clause in _CLAUSE.finditer(text, 0, key.start())]
        # A denial that was left out would turn the quotation into its opposite.
        if starts and not is_negated(text[: starts[-1]]):
            text = f"“…{text[starts[-1] :]}"
    cut = entry._replace(body=Text(text))
    return cut if len(lines_of(cut, width)) <= lines + 1 else cut._replace(most_lines=lines)


def _whole_first(entries: list[Entry], sides: int, width: int, height: int) -> list[Entry]:
    """Lead with a passage of each side, and choose among its best so that all can stand whole."""
    choices = [
        [entry for entry in entries if entry.gutter.plain == first.gutter.plain][:_STAND_INS]
        for first in entries[:sides]
    ]

    def overflow(leading: tuple[Entry, ...]) -> tuple[int, int]:
        lines = sum(len(lines_of(entry, width)) for entry in leading)
        return max(0, lines - height), sum(map(entries.index, leading))

    leading = min(product(*choices), key=overflow)
    return [*leading, *(entry for entry in entries if entry not in leading)]
