"""Which turn is on the board, and how running turns, stored turns and the history get there."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.core.discovery import Discovered
from engine.core.errors import UserError
from engine.core.events import Compared, Drafted, TurnEnded, TurnEvent, TurnStarted, Viewed
from engine.core.turn import Choice, Turn
from opmine_tui.tui import colours
from opmine_tui.tui.open_session import OpenSession, ShownTurn
from opmine_tui.tui.widgets.board import Board
from opmine_tui.worker.client import Worker

if TYPE_CHECKING:
    from engine.report.digests import Digest

_DIGESTS_AT_ONCE = 10

# It runs a task in the background, in a named group that can be cancelled.
Attempt = Callable[[Coroutine[Any, Any, None], str], None]


class TurnNavigator:
    """The navigator moves the board between the turns of the open session."""

    def __init__(
        self,
        board: Board,
        session: OpenSession,
        reader: Worker,
        attempt: Attempt,
        on_move: Callable[[], None],
    ) -> None:
        """`reader` reads stored turns. `on_move` is called when another turn or session opens."""
        self._board, self._history, self._session = board, board.history, session
        self._reader, self._attempt, self._on_move = reader, attempt, on_move
        self.live: ShownTurn | None = None  # The latest turn that the engine has sent.
        self.number = 0  # Of the turn that is on the board, or on its way there.
        self._expects_a_turn = False
        self._discovering: ShownTurn | None = None  # It runs on while the turns that it finds come.
        self.opened_from = 0  # The discovery from whose list the open turn was chosen, if any.

    @property
    def shown(self) -> ShownTurn:
        if not self._board.shown:
            raise UserError("No turn is open yet. Type a question, or see /example.")
        return self._board.shown

    @property
    def turn(self) -> Turn:
        return self.shown.turn

    @property
    def follows_the_engine(self) -> bool:
        """Whether the user is at the end of the conversation, or has just asked a question."""
        return self._expects_a_turn or self._is_at_the_end

    @property
    def _is_at_the_end(self) -> bool:
        return self.number in (self._history.count, self.live and self.live.turn.number)

    def reload(self, number: int | None = None) -> None:
        """Read the session afresh. Open this turn, or with 0 the last, or with None the same."""
        session = self._session.reader
        count = session.turn_count() if session else 0
        if not (self.live and self.live.is_running):
            self.live = None
        if not (self._discovering and self._discovering.is_running):
            self._discovering = None
        if number == 0:
            self.number = 0
        sql = "select name from populations group by 1 order by min(rowid)"
        asked = [row["name"] for row in session.rows(sql)] if session else []
        upcoming = [population.name for population in self._board.upcoming]
        colours.seat([*asked, *upcoming], anew=True)
        self._history.reset(count, session.choices() if session else [])
        self._cancel("history", "turn")
        self._board.introduce(is_opening=bool(count))
        if count:
            self.open(min(count, number or self.number or count))
            self._attempt(self._fill_history(range(count, 0, -1)), "history")
        self._on_move()

    def open(self, number: int) -> None:
        if not 1 <= number <= self._history.count:
            raise UserError(f"There is no turn {number}: the last is {self._history.count}.")
        discovery = self._board.shown.discovery if self._board.shown else None
        self.opened_from = self.number if discovery and number in discovery.turns else 0
        self.number, self._expects_a_turn = number, False
        self._history.mark(number)
        self._cancel("turn")
        at_hand = (shown for shown in (self.live, self._discovering) if shown)
        if shown := next((shown for shown in at_hand if shown.turn.number == number), None):
            self._board.display_turn(shown)
        else:
            self._attempt(self._read_turn(number), "turn")
        self._on_move()

    def expect_turn(self) -> None:
        """Note that the user has just asked, and so wants to see the next turn that starts."""
        self._expects_a_turn = True
        if self._board.shows_history:
            self._board.toggle_history()

    def receive(self, event: TurnEvent | Choice | Compared | Discovered) -> None:
        """Show an event of the request that the engine is carrying out."""
        if isinstance(event, Choice):
            colours.seat(event.answers)
            self._history.add_choice(event)
        elif isinstance(event, Compared):
            self.live = None
            if self._begin(event.turn):
                self.open(event.turn.number)
        elif isinstance(event, Discovered):
            self._take_discovery(event)
        elif isinstance(event, TurnStarted):
            is_watched = self._begin(event.turn)
            self.live = ShownTurn(event.turn, event.earlier, is_live=True)
            if is_watched and not (self._discovering and self._discovering.is_running):
                self.open(event.turn.number)
        elif self.live:
            self.live.take(event)
            if isinstance(event, TurnEnded):
                self._attempt(self._fill_history([event.turn.number]), "history")
            if self._board.shown is self.live:
                if isinstance(event, Drafted):
                    self._board.show_drafts()
                elif isinstance(event, Viewed | TurnEnded):
                    self._board.settle()

    def _take_discovery(self, event: Discovered) -> None:
        """Show more of a discovery. The board stays on it while the turns that it finds come."""
        shown = self._discovering
        if not (shown and shown.turn.number == event.turn.number):
            shown = self._discovering = ShownTurn(event.turn, (), event.discovery, is_live=True)
        is_new = shown.findings is None
        shown.turn, shown.discovery = event.turn, event.discovery
        shown.take_findings(event.findings)
        is_watched = self._begin(event.turn)
        if is_new and is_watched:
            self.open(event.turn.number)
        elif self._board.shown is shown:
            self._board.settle()

    def interrupt(self) -> None:
        """Mark the running turns, if there are any, as ones that the engine could not finish."""
        running = [shown for shown in (self.live, self._discovering) if shown and shown.is_running]
        for shown in running:
            shown.turn = replace(shown.turn, status="interrupted")
        if running:
            self._session.writer().abandon()
            self.reload()

    def _begin(self, turn: Turn) -> bool:
        """Put a turn in the history, and say whether the board should move to it."""
        is_following = self._is_at_the_end and not self._board.is_scrolled_away
        colours.seat(column.name for column in turn.columns)
        self._history.begin(turn)
        return self._expects_a_turn or is_following or self.number == turn.number

    def _cancel(self, *groups: str) -> None:
        app = self._board.app
        for group in groups:
            app.workers.cancel_group(app, group)

    async def _read_turn(self, number: int) -> None:
        from opmine_tui.worker import queries

        path = self._session.path
        shown = ShownTurn(*await self._reader.call(queries.stored_turn, path, number))
        self._board.display_turn(shown)
        self._on_move()
        shown.take_findings(await self._reader.call(queries.findings, path, number))
        self._board.settle()

    async def _fill_history(self, numbers: Sequence[int]) -> None:
        from opmine_tui.worker import queries

        path = self._session.path
        for start in range(0, len(numbers), _DIGESTS_AT_ONCE):
            batch = numbers[start : start + _DIGESTS_AT_ONCE]
            digests = await asyncio.to_thread(_digests, path, batch)
            self._history.add_digests(digests)
            if read := [digest.turn.number for digest in digests if digest.turn.subject]:
                self._history.add_views(await self._reader.call(queries.verdicts, path, read))


def _digests(path: Path, numbers: Sequence[int]) -> list["Digest"]:
    from engine.report.digests import digest
    from engine.sessions.reader import SessionReader

    with SessionReader(path) as session:
        return [digest(session, session.turn(number)) for number in numbers]
