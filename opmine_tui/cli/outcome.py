"""What `ask` and `survey` print."""

import json
from collections.abc import Sequence
from itertools import islice

from engine.insights.findings import Findings
from engine.insights.ledger import Ledger
from engine.insights.ranking import TOP
from engine.report.records import insight_record, response_record
from engine.report.tables import tally_rows
from engine.sessions.reader import Session
from engine.text import printable
from engine.turn import Turn
from opmine_tui.cli.output import print_insights, print_records, print_table, say

_RESPONSES_SHOWN, _CLASSES_SHOWN = 6, 6


def show(
    session: Session, answered: Sequence[tuple[Turn, Findings]], whole: bool, as_json: bool
) -> None:
    turns, findings = [turn for turn, _ in answered], answered[0][1]
    if len(turns) > 1:
        findings = Ledger(list(session.turns()), session.responses).overall(turns)
    if as_json:
        _print_json(session, turns, findings, "complete" if whole else "cancelled")
        for line in findings.note.splitlines():
            say(line)
        return
    print(f"Generated text · {turns[0].settings.describe()} · {turns[0].device}")
    for turn, own in answered:
        if len(turns) > 1:
            print(f"\nQuestion {turn.number}: {printable(turn.question)}")
        if len(turns) <= 2:
            _print_responses(session, turn)
        header, *rows = tally_rows(turn, own, _CLASSES_SHOWN)
        print_table(header, rows)
    print_insights("Differences", findings.insights, TOP)
    print_insights("Stance", findings.stance, TOP)
    for line in findings.note.splitlines():
        print("\n" + printable(line))


def _print_json(session: Session, turns: list[Turn], findings: Findings, status: str) -> None:
    print(f'{{"session": {json.dumps(str(session.path))}, "responses": ', end="")
    print_records(
        response_record(r, turn.number) for turn in turns for r in session.responses(turn)
    )
    print(', "insights": ', end="")
    print_records(map(insight_record, [*findings.insights, *findings.stance]))
    print(f', "status": "{status}"}}')


def _print_responses(session: Session, turn: Turn) -> None:
    for column in turn.columns:
        print(f"\n{printable(column.label)}:")
        cells = [cell for cell in turn.draws if cell.population == column.name]
        for cell in cells[:_RESPONSES_SHOWN]:
            share = max(1, _RESPONSES_SHOWN // len(cells))
            for response in islice(session.responses_of(turn, cell), share):
                item = response.completion
                marks = " …" * (item.ending == "length") + " [copied]" * bool(response.copied)
                print(printable(f"  {cell.stem}{item.text}{marks}"))
    print()
