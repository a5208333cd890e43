"""The commands that add turns to a session: ask, survey, views, choose, follow and finish."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.cli.output import outcome_of, print_blocks, print_json, print_lines, print_outcome
from opmine_tui.display import say

if TYPE_CHECKING:
    from engine.questions.questionnaire import Questionnaire
    from engine.requests import SessionRef

_Turn = Annotated[int | None, Option(metavar="N", help="[default: the last]")]


def _typed(text: str) -> "Questionnaire":
    """Return a questionnaire with no questions yet, since `chat` finds what the line asks."""
    from engine.questions.questionnaire import Questionnaire

    return Questionnaire(text, [])


def _print_summary(session: "SessionRef", as_json: bool) -> None:
    from engine.report.recap import recap
    from engine.service import locate
    from engine.sessions.reader import SessionReader

    with SessionReader(locate(session)) as reader:
        points = recap(reader)
    if as_json:
        print_json([point._asdict() for point in points])
    else:
        print_lines(f"{p.turn}. {p.question} — {' '.join(p.sentences)}" for p in points)


def _from_file(name: str) -> "Questionnaire":
    from engine.questions.questionnaire import load_questionnaire

    return load_questionnaire(name)


def _command(
    read: Callable[[str], "Questionnaire"], resumes: bool, metavar: str, about: str
) -> Callable[..., None]:
    """Make `ask` or `survey`, which differ only in their first argument and in resuming."""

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
            float | None,
            Option(
                help="0 means greedy. [default for temperature: 0.9; for grounded nucleus: 0.6]"
            ),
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
        grounding: Annotated[
            bool | None,
            Option(
                "--grounding/--no-grounding",
                help="Have each respondent read a few real passages first. [default: on]",
            ),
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
        from engine.requests import Ask, SessionRef
        from engine.workflows.setup import Options
        from opmine_tui import chat, preferences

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
            "grounding": grounding,
            "seed": seed,
        }
        chosen = Options(
            tuple(population or ()), decoding, scorer, options.classes_in(classes), toxicity
        )
        request = Ask(
            SessionRef(session, folder),
            asked,
            chosen,
            preferences.load().setup(),
            resumes=resumes,
            is_analysed=not no_analysis,
        )
        meant = request if asked.questions else chat.request_for(source, request, say)
        if not meant:
            return _print_summary(request.session, as_json)
        outcome = outcome_of(meant, device, precision)
        again = f'The same command with --session "{outcome.session}" goes on from here.'
        print_outcome(outcome, as_json, again if resumes else "")

    return command


ask = _command(
    _typed, False, "QUESTION", "A statement, a question, a topic, or the start of a sentence."
)
survey = _command(
    _from_file, True, "QUESTIONNAIRE", "A .toml file, a .txt list, or the name of a built-in one."
)


def views(
    statements: Annotated[
        list[str],
        Argument(metavar="STATEMENT...", help="A statement or a topic, each in its own quotes."),
    ],
    population: options.Populations = None,
    session: options.AddedTo = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Say who is for each statement and who is against, with quotations. No model answers."""
    from engine.questions.question import for_the_texts
    from engine.questions.questionnaire import Questionnaire
    from engine.requests import Ask, SessionRef
    from engine.workflows.setup import Options
    from opmine_tui import preferences

    asked = Questionnaire(statements[0], list(dict.fromkeys(map(for_the_texts, statements))))
    chosen, defaults = Options(tuple(population or ())), preferences.load().setup()
    request = Ask(SessionRef(session, folder), asked, chosen, defaults)
    print_outcome(outcome_of(request, device, precision), as_json)


def choose(
    stem: Annotated[str, Argument(help="The start of a sentence, asked as typed.")],
    choices: Annotated[
        list[str], Argument(metavar="OPTION...", help="Two or more ways to go on, of any length.")
    ],
    population: options.Populations = None,
    session: options.AddedTo = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    folder: options.Folder = None,
) -> None:
    """Give each population's exact probabilities over some options, with no sampling."""
    from engine.questions.question import closed_question
    from engine.questions.questionnaire import Questionnaire
    from engine.report import data, terminal
    from engine.requests import Ask, SessionRef
    from engine.workflows.setup import Options
    from opmine_tui import preferences

    asked = Questionnaire(stem, [closed_question(stem, choices)])
    chosen, defaults = Options(tuple(population or ())), preferences.load().setup()
    request = Ask(SessionRef(session, folder, is_kept=False), asked, chosen, defaults)
    [choice] = outcome_of(request, device).choices
    if as_json:
        print_json(data.choice_record(choice))
    else:
        print_blocks(terminal.closed_questions([choice]))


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
    from engine.requests import FollowUp, SessionRef

    outcome = outcome_of(FollowUp(SessionRef(name, folder), turn, words), device, precision)
    print_outcome(outcome, as_json, _how_to_resume(outcome.turns[-1].turn.follows))


def finish(
    name: options.SessionName,
    turn: _Turn = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Do what a stopped turn lacks."""
    from engine.requests import Finish, SessionRef

    outcome = outcome_of(Finish(SessionRef(name, folder), turn), device, precision)
    print_outcome(outcome, as_json, _how_to_resume(outcome.turns[-1].turn.number))


def _how_to_resume(turn: int | None) -> str:
    return f"The same command with --turn {turn} goes on from here."
