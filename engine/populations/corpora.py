"""Finding what is on this machine of the corpora behind a turn's columns."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from engine.core.errors import UserError, writing
from engine.core.population import (
    PASSAGES_FILE,
    RUNS_FILE,
    SEARCH_FILE,
    SIEVE_FILE,
    STATISTICS_FILE,
    Population,
    untuned,
)
from engine.core.progress import Notice, Notify, ignore
from engine.core.turn import Column, Passage
from engine.corpus import search
from engine.corpus.copies import Copies, Sieve
from engine.corpus.document import Corpus
from engine.corpus.index import Frequencies
from engine.corpus.meaning import PassageIndex
from engine.corpus.passage_file import PassageFile, write_passages
from engine.corpus.passages import authorships
from engine.populations import registry


def population_of(column: Column) -> Population | None:
    """The population that was asked, unless it has since been removed or tuned anew."""
    try:
        population = registry.find(column.name) if column.tuned else None
    except UserError:
        return None
    # A loaded population that has since been tuned still has the texts that were asked.
    if population and column.hash in (population.hash, population.corpus_hash):
        return population
    return None


def to_ask_again(column: Column) -> Population:
    if not column.tuned:
        return untuned(column.base)
    if population := population_of(column):
        return population
    if column.served:
        raise UserError(
            f'"{column.name}" is no longer connected as it was. Run "opmine-tui populations '
            f'connect {column.name}" with the same --of and models: {", ".join(column.served)}.'
        )
    raise UserError(
        f'"{column.name}" has been removed or tuned anew since it was asked. Import it again, or '
        "put a new question."
    )


def frequencies_of(population: Population | None) -> Frequencies | None:
    path = population and population.folder and population.folder / STATISTICS_FILE
    return _loaded(path, path.stat().st_mtime_ns) if path and path.exists() else None


@lru_cache(32)
def _loaded(path: Path, _changed: int) -> Frequencies:
    return Frequencies.load(path)


def _indexed(population: Population | None, name: str) -> Path | None:
    path = population and population.corpus_folder and population.corpus_folder / name
    return path if path and path.exists() else None


def passages_of(population: Population | None) -> PassageIndex | None:
    """Give the index that searches its corpus by meaning, if that corpus is at hand."""
    if not _indexed(population, PASSAGES_FILE) and (path := _indexed(population, SEARCH_FILE)):
        # Version 0.1.0 kept only sentences. Their passages gain vectors at the first search.
        corpus = Corpus(list(search.documents_in(path)), [])
        with writing(path.parent, "Free some space."):
            write_passages(corpus, authorships([corpus])[0], path.with_name(PASSAGES_FILE))
    path = _indexed(population, PASSAGES_FILE)
    return _opened(path, path.stat().st_mtime_ns) if path else None


@lru_cache(16)
def _opened(path: Path, _changed: int) -> PassageIndex:
    return PassageIndex(PassageFile(path))


def copies_of(population: Population | None) -> Copies | None:
    """The exact check for copies, if its corpus is at hand."""
    path = _indexed(population, RUNS_FILE)
    return Copies(path) if path else None


def sieve_of(population: Population | None) -> Sieve | None:
    """The vaguer check that comes with an imported population, and serves it on a server too."""
    source = population.original() if population and population.card.server else population
    if not (source and source.folder and source.card.corpus):
        return None
    path = source.folder / SIEVE_FILE
    return Sieve(path, source.card.corpus.sha256) if path.exists() else None


def copy_checks(
    populations: Iterable[Population | None], report: Notify = ignore
) -> dict[str, Copies]:
    """The exact checks, by name. A damaged one is reported and left out."""
    checks = {}
    for population in filter(None, populations):
        try:
            if check := copies_of(population):
                checks[population.name] = check
        except UserError as fault:
            report(Notice(f'{fault} Until then, "{population.name}" is not checked for copies.'))
    return checks


def quote(
    population: Population | None, groups: Sequence[Sequence[str]], limit: int
) -> list[Passage] | None:
    """Sentences of its corpus that hold a term of every group. None if that is not at hand."""
    path = _indexed(population, SEARCH_FILE)
    return search.search(path, groups, limit) if path else None
