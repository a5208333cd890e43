"""The commands that put a question to the engine, or stop one."""

from dataclasses import replace

from engine import requests
from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import listed
from engine.questions.chat import Asking
from engine.questions.openings import stems_about
from engine.questions.question import Question, for_the_texts, understand
from engine.questions.questionnaire import Questionnaire, load_questionnaire, shipped
from engine.workflows.follow import link_of
from engine.workflows.setup import Options
from opmine_tui.tui.actions import names_of, typed_populations
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.request_queue import OPEN_SESSION
from opmine_tui.tui.screens.dialogs import Prompt, QuestionEditor
from opmine_tui.tui.screens.settings import DecoderScreen, PopulationsScreen


def do_views(app: OpmineApp, statement: str) -> None:
    if not statement:
        raise UserError('Give a statement or a topic, as in "/views War is sometimes just."')
    app.ask(f"/views {statement}", [for_the_texts(statement)])


def do_discover(app: OpmineApp, typed: str) -> None:
    options = Options(names_of(typed_populations(typed)))
    line = "/discover" if typed else "What do they disagree about?"
    app.request(f"{line} {typed}".strip(), requests.Discover(OPEN_SESSION, options, app.setup))


def do_stems(app: OpmineApp, line: str) -> None:
    """Edit the question that is given, or that is typed, or else the open turn's."""
    typed = app.input.value.strip()
    populations: list[str] = []
    if not line and (not typed.startswith("/") or typed.lower().startswith("/views ")):
        line = typed
    if line.lower().startswith("/views "):
        questions = [for_the_texts(line.partition(" ")[2])]
    elif line:
        meaning = app.chat.listener.glance(line)
        if not isinstance(meaning, Asking):
            meaning = Asking(understand(line))
        questions = [asked for asked in meaning.questions if isinstance(asked, Question)]
        populations = list(meaning.populations)
        if not questions:
            raise UserError("A closed question's stem is asked as typed. Edit it in the line.")
        if questions[1:] and not questions[1].opposes:
            raise UserError("That is several questions. Edit them one at a time.")
    else:
        turn = app.board.shown.turn if app.board.shown else None
        if not turn or turn.follows or turn.kind != "question":
            raise UserError("Type a question first, and then edit its statement and its stems.")
        questions = [Question(turn.question, turn.stems, subject=turn.subject)]
        if turn.subject and turn.statement and turn.stems == stems_about(turn.subject):
            # They were made from the statement, and must follow it if it is edited.
            questions = [replace(questions[0], stems=Question.stating(turn.statement).stems)]

    def ask(edited: list[Question]) -> None:
        name = line or edited[0].text
        app.ask(name, Questionnaire(name, list(edited), populations))
        if app.input.value.strip() == line:
            app.input.clear()

    app.push_screen(QuestionEditor(questions, ask, app.setup.settings.grounding))


def do_follow(app: OpmineApp, words: str) -> None:
    app.request(f"/follow {link_of(words)}", requests.FollowUp(OPEN_SESSION, app.target(), words))


def do_more(app: OpmineApp, number: str) -> None:
    each = Settings.choose(each=number.replace(",", "") or None).each
    request = requests.AskAgain(OPEN_SESSION, app.target(), {"each": each})
    app.request(f"/more {number}".strip(), request)


def do_again(app: OpmineApp, decoder: str) -> None:
    target = app.target()

    def ask(settings: Settings | None) -> None:
        if settings:
            app.request("/again", requests.AskAgain(OPEN_SESSION, target, settings))

    if decoder:
        changes = {"decoder": Settings.choose(decoder).decoder}
        app.request(f"/again {decoder}", requests.AskAgain(OPEN_SESSION, target, changes))
    else:
        settings = app.turns.turn.settings if target else app.setup.settings
        app.push_screen(DecoderScreen(settings), ask)


def do_add(app: OpmineApp, typed: str) -> None:
    target = app.target()

    def add(populations: list[Population] | None) -> None:
        if populations:
            names = names_of(populations)
            request = requests.AddPopulations(OPEN_SESSION, target, names)
            app.request(f"/add {' '.join(names)}", request)

    if typed:
        add(typed_populations(typed))
    else:
        app.push_screen(PopulationsScreen([], "Add to this turn"), add)


def do_finish(app: OpmineApp, _: str) -> None:
    app.request("/finish", requests.Finish(OPEN_SESSION, app.target()))


def do_choose(app: OpmineApp, rest: str) -> None:
    app.ask(f"/choose {rest}", understand(f"/choose {rest}"))


def do_survey(app: OpmineApp, name: str) -> None:
    def run(typed: str) -> None:
        app.ask(f"/survey {typed}", load_questionnaire(typed.strip().strip("'\"")), resumes=True)

    if name:
        run(name)
    else:
        about = f"A .toml file, a .txt file of one question a line, or one of {listed(shipped())}."
        app.push_screen(Prompt("Questionnaire", about, "", "ask", run))


def do_cancel(app: OpmineApp, _: str) -> None:
    if app.board.shows_history:
        app.board.toggle_history()
    elif app.turns.opened_from:
        app.turns.open(app.turns.opened_from)
    elif taken := app.queue.cancel():
        app.input.hand_back(taken.line)
        app.hint.say("Taken off the queue.")
        app.show_queue()


def do_restart(app: OpmineApp, _: str) -> None:
    if not app.queue.is_stopped:
        raise UserError("The engine is running, and needs no restart.")
    app.hint.say("")
    app.start_engine()
