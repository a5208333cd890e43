"""What the UI holds of a session: its file, lock and pins, and the turn that is on screen."""

import lzma
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core import paths
from engine.core.comparison import TextComparison
from engine.core.discovery import Discovery
from engine.core.draws import Draft
from engine.core.errors import UserError, writing
from engine.core.events import SHOWN, Drafted, Stored, Tallied, TurnEnded, Viewed
from engine.core.insight import Findings
from engine.core.turn import MAX_NOTE, Pin, Response, Turn
from engine.core.views import CorpusView
from engine.sessions import files

if TYPE_CHECKING:  # The first frame does without them.
    from engine.sessions.reader import SessionReader
    from engine.sessions.writer import SessionWriter

PACKED_EXAMPLE = Path(__file__).with_name("example.sqlite.xz")
NOTHING_ASKED = "Nothing has been asked yet. Type a question, or see /example."
_RECENT_SESSIONS = 10


def _example_path() -> Path:
    return paths.home() / "example" / PACKED_EXAMPLE.stem


def unpack_example() -> Path:
    """Unpack the recorded session that ships with the program, and return its file."""
    path = _example_path()
    with writing(path.parent, "Set OPMINE_HOME to a folder that you can write to."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with paths.replacing(path) as draft:
            draft.write_bytes(lzma.decompress(PACKED_EXAMPLE.read_bytes()))
    return path


class OpenSession:
    """This is the session that is open in the UI, if one is. It holds the lock, and writes pins."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reader: SessionReader | None = None
        self.pins: dict[str, Pin] = {}
        self._writer: SessionWriter | None = None
        self._last: Path | None = None

    @property
    def is_example(self) -> bool:
        return bool(self.reader and not self._writer)

    @property
    def saved(self) -> Path | None:
        """The last of the user's sessions that was open, if it still exists."""
        return self._last if self._last and self._last.exists() else None

    @property
    def path(self) -> Path:
        if not self.reader:
            raise UserError(NOTHING_ASKED)
        return self.reader.path

    def holds(self, path: Path) -> bool:
        return bool(self.reader and self.reader.path.resolve() == path.resolve())

    def open(self, path: Path, create: bool = False) -> None:
        """Open another session. If it cannot be opened, the present one stays open."""
        from engine.sessions.reader import SessionReader
        from engine.sessions.writer import SessionWriter

        if self.holds(path):
            return
        writer = None if path == _example_path() else SessionWriter(path, create)
        reader = writer or SessionReader(path)
        try:
            reader.choices()  # They are read as soon as it is shown.
        except UserError:
            reader.close()
            raise
        self.close()
        self.reader, self._writer = reader, writer
        if writer:
            self._last = path
        self.pins = {pin.key: pin for pin in reader.pins()}

    def close(self) -> None:
        if self.reader:
            self.reader.close()
        self.reader, self._writer, self.pins = None, None, {}

    def recent_questions(self) -> list[str]:
        """Return the last sessions' questions, oldest first. Deleting a session forgets its own."""
        from engine.sessions.reader import SessionReader

        sql = "select question from turns where follows is null and kind = 'question'"
        found: list[str] = []
        with suppress(OSError):
            for path in files.session_files(self.folder)[:_RECENT_SESSIONS]:
                with suppress(UserError), SessionReader(path) as session:
                    found[:0] = (row["question"] for row in session.rows(sql))
        return found

    def to_write(self, question: str) -> Path:
        """Return the file to write to. A first question begins a session, and names it."""
        if not self._writer:
            self.open(files.claim_name(self.folder, question), create=True)
        return self.path

    def writer(self) -> "SessionWriter":
        """Return the session for writing, or refuse if it is none of the user's."""
        if not self._writer:
            why = "The example is a recording" if self.reader else "Nothing has been asked yet"
            raise UserError(f"{why}. Type a question to begin your own session.")
        return self._writer

    def pin(self, pin: Pin) -> None:
        if len(pin.note) > MAX_NOTE:
            raise UserError(f"The note is over {MAX_NOTE:,} characters. Shorten it.")
        self.writer().pin(pin)
        self.pins[pin.key] = pin

    def unpin(self, pin: Pin) -> None:
        self.writer().unpin(pin)
        del self.pins[pin.key]


class ShownTurn:
    """This is all that the board draws of one turn, whether it is running or stored."""

    def __init__(
        self,
        turn: Turn,
        responses: Iterable[Response] = (),
        record: TextComparison | Discovery | None = None,
        is_live: bool = False,
    ) -> None:
        """`record` is what a turn holds that asked no question."""
        self.turn, self.is_live = turn, is_live
        self.comparison = record if isinstance(record, TextComparison) else None
        self.discovery = record if isinstance(record, Discovery) else None
        self.latest: dict[str, deque[Response]] = {
            column.name: deque(maxlen=SHOWN) for column in turn.columns
        }
        self.counts: Counter[str] = Counter()  # Of all that have been through `latest`.
        self.drafts: list[Draft] = []
        self.views: dict[str, CorpusView] = {}
        self.being_read: set[str] = set()  # The populations whose verdicts may still change.
        self.findings: Findings | None = None
        self._add(responses)

    @property
    def is_silent(self) -> bool:
        """Whether every corpus has been read, and none says enough on the subject."""
        views = [self.views.get(column.name) for column in self.turn.columns if column.provenance]
        return bool(views) and not self.being_read and all(one and one.is_silent for one in views)

    @property
    def is_running(self) -> bool:
        return self.is_live and self.turn.status == "running"

    @property
    def views_in_order(self) -> list[CorpusView]:
        names = (column.name for column in self.turn.columns)
        return [self.views[name] for name in names if name in self.views]

    def take(self, event: Viewed | Drafted | Stored | Tallied | TurnEnded) -> None:
        match event:
            case Viewed(view, is_whole):
                self.views[view.population] = view
                if is_whole:
                    self.being_read.discard(view.population)
                else:
                    self.being_read.add(view.population)
            case Drafted(drafts):
                self.drafts = drafts
            case Stored(responses):
                self._add(responses)
            case Tallied(findings):
                self.take_findings(findings)
            case TurnEnded(turn, findings):
                self.turn = turn
                self.take_findings(findings)

    def take_findings(self, findings: Findings) -> None:
        """Findings come once the texts are read. A reading that was cut short is not among them."""
        self.findings, self.being_read = findings, set()
        if not self.discovery:  # Its views belong to other turns.
            self.views = {view.population: view for view in findings.views}

    def _add(self, responses: Iterable[Response]) -> None:
        for response in responses:
            name = response.completion.cell.population
            self.latest[name].append(response)
            self.counts[name] += 1
