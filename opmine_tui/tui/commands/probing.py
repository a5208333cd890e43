"""Commands that look inside the models, or check the instruments."""

from engine.core.errors import UserError
from engine.core.population import texts_of
from engine.core.turn import Response
from engine.populations import registry
from engine.questions.stems import GAP, as_typed
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.rating import RatingScreen
from opmine_tui.worker.messages import Inspect, Lab, Next

_RATED, _MOST_RATED = 20, 1_000


def do_inspect(app: OpmineApp, _: str) -> None:
    entry = app.marked()
    if not (entry and entry.pin and isinstance(entry.subject, Response)):
        raise UserError("Mark a response first: click it, or use Tab and the arrows.")
    app.desk.probe("/inspect", Inspect(app.book.path, entry.pin.turn, entry.subject.completion))


def do_next(app: OpmineApp, stem: str) -> None:
    if not (stem or app.board.view):
        raise UserError('Give a stem, as in "/next I believe in".')
    stem = as_typed(stem.strip('"“”') or app.pages.turn.stems[0].partition(GAP)[0])
    app.desk.probe(f"/next {stem}", Next(stem, app.populations))


def do_lab(app: OpmineApp, name: str) -> None:
    population = registry.find(name) if name else app.populations[0]
    texts_of(population)
    app.desk.probe(f"/lab {population.name}", Lab(population))


def do_rate(app: OpmineApp, number: str) -> None:
    if number and not (number.isdecimal() and len(number) < 5 and 0 < int(number) <= _MOST_RATED):
        raise UserError(f"Give the number to rate, from 1 to {_MOST_RATED:,}.")
    app.push_screen(RatingScreen(app.book.writer(), int(number or _RATED)))
