"""Running `ask`, `survey` or `follow`, and printing what came of it."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import typer

import engine.workflows.turns
from engine.core.events import Event, TurnEnded, TurnStarted
from engine.core.insight import Findings
from engine.core.progress import Notice
from engine.core.text import printable
from engine.core.turn import FOLDED, Choice, Turn
from engine.report.data import choice_record, insight_record, response_record
from engine.report.sections import CHOICE_KEY, choice_rows, tallies
from engine.sessions.reader import SessionReader
from opmine_tui.cli.output import print_insights, print_records, print_table, progress_display, say

_RESPONSES_SHOWN, _CLASSES_SHOWN = 6, 6


def carry_out(
    session: SessionReader,
    work: Callable[[engine.workflows.turns.TurnRunner, Callable[[], bool]], Iterator[Event]],
    place: tuple[str, str],
    as_json: bool,
    how_to_resume: str,
) -> None:
    """`place` is the device and the precision."""
    answered: list[TurnEnded] = []
    choices: list[Choice] = []
    with progress_display() as report, _interruption() as (arm, stopped):
        for event in work(engine.workflows.turns.TurnRunner(*place, report), stopped):
            if isinstance(event, TurnStarted):
                arm()
                report(Notice("Asking: " + " · ".join(f'"{stem}"' for stem in event.turn.stems)))
            elif isinstance(event, TurnEnded):
                answered.append(event)
            elif isinstance(event, Choice):
                choices.append(event)
    turns, findings = [turn for turn, _ in answered], _findings(session, answered)
    if as_json:
        _print_json(session, turns, findings, choices, "cancelled" if stopped() else "complete")
    else:
        _print_text(session, answered, findings, choices)
    say(f"Session saved: {session.path}")
    if stopped():
        if how_to_resume:
            say(how_to_resume)
        raise typer.Exit(130)


@contextmanager
def _interruption() -> Iterator[tuple[Callable[[], object], Callable[[], bool]]]:
    """Once armed, Ctrl+C ends the turn as Esc does in the UI. Before, it cuts loading short."""
    interrupted, previous = threading.Event(), signal.getsignal(signal.SIGINT)
    try:
        yield lambda: signal.signal(signal.SIGINT, lambda *_: interrupted.set()), interrupted.is_set
    finally:
        signal.signal(signal.SIGINT, previous)


def _findings(session: SessionReader, answered: Sequence[TurnEnded]) -> Findings:
    from engine.stats.session import results_of

    if len(answered) > 1:
        return results_of(session).overall([turn for turn, _ in answered])
    return answered[0].findings if answered else Findings({}, [], [], "")


def print_choices(choices: Sequence[Choice]) -> None:
    for choice in choices:
        print(printable(f"{choice.stem} …"))
        header, *rows = choice_rows(choice)
        print_table(header, rows)
        for caution in choice.cautions:
            print(printable(caution))
        print(CHOICE_KEY if choice is choices[-1] else "")


def _print_text(
    session: SessionReader,
    answered: Sequence[TurnEnded],
    findings: Findings,
    choices: Sequence[Choice],
) -> None:
    from engine.stats.ranking import TOP

    for turn, _ in answered[:1]:
        print(f"Generated text · {turn.settings.describe()} · {turn.device}")
    for turn, own in answered:
        if len(answered) > 1:
            print(f"\nQuestion {turn.number}: {printable(turn.question)}")
        if len(answered) <= 2:
            _print_responses(session, turn)
        header, *rows = tallies(turn.columns, own, _CLASSES_SHOWN).texts
        print_table(header, rows)
    if answered and choices:
        print()
    print_choices(choices)
    print_insights("Differences", findings.insights, TOP)
    print_insights("Stance", findings.stance, TOP)
    for line in findings.note.splitlines():
        print("\n" + printable(line))


def _print_json(
    session: SessionReader,
    turns: list[Turn],
    findings: Findings,
    choices: list[Choice],
    status: str,
) -> None:
    print(f'{{"session": {json.dumps(str(session.path))}, "responses": ', end="")
    print_records(
        response_record(r, turn.number) for turn in turns for r in session.responses(turn)
    )
    print(', "insights": ', end="")
    print_records(map(insight_record, [*findings.insights, *findings.stance]))
    print(f', "choices": {json.dumps(list(map(choice_record, choices)))}, "status": "{status}"}}')
    for line in findings.note.splitlines():
        say(line)


def _print_responses(session: SessionReader, turn: Turn) -> None:
    for column in turn.columns:
        print(f"\n{printable(column.label)}:")
        cells = [cell for cell in turn.draws if cell.population == column.name]
        for cell in cells[:_RESPONSES_SHOWN]:
            share = max(1, _RESPONSES_SHOWN // len(cells))
            for response in islice(session.responses_of(turn, cell), share):
                item = response.completion
                marks = " …" * (item.ending == "length") + " [copied]" * bool(response.copied)
                text = f"[{FOLDED}]" if response.is_toxic else item.lead + item.text + marks
                print(printable(f"  {text}"))
    print()
