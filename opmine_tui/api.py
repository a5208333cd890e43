"""The Python API, for notebooks and scripts. A mistake raises UserError.

Like the commands, it only builds requests and hands back what came of them. The settings file is
not read, so that a notebook does the same for everyone.
"""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from engine import requests
from engine.core import paths
from engine.core.errors import UserError
from engine.core.progress import Notice, Notify, Progress
from engine.core.turn import Classes
from engine.corpus.selection import Selection
from engine.measures.classes import checked, load_classes
from engine.populations import registry
from engine.questions.question import closed_question, for_the_texts
from engine.questions.questionnaire import Questionnaire, load_questionnaire
from engine.report import data, export
from engine.report.privacy import Screen
from engine.report.recap import recap
from engine.requests import RecipeOptions, Request, SessionRef
from engine.service import Engine, locate
from engine.sessions import catalogue
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of
from engine.workflows.setup import Options
from opmine_tui import chat
from opmine_tui.display import progress_display
from opmine_tui.wording import for_python

T = TypeVar("T")
Place = str | os.PathLike[str]
Table = Any  # A DataFrame, or a list of dicts.
Names = str | Sequence[str] | None
ClassList = Place | Mapping[str, Sequence[str]] | None
Rows = list[dict[str, Any]]

_READING_OPTIONS = (
    *("text_column", "group_column", "author_column", "groups", "sheet"),
    *("date_column", "date_order", "where", "band"),
)


@contextmanager
def _worded_errors() -> Iterator[None]:
    """Have an error's remedy name keywords and calls. It serves as a decorator too."""
    try:
        yield
    except UserError as error:
        raise UserError(for_python(error)) from None


@dataclass(frozen=True)
class Session:
    """A session's file. Each call opens and closes it. Rows are dicts, ready for a DataFrame."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def views(self) -> Rows:
        """Return a row for each statement and population, with its verdict and its counts."""
        return self._rows("views")

    def themes(self) -> Rows:
        """Return a row for each theme that a discovery found, and each population."""
        return self._rows("themes")

    def periods(self) -> Rows:
        """Return a row for each theme or statement, population and period."""
        return self._rows("periods")

    def documents(self) -> Rows:
        """Return a row for each document of the latest discovery, with its themes and views."""
        return self._rows("documents")

    def passages(self) -> Rows:
        """Return a row for each passage that was read, with its citation and its view."""
        return self._rows("passages")

    def responses(self) -> Rows:
        return self._rows("responses")

    def insights(self) -> Rows:
        """Return the significant ones, with false discoveries controlled over the session."""
        return self._rows("insights")

    def summary(self) -> Rows:
        """Return a row for each question, with its answer in a few plain sentences."""
        with _worded_errors(), SessionReader(self.path) as session:
            return [point._asdict() for point in recap(session)]

    def tallies(self) -> Rows:
        return self._rows("tallies")

    def groups(self) -> Rows:
        """Return a row for each group of real texts that was compared."""
        return self._rows("groups")

    def choices(self) -> Rows:
        return self._rows("choices")

    def pins(self) -> Rows:
        return self._rows("pins")

    def ratings(self) -> Rows:
        return self._rows("ratings")

    def _rows(self, table: str) -> Rows:
        with _worded_errors(), SessionReader(self.path) as session:
            return list(data.rows(session, table, Screen(session, passages=True)))

    def findings(
        self,
        *,
        turn: int | None = None,
        describe: bool = False,
        threshold: int | None = None,
        unfold: bool = False,
    ) -> Rows:
        """Return the records that the command `insights --json` prints, with the same options."""
        with _worded_errors(), SessionReader(self.path) as session:
            chosen = None if turn is None else session.turn(turn)
            lists, _ = results_of(session).listing(chosen, describe, threshold, unfold)
        return [data.insight_record(insight) for found in lists.values() for insight in found]

    def export(
        self,
        file: Place,
        *,
        overwrite: bool = False,
        passages: bool = False,
        rows: str | None = None,
    ) -> Path:
        """Write a report or rows of data, in the format that the file's name asks for."""
        with _worded_errors(), SessionReader(self.path) as session:
            export.export(session, path := _path(file), overwrite, passages, rows)
        return path

    def follow_up(
        self, words: str = "because", *, turn: int | None = None, **how: Any
    ) -> "Session":
        """Have each respondent of a turn, by default the last, go on from its own response."""
        _run(requests.FollowUp(SessionRef(self.path), turn, words), **how)
        return self

    def finish(self, *, turn: int | None = None, **how: Any) -> "Session":
        """Do what a stopped turn, by default the last, lacks."""
        _run(requests.Finish(SessionRef(self.path), turn), **how)
        return self

    def rescore(
        self,
        *,
        scorer: str | None = None,
        classes: ClassList = None,
        toxicity: bool | None = None,
        **how: Any,
    ) -> "Session":
        """Measure the responses again. Nothing is generated."""
        options = Options(scorer=scorer, classes=_classes(classes), toxicity=toxicity)
        _run(requests.Rescore(SessionRef(self.path), options), **how)
        return self

    def replay(self, **how: Any) -> Rows:
        """Draw it all again, and give for each question how many responses came out the same."""
        replayed = _run(requests.Replay(SessionRef(self.path)), **how)
        return [question._asdict() for question in replayed]

    @_worded_errors()
    def rename(self, name: str) -> "Session":
        return Session(catalogue.rename(self.path, name))

    @_worded_errors()
    def delete(self) -> None:
        catalogue.delete(self.path)


