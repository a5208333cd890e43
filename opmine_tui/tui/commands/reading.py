"""Commands that show what has been asked."""

from engine.core.errors import UserError
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.heat import HeatScreen
from opmine_tui.tui.screens.help import help_page
from opmine_tui.tui.screens.insights import InsightsScreen
from opmine_tui.tui.screens.responses import ResponsesScreen


def do_insights(app: OpmineApp, key: str) -> None:
    """With a pin's key, that insight is marked."""
    turn, view = app.pages.turn, app.board.view
    app.push_screen(InsightsScreen(turn.number, view.findings if view else None, key))


def do_responses(app: OpmineApp, term: str) -> None:
    turn, view = app.pages.turn, app.board.view
    turns = view.findings.turns if view and view.findings else (turn.number,)
    app.push_screen(ResponsesScreen((turns, term)))


def do_map(app: OpmineApp, _: str) -> None:
    if not any(own.turn.scorer for own in app.board.history.digests.values()):
        raise UserError("The heat map needs a turn that has ended. Ask a question first.")
    app.push_screen(HeatScreen(app.board.history))


def do_history(app: OpmineApp, _: str) -> None:
    if not app.board.history.items:
        raise UserError("Nothing has been asked yet. Type a question, or see /example.")
    app.board.toggle_history()


def do_earlier(app: OpmineApp, _: str) -> None:
    if app.pages.number > 1:
        app.pages.open(app.pages.number - 1)


def do_later(app: OpmineApp, _: str) -> None:
    if app.pages.number < app.board.history.count:
        app.pages.open(app.pages.number + 1)


def do_turn(app: OpmineApp, number: str) -> None:
    if not (number.isdecimal() and len(number) < 10):
        raise UserError("Give the turn's number, as in /turn 3.")
    app.pages.open(int(number))


def do_up(app: OpmineApp, _: str) -> None:
    app.board.page(-1)


def do_down(app: OpmineApp, _: str) -> None:
    app.board.page(1)


def do_columns(app: OpmineApp, _: str) -> None:
    app.board.next_columns()


def do_help(app: OpmineApp, _: str) -> None:
    app.push_screen(help_page(app.launch.keymap))
