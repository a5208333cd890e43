"""What each command does. The command NAME of `commands.py` is the function `do_NAME` here."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual.command import CommandPalette

from engine import requests
from engine.core.errors import UserError
from engine.core.insight import Insight
from engine.core.mixed import MixedSentence
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import listed, printable
from engine.core.traces import NextTokens
from engine.core.turn import DEFAULT, FIRST, Analysis, Choice, Pin, Response
from engine.measures.classes import parsed, written
from engine.populations import registry
from engine.questions.chat import Asking
from engine.questions.openings import for_readers
from engine.questions.question import Question, for_the_texts, understand
from engine.questions.questionnaire import Questionnaire, load_questionnaire, shipped
from engine.questions.stems import GAP, as_typed
from engine.report.export import check
from engine.workflows.follow import link_of
from engine.workflows.setup import Options
from opmine_tui import preferences
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.open_session import NOTHING_ASKED, unpack_example
from opmine_tui.tui.request_queue import OPEN_SESSION
from opmine_tui.tui.screens.dialogs import (
    ChoiceScreen,
    Confirm,
    Editor,
    Page,
    Prompt,
    QuestionEditor,
)
from opmine_tui.tui.screens.evidence import InsightsScreen, ResponsesScreen
from opmine_tui.tui.screens.heat_map import HeatMapScreen
from opmine_tui.tui.screens.help import PaletteCommands, help_page
from opmine_tui.tui.screens.inspector import InspectorScreen, NextTokenScreen
from opmine_tui.tui.screens.passages import ContextScreen, PassagesScreen
from opmine_tui.tui.screens.rating import RatingScreen, SentenceRating, rating_screen, wanted_rating
from opmine_tui.tui.screens.sessions import PinsScreen, SessionsScreen, rename, rename_prompt
from opmine_tui.tui.screens.settings import DecoderScreen, PopulationsScreen
from opmine_tui.tui.screens.sources import SourcesScreen
from opmine_tui.tui.screens.summary import SummaryScreen
from opmine_tui.tui.screens.themes import theme_page
from opmine_tui.tui.widgets.discovery import ChosenTheme
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.quotations import Quotation
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries
from opmine_tui.worker.client import Worker
from opmine_tui.worker.queries import TermSearch

if TYPE_CHECKING:
    from engine.experiments.lab import Comparison
    from engine.workflows.replay import Replayed

_COPIED = 10  # With nothing marked, so many of the leading insights are copied.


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


# Asking.


def do_views(app: OpmineApp, statement: str) -> None:
    if not statement:
        raise UserError('Give a statement or a topic, as in "/views War is sometimes just."')
    app.ask(f"/views {statement}", [for_the_texts(statement)])


def do_discover(app: OpmineApp, typed: str) -> None:
    options = Options(_names(_typed_populations(typed)))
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

    def ask(edited: list[Question]) -> None:
        name = line or edited[0].text
        app.ask(name, Questionnaire(name, list(edited), populations))
        if app.input.value.strip() == line:
            app.input.clear()

    if app.setup.settings.grounding:  # The stems that will really be asked are those to edit.
        questions = list(map(for_readers, questions))
    app.push_screen(QuestionEditor(questions, ask))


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
            names = _names(populations)
            request = requests.AddPopulations(OPEN_SESSION, target, names)
            app.request(f"/add {' '.join(names)}", request)

    if typed:
        add(_typed_populations(typed))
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


# Choosing how the next question is asked.


def _names(populations: list[Population]) -> tuple[str, ...]:
    return tuple(population.name for population in populations)


def _typed_populations(typed: str) -> list[Population]:
    return registry.find_all(typed.replace(",", " ").split())


def _choose(app: OpmineApp, populations: list[Population] | None) -> None:
    if populations:
        app.use(app.setup.with_options(Options(_names(populations))), populations)
        labels = listed([population.card.label for population in populations])
        app.hint.say(f"The next question goes to {labels}. Try: What are the main themes?")


def do_populations(app: OpmineApp, typed: str) -> None:
    if typed:
        _choose(app, _typed_populations(typed))
    else:
        app.push_screen(PopulationsScreen(app.populations), partial(_choose, app))


def do_decoder(app: OpmineApp, _: str) -> None:
    def apply(settings: Settings | None) -> None:
        if settings:
            app.use(replace(app.setup, settings=settings))

    app.push_screen(DecoderScreen(app.setup.settings), apply)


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
        populations=list(_names(app.populations)),
        scorer="default" if analysis.scorer in (DEFAULT, FIRST) else analysis.scorer,
        toxicity=analysis.toxicity,
        decoding=decoding,
        classes={} if analysis.classes == Analysis().classes else analysis.classes,
    )
    app.hint.say(f"Saved as your defaults in {preferences.path()}")


# Reading what has been asked.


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


# Looking inside the models, and checking the measures.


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
    request = requests.PredictNext(stem, _names(speakers or app.populations))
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


# Keeping pins, reports and sessions.


def _marked_pin(app: OpmineApp) -> Pin:
    if not ((entry := app.marked()) and entry.pin):
        raise UserError(
            "Mark a passage, an insight or a response first: click it, or use Tab and the arrows."
        )
    return app.session.pins.get(entry.pin.key, entry.pin)


def _redraw_pins(app: OpmineApp) -> None:
    for screen in app.screen_stack:
        screen.query(Entries).refresh()
        if isinstance(screen, PinsScreen):
            screen.fill()


def do_pin(app: OpmineApp, _: str) -> None:
    def keep(note: str) -> None:
        app.session.pin(pin._replace(note=note.strip()))
        _redraw_pins(app)

    pin = _marked_pin(app)
    app.session.writer()  # It refuses the example before a note is typed.
    app.push_screen(Prompt("Pin, with a note if you like", pin.quotation, pin.note, "pin", keep))


def do_unpin(app: OpmineApp, _: str) -> None:
    def remove() -> None:
        app.session.unpin(pin)
        _redraw_pins(app)

    if (pin := _marked_pin(app)).key not in app.session.pins:
        raise UserError("That is not pinned.")
    if pin.note:
        app.push_screen(Confirm("Unpin", f"Its note goes with it: {pin.note}", "unpin", remove))
    else:
        remove()


def do_pins(app: OpmineApp, _: str) -> None:
    app.push_screen(PinsScreen())


def do_copy(app: OpmineApp, _: str) -> None:
    findings = app.board.shown.findings if app.board.shown else None
    if marked := app.marked():
        texts = [marked.copied]
    elif isinstance(app.focused, Entries) and app.focused.entries:
        texts = [entry.copied for entry in app.focused.entries]
    elif findings and findings.insights and not app.has_dialog:
        texts = [insight.text for insight in findings.insights[:_COPIED]]
    else:
        raise UserError("There is no insight to copy. Click a line to mark it, or use Tab.")
    app.copy_to_clipboard("\n".join(map(printable, texts)))
    app.notify("Copied.", timeout=2)


def do_export(app: OpmineApp, name: str) -> None:
    def export(typed: str) -> None:
        file = Path(typed.strip().strip("'\"")).expanduser().absolute()
        check(file, True, [session])
        exists = file.exists()

        def write() -> None:
            app.attempt(_write(app, session, file, overwrite=exists))

        if exists:
            app.call_later(app.show, Confirm("Replace it?", f"{file} exists.", "replace", write))
        else:
            write()

    session = app.session.path
    is_ending = name.startswith(".") and name[1:].isalpha()  # As in "/export .docx".
    if name and not is_ending:
        export(name)
    else:
        offered = session.stem + (name or ".html")
        about = "A report to hand in is .html, .docx or .md. Data is .xlsx, .csv or .jsonl."
        app.push_screen(Prompt("Export", about, offered, "write", export))


async def _write(app: OpmineApp, session: Path, file: Path, overwrite: bool) -> None:
    app.exporting.append(file)
    app.hint.say(f"Writing {file}…")
    try:
        with Worker() as worker:  # A long session would keep the shared reader busy.
            left_out = await worker.call(queries.export, session, file, overwrite)
        app.hint.say(f"Written: {file}")
        if left_out:
            app.notify(printable(for_screen(left_out)), markup=False, timeout=15)
    except UserError as error:
        app.hint.warn(for_screen(error))
    app.exporting.remove(file)


def do_sessions(app: OpmineApp, words: str) -> None:
    app.push_screen(SessionsScreen(words))


def do_rename(app: OpmineApp, name: str) -> None:
    path = app.session.writer().path
    if name:
        rename(app, path, name)
    else:
        app.push_screen(rename_prompt(app, path))


def do_new(app: OpmineApp, _: str) -> None:
    app.open_session(None)
    app.hint.suggest()


def do_example(app: OpmineApp, _: str) -> None:
    app.open_session(unpack_example(), 1)
    later = app.key_for("later")
    app.hint.say(f"A recording: {later} is its next turn. A question begins your own session.")


def do_palette(app: OpmineApp, _: str) -> None:
    app.push_screen(CommandPalette([PaletteCommands], placeholder="Search the commands"))


def do_quit(app: OpmineApp, _: str) -> None:
    app.exit()