@_worded_errors()
def open_session(session: Place) -> Session:
    """Open a saved session by its name or its path."""
    with SessionReader(locate(SessionRef(os.fspath(session)))) as found:
        return Session(found.path)


@_worded_errors()
def sessions(search: str = "") -> Rows:
    """List the saved sessions that can be read, newest first, or those that hold some words."""
    found = catalogue.catalogue(paths.sessions_folder(), search)
    return [listed.record() for listed in found if isinstance(listed, catalogue.Listed)]


@_worded_errors()
def ask(question: str, populations: Names = None, **options: Any) -> Session:
    """Ask the texts and the models one question, in a new session or in `session`.

    The options are `session`, `scorer`, `classes`, `toxicity`, `analysis`, `device`, `precision`,
    `progress`, and those of decoding: `each`, `seed`, `decoder`, `top_p`, `max_tokens` and so on.
    """
    return _ask(Questionnaire(question, []), populations, False, **options)


@_worded_errors()
def views(statements: str | Sequence[str], populations: Names = None, **options: Any) -> Session:
    """Ask the texts alone about statements or topics. The answers are the session's `views()`."""
    if not (lines := _listed(statements)):
        raise UserError('There is no statement. Give one, such as "Zoos should be closed."')
    questions = list(dict.fromkeys(map(for_the_texts, lines)))
    return _ask(Questionnaire(lines[0], list(questions)), populations, False, **options)


@_worded_errors()
def survey(questionnaire: Place, populations: Names = None, **options: Any) -> Session:
    """Ask a questionnaire, with the options of `ask`. In the same `session`, it resumes."""
    return _ask(load_questionnaire(os.fspath(questionnaire)), populations, True, **options)


@_worded_errors()
def choose(stem: str, choices: Sequence[str], populations: Names = None, **options: Any) -> Session:
    """Ask a closed question. Its answers are the session's `choices()`."""
    asked = Questionnaire(stem, [closed_question(stem, _listed(choices))])
    return _ask(asked, populations, False, **options)


def _ask(
    asked: Questionnaire,
    populations: Names,
    resumes: bool,
    *,
    session: Place | None = None,
    scorer: str | None = None,
    classes: ClassList = None,
    toxicity: bool | None = None,
    analysis: bool = True,
    device: str = "auto",
    precision: str = "auto",
    progress: bool = True,
    **decoding: Any,
) -> Session:
    options = Options(_listed(populations), decoding, scorer, _classes(classes), toxicity)
    request = requests.Ask(_session(session), asked, options, resumes=resumes, is_analysed=analysis)
    meant = request if asked.questions else chat.request_for(asked.name, request, warnings.warn)
    if not meant:
        raise UserError("A summary adds nothing to a session. Call the session's summary().")
    return Session(_run(meant, device=device, precision=precision, progress=progress))


def score(
    texts: str | Sequence[str],
    *,
    statement: str | None = None,
    scorer: str | None = None,
    **how: Any,
) -> Rows:
    """Give each text its sentiment or, with a statement, its view on that."""
    if scorer and statement is not None:
        raise UserError("A scorer gives sentiment, and a statement views. Leave one out.")
    lines = list(_listed(texts))
    if not all(isinstance(line, str) for line in lines):
        raise UserError("Every text must be a string. Drop the missing values first.")
    if statement is None:
        return list(data.score_records(lines, _run(requests.ScoreTexts(lines, scorer), **how)))
    return list(data.score_records(lines, _run(requests.ReadViews(lines, statement), **how)))


