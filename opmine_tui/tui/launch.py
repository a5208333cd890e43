"""What the UI starts with. Mistakes are refused here, before it takes over the terminal."""

from dataclasses import dataclass
from pathlib import Path

from engine.core import paths
from engine.core.population import Population, untuned
from engine.core.settings import Settings
from engine.core.turn import Analysis, Turn
from engine.measures.classes import choose_analysis, load_classes
from engine.populations import registry
from engine.sessions import files
from opmine_tui import preferences


@dataclass(frozen=True)
class Launch:
    populations: list[Population]
    settings: Settings
    analysis: Analysis
    folder: Path
    session: Path | None
    device: str
    precision: str
    theme: str
    keymap: dict[str, list[str]]


def still_here(turn: Turn) -> list[Population]:
    """Those of a turn's populations that can be asked."""
    present = {population.name: population for population in registry.available()[0]}
    found = (present.get(c.name) if c.tuned else untuned(c.base) for c in turn.columns)
    return list(filter(None, found))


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
    """What is not given is as in a resumed session's last turn, or else as saved."""
    folder, saved = paths.sessions_folder(folder), preferences.load()
    session, last = None, None
    if resume is None:
        files.ensure_writable(folder)
    else:
        from engine.sessions.writer import SessionWriter

        session = files.existing(resume, folder)
        with SessionWriter(session, create=False) as writer:
            last = writer.last_turn()
    usual = (last and last.analysis) or saved.analysis()
    return Launch(
        registry.find_all(names) if names else (last and still_here(last)) or saved.chosen(),
        (last.settings if last else saved.settings()).changed(each=each, seed=seed),
        choose_analysis(scorer, load_classes(classes) if classes else None, usual, toxicity),
        folder,
        session,
        device,
        precision,
        saved.theme,
        saved.keymap(),
    )
