"""`insights`, `rescore` and `score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engine.core.errors import UserError
from opmine_tui.cli import options
from opmine_tui.cli.sessions import locate

if TYPE_CHECKING:
    from engine.core.insight import Insight
    from engine.report.evidence import Quoter

_PASSAGES, _SCORE_BATCH = 2, 1024


def insights(
    name: options.SessionName,
    turn: Annotated[
        int | None, Option(metavar="N", help="One turn's, as they stood. [default: the session's]")
    ] = None,
    describe: Annotated[
        bool, Option("--describe", help="Those that describe one population, instead.")
    ] = False,
    threshold: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Only terms in at least N more responses than the base's."),
    ] = None,
    unfold: Annotated[bool, Option("--all", help="List near-duplicates apart.")] = False,
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N.")] = None,
    passages: Annotated[
        bool, Option("--passages", help="Quote the corpora that are at hand under each.")
    ] = False,
    as_json: options.Json = False,
    folder: options.Folder = None,
) -> None:
    """List a session's significant insights, best first."""
    from engine.sessions.reader import SessionReader

    if describe and threshold is not None:
        raise UserError("--threshold is for differences, and --describe for none. Leave one out.")
    with SessionReader(locate(name, folder)) as session:
        from engine.core.insight import unfolded
        from engine.core.text import printable
        from engine.report.data import insight_record
        from engine.report.evidence import Quoter
        from engine.stats.ranking import above_the_base
        from engine.stats.session import results_of
        from opmine_tui.cli.output import print_insights, print_records, say

        ledger, one = results_of(session), None if turn is None else session.turn(turn)
        note = ""
        if describe:
            lists = {"Descriptions": ledger.descriptions(one)}
        else:
            findings = ledger.findings(one) if one else ledger.overall()
            lists, note = (
                {"Differences": findings.insights, "Stance": findings.stance},
                findings.note,
            )
        if threshold is not None:
            lists, note = {"Above the base": above_the_base(findings.insights, threshold)}, ""
        elif unfold:
            lists = {title: list(unfolded(found)) for title, found in lists.items()}
        quoter = Quoter(session.turns()) if passages else None
    if not any(lists.values()) and (describe or threshold is not None):
        note = "Nothing to list. " + (
            "It takes 10 analysed samples to each stem."
            if describe
            else "No significant difference from a population's own base reaches the threshold."
        )
    if as_json:
        print('{"insights": ', end="")
        print_records(
            insight_record(insight) | ({"passages": _records(quoter, insight)} if quoter else {})
            for found in lists.values()
            for insight in found[:top]
        )
        print("}")
        for line in note.splitlines():
            say(line)
        return

    absent: dict[str, str] = {}

    def below(insight: "Insight") -> list[str]:
        lines = [f"{insight.count_difference:,} more responses."] if threshold is not None else []
        for quoted in quoter(insight, _PASSAGES) if quoter else ():
            if quoted.passages is None:
                absent[quoted.label] = quoted.excuse
            lines += [
                f"{quoted.label} corpus, {p.document}: “{p.text}”" for p in quoted.passages or ()
            ]
        return lines

    for title, found in lists.items():
        print_insights(title, found[:top], below=below)
    for line in [*note.splitlines(), *map(": ".join, absent.items())]:
        print("\n" + printable(line))


def _records(quoter: "Quoter", insight: "Insight") -> list[dict[str, str]]:
    return [
        {"population": quoted.population, **passage._asdict()}
        for quoted in quoter(insight, _PASSAGES)
        for passage in quoted.passages or ()
    ]


def rescore(
    name: options.SessionName,
    scorer: options.Scorer = None,
    classes: options.Classes = None,
    toxicity: options.Toxicity = None,
    device: options.Device = "auto",
    folder: options.Folder = None,
) -> None:
    """Measure a session again with another scorer or other classes. Nothing is generated."""
    from engine.core.text import counted
    from engine.measures.classes import load_classes
    from engine.sessions.writer import SessionWriter
    from engine.workflows.turns import TurnRunner
    from opmine_tui.cli.output import progress_display, say

    chosen = load_classes(classes) if classes else None
    with SessionWriter(locate(name, folder), create=False) as session:
        with progress_display() as report:
            instruments = TurnRunner(device, report=report).measures
            instruments.rescore(session, list(session.turns()), scorer, chosen, toxicity)
        say(f"Measured {counted(session.response_count(), 'response')} in {session.path}")


def score(
    file: Annotated[Path, Argument(help='UTF-8, one text a line; "-" is standard input.')],
    scorer: options.Scorer = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Give each line of a file its sentiment, from -1 to 1."""
    from engine.core.progress import Progress
    from engine.core.text import printable
    from engine.core.text_files import read_stream, read_text
    from engine.workflows.turns import TurnRunner
    from opmine_tui.cli.output import print_records, progress_display

    text = read_stream(sys.stdin.buffer) if str(file) == "-" else read_text(file.expanduser())
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    scores: list[float] = []
    with progress_display() as report:
        measure = TurnRunner(device, report=report).measures.scorer(scorer or "default").score
        for start in range(0, len(lines), _SCORE_BATCH):
            scores += measure(lines[start : start + _SCORE_BATCH])
            report(Progress("Scoring", len(scores), len(lines), "lines"))
    if as_json:
        pairs = zip(lines, scores, strict=True)
        print_records({"text": text, "sentiment": value} for text, value in pairs)
        print()
    else:
        sys.stdout.writelines(
            f"{s:+z.2f}\t{printable(t)}\n" for t, s in zip(lines, scores, strict=True)
        )
