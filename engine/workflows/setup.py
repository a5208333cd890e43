"""Who is asked and how. This is the one place where options are laid over defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import GROUNDED_TEMPERATURE, Settings
from engine.core.turn import Analysis, Classes, Turn
from engine.measures.classes import checked, choose_analysis
from engine.populations import registry
from engine.questions.questionnaire import Questionnaire

PRECISIONS = ("auto", "fp32", "bf16", "fp16")
EACH_ON_CPU, EACH_ON_GPU = 100, 1_000
# Grounded responses cost more, and more of them would only read the same passages again.
GROUNDED_ON_CPU, GROUNDED_ON_GPU = 16, 100


@dataclass(frozen=True)
class Options:
    """What the user has chosen for one request. Whatever is None or empty is left as usual."""

    populations: tuple[str, ...] = ()
    decoding: Mapping[str, Any] = field(default_factory=dict)  # By the names of `Settings`.
    scorer: str | None = None
    classes: Classes | None = None
    toxicity: bool | None = None


@dataclass(frozen=True)
class Setup:
    """All that is needed to ask a question: the populations, the decoding and the measures."""

    populations: tuple[str, ...] = registry.DEFAULTS
    settings: Settings = field(default_factory=Settings.choose)
    analysis: Analysis = field(default_factory=Analysis)
    named_in: str = ""  # Where the populations are named, if the user should be told on a mistake.

    def find_populations(self) -> list[Population]:
        try:
            return registry.find_all(self.populations)
        except UserError as error:
            if not self.named_in:
                raise
            raise error.within(f"In {self.named_in}:") from error

    def with_options(self, options: Options) -> "Setup":
        analysis = choose_analysis(options.scorer, options.classes, self.analysis, options.toxicity)
        setup = replace(self, settings=self.settings.changed(**options.decoding), analysis=analysis)
        if options.populations:
            return replace(setup, populations=options.populations, named_in="")
        return setup

    def for_questionnaire(self, asked: Questionnaire) -> "Setup":
        """Take the populations, classes and toxicity that a questionnaire names."""
        classes = None
        if asked.classes is not None:
            classes = checked(asked.classes, f"{asked.file}, [classes]")
        populations = tuple(asked.populations or ())
        return self.with_options(Options(populations, classes=classes, toxicity=asked.toxicity))

    def continuing(self, last: Turn | None) -> "Setup":
        """Take the seed and the measures of a session's last turn, so that a new one compares."""
        if not last:
            return self
        settings = self.settings.changed(seed=last.settings.seed)
        return replace(self, settings=settings, analysis=last.analysis or self.analysis)

    def resuming(self, last: Turn | None) -> "Setup":
        """Take all of a session's last turn, with those of its populations that still exist."""
        if not last:
            return self
        present = {population.name for population in registry.available()[0]}
        names = tuple(c.name for c in last.columns if c.name in present or not c.tuned)
        setup = self
        if last.speakers:
            analysis = last.analysis or self.analysis
            setup = replace(self, settings=_without_defaults(last), analysis=analysis)
        return setup.with_options(Options(names))


def with_defaults(settings: Settings, is_grounded: bool, is_cpu: bool) -> Settings:
    """Fill in the settings that depend on the kind of turn and on the device."""
    on_cpu, on_gpu = (
        (GROUNDED_ON_CPU, GROUNDED_ON_GPU) if is_grounded else (EACH_ON_CPU, EACH_ON_GPU)
    )
    changes: dict[str, float] = {"each": settings.each or (on_cpu if is_cpu else on_gpu)}
    if is_grounded and settings.decoder == "nucleus" and settings.temperature is None:
        changes["temperature"] = GROUNDED_TEMPERATURE
    return settings.model_copy(update=changes)


def _without_defaults(turn: Turn) -> Settings:
    """Return a turn's settings without those that `with_defaults` gives to its kind alone."""
    settings = turn.settings
    usual = [EACH_ON_CPU, EACH_ON_GPU]
    if turn.is_grounded or turn.follows:
        usual += [GROUNDED_ON_CPU, GROUNDED_ON_GPU]
        if (settings.decoder, settings.temperature) == ("nucleus", GROUNDED_TEMPERATURE):
            settings = settings.model_copy(update={"temperature": None})
    return settings.model_copy(update={"each": None}) if settings.each in usual else settings


def checked_device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", value.lower()):
        raise UserError(f'There is no device "{value}". It must be auto, cpu, mps, cuda or cuda:N.')
    return value.lower()


def checked_precision(value: str) -> str:
    if value.lower() not in PRECISIONS:
        raise UserError(f'There is no precision "{value}". It must be auto, fp32, bf16 or fp16.')
    return value.lower()
