"""Writing a session. Each call is one transaction, so a kill loses nothing already stored."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from engine.analysis.sentiment import TEXTBLOB
from engine.decoding.draws import Cell, Draws
from engine.sessions import files
from engine.sessions.reader import Session
from engine.sessions.schema import migrations
from engine.turn import Response, Status, Turn


class SessionWriter(Session):
    def __init__(self, path: Path, create: bool = True) -> None:
        """With `create`, a missing or empty file becomes a session, kept once it has a turn."""
        self._create = create
        super().__init__(path)

    def _open(self) -> None:
        files.ensure_writable(self.path.parent)
        self._cleanup.enter_context(files.sole_writer(self.path))
        is_new = self._create and not (self.path.exists() and self.path.stat().st_size)
        self._keep = not is_new
        if is_new:
            self.path.touch()
            self._cleanup.callback(self._discard_if_unused)
        self._connect()
        if not is_new:
            self._check_format()
        with self.db.atomic():
            migrations.apply(self.db)
            self.db.execute("update turns set status = 'interrupted' where status = 'running'")

    def _discard_if_unused(self) -> None:
        if not self._keep:
            self.path.unlink(missing_ok=True)

    def used(self) -> dict[Cell, int]:
        """The first free index of each cell. A cancelled turn's indices are never drawn again."""
        rows = self._rows(
            "select population, replicate, stem, max(stop) from draws group by 1, 2, 3"
        )
        return {Cell(*cell): stop for *cell, stop in map(dict.values, rows)}

    def missing(self, turn: Turn) -> Draws:
        """The indices that a turn asked for and has not stored."""
        sql = "select population, replicate, stem, draw from responses where turn = ?"
        stored: dict[Cell, set[int]] = {cell: set() for cell in turn.draws}
        with self._plain_errors():
            for *cell, index in self.db.execute(sql, (turn.number,)):
                stored[Cell(*cell)].add(index)
        # A search hands over its beams all at once, and may find fewer than it was asked for.
        whole = not turn.settings.samples
        return {
            cell: [] if whole and stored[cell] else [at for at in indices if at not in stored[cell]]
            for cell, indices in turn.draws.items()
        }

    def begin(self, turn: Turn) -> None:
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
        }
        columns = [
            column.model_dump()
            | {
                "turn": turn.number,
                "position": position,
                "base": column.base.name,
                "revision": column.base.revision,
                "calibration": column.calibration and column.calibration.model_dump_json(),
            }
            for position, column in enumerate(turn.columns)
        ]
        draws = [
            {"turn": turn.number, **cell._asdict(), "start": indices.start, "stop": indices.stop}
            for cell, indices in turn.draws.items()
        ]
        self._insert(turns=[record], populations=columns, draws=draws)
        self._keep = True

    def add(self, turn: Turn, responses: Sequence[Response]) -> None:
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
                    "logprob": item.logprob,
                    "ending": item.ending,
                    "keywords": _json(response.keywords),
                    "classes": _json(response.classes),
                    "copied": response.copied,
                }
            )
            scores += _scores(id_, turn, response)
        self._insert(responses=rows, scores=scores)

    def revise(self, turn: Turn, responses: Iterable[Response]) -> None:
        """Store a turn's new analysis, whole or not at all. Other scorers' scores stay."""
        with self._plain_errors(), self.db.atomic():
            self.db.execute(
                "update turns set scorer = ?, classes = ?, versions = ? where number = ?",
                (turn.scorer, _json(turn.classes), _json(turn.versions), turn.number),
            )
            for response in responses:
                item = response.completion
                analysis = (_json(response.keywords), _json(response.classes), response.copied)
                [(id_,)] = self.db.execute(
                    """update responses set keywords = ?, classes = ?, copied = ?
                    where population = ? and replicate = ? and stem = ? and draw = ?
                    returning id""",
                    (*analysis, *item.cell, item.index),
                ).fetchall()
                self.db.conn.executemany(
                    "insert or replace into scores values (:response, :scorer, :value)",
                    _scores(id_, turn, response),
                )

    def mark(self, turn: Turn, status: Status) -> None:
        with self._plain_errors():
            self.db.execute("update turns set status = ? where number = ?", (status, turn.number))

    def _insert(self, **tables: list[dict[str, Any]]) -> None:
        with self._plain_errors(), self.db.atomic():
            for table, rows in tables.items():
                self.db.table(table).insert_all(rows)


def _scores(id_: int, turn: Turn, response: Response) -> list[dict[str, Any]]:
    values = {TEXTBLOB: response.textblob, turn.scorer: response.sentiment}
    return [
        {"response": id_, "scorer": scorer, "value": value}
        for scorer, value in values.items()
        if value is not None
    ]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
