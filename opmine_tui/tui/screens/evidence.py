"""The insights with their evidence, and the responses behind an insight, a class or a term."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import BindingType
from textual.widgets import Input, Tab, Tabs

from engine.core.errors import Action, Remedy, UserError
from engine.core.insight import Findings, Insight, percent, under
from engine.core.progress import Notice
from engine.core.text import listed, printable
from engine.core.turn import Passage, Pin
from engine.core.views import CorpusView
from engine.report.evidence import BINS, Examples
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.screens.dialogs import Page, Tabbed
from opmine_tui.tui.screens.passages import PassagesScreen, view_evidence
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.tui.widgets.insights import claim_of
from opmine_tui.tui.widgets.responses import response_entry
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries
from opmine_tui.worker.client import Worker
from opmine_tui.worker.queries import Evidence, TermSearch

_TABS = {"turn": "This turn", "session": "Session", "stance": "Stance", "describe": "Descriptions"}
_NO_STANCE = (
    'No stance is significant. It takes a stem and its opposite, as in "I trust in | I do not '
    'trust in", and often a few hundred responses.'
)
_ATTACH = Remedy("{} puts a corpus at hand.", Action("populations attach", ("NAME", "PATH")))
_EXAMPLES = 3  # Under an insight, of each population or each side.
_MOST_RESPONSES = 1_000  # Of one population, or of all together.
_LEVELS = " ▁▂▃▄▅▆▇█"
_BIN_WIDTH, _BAR, _LABEL = 2, 16, 12


class InsightsScreen(Tabbed):
    """This lists every insight of the turn or the session, and the evidence for the marked one."""

    BINDINGS: ClassVar[list[BindingType]] = [("f4", "dismiss")]

    def __init__(self, turn: int, findings: Findings | None, key: str = "") -> None:
        """`findings` are the turn's, if they are at hand. The insight with this key is marked."""
        self._turn, self._key = turn, key
        self._lists: dict[str, tuple[list[Insight], str]] = {}  # Each tab's insights and note.
        self._requested: set[str] = set()
        if findings:
            self._keep_turn(findings)
        self.list, self.detail = Entries(id="list"), Entries(id="detail")
        tabs = Tabs(*(Tab(title, id=name) for name, title in _TABS.items()))
        keys = "← → list · Enter all its texts · p pin · c copy · Tab evidence"
        super().__init__("Insights", keys, tabs, self.list, self.detail)

    def _keep_turn(self, findings: Findings) -> None:
        self._lists["turn"] = (findings.insights[: queries.LISTED] + findings.stance, findings.note)

    @on(Tabs.TabActivated)
    def _fill(self) -> None:
        tab = self.tabs.active
        self.workers.cancel_group(self, "evidence")
        insights, note = self._lists.get(tab, ([], "Testing…"))
        source = "session" if tab == "stance" else tab
        if tab not in self._lists and source not in self._requested:
            self._requested.add(source)
            self._read(source)
        self.list.show(
            Entry(Text(f"{n:3} ", "dim"), claim_of(i, tab == "session"), Pin.of_insight(i), i)
            for n, i in enumerate(insights, 1)
        )
        self.detail.show(Entry.of_line(line, "italic") for line in note.splitlines())
        self.list.scroll_home(animate=False, immediate=True)
        self.list.mark((self.list.find(self._key) or 0) if insights else None)

    @work
    async def _read(self, tab: str) -> None:
        """Read a tab's insights from the file, so that it works while the engine is busy."""
        path, reader = app_of(self).session.path, app_of(self).reader
        filled = ("session", "stance") if tab == "session" else (tab,)
        try:
            if tab == "describe":
                found = await reader.call(queries.descriptions, path, self._turn)
                self._lists[tab] = (found, "Too few responses to describe.")
            elif tab == "turn":
                self._keep_turn(await reader.call(queries.findings, path, self._turn))
            else:
                with Worker() as worker:  # A long session would keep the shared reader busy.
                    findings = await worker.call(queries.findings, path, None)
                self._lists["session"] = (findings.insights, findings.note)
                self._lists["stance"] = (findings.stance, _NO_STANCE)
        except UserError as error:
            self._lists |= dict.fromkeys(filled, ([], for_screen(error)))
        if self.tabs.active in filled:
            self._fill()

    @on(Entries.Marked, "#list")
    def _describe(self, event: Entries.Marked) -> None:
        insight: Insight = event.entry.subject
        self.detail.show(_described(insight))
        self.detail.scroll_home(animate=False, immediate=True)
        self._add_evidence(insight)

    @work(exclusive=True, group="evidence")
    async def _add_evidence(self, insight: Insight) -> None:
        app = app_of(self)
        try:
            if insight.kind in ("view", "attention"):
                self.detail.extend(view_evidence(await self._views_behind(insight), _EXAMPLES))
            elif insight.source.of == "texts":
                self.detail.extend(_kept_quotations(insight))
            else:
                found = await app.reader.call(
                    queries.evidence, app.session.path, insight, _EXAMPLES
                )
                for part in (_plot, _responses, _passages):
                    self.detail.extend(part(found, found.sides))
        except UserError as error:
            self.detail.extend([Entry.of_line(for_screen(error), WARNING)])

    async def _views_behind(self, insight: Insight) -> list[CorpusView]:
        app = app_of(self)
        views = await app.reader.call(queries.views, app.session.path, insight.source.turns[-1])
        return [view for name in insight.populations for view in views if view.population == name]

    @on(Entries.Chosen, "#list")
    def _open(self, event: Entries.Chosen) -> None:
        insight: Insight = event.entry.subject

        async def open_passages() -> None:
            await self.app.push_screen(PassagesScreen(await self._views_behind(insight)))

        if insight.kind in ("view", "attention"):
            app_of(self).attempt(open_passages())
        elif insight.source.of == "texts":
            entries = [*_described(insight), *_kept_quotations(insight, with_alike=True)]
            self.app.push_screen(Page("The real sentences", entries, "↑ ↓ scroll · p pin · c copy"))
        else:
            self.app.push_screen(ResponsesScreen(insight))


