"""Writing a session. Each call is one transaction, so a kill loses nothing already stored."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.decoding.draws import Cell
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
                }
            )
            if response.sentiment is not None:
                scores.append({"response": id_, "scorer": turn.scorer, "value": response.sentiment})
        self._insert(responses=rows, scores=scores)

    def end(self, turn: Turn, status: Status) -> None:
        with self._plain_errors():
            self.db.execute("update turns set status = ? where number = ?", (status, turn.number))

    def _insert(self, **tables: list[dict[str, Any]]) -> None:
        with self._plain_errors(), self.db.atomic():
            for table, rows in tables.items():
                self.db.table(table).insert_all(rows)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
