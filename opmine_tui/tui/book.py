"""The session that is open in the UI, which holds its lock and writes its pins."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core.errors import UserError
from engine.core.turn import MAX_NOTE, Pin
from engine.sessions import files

if TYPE_CHECKING:
    from engine.sessions.reader import SessionReader
    from engine.sessions.writer import SessionWriter

EXAMPLE = Path(__file__).with_name("example.sqlite")
_RECENT_SESSIONS = 10


class Book:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.session: SessionReader | None = None
        self.pins: dict[str, Pin] = {}
        self._writer: SessionWriter | None = None
        self._last: Path | None = None

    @property
    def is_example(self) -> bool:
        return bool(self.session and not self._writer)

    @property
    def saved(self) -> Path | None:
        """The last session of the user's own that was open, if it still exists."""
        return self._last if self._last and self._last.exists() else None

    @property
    def path(self) -> Path:
        if not self.session:
            raise UserError("Nothing has been asked yet. Type a question, or see /example.")
        return self.session.path

    def holds(self, path: Path) -> bool:
        return bool(self.session and self.session.path.resolve() == path.resolve())

    def open(self, path: Path, create: bool = False) -> None:
        """If it cannot be opened, the present one stays open."""
        from engine.sessions.reader import SessionReader
        from engine.sessions.writer import SessionWriter

        if not self.holds(path):
            writer = None if path == EXAMPLE else SessionWriter(path, create)
            session = writer or SessionReader(path)
            try:
                session.choices()  # They are read as soon as it is shown.
            except UserError:
                session.close()
                raise
            self.close()
            self.session, self._writer, self._last = session, writer, path if writer else self._last
            self.pins = {pin.key: pin for pin in session.pins()}

    def close(self) -> None:
        if self.session:
            self.session.close()
        self.session, self._writer, self.pins = None, None, {}

    def recent_questions(self) -> list[str]:
        """Oldest first. They are read from the sessions, so that deleting one forgets them."""
        from engine.sessions.reader import SessionReader

        found: list[str] = []
        with suppress(OSError):
            for path in files.session_files(self.folder)[:_RECENT_SESSIONS]:
                with suppress(UserError), SessionReader(path) as session:
                    rows = session.rows("select question from turns where follows is null")
                    found[:0] = (row["question"] for row in rows)
        return found

    def to_write(self, question: str) -> Path:
        """A first question begins a session, and names it."""
        if not self._writer:
            self.open(files.claim_name(self.folder, question), create=True)
        return self.path

    def writer(self) -> "SessionWriter":
        if not self._writer:
            why = "The example is a recording" if self.session else "Nothing has been asked yet"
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