class ResponsesScreen(Tabbed):
    """This lists the responses behind an insight, a class or a term, or all those of a question."""

    BINDINGS: ClassVar[list[BindingType]] = [("slash", "look_for")]

    def __init__(self, subject: Insight | TermSearch, population: str = "", key: str = "") -> None:
        """Open at a population's tab, with the response that has this pin's key marked."""
        self._subject, self._population, self._key = subject, population, key
        self._found: Evidence | None = None
        placeholder = "A class, a word or a phrase to look for"
        self._field = Input(printable(subject.term or ""), placeholder, compact=True)
        self.list = Entries(id="list")
        keys = "← → population · Enter sources · / find · i inspect · p pin"
        super().__init__("Responses", keys, Tabs(), self._field, self.list)

    def on_mount(self) -> None:
        self._read()

    def action_look_for(self) -> None:
        self.set_focus(self._field)

    @on(Input.Submitted)
    def _look_for(self, event: Input.Submitted) -> None:
        if self._found:
            self._subject = TermSearch(tuple(self._found.turns), event.value)
        elif isinstance(self._subject, TermSearch):
            self._subject = self._subject._replace(term=event.value)
        self.list.focus()
        self._read()

    @work(exclusive=True)
    async def _read(self) -> None:
        reader, path = app_of(self).reader, app_of(self).session.path
        self.list.show([Entry.of_line("Reading…", "dim")])
        try:
            found = await reader.call(queries.evidence, path, self._subject, _MOST_RESPONSES)
        except UserError as error:
            self.list.show([Entry.of_line(for_screen(error), WARNING)])
            return
        self._found = found
        asked = (f'"{t.question}"{under(t.settings.decoding)}' for t in found.turns.values())
        title = f"Responses to {' and '.join(dict.fromkeys(asked))}"
        if found.focus.term:
            title += f" that mention {found.focus.subject}"
        self.frame.border_title = Text(printable(title))
        names = [side.population for side in found.sides]
        wanted = names.index(self._population) + 1 if self._population in names else 0
        await self.tabs.clear()
        for at, label in enumerate(["All", *(side.label for side in found.sides)]):
            await self.tabs.add_tab(Tab(Text(printable(label)), id=f"side-{at}"))
        self.tabs.active = f"side-{wanted}"

    @on(Tabs.TabActivated)
    def _fill(self, event: Tabs.TabActivated) -> None:
        if not (found := self._found) or event.tab.id != self.tabs.active:
            return
        if at := self.active_tab:
            sides = found.sides[at - 1 : at]
        else:
            each = _MOST_RESPONSES // len(found.sides)
            sides = [replace(side, shown=side.shown[:each]) for side in found.sides]
        parts = (_plot, _passages, _responses)
        self.list.show(entry for part in parts for entry in part(found, sides))
        self.list.scroll_home(animate=False, immediate=True)
        self.list.mark(self.list.find(self._key))


def _described(insight: Insight) -> Iterator[Entry]:
    claim = claim_of(insight, names_question=True).append(f" ({insight.figures}).", "dim")
    yield Entry(Text(), claim)
    yield from (Entry.of_line(caution, WARNING) for caution in insight.cautions)
    if insight.support:
        yield Entry.of_line(" ".join(insight.support))


