"""The commands that look inside the models, and check the measures."""

from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from engine import requests
from engine.core.errors import UserError
from engine.core.mixed import MixedSentence
from engine.core.traces import NextTokens
from engine.core.turn import Response
from engine.populations import registry
from engine.questions.stems import GAP, as_typed
from opmine_tui.tui.actions import names_of
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.screens.inspector import InspectorScreen, NextTokenScreen
from opmine_tui.tui.screens.rating import RatingScreen, SentenceRating, rating_screen, wanted_rating
from opmine_tui.tui.widgets.entries import Entry

if TYPE_CHECKING:
    from engine.experiments.lab import Comparison
    from engine.workflows.replay import Replayed


def do_rate(app: OpmineApp, argument: str) -> None:
    session, (kind, count, name) = app.session.writer(), wanted_rating(argument)
    if kind != "sentences":
        has_statement = bool(app.board.shown and app.board.shown.turn.statement)
        app.push_screen(rating_screen(session, kind, count, passages_first=has_statement))
        return
    from engine.populations.corpora import tuning_texts

    def show(sample: list[MixedSentence]) -> None:
        app.show(RatingScreen(SentenceRating(app.session.writer(), sample)))

    population = registry.find(name) if name else app.populations[0]
    tuning_texts(population)  # It refuses at once a population whose texts are not at hand.
    request = requests.MixSentences(population.name, app.setup.settings, count)
    app.request(f"/rate {argument}", request, show)


def do_inspect(app: OpmineApp, _: str) -> None:
    entry = app.marked()
    if not (entry and entry.pin and isinstance(entry.subject, Response)):
        raise UserError("Mark a response first: click it, or use Tab and the arrows.")
    session = requests.SessionRef(app.session.path)
    request = requests.Inspect(session, entry.pin.turn, entry.subject.completion)
    app.request("/inspect", request, lambda trace: app.show(InspectorScreen(trace)))


def do_next(app: OpmineApp, stem: str) -> None:
    def show(found: NextTokens) -> None:
        if isinstance(app.screen, NextTokenScreen):
            app.screen.show(found)
        else:
            app.show(NextTokenScreen(found, app.setup.settings, partial(app.command, "next")))

    stems = app.board.shown.turn.stems if app.board.shown else ()
    if not (stem or stems):
        raise UserError('Give a stem, as in "/next I believe in".')
    stem = as_typed(stem.strip('"“”') or stems[0].partition(GAP)[0])
    speakers = [population for population in app.populations if population.has_voice]
    request = requests.PredictNext(stem, names_of(speakers or app.populations))
    app.request(f"/next {stem}", request, show)


def do_lab(app: OpmineApp, name: str) -> None:
    def show(comparison: "Comparison") -> None:
        from engine.experiments.lab import comparison_notes, comparison_table

        rows = [Entry(Text(row), Text()) for row in comparison_table(comparison)]  # Never wrapped.
        app.show(Page("The decoders", [*rows, *map(Entry.of_line, comparison_notes(comparison))]))

    from engine.populations.corpora import tuning_texts

    population = registry.find(name) if name else app.populations[0]
    tuning_texts(population)  # It refuses at once a population whose texts are not at hand.
    app.request(f"/lab {population.name}", requests.CompareDecoders(population.name), show)


def do_replay(app: OpmineApp, _: str) -> None:
    def show(replayed: list["Replayed"]) -> None:
        from engine.workflows.replay import verdict

        ending = "It was cancelled." if app.queue.was_cancelled else verdict(replayed)
        lines = [ending, "", *(question.text for question in replayed)]
        app.show(Page("Replay", map(Entry.of_line, lines)))

    app.request("/replay", requests.Replay(requests.SessionRef(app.session.writer().path)), show)
