"""Does what a line of conversation means, and says beforehand what that would be."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core.errors import UserError
from engine.core.text import listed
from engine.populations import registry
from engine.questions.chat import Asking, Listener, Order, Reply
from engine.questions.questionnaire import Questionnaire
from engine.workflows.chat import listener
from opmine_tui.tui.commands import COMMANDS
from opmine_tui.tui.open_session import ShownTurn

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp

# These orders have no slash command of their own.
_ABOUT = {
    "describe": "says who they are",
    "drop": "leaves them out of the questions to come",
    "use": "asks only them from now on",
}


class Chat:
    """The chat remembers whom the last question named, and which line it has doubted."""

    def __init__(self, app: "OpmineApp") -> None:
        self._app = app
        self.addressed: tuple[str, ...] = ()
        self._doubted = ""

    @property
    def listener(self) -> Listener:
        return listener([one.name for one in self._app.populations], self.addressed)

    @property
    def _settled_turn(self) -> ShownTurn | None:
        """The open turn, unless another is on its way, which a line would then be about."""
        return None if self._app.queue.brings_a_turn else self._app.board.shown

    def respond(self, line: str) -> str:
        """Act on a line. Return another for the input to offer in its place, if there is one."""
        meaning = self.listener.hear(line)
        if isinstance(meaning, Reply):
            self._app.hint.say(meaning.text)
        elif isinstance(meaning, Order):
            self._obey(meaning)
        elif meaning.doubt and line != self._doubted:
            self._doubted = line
            self._app.hint.say(f"{meaning.doubt} Enter asks that, and ↑ brings back your own.")
            return meaning.doubt.line
        else:
            self._ask(line, meaning)
        return ""

    def _ask(self, line: str, meaning: Asking) -> None:
        self.addressed = meaning.populations
        asked = Questionnaire(line, meaning.questions, list(meaning.populations))
        order = meaning.then
        self._app.ask(line, asked, then=partial(self._obey_afterwards, order) if order else None)

    def _obey_afterwards(self, order: Order, _session: Path) -> None:
        if not self._app.queue.was_cancelled:
            self._app.command(order.command, order.argument)

    def _obey(self, order: Order) -> None:
        app, names, shown = self._app, order.populations, self._settled_turn
        has_only_texts = shown and shown.views and not shown.turn.speakers
        if order.command == "describe":
            cards = [population.card for population in registry.find_all(names)]
            about = " ".join(f"{card.label}: {card.about}" for card in cards)
            app.hint.say(f"{about} Try: {cards[0].label}, what do you think of war?")
        elif order.command in ("use", "drop"):
            self._choose(names, is_kept=order.command == "use")
        elif order.command == "add":
            self._add(names or tuple(population.name for population in app.populations))
        elif order.command in ("more", "follow") and has_only_texts:
            app.do("passages")  # Where only the texts answered, they are the reasons and the rest.
        elif order.command == "passages":
            app.do("passages", names[0] if names else "")
        elif order.command == "discover":
            app.do("discover", " ".join(names))
        elif order.command == "cancel" and not app.queue.is_busy:
            app.hint.say("Nothing is running.")
        else:
            app.do(order.command, order.argument)

    def _choose(self, names: tuple[str, ...], is_kept: bool) -> None:
        chosen = [population.name for population in registry.find_all(names)]
        if not is_kept:
            chosen = [one.name for one in self._app.populations if one.name not in chosen]
        if not chosen:
            raise UserError("That would leave nobody to ask. Add another population first.")
        self._app.do("populations", " ".join(chosen))

    def _add(self, names: tuple[str, ...]) -> None:
        """Put the open question to them. If they have answered it, show what they said."""
        app, shown = self._app, self._settled_turn
        wanted = [population.name for population in registry.find_all(names)]
        is_open = shown and shown.turn.kind == "question" and not app.session.is_example
        if not (is_open or app.queue.brings_a_turn):
            app.do("populations", " ".join([*(one.name for one in app.populations), *wanted]))
        elif shown and set(wanted) <= set(shown.latest):
            if wanted[0] in shown.views:
                app.do("passages", wanted[0])
            else:
                app.do("responses")
        else:
            self.addressed = self.addressed and tuple(dict.fromkeys([*self.addressed, *wanted]))
            app.do("add", " ".join(wanted))


def about(order: Order) -> str:
    """Say in a few words what an order does."""
    if order.command == "follow":
        return "follows up: each respondent goes on from its own response"
    what = _ABOUT.get(order.command) or f"/{order.command}: {COMMANDS[order.command].about}"
    return f"{labels_of(order.populations)} · {what}" if order.populations else what


def labels_of(names: tuple[str, ...]) -> str:
    return listed([population.card.label for population in registry.find_all(names)])
