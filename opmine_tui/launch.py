"""What the UI starts with. Mistakes are refused here, before it takes over the terminal."""

from dataclasses import dataclass
from pathlib import Path

from engine import paths
from engine.analysis.classes import choose_analysis, load_classes
from engine.decoding.settings import Settings
from engine.populations import registry
from engine.populations.registry import Population
from engine.sessions import files
from engine.turn import Analysis


@dataclass(frozen=True)
class Launch:
    populations: list[Population]
    settings: Settings
    folder: Path
    session: Path | None
    device: str
    precision: str
    analysis: Analysis


def plan_launch(
    names: list[str] | None = None,
    resume: str | None = None,
    folder: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    scorer: str | None = None,
    classes: str | None = None,
    **options: int | None,
) -> Launch:
    """A resumed session brings its last settings and populations, unless others are named."""
    folder = paths.sessions_folder(folder)
    session, last, earlier = None, None, {}
    if resume is None:
        files.ensure_writable(folder)
    else:
        from engine.sessions.writer import SessionWriter

        session = files.existing(resume, folder)
        with SessionWriter(session, create=False) as writer:
            last = writer.last_turn()
        if last:
            earlier = last.settings.model_dump()
            names = names or [
                c.name for c in last.columns if c.name in registry.names() or not c.tuned
            ]
    given = {name: value for name, value in options.items() if value is not None}
    settings = Settings.choose(earlier.pop("decoder", None), **earlier | given)
    populations = registry.find_all(names or registry.DEFAULTS)
    analysis = choose_analysis(scorer, load_classes(classes) if classes else None, last)
    return Launch(populations, settings, folder, session, device, precision, analysis)
