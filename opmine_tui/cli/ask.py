"""`ask`: one turn without the UI."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from opmine_tui.cli import options

if TYPE_CHECKING:
    from engine.insights.findings import Findings
    from engine.sessions.reader import Session
    from engine.turn import Turn

_RESPONSES_SHOWN, _CLASSES_SHOWN, _INSIGHTS_SHOWN = 6, 5, 10


def ask(
    question: Annotated[str, Argument(help="A question, a topic or the start of a sentence.")],
    population: options.Populations = None,
    each: options.Each = None,
    session: Annotated[
        str | None, Option(help="A session to add the turn to; it is made if need be.")
    ] = None,
    seed: options.Seed = None,
    decoder: Annotated[
        str | None, Option(help="nucleus, top-k, temperature, greedy or beam. [default: nucleus]")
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
    no_analysis: Annotated[
        bool, Option("--no-analysis", help="Skip sentiment, keywords, classes and insights.")
    ] = False,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    folder: options.Folder = None,
) -> None:
    """Ask one question, save the turn and print what came of it."""
    from engine import paths
    from engine.decoding.settings import Settings
    from engine.events import Stored, TurnEnded, TurnStarted
    from engine.populations import registry
    from engine.progress import Progress
    from engine.questions.stems import stems_for
    from engine.sessions import files
    from engine.sessions.writer import SessionWriter
    from engine.survey import Survey
    from opmine_tui.cli.output import progress_display, say

    stems = stems_for(question)
    populations = registry.find_all(population or registry.DEFAULTS)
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
    home = paths.sessions_folder(folder)
    path = files.claim_name(home, question) if session is None else files.locate(session, home)
    with SessionWriter(path) as writer:
        if seed is None and (last := writer.last_turn()):
            settings = settings.model_copy(update={"seed": last.settings.seed})
        say("Asking: " + " · ".join(f'"{stem}"' for stem in stems))
        with progress_display() as report:
            survey = Survey(device, precision, report)
            survey.prepare(populations, not no_analysis)
            with _interruption() as interrupted:
                stored = 0
                for event in survey.ask(
                    writer, question, populations, settings, not no_analysis, interrupted.is_set
                ):
                    if isinstance(event, TurnStarted):
                        turn = event.turn
                    elif isinstance(event, Stored):
                        stored += len(event.responses)
                        report(Progress("Answering", stored, turn.expected, "responses"))
                    elif isinstance(event, TurnEnded):
                        ended = event
        turn = replace(turn, status=ended.status)
        (_print_json if as_json else _print_summary)(writer, turn, ended.findings)
    if as_json and ended.findings.note:
        say(ended.findings.note)
    say(f"Session saved: {path}")
    if ended.status == "cancelled":
        raise typer.Exit(130)


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl+C ends the turn as Esc does in the UI, keeping what has finished."""
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)


def _print_json(session: "Session", turn: "Turn", findings: "Findings") -> None:
    """Responses are printed as they are read back, so that their number costs no memory."""
    from engine.report.records import insight_record, response_record

    sys.stdout.write(f'{{"session": {json.dumps(str(session.path))}, "responses": [')
    for number, response in enumerate(session.responses(turn)):
        sys.stdout.write((",\n" if number else "\n") + json.dumps(response_record(response)))
    insights = ",\n".join(json.dumps(insight_record(found, turn)) for found in findings.insights)
    print(f'\n], "insights": [\n{insights}\n], "status": "{turn.status}"}}')


def _print_summary(session: "Session", turn: "Turn", findings: "Findings") -> None:
    from engine.insights.findings import percent
    from engine.text import counted, printable
    from opmine_tui.cli.output import print_table

    print(f"Generated text · {turn.settings.describe()} · {turn.device}")
    summaries = [findings.summaries[column.name] for column in turn.columns]
    for column, summary in zip(turn.columns, summaries, strict=True):
        print(f"\n{printable(column.label)}, from {counted(summary.responses, 'response')}:")
        cells = [cell for cell in turn.draws if cell.population == column.name]
        for cell in cells:
            share = max(1, _RESPONSES_SHOWN // len(cells))
            for response in islice(session.responses_of(turn, cell), share):
                item = response.completion
                print(printable(f"  {cell.stem}{item.text}{' …' * (item.ending == 'length')}"))
    print()
    if turn.scorer:
        rows = [["sentiment", *(summary.mood() for summary in summaries)]]
        for name in findings.leading_classes(_CLASSES_SHOWN):
            rows.append([name, *(percent(summary.classes.get(name, 0)) for summary in summaries)])
        print_table(["", *(column.label for column in turn.columns)], rows)
        print()
    for number, insight in enumerate(findings.insights[:_INSIGHTS_SHOWN], 1):
        print(printable(f"{number:2}. {insight.text}"))
    if (more := len(findings.insights) - _INSIGHTS_SHOWN) > 0:
        print(f'And {more:,} more, which "opmine-tui insights" lists.')
    if findings.note:
        print(printable(findings.note))
