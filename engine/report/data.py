"""Results under the keys that scripts rely on: JSON records, tidy rows and their files."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from engine.core.errors import UserError, did_you_mean
from engine.core.insight import Findings, Insight, Score, unfolded
from engine.core.text import listed, pathless, printable
from engine.core.turn import Answer, Choice, Response
from engine.core.views import CorpusView, ReadPassage, SideCounts, View, ViewScore
from engine.report import ratings, theme_rows
from engine.report.privacy import Screen
from engine.sessions.reader import SessionReader

if TYPE_CHECKING:
    from engine.stats.results import Reviewed

Row = dict[str, Any]
_FORMULA = tuple("=+-@＝＋－＠")


def response_record(response: Response, turn: int) -> Row:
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
        "view": response.view.view if response.view else None,
        "sources": [{"text": match.text, "source": match.source} for match in item.sources],
        "extrapolated": item.is_extrapolated,
    }


def insight_record(insight: Insight) -> Row:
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
        "periods": insight.periods,
        "also": list(map(insight_record, insight.also)),
    }


def topic_record(answer: Answer) -> Row:
    word, sentences = answer.topic or (None, None)
    return {"topic": word, "topic_sentences": sentences, "extrapolated": answer.is_extrapolated}


def choice_record(choice: Choice) -> Row:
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


def passage_record(passage: ReadPassage) -> Row:
    view = passage.view if passage.score else None
    return {"text": passage.match.text, "source": passage.match.source, "view": view}


def score_records(texts: Sequence[str], scores: Sequence[float | ViewScore]) -> Iterator[Row]:
    """Give each text with its sentiment, or with its view on a statement."""
    for text, score in zip(texts, scores, strict=True):
        if isinstance(score, ViewScore):
            yield {"text": text, "view": score.likeliest, "agreement": round(score.agreement, 4)}
        else:
            yield {"text": text, "sentiment": score}


def view_record(view: CorpusView) -> Row:
    """Give one statement and one population, with each side's clearest passages first."""
    sides: tuple[View, ...] = ("for", "against", "neither")
    passages = [passage_record(passage) for side in sides for passage in view.clearest(side)]
    return _view_row(view) | {"passages": passages}


def _view_row(view: CorpusView) -> Row:
    """Where a question has no sides, there is no verdict and every passage counts as neither."""
    standing = view.standing
    passages = standing.passages if standing else SideCounts(neither=len(view.sample.passages))
    units = standing.units if standing else SideCounts()
    low, high = (standing and standing.interval) or (None, None)
    return {
        "statement": view.question,
        "population": view.population,
        "for": passages.in_favour,
        "against": passages.against,
        "neither": passages.neither,
        "verdict": standing and standing.verdict,
        "read_as": view.subject.statement,
        "unit": view.sample.unit,
        "units_for": units.in_favour,
        "units_against": units.against,
        "share": standing and standing.share,
        "ci_low": low,
        "ci_high": high,
        "relevant": view.sample.relevant,
        "total": view.sample.total,
        "turn": view.turn,
    }


class _Source:
    """What the tables are made from. The session's results are worked out once, if needed."""

    def __init__(self, session: SessionReader, screen: Screen) -> None:
        self.session, self.screen = session, screen

    @cached_property
    def review(self) -> "tuple[Findings, list[Reviewed]]":
        from engine.stats.session import results_of

        return results_of(self.session).review()


def _views(source: _Source) -> Iterator[Row]:
    return map(_view_row, source.review[0].views)


def _passages(source: _Source) -> Iterator[Row]:
    for view in source.review[0].views:
        asked = {"turn": view.turn, "statement": view.question, "population": view.population}
        is_withheld = source.screen.withholds_passages(view)
        units: dict[int, int] = {}  # They are numbered afresh for each statement and population.
        for passage in view.sample.passages:
            row = asked | passage_record(passage)
            if is_withheld:
                row |= {"text": None, "source": None}
            yield row | {
                "agreement": passage.score and passage.score.agreement,
                "relevance": passage.match.relevance,
                "unit": units.setdefault(passage.match.unit, len(units) + 1),
                "withheld": is_withheld,
            }


def _responses(source: _Source) -> Iterator[Row]:
    for turn in source.session.turns():
        asked = {"turn": turn.number, "question": turn.question, "decoder": turn.settings.decoding}
        for response in source.session.responses(turn):
            row: Row = asked | response_record(response, turn.number) | {"withheld": False}
            # The columns of the first release keep their places.
            row |= {key: row.pop(key) for key in ("view", "sources", "extrapolated")}
            may_cite = source.screen.may_quote(response.completion.cell.population)
            row["sources"] = tuple(passage["source"] for passage in row["sources"] if may_cite)
            if source.screen.withholds(turn, response):
                row |= {"prompt": None, "text": None, "keywords": (), "withheld": True}
            yield row | {"population": pathless(response.completion.cell.population)}


