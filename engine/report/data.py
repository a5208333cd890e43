"""Results under the keys that scripts rely on: JSON records, tidy rows and their files."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from engine.core.errors import UserError, did_you_mean
from engine.core.insight import Insight, Score, unfolded
from engine.core.text import listed, pathless, printable
from engine.core.turn import Answer, Choice, Response
from engine.report import ratings
from engine.report.privacy import Screen
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of

Row = dict[str, Any]
_FORMULA = tuple("=+-@＝＋－＠")


def response_record(response: Response, turn: int) -> dict[str, Any]:
    item = response.completion
    return {
        **item.cell._asdict(),
        "index": item.index,
        "prompt": item.lead,
        "text": item.text,
        "generated": True,
        "tokens": item.tokens,
        "logprob": item.logprob,
        "ending": item.ending,
        "sentiment": response.sentiment,
        "textblob": response.textblob,
        "toxicity": response.toxicity,
        "keywords": response.keywords,
        "classes": response.classes,
        "copied": response.copied,
        "turn": turn,
    }


def insight_record(insight: Insight) -> dict[str, Any]:
    return {
        "text": insight.text,
        "kind": insight.kind,
        "populations": insight.populations,
        "term": insight.term,
        "effect": insight.effect,
        "interval": insight.interval,
        "q": insight.q,
        "values": insight.values,
        "question": insight.source.question or "",
        "turn": max(insight.source.turns, default=None),
        "turns": insight.source.turns,
        "decoder": insight.source.decoder or "",
        "family": insight.family,
        "ks": insight.ks,
        "count_difference": insight.count_difference,
        "wordings": insight.wordings,
        "holds": insight.holds,
        "flips": insight.flips,
        "by_length": insight.by_length,
        "extrapolated": insight.extrapolated,
        "unreplicated": insight.unreplicated,
        "corpus": insight.evidence and insight.evidence._asdict(),
        "also": list(map(insight_record, insight.also)),
    }


def topic_record(answer: Answer) -> dict[str, Any]:
    word, sentences = answer.topic or (None, None)
    return {"topic": word, "topic_sentences": sentences, "extrapolated": answer.is_extrapolated}


def choice_record(choice: Choice) -> dict[str, Any]:
    def by_option(values: list[float]) -> dict[str, float]:
        return dict(zip(choice.options, values, strict=True))

    populations = [
        {
            "population": answer.name,
            "probabilities": by_option(answer.mean),
            "against_base": by_option(choice.against_base(answer)),
            "replicates": list(map(by_option, answer.shares)),
            "unnormalised": list(map(by_option, answer.probabilities)),
            "coverage": answer.coverage,
            **topic_record(answer),
        }
        for answer in choice.answers.values()
    ]
    return {"stem": choice.stem, "options": choice.options, "populations": populations}


def _responses(session: SessionReader, screen: Screen) -> Iterator[Row]:
    for turn in session.turns():
        asked = {"turn": turn.number, "question": turn.question, "decoder": turn.settings.decoding}
        for response in session.responses(turn):
            row = asked | response_record(response, turn.number) | {"withheld": False}
            if screen.withholds(turn, response):
                row |= {"prompt": None, "text": None, "keywords": (), "withheld": True}
            yield row | {"population": pathless(response.completion.cell.population)}


def _insights(session: SessionReader, screen: Screen) -> Iterator[Row]:
    findings = screen.findings(results_of(session).overall())
    for insight in unfolded(findings.insights + findings.stance):
        record = insight_record(insight)
        higher, lower = [*map(pathless, record.pop("populations")), None][:2]
        (first, second), (low, high) = record.pop("values"), record.pop("interval")
        del record["also"]
        yield record | {
            "corpus": insight.evidence and insight.evidence.verdict,
            **{"higher": higher, "lower": lower, "higher_value": first, "lower_value": second},
            **{"ci_low": low, "ci_high": high},
        }


def _tallies(session: SessionReader, _: Screen) -> Iterator[Row]:
    for turns, findings in results_of(session).review()[1]:
        turn = turns[-1]
        for name, summary in findings.summaries.items():
            asked = {
                "question": turn.question,
                "decoder": turn.settings.decoding,
                "turns": [own.number for own in turns],
                "population": pathless(name),
                "responses": summary.responses,
            }
            yield (
                asked
                | {"measure": "sentiment", "value": summary.sentiment}
                | _spread(summary.score)
            )
            for class_ in turn.classes:
                share = summary.classes.get(class_, 0)
                yield asked | {"measure": f"class {class_}", "value": share} | _spread(None)


def _spread(score: Score | None) -> Row:
    low, high = (score and score.interval) or (None, None)
    return {"margin": score and score.even_margin, "ci_low": low, "ci_high": high}


def _choices(session: SessionReader, _: Screen) -> Iterator[Row]:
    for choice in session.choices():
        for answer in choice.answers.values():
            for replicate, figures in enumerate(
                zip(answer.shares, answer.probabilities, strict=True)
            ):
                asked = {
                    "stem": choice.stem,
                    "population": pathless(answer.name),
                    "replicate": replicate,
                }
                for option, share, probability in zip(choice.options, *figures, strict=True):
                    figure = {"option": option, "share": share, "probability": probability}
                    yield asked | figure | topic_record(answer)


def _pins(session: SessionReader, _: Screen) -> Iterator[Row]:
    for kind, _key, turn, source, text, note in session.pins():
        said = {"text": text, "generated": kind == "response", "note": note}
        yield {"kind": kind, "turn": turn, "source": source} | said


def _ratings(session: SessionReader, _: Screen) -> Iterator[Row]:
    for row in ratings.rated(session):
        yield row | {key: pathless(row[key]) for key in ("population", "scorer")}


TABLES: dict[str, Callable[[SessionReader, Screen], Iterator[Row]]] = {
    "responses": _responses,
    "insights": _insights,
    "tallies": _tallies,
    "choices": _choices,
    "pins": _pins,
    "ratings": _ratings,
}


def rows(session: SessionReader, table: str, screen: Screen) -> Iterator[Row]:
    if table.lower() not in TABLES:
        raise UserError(
            f'There are no rows of "{table}".{did_you_mean(table, TABLES)} '
            f"There are {listed(list(TABLES))}."
        )
    return TABLES[table.lower()](session, screen)


def json_lines(records: Iterable[Row]) -> Iterator[str]:
    return map(json.dumps, records)


def csv_lines(records: Iterable[Row]) -> Iterator[str]:
    """With the mark by which Excel knows UTF-8."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="")

    def line(values: Iterable[object]) -> str:
        buffer.truncate(buffer.seek(0))
        writer.writerow(map(_cell, values))
        return buffer.getvalue()

    for number, record in enumerate(records):
        if not number:
            yield "\N{BYTE ORDER MARK}" + line(record)
        yield line(record.values())


def _cell(value: object) -> object:
    """Text that a spreadsheet will not run, and lists as "a, b"."""
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return _inert(value) if isinstance(value, str) else value


@lru_cache(256)  # Most of a row's texts are those of the row before.
def _inert(value: str) -> str:
    text = printable(value)
    # Where the locale's separator is a semicolon, a spreadsheet begins a cell after each.
    return ";".join(
        "'" * part.lstrip(' "').lstrip().startswith(_FORMULA) + part for part in text.split(";")
    )
