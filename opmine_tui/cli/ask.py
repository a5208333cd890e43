"""`ask` and `survey`: turns without the UI. They differ only in where the questions come from."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from engine.progress import Notice
from opmine_tui.cli import options

if TYPE_CHECKING:
    from engine.questions.questionnaire import Questionnaire


def _typed(text: str) -> "Questionnaire":
    from engine.questions.question import questions_for
    from engine.questions.questionnaire import Questionnaire

    return Questionnaire(text, questions_for(text))


def _from_file(name: str) -> "Questionnaire":
    from engine.questions.questionnaire import load_questionnaire

    return load_questionnaire(name)


def _command(
    read: Callable[[str], "Questionnaire"], once: bool, metavar: str, about: str
) -> Callable[..., None]:
    def command(
        source: Annotated[str, Argument(metavar=metavar, help=about)],
        population: options.Populations = None,
        each: options.Each = None,
        session: Annotated[
            str | None, Option(help="A session to add to; it is made if need be.")
        ] = None,
        seed: options.Seed = None,
        decoder: Annotated[
            str | None,
            Option(help="nucleus, top-k, temperature, greedy or beam. [default: nucleus]"),
        ] = None,
        top_p: Annotated[float | None, Option(help="[default for nucleus: 0.95]")] = None,
        top_k: Annotated[int | None, Option(help="[default for top-k: 50]")] = None,
        temperature: Annotated[
            float | None, Option(help="0 means greedy. [default for temperature: 0.9]")
        ] = None,
        beams: Annotated[int | None, Option(help="[default for beam: 4]")] = None,
        max_tokens: Annotated[int | None, Option(help="[default: 64]")] = None,
        min_tokens: Annotated[int | None, Option(help="[default: 0]")] = None,
        stop: Annotated[
            str | None, Option(help="sentence, none, or the text to stop at. [default: sentence]")
        ] = None,
        scorer: options.Scorer = None,
        classes: options.Classes = None,
        no_analysis: Annotated[
            bool, Option("--no-analysis", help="Skip sentiment, keywords, classes and insights.")
        ] = False,
        as_json: options.Json = False,
        device: options.Device = "auto",
        precision: options.Precision = "auto",
        folder: options.Folder = None,
    ) -> None:
        from engine import paths
        from engine.analysis.classes import checked, choose_analysis, load_classes
        from engine.decoding.settings import Settings
        from engine.errors import UserError
        from engine.populations import registry
        from engine.sessions import files
        from engine.sessions.writer import SessionWriter
        from engine.survey import Survey
        from opmine_tui.cli import outcome
        from opmine_tui.cli.output import progress_display, say

        asked = read(source)
        populations = registry.find_all(population or asked.populations or registry.DEFAULTS)
        settings = Settings.choose(
            decoder,
            top_p=top_p,
            top_k=top_k,
            temperature=temperature,
            beams=beams,
            each=each,
            max_tokens=max_tokens,
            min_tokens=min_tokens,
            stop=stop,
            seed=seed,
        )
        if no_analysis and (scorer or classes):
            raise UserError("--scorer and --classes do nothing under --no-analysis. Leave one out.")
        own = None if asked.classes is None else checked(asked.classes, source)
        own = load_classes(classes) if classes else own
        home = paths.sessions_folder(folder)
        path = (
            files.claim_name(home, asked.name) if session is None else files.locate(session, home)
        )
        with SessionWriter(path) as writer:
            if (last := writer.last_turn()) and seed is None:
                settings = settings.model_copy(update={"seed": last.settings.seed})
            analysis = None if no_analysis else choose_analysis(scorer, own, last)
            answered = []
            with progress_display() as report:
                survey = Survey(device, precision, report)
                survey.prepare(populations, analysis)
                with _interruption() as stopped:
                    for number, question in enumerate(asked.questions, 1):
                        report(Notice("Asking: " + " · ".join(f'"{s}"' for s in question.stems)))
                        total = len(asked.questions)
                        task = f"Question {number} of {total}" if total > 1 else "Answering"
                        answered.append(
                            survey.answer(
                                writer,
                                question,
                                populations,
                                settings,
                                task,
                                analysis,
                                stopped.is_set,
                                once,
                            )
                        )
                        if stopped.is_set():
                            break
            whole = len(answered) == len(asked.questions) and answered[-1][0].status == "complete"
            outcome.show(writer, answered, whole, as_json)
        say(f"Session saved: {path}")
        if not whole:
            if once:
                say(f'The same command with --session "{path}" goes on from here.')
            raise typer.Exit(130)

    return command


ask = _command(
    _typed, False, "QUESTION", 'A question, a topic, the start of a sentence, or "A | opposite".'
)
survey = _command(_from_file, True, "QUESTIONNAIRE", 'A TOML file, or "paper".')


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl+C ends the turn as Esc does in the UI, keeping what has finished."""
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
