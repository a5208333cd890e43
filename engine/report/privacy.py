"""What an export leaves out."""

from engine.evidence import shelf
from engine.evidence.copies import Copies
from engine.pins import response_key
from engine.populations.registry import is_built_in
from engine.sessions.reader import Session
from engine.turn import Response, Turn

WITHHELD = "withheld: it repeats a private corpus"


class Screen:
    """Holds back a user's own corpus, unless they have asked for `passages` or pinned the text."""

    def __init__(self, session: Session, passages: bool) -> None:
        self._passages = passages
        self._pinned = {pin.key for pin in session.pins() if pin.kind == "response"}
        self._checks: dict[int, dict[str, Copies]] = {}

    def may_quote(self, population: str) -> bool:
        return self._passages or is_built_in(population)

    def withholds(self, turn: Turn, response: Response) -> bool:
        item, copied = response.completion, response.copied
        if copied is None and not self._passages:  # The corpus may have come to hand since.
            if turn.number not in self._checks:
                own = (shelf.population_of(c) for c in turn.columns if not self.may_quote(c.name))
                self._checks = {turn.number: shelf.copy_checks(own)}
            check = self._checks[turn.number].get(item.cell.population)
            parts = ("", item.prompt + item.text) if item.prompt else (item.lead, item.text)
            copied = check(*parts) if check else False
        return bool(
            copied
            and not self.may_quote(item.cell.population)
            and response_key(response) not in self._pinned
        )
