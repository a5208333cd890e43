"""The commands that list and measure: insights, rescore and score."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from engine.core.errors import UserError
from engine.core.text import counted, printable
from opmine_tui.cli import options
from opmine_tui.cli.output import print_blocks, print_records, result_of
from opmine_tui.cli.sessions import locate
from opmine_tui.display import say

if TYPE_CHECKING:
    from engine.core.insight import Insight

_PASSAGES = 2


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

    with SessionReader(locate(name, folder)) as session:
        from engine.report import data, terminal
        from engine.report.evidence import Quoter
        from engine.stats.session import results_of

        chosen = None if turn is None else session.turn(turn)
        lists, note = results_of(session).listing(chosen, describe, threshold, unfold)
        quoter = Quoter(session, session.turns()) if passages else None
    absent: dict[str, str] = {}

    def record(insight: "Insight") -> dict[str, Any]:
        if not quoter:
            return data.insight_record(insight)
        quoted = [
            {"population": found.population, **passage._asdict()}
            for found in quoter(insight, _PASSAGES)
            for passage in found.passages or ()
        ]
        return data.insight_record(insight) | {"passages": quoted}

    def below(insight: "Insight") -> list[str]:
        lines = [f"{insight.count_difference:,} more responses."] if threshold is not None else []
        for found in quoter(insight, _PASSAGES) if quoter else ():
            if found.passages is None:
                absent[found.label] = f"{found.label}: {found.excuse}"
            lines += [
                f"{found.label} corpus, {p.document}: “{p.text}”" for p in found.passages or ()
            ]
        return lines

    if as_json:
        print('{"insights": ', end="")
        print_records(record(insight) for found in lists.values() for insight in found[:top])
        print("}")
        for line in note.splitlines():
            say(line)
        return
    blocks = [
        block
        for title, found in lists.items()
        for block in terminal.insight_list(title, found[:top], below=below)
    ]
    print_blocks([*blocks, *terminal.remarks("\n".join(filter(None, [note, *absent.values()])))])


def rescore(
    name: options.SessionName,
    scorer: options.Scorer = None,
    classes: options.Classes = None,
    toxicity: options.Toxicity = None,
    device: options.Device = "auto",
    folder: options.Folder = None,
) -> None:
    """Measure a session again with another scorer or other classes. Nothing is generated."""
    from engine.requests import Rescore, SessionRef
    from engine.sessions.reader import SessionReader
    from engine.workflows.setup import Options

    chosen = Options(scorer=scorer, classes=options.classes_in(classes), toxicity=toxicity)
    with SessionReader(result_of(Rescore(SessionRef(name, folder), chosen), device)) as session:
        say(f"Measured {counted(session.response_count(), 'response')} in {session.path}")


def score(
    file: Annotated[Path, Argument(help='UTF-8, one text a line; "-" is standard input.')],
    statement: Annotated[
        str | None,
        Option(metavar="TEXT", help="Give each line's view on this statement or topic instead."),
    ] = None,
    scorer: options.Scorer = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Give each line of a file its sentiment, from -1 to 1, or its view on a statement."""
    from engine.core.text_files import read_stream, read_text
    from engine.report import data
    from engine.requests import ReadViews, ScoreTexts

    if scorer and statement is not None:
        raise UserError("--scorer gives sentiment, and --statement views. Leave one out.")
    text = read_stream(sys.stdin.buffer) if str(file) == "-" else read_text(file.expanduser())
    texts = [line.strip() for line in text.split("\n") if line.strip()]
    if statement is None:
        records = data.score_records(texts, result_of(ScoreTexts(texts, scorer), device))
        form = "{sentiment:+z.2f}\t{text}\n"
    else:
        records = data.score_records(texts, result_of(ReadViews(texts, statement), device))
        form = "{view}\t{agreement:+z.2f}\t{text}\n"
    if as_json:
        print_records(records)
        print()
    else:
        for record in records:
            sys.stdout.write(form.format_map(record | {"text": printable(record["text"])}))
