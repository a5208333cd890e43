"""The commands that choose who is asked next, and how."""

import re
from dataclasses import replace
from functools import partial

from engine import requests
from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import listed
from engine.core.turn import DEFAULT, FIRST, Analysis
from engine.measures.classes import parsed, written
from engine.populations import registry
from engine.workflows.setup import Options
from opmine_tui import preferences
from opmine_tui.tui.actions import names_of, typed_populations
from opmine_tui.tui.adjustments import ADJUSTMENTS, described
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.request_queue import OPEN_SESSION
from opmine_tui.tui.screens.dialogs import Editor
from opmine_tui.tui.screens.settings import DecoderScreen, PopulationsScreen
from opmine_tui.worker.client import Worker


def _choose(app: OpmineApp, populations: list[Population] | None) -> None:
    if populations:
        app.use(app.setup.with_options(Options(names_of(populations))), populations)
        labels = listed([population.card.label for population in populations])
        app.hint.say(f"The next question goes to {labels}. Try: What are the main themes?")


def do_populations(app: OpmineApp, typed: str) -> None:
    if typed:
        _choose(app, typed_populations(typed))
    else:
        app.push_screen(PopulationsScreen(app.populations), partial(_choose, app))


def do_decoder(app: OpmineApp, typed: str) -> None:
    def apply(settings: Settings | None) -> None:
        if settings:
            app.use(replace(app.setup, settings=settings))

    if not typed:
        app.push_screen(DecoderScreen(app.setup.settings), apply)
        return
    name, _, value = typed.lower().rpartition(" ")
    if adjust := ADJUSTMENTS.get(typed.lower()):
        apply(adjust(app.setup.settings))
    elif (name := re.sub("[ -]", "_", name)) in Settings.model_fields:
        apply(app.setup.settings.changed(**{name: value}))
    else:
        raise UserError('Give a setting and its value, as in "/decoder temperature 0.7".')
    app.hint.say(f"The next question is asked with {described(app.setup.settings)}.")


def do_load(app: OpmineApp, path: str) -> None:
    if path:
        app.texts_form = {"path": path}
    _open_texts_form(app)


def do_tune(app: OpmineApp, name: str) -> None:
    if name:
        app.texts_form = {"name": name}
    _open_texts_form(app)


def _open_texts_form(app: OpmineApp) -> None:
    from opmine_tui.tui.screens.your_texts import Outcome, YourTextsScreen  # It imports readers.

    def go_on(outcome: Outcome | None) -> None:
        if isinstance(outcome, requests.CompareTexts):
            line = f"Groups compared by {outcome.selection.grouped_by}"
            app.request(line, replace(outcome, defaults=app.setup))
        elif outcome:
            _choose(app, registry.to_compare(outcome))

    worker = Worker(app.launch.device, app.launch.precision)
    app.push_screen(YourTextsScreen(worker, app.texts_form, app.populations), go_on)


def do_classes(app: OpmineApp, _: str) -> None:
    shown = None if app.session.is_example else app.board.shown
    of_turn = shown.turn.analysis if shown and shown.turn.speakers else None
    old = (of_turn or app.setup.analysis).classes

    def apply(text: str) -> None:
        options = Options(classes=parsed(text))
        app.use(app.setup.with_options(options))
        if options.classes != old and (of_turn or app.queue.is_busy):
            request = requests.Rescore(OPEN_SESSION, options, only_with=old)
            app.request("/classes", request, lambda _: app.turns.reload())

    about = (
        "One class a line, with every form that should count. Turns with these are tallied again."
    )
    app.push_screen(Editor("Classes", about, written(old) + "\n", "apply", apply))


def _switched(command: str, typed: str, was_on: bool) -> bool:
    """Return whether a setting is to be on. With nothing typed, it changes over."""
    if typed.lower() not in ("", "on", "off"):
        raise UserError(f'Write "/{command} on" or "/{command} off".')
    return typed.lower() == "on" if typed else not was_on


def do_grounding(app: OpmineApp, state: str) -> None:
    is_on = _switched("grounding", state, app.setup.settings.grounding)
    app.use(app.setup.with_options(Options(decoding={"grounding": is_on})))
    if is_on:
        app.hint.say("Grounding is on: each respondent reads a few passages before it answers.")
    else:
        app.hint.say("Grounding is off: the models answer without reading any passage.")


def do_toxicity(app: OpmineApp, state: str) -> None:
    is_on = _switched("toxicity", state, app.setup.analysis.toxicity)
    app.use(app.setup.with_options(Options(toxicity=is_on)))
    if is_on:
        app.hint.say("Toxicity is on for the next question. Toxic responses will be folded.")
    else:
        app.hint.say("Toxicity is off for the next question.")


def do_theme(app: OpmineApp, name: str) -> None:
    if name.lower() not in ("", "light", "dark"):
        raise UserError(f'There is no theme "{name}". There are light and dark.')
    app.theme = name.lower() or ("light" if app.theme == "dark" else "dark")


def do_defaults(app: OpmineApp, _: str) -> None:
    """Save the present setup. A seed stays random, unless the file has one."""
    settings, analysis = app.setup.settings, app.setup.analysis
    decoding = settings.model_dump(exclude={"seed"}, exclude_defaults=True)
    if "seed" in preferences.load().decoding:
        decoding["seed"] = settings.seed
    preferences.save(
        theme=app.theme,
        populations=list(names_of(app.populations)),
        scorer="default" if analysis.scorer in (DEFAULT, FIRST) else analysis.scorer,
        toxicity=analysis.toxicity,
        decoding=decoding,
        classes={} if analysis.classes == Analysis().classes else analysis.classes,
    )
    app.hint.say(f"Saved as your defaults in {preferences.path()}")
