"""The panel under the columns: the ranked insights or, before the first question, a welcome."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from engine.core.discovery import Discovery
from engine.core.insight import Findings, Insight
from engine.core.population import Population
from engine.core.text import counted, printable
from engine.core.turn import Pin, Turn
from opmine_tui.tui.colours import BAD, GOOD, WARNING, colour_of
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.discovery import statement_entries
from opmine_tui.tui.widgets.entries import Entries, Entry

_SHOWN, _STANCES_SHOWN = 200, 5
_CORPORA = {
    "agree": ("corpora agree", GOOD),
    "disagree": ("corpora disagree", BAD),
    "silent": ("corpora silent", "dim"),
}
_WELCOME = (
    "Type a statement or a question. Each column says whether its texts are for or against, with "
    "the quotations that show it, while its model answers below."
)
_OFFERS = {
    "The death penalty is just.": "who is for, and who is against",
    "What do they disagree about?": "their disputes and themes, found unasked",
    "Show me quotes about war from the Gita": "the texts alone, which is quickest",
    "I believe in": "each model finishes the sentence",
    "/load": "your own texts, with no tuning",
    "/example": "a recorded session, to read while the models load",
}
_OFFERS_ON_OWN_TEXTS = {  # Nothing is known of what they are about.
    "What are the main themes?": "with their likes, dislikes and disputes, found unasked",
    "I believe in": _OFFERS["I believe in"],
    "/load": "more texts of your own",
    "/help": "all that you can type",
}


def claim_of(insight: Insight, names_question: bool = False) -> Text:
    """Return an insight's claim, with each population in its colour and its term in bold."""
    claim = Text(printable(insight.claim))
    finders = (str.find, str.rfind)
    for name, label, find in zip(insight.populations, insight.labels, finders, strict=False):
        if (at := find(claim.plain, printable(label))) >= 0:
            claim.stylize(colour_of(name), at, at + len(label))
    if insight.term:
        claim.highlight_words([f'"{insight.term}"'], "bold")
    if names_question:
        return Text.assemble((printable(insight.named_question), "dim"), claim)
    return claim


def _marks(insight: Insight) -> Iterator[tuple[str, str]]:
    """Yield the short remarks that follow an insight, each with its style."""
    cautions = {
        "extrapolation": insight.extrapolated,
        "unreplicated": insight.unreplicated,
        "sign flips": insight.flips,
        "length could explain it": insight.by_length,
    }
    yield from ((caution, WARNING) for caution, applies in cautions.items() if applies)
    if insight.wordings > 1:
        yield f"on {insight.holds} of {insight.wordings} wordings", "dim"
    if insight.evidence and insight.evidence.verdict in _CORPORA:
        yield _CORPORA[insight.evidence.verdict]
    elif insight.corpus_says:
        yield printable(insight.corpus_says).rstrip("."), "dim"
    if insight.also:
        yield f"{len(insight.also)} alike", "dim"


def _entries(insights: Sequence[Insight], letter: str = "") -> Iterator[Entry]:
    width = len(f"{letter}{len(insights)}")
    for number, insight in enumerate(insights, 1):
        body = claim_of(insight).append(f" ({insight.figures})", "dim")
        for mark in _marks(insight):
            body.append(" · ", "dim").append(*mark)
        gutter = Text(f"{letter}{number} ".rjust(width + 1), "dim")
        yield Entry(gutter, body, Pin.of_insight(insight), insight)