def _kept_quotations(insight: Insight, with_alike: bool = False) -> Iterator[Entry]:
    """Yield the sentences that are stored with an insight on real texts, or with those like it."""
    found: dict[tuple[str, str], dict[Passage, None]] = {}
    for one in (insight, *insight.also) if with_alike else (insight,):
        found.setdefault((one.populations[0], one.labels[0]), {}).update(
            dict.fromkeys(one.quotations)
        )
    for (name, label), passages in found.items():
        yield from _quoted(insight.source.turns[-1], name, label, list(passages))
    if not any(found.values()):
        yield from (BLANK, Entry.of_line("It rests on all the sentences, and quotes none.", "dim"))


def _plot(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    """Yield each population's distribution of sentiment, two lines high and all on one scale."""
    peak = max([0.01, *(share for side in sides for share in side.shape)])
    for side in sides:
        colour, heights = colour_of(side.population), [-int(-16 * s // peak) for s in side.shape]
        mean = "" if side.mean is None else f"mean {side.mean:+z.2f}"
        figures = Text(f"{side.responses:,} responses")
        if evidence.focus.term:
            filled = round(_BAR * side.share)
            share = f" {percent(side.share)}, {side.holding:,} of {side.responses:,}"
            figures = Text.assemble(("━" * filled, colour), ("─" * (_BAR - filled), "dim"), share)
        title = Text.assemble((printable(side.label), f"bold {colour}"), " ", (mean, "dim"))
        for floor, words in ((8, title), (0, figures)):
            bars = "".join(_LEVELS[max(0, min(8, top - floor))] * _BIN_WIDTH for top in heights)
            yield Entry(Text.assemble(("│", "dim"), (bars, colour), ("│ ", "dim")), words)
    half, caption = BINS * _BIN_WIDTH // 2, "sentiment"
    if evidence.focus.term:
        caption += f" where {evidence.focus.subject} is mentioned"
    yield Entry(Text(f"{'-1':<{half}}0{'+1':>{half + 1}} ", "dim"), Text(printable(caption), "dim"))


def _responses(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    """Yield the responses, with the populations taking turns."""
    labels = {
        column.name: Text(printable(column.label), colour_of(column.name))
        for turn in evidence.turns.values()
        for column in turn.columns
    }
    width = min(_LABEL, max(labels[side.population].cell_len for side in sides))
    for label in labels.values():
        label.truncate(width, overflow="ellipsis", pad=True)
    shown, holding = sum(len(side.shown) for side in sides), sum(side.holding for side in sides)
    heading = "Generated responses" if shown else "No response holds it."
    if 0 < shown < holding:
        heading += f", the first {shown:,} of {holding:,}"
    yield from (BLANK, Entry.of_line(heading, "bold"))
    for turn, response, places in filter(None, chain(*zip_longest(*(s.shown for s in sides)))):
        item = response.completion
        entry = response_entry(evidence.turns[turn], response, item.lead, places)
        if item.is_extrapolated:
            entry.body.append(" [extrapolation]", WARNING)
        yield entry._replace(gutter=Text.assemble(labels[item.cell.population], " ", entry.gutter))


def _passages(evidence: Evidence, sides: Sequence[Examples]) -> Iterator[Entry]:
    """Yield the real sentences that hold the term, or say why there are none."""
    names = {side.population for side in sides}
    quotes = [quoted for quoted in evidence.quotes if quoted.population in names]
    for population, label, passages, _ in quotes:
        yield from _quoted(max(evidence.turns), population, label, passages or ())
    if absent := [quoted.label for quoted in quotes if quoted.passages is None]:
        notice = Notice(f"No passages of {listed(absent)}.", _ATTACH)
        yield from (BLANK, Entry.of_line(for_screen(notice), "dim"))
    if silent := [quoted.label for quoted in quotes if quoted.passages == []]:
        about = " on this subject" if any(quoted.subject for quoted in quotes) else ""
        note = f"No sentence of {listed(silent)}{about} holds it."
        yield from (BLANK, Entry.of_line(note, "dim"))


def _quoted(turn: int, name: str, label: str, passages: Sequence[Passage]) -> Iterator[Entry]:
    if passages:
        yield BLANK
        yield Entry.of_line(f"Quoted from the {label} corpus", f"bold {colour_of(name)}")
    for passage in passages:
        body = Text.assemble(f"“{printable(passage.text)}” ", (printable(passage.document), "dim"))
        yield Entry(Text("▏ ", colour_of(name)), body, Pin.of_passage(turn, label, passage))