# A source is a file, a folder, a DataFrame or a list of dicts. These functions take the options of
# reading, which `_READING_OPTIONS` lists.


def preview(*sources: Place | Table, **options: Any) -> dict[str, Any]:
    """Say what would be read of some texts, as the command `corpus --json` does."""
    selection = _selection(sources, options)
    return _run(requests.PreviewCorpus(selection), **options).record


def compare(
    *sources: Place | Table,
    session: Place | None = None,
    scorer: str | None = None,
    classes: ClassList = None,
    **options: Any,
) -> Session:
    """Compare the words and the tone of groups of real texts, as a turn of a session."""
    selection = _selection(sources, options)
    measures = Options(scorer=scorer, classes=_classes(classes))
    return Session(_run(requests.CompareTexts(_session(session), selection, measures), **options))


def discover(
    *sources: Place | Table,
    populations: Names = None,
    statements: Place | Sequence[Place] = (),
    likes: bool | None = None,
    session: Place | None = None,
    **options: Any,
) -> Session:
    """Find the themes and the disputes of some populations, or of sources that it first loads."""
    if sources and populations:
        raise UserError("Give either sources or `populations`, and not both.")
    files = [statements] if isinstance(statements, str | os.PathLike) else statements
    request = requests.Discover(
        _session(session),
        Options(_listed(populations)),
        selection=_selection(sources, options) if sources else None,
        statements=tuple(map(_path, files)),
        likes=likes,
    )
    return Session(_run(request, **options))


def load(name: str, *sources: Place | Table, **options: Any) -> list[str]:
    """Make a population, or one for each group, with no tuning, and give their names."""
    selection = _selection(sources, options)
    return [population.name for population in _run(requests.Load(name, selection), **options)]