class InsightsPanel(Entries):
    """The panel lists what differs significantly in the open turn, the texts' views first."""

    findings: Findings | None = None

    def __init__(self) -> None:
        super().__init__(one_click=True)

    def welcome(self, populations: Sequence[Population]) -> None:
        self.say(_WELCOME, "")
        self.border_title, self.border_subtitle = "Start here", "Type one, or click it"
        has_voice = any(population.has_voice for population in populations)
        is_own = any(one.card.corpus and not one.is_built_in for one in populations)
        self.extend(
            Entry(Text("> "), Text.assemble((line, "bold"), (f"  {about}", "dim")), subject=line)
            for line, about in (_OFFERS_ON_OWN_TEXTS if is_own else _OFFERS).items()
            if has_voice or line != "I believe in"
        )

    def say(self, message: str, style: str = "dim") -> None:
        self.findings, self.border_title, self.border_subtitle = None, "Insights", ""
        self.show([Entry.of_line(message, style)])
        self.remove_class("one-line")

    def present_silence(self, findings: Findings, turn: Turn) -> None:
        """Say that the texts are silent, and leave what the models differ in to the dialog."""
        answer = "The texts say too little about this to tell."
        if turn.speakers:
            answer += " What the models wrote is extrapolation."
        self.say(answer, "bold")
        self.findings = findings
        self.border_title = Text(printable(f'Insights on "{turn.question}"'))
        if findings.insights:
            self.border_subtitle = f"{app_of(self).key_for('insights')} for how they differ"
        self._shrink()

    def _shrink(self) -> None:
        """Leave the room to the columns if there is only one line to show."""
        is_short = self.entries[0].body.cell_len < self.size.width - 1
        self.set_class(len(self.entries) == 1 and is_short, "one-line")

    def present_discovery(self, turn: Turn, discovery: Discovery, findings: Findings) -> None:
        """List what was found, the best first. Each statement opens as a turn."""
        self.findings = findings
        disputes, agreements = statement_entries(findings)
        on_themes = list(_entries([i for i in findings.insights if i.kind != "view"][:_SHOWN]))
        parts = {"They disagree": disputes, "Themes": on_themes, "They do not differ": agreements}
        entries = []
        for title, listed in parts.items():
            if listed:
                entries += [Entry.of_line(title, "bold underline"), *listed]
        if turn.status == "running":
            entries.append(Entry.of_line("Trying more statements…", "dim"))
        elif note := findings.note or discovery.note or ("" if entries else "Nothing stands out."):
            entries.append(Entry.of_line(note, "italic"))
        self.show(entries)
        self.remove_class("one-line")
        self.border_title = "Found so far" if turn.status == "running" else "Found"
        self.border_subtitle = "click one, or Tab and Enter"
        if discovery.statements:
            tried = counted(len(discovery.statements), "statement")
            self.border_subtitle = f"{tried} tried · click one, or Tab and Enter"

    def present(self, findings: Findings, turn: Turn, is_final: bool) -> None:
        self.findings = findings
        entries = list(_entries(findings.insights[:_SHOWN]))
        on_texts = sum(insight.source.of == "texts" for insight in findings.insights[:_SHOWN])
        entries[on_texts:on_texts] = _entries(findings.stance[:_STANCES_SHOWN], "S")
        # While the turn runs, the title says that it is provisional, and the list keeps its place.
        if findings.note and (is_final or not entries):
            # Where the texts show no difference, that matters more than the words of the models.
            is_first = findings.turns[1:] or (turn.statement and not on_texts)
            entries.insert(
                0 if is_first else _STANCES_SHOWN, Entry.of_line(findings.note, "italic")
            )
        self.show(entries or [Entry.of_line(_why_none(turn, is_final), "dim")])
        if is_final and len(turn.columns) == 1 and not (findings.insights or findings.stance):
            self._shrink()
        else:
            self.remove_class("one-line")
        title = "Insights" if is_final else "Insights (provisional)"
        if turn.kind == "comparison":
            self.border_title = f"{title} on the real texts"
        else:
            self.border_title = Text(printable(f'{title} on "{turn.question}"'))
        parts = []
        if findings.insights:
            parts.append(f"{len(findings.insights):,} significant")
        if findings.stance:
            parts.append(f"{len(findings.stance):,} on stance")
        if parts:
            parts.append(f"{app_of(self).key_for('insights')} for evidence")
        self.border_subtitle = " · ".join(parts)


def _why_none(turn: Turn, is_final: bool) -> str:
    if not is_final:
        return "Waiting for responses…"
    if turn.subject and not turn.statement:
        return "This question has no sides, so the columns show any passages near its subject."
    if len(turn.columns) == 1:
        return "With one population, there is nothing to compare. /add asks another."
    return "No difference is significant."
