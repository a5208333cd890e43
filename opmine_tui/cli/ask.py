"""`ask`, `survey`, `follow` and `finish`: turns without the UI."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from opmine_tui.cli import options
from opmine_tui.cli.sessions import locate

if TYPE_CHECKING:
    from engine.core.events import Event
    from engine.core.turn import Turn
    from engine.questions.questionnaire import Questionnaire
    from engine.workflows.ask import Conversation

_Turn = Annotated[int | None, Option(metavar="N", help="[default: the last]")]


def _typed(text: str) -> "Questionnaire":
    from engine.questions.question import understand
    from engine.questions.questionnaire import Questionnaire

    return Questionnaire(text, understand(text))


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
        session: options.AddedTo = None,
        seed: options.Seed = None,
        decoder: Annotated[
            str | None,
            Option(
                help="nucleus (the default), top-k, temperature, greedy, beam or stochastic-beam."
            ),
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
            list[str] | None,
            Option(
                help="sentence, none, or a text to stop at; repeat for more. [default: sentence]"
            ),
        ] = None,
        no_repeat: Annotated[
            int | None, Option(metavar="N", help="No N tokens in a row come twice.")
        ] = None,
        repetition_penalty: Annotated[
            float | None, Option(help="Above 1, tokens that have come before are less likely.")
        ] = None,
        length_penalty: Annotated[
            float | None, Option(help="For beam search: higher favours longer. [default: 1]")
        ] = None,
        knn: Annotated[
            float | None, Option(metavar="SHARE", help="Mix in the corpus's nearest contexts.")
        ] = None,
        toxicity: options.Toxicity = None,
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
        from engine.core.errors import UserError
        from engine.measures.classes import load_classes
        from opmine_tui import preferences
        from opmine_tui.asking import Options
        from opmine_tui.cli.outcome import carry_out

        asked = read(source)
        if no_analysis and (scorer or classes or toxicity):
            raise UserError(
                "--scorer, --classes and --toxicity do nothing under --no-analysis. Leave one out."
            )
        decoding = {
            "decoder": decoder,
            "top_p": top_p,
            "top_k": top_k,
            "temperature": temperature,
            "beams": beams,
            "each": each,
            "max_tokens": max_tokens,
            "min_tokens": min_tokens,
            "stop": stop or None,
            "no_repeat": no_repeat,
            "repetition_penalty": repetition_penalty,
            "length_penalty": length_penalty,
            "knn": knn,
            "seed": seed,
        }
        own = load_classes(classes) if classes else None
        chosen = Options(
            population, session, folder, scorer, own, not no_analysis, decoding, toxicity
        )
        with chosen.prepare(asked, preferences.load()) as prepared:
            again = f'The same command with --session "{prepared.session.path}" goes on from here.'
            carry_out(
                prepared.session,
                lambda survey, stopped: prepared.events(survey, once, stopped),
                (device, precision),
                as_json,
                again * once,
            )

    return command


ask = _command(
    _typed, False, "QUESTION", 'A question, a topic, the start of a sentence, or "A | opposite".'
)
survey = _command(
    _from_file, True, "QUESTIONNAIRE", "A .toml file, a .txt list, or paper, reviews or bias."
)


def follow(
    name: options.SessionName,
    words: Annotated[str, Argument(help="What leads on from each response.")] = "because",
    turn: _Turn = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Have each respondent of a turn go on from its own response."""
    _on_turn(
        locate(name, folder),
        turn,
        lambda talk, parent: talk.follow(parent, words),
        (device, precision),
        as_json,
    )


def finish(
    name: options.SessionName,
    turn: _Turn = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Draw what a stopped turn lacks."""
    _on_turn(
        locate(name, folder), turn, lambda talk, own: talk.finish(own), (device, precision), as_json
    )


def _on_turn(
    path: Path,
    number: int | None,
    work: Callable[["Conversation", "Turn"], Iterator["Event"]],
    place: tuple[str, str],
    as_json: bool,
) -> None:
    from engine.sessions.writer import SessionWriter
    from engine.workflows.ask import Conversation
    from opmine_tui.cli.outcome import carry_out

    with SessionWriter(path, create=False) as session:
        turn = session.turn(number)
        carry_out(
            session,
            lambda survey, stopped: work(Conversation(survey, session, stopped), turn),
            place,
            as_json,
            f"The same command with --turn {turn.number} goes on from here.",
        )