def _insights(source: _Source) -> Iterator[Row]:
    overall = source.review[0]
    # A row has no place for a quotation, so none counts as withheld.
    unquoted = [replace(insight, quotations=()) for insight in unfolded(overall.insights)]
    findings = source.screen.findings(Findings({}, unquoted, overall.stance, ""))
    for insight in unfolded(findings.insights + findings.stance):
        record = insight_record(insight)
        higher, lower = [*map(pathless, record.pop("populations")), None][:2]
        (first, second), (low, high) = record.pop("values"), record.pop("interval")
        periods = record.pop("periods")  # The columns of the first release keep their places.
        del record["also"]
        yield record | {
            "corpus": insight.evidence and insight.evidence.verdict,
            **{"higher": higher, "lower": lower, "higher_value": first, "lower_value": second},
            **{"ci_low": low, "ci_high": high, "periods": periods},
        }


def _tallies(source: _Source) -> Iterator[Row]:
    for turns, findings in source.review[1]:
        turn = turns[-1]
        for name, summary in findings.summaries.items():
            asked = {
                "question": turn.question,
                "decoder": turn.settings.decoding,
                "turns": [pooled.number for pooled in turns],
                "population": pathless(name),
                "responses": summary.responses,
            }
            mean = {"measure": "sentiment", "value": summary.sentiment}
            yield asked | mean | _spread(summary.score)
            for class_ in turn.classes:
                share = summary.classes.get(class_, 0)
                yield asked | {"measure": f"class {class_}", "value": share} | _spread(None)


def _groups(source: _Source) -> Iterator[Row]:
    for turn in source.session.turns():
        for group in source.session.comparison(turn).groups if turn.kind == "comparison" else ():
            yield {
                "turn": turn.number,
                "group": group.label,
                "documents": group.documents,
                "authors": group.authors or None,
                "sentences": group.sentences,
                "words": group.words,
                "measure": group.score.measure,
                "value": group.score.mean,
            } | _spread(group.score)


def _spread(score: Score | None) -> Row:
    low, high = (score and score.interval) or (None, None)
    return {"margin": score and score.even_margin, "ci_low": low, "ci_high": high}


def _choices(source: _Source) -> Iterator[Row]:
    for choice in source.session.choices():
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


def _pins(source: _Source) -> Iterator[Row]:
    for kind, _key, turn, whose, text, note in source.session.pins():
        said = {"text": text, "generated": kind == "response", "note": note}
        yield {"kind": kind, "turn": turn, "source": whose} | said


def _ratings(source: _Source) -> Iterator[Row]:
    for row in ratings.rated(source.session):
        yield row | {key: pathless(row[key]) for key in ("population", "scorer")}


TABLES: dict[str, Callable[[_Source], Iterator[Row]]] = {
    "themes": lambda source: theme_rows.themes(source.session),
    "periods": lambda source: theme_rows.periods(source.session),
    "documents": lambda source: theme_rows.documents(source.session, source.screen),
    "views": _views,
    "passages": _passages,
    "responses": _responses,
    "insights": _insights,
    "tallies": _tallies,
    "groups": _groups,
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
    return TABLES[table.lower()](_Source(session, screen))


def every_table(session: SessionReader, screen: Screen) -> dict[str, Iterator[Row]]:
    source = _Source(session, screen)
    return {name: table(source) for name, table in TABLES.items()}


def usual_table(session: SessionReader) -> str:
    """Name the table to write if none is chosen: the responses, unless no model was asked."""
    turns = list(session.turns())
    if not turns or any(turn.speakers for turn in turns):
        return "responses"
    if any(turn.kind == "discovery" for turn in turns):
        return "documents"
    return "passages" if any(turn.subject for turn in turns) else "insights"


def json_lines(records: Iterable[Row]) -> Iterator[str]:
    return map(json.dumps, records)


def csv_lines(records: Iterable[Row]) -> Iterator[str]:
    """Yield the lines of a CSV file, with the mark by which Excel knows it for UTF-8."""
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
    """Make a text one that a spreadsheet will not run, and write a list as "a, b"."""
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return _inert(value) if isinstance(value, str) else value


@lru_cache(256)  # Most of a row's texts are those of the row before.
def _inert(value: str) -> str:
    text = printable(value)
    # Where the locale's separator is a semicolon, a spreadsheet begins a cell after each.
    return ";".join(
        f"'{part}" if part.lstrip(' "').lstrip().startswith(_FORMULA) else part
        for part in text.split(";")
    )
