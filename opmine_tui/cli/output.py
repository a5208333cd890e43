"""Running a command's request and printing what came of it. Results go to standard output."""

import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from engine.core.progress import Notice
from engine.core.text import printable
from opmine_tui.display import progress_display, say
from opmine_tui.wording import for_command

if TYPE_CHECKING:
    from engine.core.discovery import Discovered
    from engine.core.events import Compared, TurnEnded
    from engine.core.insight import Findings
    from engine.core.turn import Choice
    from engine.report.blocks import Block
    from engine.requests import Request
    from engine.sessions.reader import SessionReader

T = TypeVar("T")


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def print_blocks(blocks: Iterable["Block"]) -> None:
    from engine.report import terminal

    print_lines(terminal.lines(blocks, for_command))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from engine.report.terminal import aligned

    print_lines(aligned([header, *rows]))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_records(records: Iterable[object]) -> None:
    """Print a JSON array, a record a line as it is made, so that their number costs no memory."""
    sys.stdout.write("[")
    for number, record in enumerate(records):
        sys.stdout.write((",\n" if number else "\n") + json.dumps(record))
    sys.stdout.write("\n]")


def result_of(request: "Request[T]", device: str = "auto", precision: str = "auto") -> T:
    """Have the engine carry out a request, showing its progress, and return its value."""
    from engine.service import Engine

    with progress_display() as notify:
        return Engine(device, precision, notify).result(request)


@contextmanager
def resumable() -> Iterator[None]:
    """Say after Ctrl+C that the work can be taken up again."""
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. The same command resumes from the last checkpoint.")
        raise typer.Exit(130) from None


@dataclass
class Outcome:
    """What a request added to a session."""

    session: Path = Path()
    turns: list["TurnEnded"] = field(default_factory=list)
    choices: list["Choice"] = field(default_factory=list)
    compared: "Compared | None" = None
    discovered: "Discovered | None" = None  # As it last stood.
    is_cancelled: bool = False


def outcome_of(request: "Request[Path]", device: str, precision: str = "auto") -> Outcome:
    """Carry out a request on a session. Once a turn has begun, Ctrl+C ends it in good order."""
    from engine.core.discovery import Discovered
    from engine.core.events import Compared, Opened, TurnEnded, TurnStarted
    from engine.core.turn import Choice
    from engine.service import Engine

    outcome = Outcome()
    with progress_display() as notify, _interruption() as (arm, is_interrupted):
        for event in Engine(device, precision, notify).run(request, is_interrupted):
            match event:
                case Opened(path):
                    outcome.session = path
                case TurnStarted(turn):
                    arm()
                    if turn.speakers:
                        notify(Notice("Asking: " + " · ".join(f'"{stem}"' for stem in turn.stems)))
                case TurnEnded():
                    outcome.turns.append(event)
                case Choice():
                    outcome.choices.append(event)
                case Compared():
                    outcome.compared = event
                case Discovered():
                    arm()
                    for claim in _news(event, outcome.discovered):
                        notify(Notice(f"Found: {claim}."))
                    outcome.discovered = event
    outcome.is_cancelled = is_interrupted()
    return outcome


def _news(now: "Discovered", before: "Discovered | None") -> list[str]:
    """Give a claim for the statement that a discovery has just added, if it is a dispute."""
    known = before.discovery.turns if before else ()
    disputes = (insight for insight in now.findings.insights if insight.kind == "view")
    return [insight.claim for insight in disputes if insight.source.turns[0] not in known][:1]


@contextmanager
def _interruption() -> Iterator[tuple[Callable[[], object], Callable[[], bool]]]:
    """Once armed, Ctrl+C ends the turn as Esc does in the UI. Before, it cuts loading short."""
    interrupted, previous = threading.Event(), signal.getsignal(signal.SIGINT)
    try:
        yield lambda: signal.signal(signal.SIGINT, lambda *_: interrupted.set()), interrupted.is_set
    finally:
        signal.signal(signal.SIGINT, previous)


def print_outcome(outcome: Outcome, as_json: bool, how_to_resume: str = "") -> None:
    """Print the turns and closed questions of an outcome. If it was cancelled, exit with 130."""
    if outcome.discovered:
        _print_discovery(outcome, outcome.discovered, as_json)
    else:
        _print_turns(outcome, as_json)
    say(f"Session saved: {outcome.session}")
    if outcome.is_cancelled:
        if how_to_resume:
            say(how_to_resume)
        raise typer.Exit(130)


def _print_turns(outcome: Outcome, as_json: bool) -> None:
    from engine.core.insight import Findings
    from engine.report import terminal
    from engine.sessions.reader import SessionReader
    from engine.stats.session import results_of

    with SessionReader(outcome.session) as session:
        if len(outcome.turns) > 1:
            findings = results_of(session).overall([turn for turn, _ in outcome.turns])
        else:
            findings = outcome.turns[0].findings if outcome.turns else Findings({}, [], [], "")
        if as_json:
            _print_as_json(session, outcome, findings)
        else:
            print_blocks(terminal.outcome(session, outcome.turns, findings, outcome.choices))


def _print_discovery(outcome: Outcome, found: "Discovered", as_json: bool) -> None:
    from engine.report import data, terminal, theme_rows

    if not as_json:
        print_blocks(terminal.discovered(found.turn, found.discovery, found.findings))
        return
    lists: dict[str, Iterable[Any]] = {
        "views": map(data.view_record, found.findings.views),
        "responses": (),
        "insights": map(data.insight_record, found.findings.insights),
        "choices": (),
        "themes": (
            theme_rows.theme_record(theme, found.discovery) for theme in found.discovery.themes
        ),
    }
    _print_object(outcome, lists, found.findings.note)


def _print_as_json(session: "SessionReader", outcome: Outcome, findings: "Findings") -> None:
    from engine.report import data

    lists: dict[str, Iterable[Any]] = {
        "views": map(data.view_record, findings.views),
        "responses": (
            data.response_record(response, turn.number)
            for turn, _ in outcome.turns
            for response in session.responses(turn)
        ),
        "insights": map(data.insight_record, [*findings.insights, *findings.stance]),
        "choices": map(data.choice_record, outcome.choices),
    }
    _print_object(outcome, lists, findings.note)


def _print_object(outcome: Outcome, lists: dict[str, Iterable[Any]], note: str) -> None:
    """Print an outcome's lists of records as JSON, between its session and its status."""
    print(f'{{"session": {json.dumps(str(outcome.session))}', end="")
    for key, records in lists.items():
        print(f', "{key}": ', end="")
        print_records(records)
    print(f', "status": "{"cancelled" if outcome.is_cancelled else "complete"}"}}')
    for line in note.splitlines():
        say(line)