def tune(
    name: str,
    *sources: Place | Table,
    min_words: int | None = None,
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> list[str]:
    """Tune a population, or one for each group, and give their names. Called again, it resumes.

    With no source, it tunes what was loaded under this name. Options other than those of reading
    are a recipe's, such as `base`, `seed` and `tokens`.
    """
    selection = _selection(sources, options) if sources else None
    request = requests.Tune(name, selection, RecipeOptions(None, options), None, min_words)
    return [population.name for population in _run(request, device=device, progress=progress)]


def attach(name: str, *sources: Place | Table, **options: Any) -> None:
    """Put the corpus of an imported population at hand."""
    selection = _selection(sources, options)
    _run(requests.Attach(name, selection), **options)


def passages(name: str, words: str | Sequence[str], *, limit: int = 10, **how: Any) -> Rows:
    """Quote a population's sentences that hold all of some words or, failing that, mean them."""
    found = _run(requests.FindPassages(name, _listed(words), limit), **how)
    return [passage._asdict() for passage in found]


@_worded_errors()
def populations(names: Names = None) -> Rows:
    """Return the cards of these populations, or of all that can be read."""
    found = registry.find_all(_listed(names)) if names else registry.available()[0]
    return [population.record() for population in found]


@_worded_errors()
def add_population(name: str, source: Place, *, base: str | None = None) -> str:
    """Make a population of a peft adapter or a checkpoint, and give its name."""
    from engine.populations import adding

    return adding.add(name, os.fspath(source), base, _warn_of_skips).name


@_worded_errors()
def connect_population(
    name: str,
    url: str | Sequence[str],
    model: str | Sequence[str],
    *,
    of: str | None = None,
    key_variable: str | None = None,
    concurrency: int = 32,
) -> str:
    """Make a population of models on an OpenAI-compatible server, and give its name."""
    from engine.populations import servers

    urls, models = list(_listed(url)), list(_listed(model))
    population, _ = servers.connect(
        name, urls, models, of, key_variable, concurrency, _warn_of_skips
    )
    return population.name


@_worded_errors()
def export_population(
    name: str,
    path: Place,
    *,
    form: str | None = None,
    with_corpus: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a population to a .zip file or, as "merged" or "lora", to a folder for a server."""
    from engine.populations import archive, servers

    if form is None:
        archive.export(registry.find(name), _path(path), with_corpus, overwrite)
    elif form in ("merged", "lora"):
        servers.export(registry.find(name), _path(path), form == "merged", _warn_of_skips)
    else:
        raise UserError(f'There is no form "{form}". It must be "merged" or "lora".')
    return _path(path)


@_worded_errors()
def import_population(file: Place, *, name: str | None = None, base: str | None = None) -> str:
    """Add a population from a file that `export_population` wrote, and give its name."""
    from engine.populations import archive

    return archive.unpack(_path(file), name, base).name


@_worded_errors()
def remove_population(name: str) -> list[str]:
    """Delete a population, or all its groups, and give the names that are gone."""
    return registry.remove(name)


def lab(
    name: str, *, each: int = 100, max_tokens: int = 64, beams: int = 8, seed: int = 0, **how: Any
) -> Rows:
    """Compare the decoders with each other and with human text, in a row each."""
    comparison = _run(requests.CompareDecoders(name, each, max_tokens, beams, seed), **how)
    return [row._asdict() for row in comparison.rows]


def validate_planted(
    reviews: Place,
    out: Place,
    *,
    proportions: Sequence[int] = (),
    device: str = "auto",
    progress: bool = True,
    **recipe: Any,
) -> Path:
    """Run the planted-opinion experiment in the folder `out`, and give the path of its report."""
    request = requests.PlantOpinions(
        _path(reviews), _path(out), tuple(proportions), RecipeOptions(None, recipe)
    )
    return _run(request, device=device, progress=progress)[1]


def validate_placebo(
    out: Place,
    *sources: Place | Table,
    third: str = "ep",
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> Path:
    """Run the placebo on a corpus in the folder `out`, and give the path of its report."""
    selection = _selection(sources, options)
    request = requests.RunPlacebo(selection, _path(out), third, RecipeOptions(None, options))
    return _run(request, device=device, progress=progress)[1]


@_worded_errors()
def _selection(sources: Sequence[Place | Table], options: dict[str, Any]) -> Selection:
    """Take the options of reading out of `options`, and join them with the sources."""
    from engine.corpus.formats.objects import as_json_lines

    if not sources:
        raise UserError("There is nothing to read. Give a file, a folder or a table.")
    reading = {name: options.pop(name, None) for name in _READING_OPTIONS}
    files = [source for source in sources if isinstance(source, str | os.PathLike)]
    tables = [source for source in sources if not isinstance(source, str | os.PathLike)]
    return Selection(
        tuple(map(_path, files)),
        _listed(reading["text_column"]),
        _listed(reading["group_column"]),
        _listed(reading["groups"]),
        reading["sheet"],
        reading["author_column"],
        tuple(map(as_json_lines, tables)),
        reading["date_column"],
        reading["date_order"],
        _listed(reading["where"]),
        _listed(reading["band"]),
    )


@_worded_errors()
def _classes(classes: ClassList) -> Classes | None:
    if isinstance(classes, Mapping):
        return checked({name: list(_listed(words)) for name, words in classes.items()}, "classes")
    return load_classes(os.fspath(classes)) if classes else None


def _session(session: Place | None) -> SessionRef:
    return SessionRef(None if session is None else os.fspath(session))


def _path(place: Place) -> Path:
    return Path(place).expanduser()


def _listed(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(names)


@lru_cache(1)
def _engine(device: str, precision: str) -> Engine:
    """Keep one engine, so that its models stay loaded from one call to the next."""
    return Engine(device, precision)


def _run(
    request: Request[T],
    *,
    device: str = "auto",
    precision: str = "auto",
    progress: bool = True,
    **unknown: Any,
) -> T:
    if unknown:
        raise UserError(f'There is no option "{next(iter(unknown))}" here. See docs/python.md.')
    notify: Notify
    display = progress_display(for_python) if progress else nullcontext(_warn_of_skips)
    with _worded_errors(), display as notify:
        engine = _engine(device, precision)
        engine.notify = notify
        return engine.result(request)


def _warn_of_skips(event: Progress | Notice) -> None:
    """Show nothing but the files that were skipped, which a silent call must not hide."""
    if isinstance(event, Notice):
        from engine.corpus.reader import SkipNotice

        if isinstance(event, SkipNotice):
            warnings.warn(event.text, stacklevel=2)
