"""What the UI starts with. Mistakes are refused here, before it takes over the terminal."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core import paths
from engine.core.population import Population
from engine.core.text import listed
from engine.measures.classes import load_classes
from engine.populations import registry
from engine.sessions import files
from engine.workflows.setup import Options, Setup
from opmine_tui import preferences

if TYPE_CHECKING:
    from engine.sessions.reader import SessionReader


@dataclass(frozen=True)
class Launch:
    """This is all that the UI needs from the command line and the user's settings."""

    setup: Setup
    populations: list[Population]  # Those that the setup names.
    folder: Path
    session: Path | None
    device: str
    precision: str
    theme: str
    keymap: dict[str, list[str]]


def resumed(setup: Setup, session: "SessionReader") -> Setup:
    """Go on as a session left off. Its last turn may have asked only the texts."""
    return setup.resuming(session.last_asked()).resuming(session.last_turn())


def note_on_missing(session: "SessionReader", setup: Setup) -> str:
    """Say which populations of a session's last turn are gone, and who is asked instead."""
    last = session.last_turn()
    present = set(registry.names())
    gone = [c.name for c in last.columns if c.tuned and c.name not in present] if last else []
    if not gone:
        return ""
    return (
        f"No longer on this machine: {listed(gone)}. "
        f"New questions go to {listed(setup.populations)}."
    )


def plan_launch(
    names: list[str] | None = None,
    resume: str | None = None,
    folder: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    scorer: str | None = None,
    classes: str | None = None,
    each: int | None = None,
    seed: int | None = None,
    toxicity: bool | None = None,
) -> Launch:
    """Lay the options over a resumed session's last turn, and that over the user's settings."""
    folder, saved = paths.sessions_folder(folder), preferences.load()
    setup, session = saved.setup(), None
    if resume is None:
        files.ensure_writable(folder)
    else:
        from engine.sessions.writer import SessionWriter

        session = files.existing(resume, folder)
        with SessionWriter(session, create=False) as writer:
            setup = resumed(setup, writer)
    chosen = load_classes(classes) if classes else None
    options = Options(tuple(names or ()), {"each": each, "seed": seed}, scorer, chosen, toxicity)
    setup = setup.with_options(options)
    populations = setup.find_populations()
    return Launch(
        setup, populations, folder, session, device, precision, saved.theme, saved.keymap()
    )
