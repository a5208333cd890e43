"""Write sessions/example.md from the recorded session, short enough to read in a browser."""

from pathlib import Path

from engine.report.export import export
from engine.sessions.reader import SessionReader
from opmine_tui.tui.open_session import unpack_example

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    with SessionReader(unpack_example()) as session:
        export(session, ROOT / "sessions/example.md", overwrite=True, max_responses=100)
