"""The commands that show what has been asked, and what a chosen line opens."""

from engine.core.errors import UserError
from engine.core.insight import Insight
from engine.core.turn import Choice, Pin, Response
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.open_session import NOTHING_ASKED
from opmine_tui.tui.screens.dialogs import ChoiceScreen
from opmine_tui.tui.screens.evidence import InsightsScreen, ResponsesScreen
from opmine_tui.tui.screens.heat_map import HeatMapScreen
from opmine_tui.tui.screens.help import help_page
from opmine_tui.tui.screens.passages import ContextScreen, PassagesScreen
from opmine_tui.tui.screens.sources import SourcesScreen
from opmine_tui.tui.screens.summary import SummaryScreen
from opmine_tui.tui.screens.themes import theme_page
from opmine_tui.tui.widgets.discovery import ChosenTheme
from opmine_tui.tui.widgets.quotations import Quotation
from opmine_tui.worker.queries import TermSearch


def open_subject(app: OpmineApp, subject: object, pin: Pin | None = None) -> None:
    """Open what a chosen line is about. A dialog opens its own insights."""
    if isinstance(subject, Quotation):
        app.push_screen(ContextScreen(subject))
    elif isinstance(subject, Response) and pin and subject.completion.sources:
        if not isinstance(app.screen, SourcesScreen):
            app.push_screen(SourcesScreen(pin.turn, subject))
    elif app.has_dialog:
        return
    elif isinstance(subject, int):  # It is a statement that a discovery has found.
        app.turns.open(subject)
    elif isinstance(subject, ChosenTheme):
        app.push_screen(theme_page(subject))
    elif isinstance(subject, Choice):
        app.push_screen(ChoiceScreen(subject))
    elif isinstance(subject, Insight):
        turn, discovery = app.turns.turn, app.turns.shown.discovery
        themes = discovery.themes if discovery else ()
        if discovery and (theme := next((t for t in themes if t.name == subject.term), None)):
            chosen = ChosenTheme(turn.number, discovery, theme, subject.populations[0])
            app.push_screen(theme_page(chosen, subject))
        else:
            do_insights(app, Pin.of_insight(subject).key)
    elif isinstance(subject, Response) and pin:
        name = subject.completion.cell.population
        app.push_screen(ResponsesScreen(TermSearch((pin.turn,)), name, pin.key))
    elif isinstance(subject, str):  # It is a line that the welcome offers.
        app.input.value = subject
        app.input.focus()
        app.submit()


def do_passages(app: OpmineApp, population: str) -> None:
    shown = app.turns.shown
    if not shown.turn.subject:
        raise UserError("This turn did not ask the texts. Type a statement, a question or a topic.")
    if not shown.views:
        raise UserError("This turn has read no passages yet.")
    if not population and (entry := app.marked()) and isinstance(entry.subject, Quotation):
        population = entry.subject.view.population
    app.push_screen(PassagesScreen(shown.views_in_order, population.lower(), shown.being_read))


def do_summary(app: OpmineApp, _: str) -> None:
    if not app.board.history.count:
        raise UserError(NOTHING_ASKED)
    app.push_screen(SummaryScreen())


def do_insights(app: OpmineApp, key: str) -> None:
    """List the insights. With a pin's key, that one is marked."""
    shown = app.turns.shown
    app.push_screen(InsightsScreen(shown.turn.number, shown.findings, key))


def do_responses(app: OpmineApp, term: str) -> None:
    shown = app.turns.shown
    if not shown.turn.speakers:
        raise UserError("No model answered in this turn, so it has no responses.")
    turns = shown.findings.turns if shown.findings else (shown.turn.number,)
    app.push_screen(ResponsesScreen(TermSearch(turns, term)))


def do_map(app: OpmineApp, _: str) -> None:
    history = app.board.history
    digests = [history.digests[number] for number in sorted(history.digests)]
    views = [view for number in sorted(history.views) for view in history.views[number].values()]
    app.push_screen(HeatMapScreen(digests, views))


def do_history(app: OpmineApp, _: str) -> None:
    if not app.board.history.items:
        raise UserError(NOTHING_ASKED)
    app.board.toggle_history()


def do_earlier(app: OpmineApp, _: str) -> None:
    if app.turns.number > 1:
        app.turns.open(app.turns.number - 1)


def do_later(app: OpmineApp, _: str) -> None:
    if app.turns.number < app.board.history.count:
        app.turns.open(app.turns.number + 1)


def do_turn(app: OpmineApp, number: str) -> None:
    if not (number.isdecimal() and len(number) < 10):
        raise UserError("Give the turn's number, as in /turn 3.")
    app.turns.open(int(number))


def do_up(app: OpmineApp, _: str) -> None:
    app.board.page(-1)


def do_down(app: OpmineApp, _: str) -> None:
    app.board.page(1)


def do_columns(app: OpmineApp, _: str) -> None:
    app.board.next_columns()


def do_help(app: OpmineApp, _: str) -> None:
    app.push_screen(help_page(app.launch.keymap))
