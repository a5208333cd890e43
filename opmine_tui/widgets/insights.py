"""The ranked insights."""

from collections.abc import Sequence

from rich.text import Text

from engine.insights.findings import Findings
from engine.text import printable
from engine.turn import Column
from opmine_tui.colours import colour_of
from opmine_tui.widgets.entries import Entries, Entry

_SHOWN = 200
_WELCOME = (
    "The models continue what you type, and significant differences between them are ranked here. "
    "Each response has its sentiment beside it, from -1 to +1. In a tally, ▲ and ▼ mark a class "
    "that is significantly above or below the base. Tab moves to a panel, to scroll it."
)


class InsightsPanel(Entries):
    def __init__(self) -> None:
        super().__init__(follow=False)
        self.say(_WELCOME)

    def say(self, message: str) -> None:
        self.border_title, self.border_subtitle = "Insights", ""
        self.show([Entry(Text(), Text(printable(message), "dim"))])

    def present(self, findings: Findings, columns: Sequence[Column], final: bool) -> None:
        labels = {column.name: printable(column.label) for column in columns}
        note = Entry(Text(), Text(printable(findings.note), "italic"))
        # While the turn runs, the title says that it is provisional, and the list keeps its place.
        entries = [note] if findings.note and (final or not findings.insights) else []
        width = len(str(min(_SHOWN, len(findings.insights))))
        for number, insight in enumerate(findings.insights[:_SHOWN], 1):
            claim = Text(printable(insight.claim))
            above, below = insight.populations
            at = claim.plain.rfind(labels[below] + (" (" if insight.term is None else " in "))
            claim.stylize(colour_of(above), 0, len(labels[above]))
            claim.stylize(colour_of(below), at, at + len(labels[below]))
            claim.highlight_words([f'"{insight.term}"'], "bold")
            claim.append(f" ({insight.figures})", "dim")
            entries.append(Entry(Text(f"{number:>{width}} ", "dim"), claim))
        self.show(entries)
        found = len(findings.insights)
        self.border_title = "Insights" if final else "Insights (provisional)"
        cut = f"top {_SHOWN} of " * (found > _SHOWN)
        self.border_subtitle = f"{cut}{found:,} significant" if found else ""
