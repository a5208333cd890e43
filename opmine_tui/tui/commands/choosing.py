"""Commands that set how the next question is asked."""

from dataclasses import replace

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.turn import DEFAULT, FIRST, Analysis
from engine.measures.classes import parsed, written
from engine.populations.registry import to_compare
from opmine_tui import preferences
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.dialogs import Editor
from opmine_tui.tui.screens.populations import PopulationsScreen
from opmine_tui.tui.screens.settings import SettingsScreen
from opmine_tui.worker.messages import Retally


def do_decoder(app: OpmineApp, _: str) -> None:
    def apply(settings: Settings | None) -> None:
        app.use(settings=settings)

    app.push_screen(SettingsScreen(app.settings), apply)


def do_populations(app: OpmineApp, _: str) -> None:
    app.push_screen(PopulationsScreen(app.populations), lambda chosen: _choose(app, chosen))


def do_tune(app: OpmineApp, _: str) -> None:
    from opmine_tui.tui.screens.tuning import TuningScreen

    screen = TuningScreen(app.launch.device, app.analysis)
    app.push_screen(screen, lambda made: _choose(app, to_compare(made or [])))


def _choose(app: OpmineApp, populations: list[Population] | None) -> None:
    if populations:
        app.use(populations=populations)
        labels = ", ".join(population.card.label for population in populations)
        app.hint.say(f"The next question goes to {labels}.")


def do_classes(app: OpmineApp, _: str) -> None:
    own = app.board.view.turn.analysis if app.board.view and not app.book.is_example else None
    old = (own or app.analysis).classes

    def apply(text: str) -> None:
        new = parsed(text)
        app.analysis = replace(app.analysis, classes=new)
        if new != old and (own or app.desk.busy):
            app.desk.submit("/classes", Retally(old, new))

    about = (
        "One class a line, with every form that should count. Turns with these are tallied again."
    )
    app.push_screen(Editor("Classes", about, written(old) + "\n", "apply", apply))


def do_toxicity(app: OpmineApp, state: str) -> None:
    if state.lower() not in ("", "on", "off"):
        raise UserError('Write "/toxicity on" or "/toxicity off".')
    on = state.lower() == "on" if state else not app.analysis.toxicity
    app.analysis = replace(app.analysis, toxicity=on)
    app.use()
    folded = " Toxic responses will be folded, and counted." * on
    app.hint.say(f"Toxicity is {'on' if on else 'off'} for the next question.{folded}")


def do_theme(app: OpmineApp, name: str) -> None:
    if name.lower() not in ("", "light", "dark"):
        raise UserError(f'There is no theme "{name}". There are light and dark.')
    app.theme = name.lower() or ("light" if app.theme == "dark" else "dark")


def do_defaults(app: OpmineApp, _: str) -> None:
    """A seed stays random, unless the file has one."""
    decoding = app.settings.model_dump(exclude={"seed"}, exclude_defaults=True)
    if "seed" in preferences.load().decoding:
        decoding["seed"] = app.settings.seed
    preferences.save(
        theme=app.theme,
        populations=[population.name for population in app.populations],
        scorer="default" if app.analysis.scorer in (DEFAULT, FIRST) else app.analysis.scorer,
        toxicity=app.analysis.toxicity,
        decoding=decoding,
        classes={} if app.analysis.classes == Analysis().classes else app.analysis.classes,
    )
    app.hint.say(f"Saved as your defaults in {preferences.path()}")
