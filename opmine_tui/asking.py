"""What `ask`, `survey` and the Python API share: from their options to an open session."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.core import paths
from engine.core.events import Event
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.turn import Analysis, Classes
from engine.measures.classes import checked, choose_analysis
from engine.populations import registry
from engine.questions.questionnaire import Questionnaire
from engine.sessions import files
from engine.sessions.writer import SessionWriter
from engine.workflows.ask import Conversation
from engine.workflows.turns import TurnRunner
from opmine_tui.preferences import Preferences


@dataclass(frozen=True)
class Prepared:
    asked: Questionnaire
    session: SessionWriter
    populations: list[Population]
    settings: Settings
    analysis: Analysis | None

    def events(
        self, survey: TurnRunner, once: bool, cancelled: Callable[[], bool] = lambda: False
    ) -> Iterator[Event]:
        return Conversation(survey, self.session, cancelled).ask(
            self.asked.questions, self.populations, self.settings, self.analysis, once
        )


@dataclass(frozen=True)
class Options:
    """What is None comes from the questionnaire, the session or the preferences, in that order."""

    populations: Sequence[str] | None = None
    session: str | None = None
    folder: Path | None = None
    scorer: str | None = None
    classes: Classes | None = None
    analysed: bool = True
    decoding: dict[str, Any] = field(default_factory=dict)
    toxicity: bool | None = None

    @contextmanager
    def prepare(self, asked: Questionnaire, preferences: Preferences) -> Iterator[Prepared]:
        names = self.populations or asked.populations
        populations = registry.find_all(names) if names else preferences.chosen()
        settings = preferences.settings().changed(**self.decoding)
        own = None if asked.classes is None else checked(asked.classes, f"{asked.file}, [classes]")
        home = paths.sessions_folder(self.folder)
        if self.session is None:
            path = files.claim_name(home, asked.name)
        else:
            path = files.locate(self.session, home)
        with SessionWriter(path) as session:
            if (last := session.last_turn()) and self.decoding.get("seed") is None:
                settings = settings.changed(seed=last.settings.seed)
            usual = (last and last.analysis) or preferences.analysis()
            toxicity = asked.toxicity if self.toxicity is None else self.toxicity
            analysis = choose_analysis(self.scorer, self.classes or own, usual, toxicity)
            yield Prepared(
                asked, session, populations, settings, analysis if self.analysed else None
            )
