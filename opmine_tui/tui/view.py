"""What the UI holds of one turn."""

from collections import Counter, deque
from collections.abc import Iterable

from engine.core.draws import Draft
from engine.core.events import SHOWN, Drafted, Stored, Tallied, TurnEnded
from engine.core.insight import Findings
from engine.core.turn import Response, Turn


class TurnView:
    def __init__(self, turn: Turn, responses: Iterable[Response], is_live: bool = False) -> None:
        self.turn, self.is_live = turn, is_live
        self.latest: dict[str, deque[Response]] = {
            c.name: deque(maxlen=SHOWN) for c in turn.columns
        }
        self.counts: Counter[str] = Counter()  # Of all that have been through `latest`.
        self.drafts: list[Draft] = []
        self.findings: Findings | None = None
        self._add(responses)

    @property
    def running(self) -> bool:
        return self.is_live and self.turn.status == "running"

    def take(self, event: Drafted | Stored | Tallied | TurnEnded) -> None:
        match event:
            case Drafted(drafts):
                self.drafts = drafts
            case Stored(responses):
                self._add(responses)
            case Tallied(findings):
                self.findings = findings
            case TurnEnded(turn, findings):
                self.turn, self.findings = turn, findings

    def _add(self, responses: Iterable[Response]) -> None:
        for response in responses:
            name = response.completion.cell.population
            self.latest[name].append(response)
            self.counts[name] += 1
