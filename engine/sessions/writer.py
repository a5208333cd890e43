"""Writing a session. Each call is one transaction, so a kill loses nothing already stored."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.core.comparison import TextComparison
from engine.core.discovery import CodedRow, Discovery
from engine.core.draws import Completion, Draws, Stratum
from engine.core.mixed import MixedSentence
from engine.core.turn import TEXTBLOB, TOXICITY_SCORER, Choice, Pin, Response, Status, Turn, now
from engine.core.views import CorpusSample, View, ViewScore
from engine.sessions import files
from engine.sessions.reader import (
    CHOICE,
    DRAW,
    SessionReader,
    comparison_adapter,
    discovery_adapter,
    parent_cell,
)
from engine.sessions.schema import migrations


class SessionWriter(SessionReader):
    """An open session that can be added to. Only one process writes a session at a time."""

    def __init__(self, path: Path, create: bool = True, lock: bool = True) -> None:
        """With `create`, a missing or empty file becomes a session, kept once it has an answer.

        Only a process that works for the lock's holder may do without `lock`.
        """
        self._create, self._lock = create, lock
        super().__init__(path)

    def _open(self) -> None:
        files.ensure_writable(self.path.parent)
        if self._lock:
            self._cleanup.enter_context(files.sole_writer(self.path))
        is_new = self._create and not (self.path.exists() and self.path.stat().st_size)
        self._keep = not is_new
        if is_new:
            self.path.touch()
            self._cleanup.callback(self._discard_if_unused)
        self._connect()
        if not is_new:
            self._check_format()
        with self._transaction():
            migrations.apply(self.db)
        self.abandon()

    def close(self) -> None:
        if not self._keep:
            self._keep = bool(self.turn_count() or self.choices())
        super().close()

    def _discard_if_unused(self) -> None:
        if not self._keep:
            files.remove(self.path)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """It takes the write lock first: two that each began by reading could not both go on."""
        with self._plain_errors(), self.db.conn:
            self.db.conn.execute("begin immediate")
            yield

    def abandon(self) -> None:
        """Mark any running turn as interrupted, since whoever was writing it is gone."""
        with self._transaction():
            self.db.execute("update turns set status = 'interrupted' where status = 'running'")

    def used(self) -> dict[Stratum, int]:
        """The first free index of each cell. A cancelled turn's indices are never drawn again."""
        rows = self.rows(
            "select population, replicate, stem, max(stop) from draws group by 1, 2, 3"
        )
        return {Stratum(*cell): stop for *cell, stop in map(dict.values, rows)}

    def missing(self, turn: Turn) -> Draws:
        """The indices that a turn asked for and has not stored."""
        sql = "select population, replicate, stem, draw, sources from responses where turn = ?"
        stored: dict[Stratum, set[int]] = {cell: set() for cell in turn.draws}
        # A search hands over its beams all at once, and may find fewer than it was asked for.
        # A response with a prompt of its own has a search of its own.
        whole = set() if turn.settings.samples or turn.follows else set(turn.draws)
        with self._plain_errors():
            for *cell, index, sources in self.db.execute(sql, (turn.number,)):
                stored[Stratum(*cell)].add(index)
                if sources:
                    whole.discard(Stratum(*cell))
        return dict(turn.draws) | {
            cell: [] if cell in whole else [at for at in turn.draws[cell] if at not in indices]
            for cell, indices in stored.items()
            if indices
        }

    def begin(self, turn: Turn) -> None:
        """Store a new turn, or take up an old one with any columns that it has gained."""
        with self._transaction():
            self._begin(turn)

    def _begin(self, turn: Turn) -> None:
        record = {
            "number": turn.number,
            "question": turn.question,
            "stems": _json(turn.stems),
            "settings": turn.settings.model_dump_json(),
            "scorer": turn.scorer,
            "classes": _json(turn.classes),
            "device": turn.device,
            "versions": _json(turn.versions),
            "asked_at": turn.asked_at,
            "status": turn.status,
            "opposes": _json(turn.opposes),
            "follows": turn.follows,
            "kind": turn.kind,
            "subject": _json(turn.subject) if turn.subject else None,
        }
        columns = [
            column.model_dump()
            | {
                "turn": turn.number,
                "position": position,
                "base": column.base.name,
                "revision": column.base.revision,
                "calibration": column.calibration and column.calibration.model_dump_json(),
                "provenance": column.provenance and column.provenance.model_dump_json(),
                "served": _json(column.served),
            }
            for position, column in enumerate(turn.columns)
        ]
        draws = [
            {"turn": turn.number, **cell._asdict(), "start": indices.start, "stop": indices.stop}
            for cell, indices in turn.draws.items()
        ]
        for table, rows in (("turns", [record]), ("populations", columns), ("draws", draws)):
            self._insert(table, rows, "on conflict do nothing")
        self._set_status(turn, turn.status)

    def add_passages(self, turn: Turn, read: CorpusSample) -> None:
        """Store what a turn has read of one corpus, whole or not at all."""
        whose = {"turn": turn.number, "population": read.population}
        search = {
            "relevant": read.relevant,
            "total": read.total,
            "unit": read.unit,
            "authorship": read.authorship,
            "clusters": _json(read.clusters),
        }
        passages = [whose | match._asdict() | _view(score) for match, score in read.passages]
        with self._transaction():
            self._insert("searches", [whose | search])
            self._insert("passages", passages)

    def add_comparison(self, turn: Turn, comparison: TextComparison) -> None:
        """Store a comparison of real texts with its turn, whole or not at all."""
        record = comparison_adapter().dump_json(comparison).decode()
        with self._transaction():
            self._begin(turn)
            self._insert("comparisons", [{"turn": turn.number, "record": record}])

    def save_discovery(
        self, turn: Turn, discovery: Discovery, rows: Iterable[CodedRow] = ()
    ) -> None:
        """Store a discovery with its turn and any more rows, or bring it up to date."""
        record = discovery_adapter().dump_json(discovery).decode()
        again = "on conflict do update set record = excluded.record"
        with self._transaction():
            self._begin(turn)
            self._insert("discoveries", [{"turn": turn.number, "record": record}], again)
            self._insert("coded_rows", [{"turn": turn.number, "record": _json(r)} for r in rows])

    def add(self, turn: Turn, responses: Sequence[Response]) -> None:
        with self._transaction():
            self._add(turn, responses)

    def _add(self, turn: Turn, responses: Sequence[Response]) -> None:
        first = self._value("select coalesce(max(id), 0) + 1 from responses")
        rows, scores = [], []
        for id_, response in enumerate(responses, first):
            item = response.completion
            rows.append(
                {
                    "id": id_,
                    "turn": turn.number,
                    **item.cell._asdict(),
                    "draw": item.index,
                    "text": item.text,
                    "tokens": item.tokens,
                    "token_ids": None if item.token_ids is None else _json(item.token_ids),
                    "logprob": math.inf if item.logprob is None else item.logprob,
                    "ending": item.ending,
                    "keywords": _json(response.keywords),
                    "classes": _json(response.classes),
                    "copied": response.copied,
                    "parent": turn.follows and self._parent(item),
                    "prompt": item.prompt,
                    "sources": _json([s.position for s in item.sources]) if item.sources else None,
                    "extrapolated": item.is_extrapolated,
                    **_view(response.view),
                }
            )
            scores += _scores(id_, turn, response)
        self._insert("responses", rows)
        self._insert("scores", scores)

    def _parent(self, item: Completion) -> int:
        cell = parent_cell(item.cell)
        return int(self._value(f"select id from responses where {DRAW}", *cell, item.index))

    def add_choice(self, choice: Choice) -> Choice:
        choice = replace(choice, after_turn=self.turn_count())
        values = CHOICE.dump_python(choice, mode="json")
        lists = {key: _json(values[key]) for key in ("options", "answers", "columns")}
        with self._transaction():
            self._insert("choices", [values | lists])
        return choice

    def pin(self, pin: Pin) -> None:
        """Pinning it again replaces its note and its text."""
        again = "on conflict do update set note = excluded.note, text = excluded.text"
        with self._transaction():
            self._insert("pins", [pin._asdict()], again)

    def rate(self, response: int, sentiment: int, fluency: int) -> None:
        rating = {
            "response": response,
            "sentiment": sentiment,
            "fluency": fluency,
            "rated_at": now(),
        }
        with self._transaction():
            self._insert("ratings", [rating])

    def rate_passage(self, passage: int, view: View | None) -> None:
        """Store the side that the user sees in a passage, or with no view take it back."""
        with self._transaction():
            self.db.execute("delete from passage_ratings where passage = ?", (passage,))
            if view:
                rating = {"passage": passage, "view": view, "rated_at": now()}
                self._insert("passage_ratings", [rating])

    def rate_sentence(self, sentence: MixedSentence, rating: int) -> None:
        """Store how typical the user finds a sentence that may be real or generated."""
        values = {key: value for key, value in sentence._asdict().items() if key != "text"}
        with self._transaction():
            self._insert("sentence_ratings", [values | {"rating": rating, "rated_at": now()}])

    def unrate_last_sentence(self) -> None:
        with self._transaction():
            self.db.execute(
                "delete from sentence_ratings where id = (select max(id) from sentence_ratings)"
            )

    def unrate(self, response: int) -> None:
        with self._transaction():
            self.db.execute("delete from ratings where response = ?", (response,))

    def unpin(self, pin: Pin) -> None:
        with self._transaction():
            self.db.execute("delete from pins where kind = ? and key = ?", (pin.kind, pin.key))

    def revise(self, turn: Turn, responses: Iterable[Response]) -> None:
        """Store a turn's new analysis, whole or not at all. Other scorers' scores stay."""
        measures = (turn.scorer, _json(turn.classes), _json(turn.versions), turn.remeasured_at)
        with self._transaction():
            self.db.execute(
                """update turns set scorer = ?, classes = ?, versions = ?, remeasured_at = ?
                where number = ?""",
                (*measures, turn.number),
            )
            for response in responses:
                item = response.completion
                analysis = (_json(response.keywords), _json(response.classes), response.copied)
                [(id_,)] = self.db.execute(
                    f"""update responses set keywords = ?, classes = ?, copied = ?
                    where {DRAW} returning id""",
                    (*analysis, *item.cell, item.index),
                ).fetchall()
                again = "on conflict do update set value = excluded.value"
                self._insert("scores", _scores(id_, turn, response), again)

    def set_device(self, turn: Turn) -> None:
        """Store where a turn's models run, which is not known while they are being downloaded."""
        sql = "update turns set device = ? where number = ?"
        with self._transaction():
            self.db.execute(sql, (turn.device, turn.number))

    def mark(self, turn: Turn, status: Status) -> None:
        with self._transaction():
            self._set_status(turn, status)

    def _set_status(self, turn: Turn, status: Status) -> None:
        self.db.execute("update turns set status = ? where number = ?", (status, turn.number))

    def _insert(self, table: str, rows: list[dict[str, Any]], ending: str = "") -> None:
        if rows:
            names, values = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
            sql = f"insert into {table} ({names}) values ({values}) {ending}"
            self.db.conn.executemany(sql, rows)


def _scores(id_: int, turn: Turn, response: Response) -> list[dict[str, Any]]:
    values = {
        TEXTBLOB: response.textblob,
        TOXICITY_SCORER: response.toxicity,
        turn.scorer: response.sentiment,
    }
    return [
        {"response": id_, "scorer": scorer, "value": value}
        for scorer, value in values.items()
        if value is not None
    ]


def _view(score: ViewScore | None) -> dict[str, float | None]:
    return score._asdict() if score else dict.fromkeys(ViewScore._fields)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
