"""The Python API, for notebooks and scripts. A mistake raises UserError."""

import os
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from engine.core import paths
from engine.core.progress import Notice, Notify, Progress, ignore
from engine.core.turn import Classes
from engine.measures.classes import checked, load_classes
from engine.questions.question import closed_question, understand
from engine.questions.questionnaire import Questionnaire, load_questionnaire
from engine.report import data, export
from engine.report.privacy import Screen
from engine.sessions import files, reader
from engine.sessions.writer import SessionWriter
from engine.workflows import replay
from engine.workflows.ask import Conversation
from engine.workflows.turns import TurnRunner
from opmine_tui.asking import Options
from opmine_tui.cli.options import checked_device, selection
from opmine_tui.cli.output import progress_display
from opmine_tui.preferences import Preferences

Place = str | os.PathLike[str]
Table = Any  # A DataFrame, or a list of dicts.
Names = str | Sequence[str] | None
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Session:
    """A session's file. Each call opens and closes it. Rows are dicts, ready for a DataFrame."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def responses(self) -> Rows:
        return self._rows("responses")

    def insights(self) -> Rows:
        """The significant ones, with false discoveries controlled over the whole session."""
        return self._rows("insights")

    def tallies(self) -> Rows:
        return self._rows("tallies")

    def choices(self) -> Rows:
        return self._rows("choices")

    def pins(self) -> Rows:
        return self._rows("pins")

    def ratings(self) -> Rows:
        return self._rows("ratings")

    def _rows(self, table: str) -> Rows:
        with reader.SessionReader(self.path) as session:
            return list(data.rows(session, table, Screen(session, passages=True)))

    def export(
        self,
        file: Place,
        *,
        overwrite: bool = False,
        passages: bool = False,
        rows: str | None = None,
    ) -> Path:
        """Write a .html or .md report, or .csv or .jsonl rows."""
        with reader.SessionReader(self.path) as session:
            export.export(session, path := Path(file).expanduser(), overwrite, passages, rows)
        return path

    def follow_up(
        self,
        words: str = "because",
        *,
        turn: int | None = None,
        device: str = "auto",
        progress: bool = True,
    ) -> "Session":
        """Have each respondent of a turn, by default the last, go on from its own response."""
        with SessionWriter(self.path, create=False) as session, _models(device, progress) as models:
            deque(Conversation(models, session).follow(session.turn(turn), words), 0)
        return self

    def finish(
        self, *, turn: int | None = None, device: str = "auto", progress: bool = True
    ) -> "Session":
        """Draw what a stopped turn, by default the last, lacks."""
        with SessionWriter(self.path, create=False) as session, _models(device, progress) as models:
            deque(Conversation(models, session).finish(session.turn(turn)), 0)
        return self

    def replay(self, *, device: str = "auto", progress: bool = True) -> Rows:
        """Draw it all again, and give for each question how many responses came out the same."""
        with reader.SessionReader(self.path) as session, _models(device, progress) as models:
            return [own._asdict() for own in replay.replay(models, session)]


def open_session(session: Place) -> Session:
    """By its name or its path."""
    with reader.SessionReader(files.existing(os.fspath(session), paths.sessions_folder())) as found:
        return Session(found.path)


def ask(question: str, populations: Names = None, **options: Any) -> Session:
    """Ask one question, in a new session or in `session`.

    The options are `session`, `scorer`, `classes`, `device`, `progress`, and those of decoding:
    `each`, `seed`, `decoder`, `top_p`, `top_k`, `temperature`, `beams`, `max_tokens` and so on.
    """
    return _put(Questionnaire(question, understand(question)), populations, False, **options)


def survey(questionnaire: Place, populations: Names = None, **options: Any) -> Session:
    """Ask a questionnaire, with the options of `ask`. In the same `session`, it resumes."""
    return _put(load_questionnaire(os.fspath(questionnaire)), populations, True, **options)


def choose(stem: str, choices: Sequence[str], populations: Names = None, **options: Any) -> Session:
    """Ask a closed question. Its answers are in the session's `choices()`."""
    asked = Questionnaire(stem, [closed_question(stem, _listed(choices))])
    return _put(asked, populations, False, **options)


def tune(
    name: str,
    *sources: Place | Table,
    text_column: Names = None,
    group_column: Names = None,
    author_column: str | None = None,
    groups: Names = None,
    sheet: str | None = None,
    device: str = "auto",
    progress: bool = True,
    **recipe: Any,
) -> list[str]:
    """Make a population, or one for each group, and give their names. Called again, it resumes.

    A source is a file, a folder, a DataFrame or a list of dicts. The further options are a
    recipe's, such as `base`, `seed` and `tokens`.
    """
    from engine.corpus.formats.objects import as_json_lines
    from engine.corpus.reader import SkipNotice
    from engine.workflows.tuning import job
    from engine.workflows.tuning.plan import load_recipe

    def warn_of_skips(event: Progress | Notice) -> None:
        if isinstance(event, SkipNotice):
            warnings.warn(event.text, stacklevel=2)

    files = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    tables = [source for source in sources if not isinstance(source, str | os.PathLike)]
    chosen = selection(
        files, _listed(text_column), _listed(group_column), _listed(groups), sheet, author_column
    )
    chosen = replace(chosen, tables=tuple(map(as_json_lines, tables)))
    with progress_display() if progress else nullcontext(warn_of_skips) as report:
        made = job.tune(name, chosen, load_recipe(None, **recipe), report, checked_device(device))
    return [population.name for population in made]


def _put(
    asked: Questionnaire,
    populations: Names,
    once: bool,
    *,
    session: Place | None = None,
    scorer: str | None = None,
    classes: Place | Mapping[str, Sequence[str]] | None = None,
    device: str = "auto",
    progress: bool = True,
    toxicity: bool | None = None,
    **decoding: Any,
) -> Session:
    own: Classes | None
    if isinstance(classes, Mapping):
        own = checked({name: _listed(words) for name, words in classes.items()}, "classes")
    else:
        own = load_classes(os.fspath(classes)) if classes else None
    name = None if session is None else os.fspath(session)
    options = Options(_listed(populations), name, None, scorer, own, True, decoding, toxicity)
    # Saved defaults are left out, so that a notebook does the same for everyone.
    with options.prepare(asked, Preferences()) as prepared, _models(device, progress) as models:
        deque(prepared.events(models, once), 0)
        return Session(prepared.session.path)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


@lru_cache(1)
def _loaded(device: str) -> TurnRunner:
    return TurnRunner(checked_device(device))


@contextmanager
def _models(device: str, progress: bool) -> Iterator[TurnRunner]:
    """They stay loaded from one call to the next."""
    report: Notify
    with progress_display() if progress else nullcontext(ignore) as report:
        (models := _loaded(device)).report = report
        yield models
