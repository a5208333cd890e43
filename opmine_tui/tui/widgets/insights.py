"""The ranked insights."""

from collections.abc import Sequence

from rich.text import Text

from engine.core.insight import Findings, Insight
from engine.core.text import printable
from engine.core.turn import Pin
from opmine_tui.tui.colours import BAD, GOOD, WARNING, colour_of
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import Entries, Entry

_SHOWN, _STANCES_SHOWN = 200, 5
_VERDICTS = {
    "agree": ("corpora agree", GOOD),
    "disagree": ("corpora disagree", BAD),
    "silent": ("corpora silent", "dim"),
}
_WELCOME = (
    "Each population is a language model tuned on its texts. Type a question or the start of a "
    "sentence: all answer side by side, and their significant differences are ranked here."
)
_OFFERS = {
    "I believe in": "they each finish the sentence",
    "What do you think of women?": "a question is asked in three wordings",
    "I trust in | I do not trust in": "a stem against its opposite",
    "/example": "a recorded session, to read while the models load",
}


def claim_of(insight: Insight, named: bool = False) -> Text:
    """With each population in its colour, and its term in bold."""
    claim = Text(printable(insight.claim))
    for name, label, find in zip(
        insight.populations, insight.labels, (str.find, str.rfind), strict=False
    ):
        at = find(claim.plain, printable(label))
        claim.stylize(colour_of(name), at, at + len(label))
    claim.highlight_words([f'"{insight.term}"'], "bold")
    return Text.assemble((printable(insight.named_question) * named, "dim"), claim)


def _marks(insight: Insight) -> list[tuple[str, str]]:
    marks = [("extrapolation", WARNING)] * bool(insight.extrapolated)
    marks += [("unreplicated", WARNING)] * bool(insight.unreplicated)
    marks += [("sign flips", WARNING)] * bool(insight.flips)
    marks += [("length could explain it", WARNING)] * insight.by_length
    marks += [(f"on {insight.holds} of {insight.wordings} wordings", "dim")] * (
        insight.wordings > 1
    )
    if insight.evidence and insight.evidence.verdict in _VERDICTS:
        marks.append(_VERDICTS[insight.evidence.verdict])
    elif insight.corpus_says:
        marks.append((printable(insight.corpus_says).rstrip("."), "dim"))
    return marks + [(f"{len(insight.also)} alike", "dim")] * bool(insight.also)


def _entries(insights: Sequence[Insight], letter: str = "") -> list[Entry]:
    entries, width = [], len(f"{letter}{len(insights)}")
    for number, insight in enumerate(insights, 1):
        body = claim_of(insight).append(f" ({insight.figures})", "dim")
        for mark in _marks(insight):
            body.append(" · ", "dim").append(*mark)
        gutter = Text(f"{f'{letter}{number}':>{width}} ", "dim")
        entries.append(Entry(gutter, body, Pin.of_insight(insight), insight))
    return entries


class InsightsPanel(Entries):
    findings: Findings | None = None

    def __init__(self) -> None:
        super().__init__(one_click=True)

    def welcome(self) -> None:
        self.say(_WELCOME, "")
        self.border_title, self.border_subtitle = "Start here", "Type one, or click it"
        self.extend(
            Entry(Text("> "), Text.assemble((line, "bold"), (f"  {about}", "dim")), subject=line)
            for line, about in _OFFERS.items()
        )

    def say(self, message: str, style: str = "dim") -> None:
        self.findings, self.border_title, self.border_subtitle = None, "Insights", ""
        self.show([Entry.of_line(message, style)])

    def present(self, findings: Findings, question: str, final: bool) -> None:
        self.findings = findings
        entries = _entries(findings.stance[:_STANCES_SHOWN], "S") + _entries(
            findings.insights[:_SHOWN]
        )
        # While the turn runs, the title says that it is provisional, and the list keeps its place.
        if findings.note and (final or not entries):
            note = Entry.of_line(findings.note, "italic")
            entries.insert(0 if findings.turns[1:] else min(len(entries), _STANCES_SHOWN), note)
        self.show(entries)
        found, state = len(findings.insights), "" if final else " (provisional)"
        self.border_title = Text(printable(f'Insights{state} on "{question}"'))
        parts = [f"{found:,} significant"] * bool(found)
        parts += [f"{len(findings.stance):,} on stance"] * bool(findings.stance)
        evidence = f"{app_of(self).key_for('insights')} for evidence"
        self.border_subtitle = " · ".join([*parts, evidence]) if parts else ""
