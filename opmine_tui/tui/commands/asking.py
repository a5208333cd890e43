"""Commands that put work to the engine."""

import re

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import listed
from engine.measures.classes import checked, choose_analysis
from engine.populations import registry
from engine.questions.question import Question, understand
from engine.questions.questionnaire import load_questionnaire, shipped
from engine.workflows.follow import link_of
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.dialogs import Editor, Prompt
from opmine_tui.tui.screens.populations import PopulationsScreen
from opmine_tui.tui.screens.settings import SettingsScreen
from opmine_tui.worker.messages import Add, Again, Ask, Finish, Follow

_AGAINST = re.compile(r"^\s*against:?\s*$", re.I | re.M)


def do_follow(app: OpmineApp, words: str) -> None:
    app.desk.submit(f"/follow {link_of(words)}", Follow(app.pages.target(), words))


def do_more(app: OpmineApp, number: str) -> None:
    each = Settings.choose(each=number.replace(",", "") or None).each
    app.desk.submit(f"/more {number}".strip(), Again(app.pages.target(), {"each": each}))


def do_again(app: OpmineApp, decoder: str) -> None:
    target = app.pages.target()

    def ask(settings: Settings | None) -> None:
        if settings:
            app.desk.submit("/again", Again(target, settings))

    if decoder:
        app.desk.submit(
            f"/again {decoder}", Again(target, {"decoder": Settings.choose(decoder).decoder})
        )
    else:
        app.push_screen(SettingsScreen(app.pages.turn.settings if target else app.settings), ask)


def do_add(app: OpmineApp, names: str) -> None:
    target = app.pages.target()

    def add(populations: list[Population] | None) -> None:
        if populations:
            line = " ".join(["/add", *(population.name for population in populations)])
            app.desk.submit(line, Add(target, populations))

    if names:
        add(registry.find_all(names.replace(",", " ").split()))
    else:
        app.push_screen(PopulationsScreen([], "Add to this turn"), add)


def do_finish(app: OpmineApp, _: str) -> None:
    app.desk.submit("/finish", Finish(app.pages.target()))


def do_stems(app: OpmineApp, line: str) -> None:
    """Of what is given, or of what is typed, or else of the open turn's question."""
    if not (line := line or app.input.value.strip() * (not app.input.value.startswith("/"))):
        if not app.board.view or (turn := app.pages.turn).follows:
            raise UserError("Type a question first, and then edit its stems.")
        questions = [Question(turn.question, turn.stems)]
    elif not (questions := [own for own in understand(line) if isinstance(own, Question)]):
        raise UserError("A closed question's stem is asked as typed. Edit it in the line.")

    def ask(text: str) -> None:
        halves = ([s for s in half.splitlines() if s.strip()] for half in _AGAINST.split(text, 1))
        names = [question.text for question in questions] + [""]
        first, *rest = map(Question.worded, names, halves)
        asked = [first, *(second.against(first) for second in rest)]
        app.desk.submit(
            line or first.text, Ask(list(asked), app.populations, app.settings, app.analysis)
        )
        if app.input.value.strip() == line:
            app.input.clear()

    text = "\nagainst\n".join("\n".join(question.stems) for question in questions)
    about = "One stem a line. The models continue each as typed, and their responses are pooled."
    app.push_screen(Editor(f"Stems of “{questions[0].text}”", about, text, "ask", ask))


def do_choose(app: OpmineApp, rest: str) -> None:
    line = f"/choose {rest}"
    app.desk.submit(line, Ask(understand(line), app.populations, app.settings, app.analysis))


def do_survey(app: OpmineApp, name: str) -> None:
    def run(typed: str) -> None:
        asked = load_questionnaire(typed.strip().strip("'\""))
        own = None if asked.classes is None else checked(asked.classes, f"{asked.file}, [classes]")
        populations = registry.find_all(asked.populations) if asked.populations else app.populations
        analysis = choose_analysis(None, own, app.analysis, asked.toxicity)
        app.desk.submit(
            f"/survey {typed}", Ask(asked.questions, populations, app.settings, analysis, True)
        )

    if name:
        run(name)
    else:
        about = f"A .toml file, a .txt file of one question a line, or one of {listed(shipped())}."
        app.push_screen(Prompt("Questionnaire", about, "", "ask", run))


def do_cancel(app: OpmineApp, _: str) -> None:
    if app.board.has_class("history"):
        app.board.toggle_history()
    else:
        app.desk.cancel()


def do_restart(app: OpmineApp, _: str) -> None:
    if not app.desk.dead:
        raise UserError("The engine is running, and needs no restart.")
    app.desk.start()
