"""Which turn is on the board, and how the history and stored turns get on screen."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core.errors import UserError
from engine.core.events import Drafted, Stored, Tallied, TurnEnded, TurnStarted
from engine.core.turn import Choice, Turn
from opmine_tui.tui import colours
from opmine_tui.tui.view import TurnView

if TYPE_CHECKING:
    from engine.report.digests import Digest
    from opmine_tui.tui.app import OpmineApp

_DIGESTS_AT_ONCE = 10


class Pages:
    def __init__(self, app: "OpmineApp") -> None:
        self._app, self._board, self._history = app, app.board, app.board.history
        self.live: TurnView | None = None  # The latest that the engine has sent.
        self.number = 0  # Of the turn on the board, or on its way there.
        self._expected = False

    @property
    def turn(self) -> Turn:
        if not self._board.view:
            raise UserError("No turn is open yet. Type a question, or see /example.")
        return self._board.view.turn

    def target(self) -> int | None:
        """The turn that a command is about. None is whichever is last once the queue is done."""
        if self._app.desk.brings_a_turn and (self._expected or self._following):
            return None
        self._app.book.writer()
        return self.number or self.turn.number

    @property
    def _following(self) -> bool:
        return self.number in (self._history.count, self.live and self.live.turn.number)

    def switch(self, path: Path | None, number: int | None = None) -> None:
        """To another session, or with no path to an empty one."""
        app = self._app
        if not (path and app.book.holds(path)):
            if app.desk.asking:
                raise UserError("The engine is writing to this session. Wait, or cancel with Esc.")
            if path:
                app.book.open(path)
            else:
                app.book.close()
        self.reload(number or 0)

    def rename(self, path: Path, name: str) -> None:
        from engine.sessions import catalogue

        number = self.number
        if is_open := self._app.book.holds(path):
            self.switch(None)
        try:
            path = catalogue.rename(path, name)
        finally:
            if is_open:
                self.switch(path, number)
        self._app.hint.say(f"Renamed to {path}")

    def to_write(self, question: str) -> Path:
        was_example = self._app.book.is_example
        path = self._app.book.to_write(question)
        if was_example:
            self.reload(0)
        return path

    def reload(self, number: int | None = None) -> None:
        """Read the session afresh, and open this turn, or with 0 the last, or else the same."""
        app, session = self._app, self._app.book.session
        count = session.turn_count() if session else 0
        if not (self.live and self.live.running):
            self.live = None
        self.number = 0 if number == 0 else self.number
        seated = (
            session.rows("select name from populations group by 1 order by min(rowid)")
            if session
            else []
        )
        colours.seat(
            [*(row["name"] for row in seated), *(own.name for own in app.populations)], anew=True
        )
        self._history.reset(count, session.choices() if session else [])
        app.status.show_label("recorded example" * app.book.is_example)
        app.keyline.refresh()
        for group in ("digests", "turn"):
            app.workers.cancel_group(app, group)
        self._board.introduce(app.populations, opening=bool(count))
        if count:
            app.attempt(self._digest(app.book.path, range(count, 0, -1)), "digests")
            self.open(number or self.number or count)

    async def _digest(self, path: Path, numbers: range) -> None:
        for at in range(0, len(numbers), _DIGESTS_AT_ONCE):
            self._history.know(
                await asyncio.to_thread(_digests, path, numbers[at : at + _DIGESTS_AT_ONCE])
            )

    def open(self, number: int) -> None:
        if not 1 <= number <= self._history.count:
            raise UserError(f"There is no turn {number}: the last is {self._history.count}.")
        self.number, self._expected = number, False
        self._history.mark(number)
        self._app.keyline.refresh()
        self._app.workers.cancel_group(self._app, "turn")
        if self.live and self.live.turn.number == number:
            self._board.display_turn(self.live)
        else:
            self._app.attempt(self._read(self._app.book.path, number), "turn")

    async def _read(self, path: Path, number: int) -> None:
        from opmine_tui.worker import reading

        view = TurnView(*await self._app.helper.call(reading.responses, path, number))
        self._board.display_turn(view)
        view.findings = await self._app.helper.call(reading.findings, path, number)
        self._board.settle()

    def expect_turn(self) -> None:
        """The user has just asked, and so wants to see the next turn that starts."""
        self._expected = True
        if self._board.has_class("history"):
            self._board.toggle_history()

    def receive(self, event: TurnStarted | Drafted | Stored | Tallied | TurnEnded) -> None:
        if isinstance(event, TurnStarted):
            watched = self._expected or (self._following and not self._board.scrolled_away)
            self.live = TurnView(event.turn, event.earlier, is_live=True)
            colours.seat(column.name for column in event.turn.columns)
            self._history.begin(event.turn)
            if watched or self.number == event.turn.number:
                self.open(event.turn.number)
        elif self.live:
            self.live.take(event)
            if isinstance(event, TurnEnded):
                self._ended(self.live)
            elif isinstance(event, Drafted) and self._board.view is self.live:
                self._board.show_drafts()

    def _ended(self, live: TurnView) -> None:
        number = live.turn.number
        self._app.attempt(self._digest(self._app.book.path, range(number, number + 1)), "digests")
        if self._board.view is live:
            self._board.settle()

    def interrupt(self) -> None:
        """The engine could not finish the turn, if there was one."""
        if self.live and self.live.running:
            self._app.book.writer().abandon()
            self.live.turn = replace(self.live.turn, status="interrupted")
            self.reload()

    def add_choice(self, choice: Choice, show: bool) -> None:
        colours.seat(choice.answers)
        self._history.add_choice(choice)
        if show and len(self._app.screen_stack) == 1:
            self.show_choice(choice)

    def show_choice(self, choice: Choice) -> None:
        from opmine_tui.tui.screens.choice import ChoiceScreen

        self._app.push_screen(ChoiceScreen(choice))


def _digests(path: Path, numbers: range) -> list["Digest"]:
    from engine.report.digests import digest
    from engine.sessions.reader import SessionReader

    with SessionReader(path) as session:
        return [digest(session, session.turn(number)) for number in numbers]
