"""Finding what is on this machine of the corpora behind a turn's columns."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from engine.errors import UserError
from engine.evidence import copies, frequencies, passages
from engine.evidence.copies import Copies
from engine.evidence.frequencies import Frequencies
from engine.evidence.passages import Passage
from engine.populations import registry
from engine.populations.registry import Population
from engine.turn import Column


def population_of(column: Column) -> Population | None:
    """The population that was asked, unless it has since been removed or tuned anew."""
    try:
        population = registry.find(column.name) if column.tuned else None
    except UserError:
        return None
    return population if population and population.hash == column.hash else None


def to_ask_again(column: Column) -> Population:
    if not column.tuned:
        return registry.untuned(column.base)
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
    path = population and population.folder and population.folder / frequencies.FILE
    return _loaded(path, path.stat().st_mtime_ns) if path and path.exists() else None


@lru_cache(32)
def _loaded(path: Path, _changed: int) -> Frequencies:
    return Frequencies.load(path)


def _indexed(population: Population | None, name: str) -> Path | None:
    path = population and population.corpus_folder and population.corpus_folder / name
    return path if path and path.exists() else None


def copy_checks(populations: Iterable[Population | None]) -> dict[str, Copies]:
    return {p.name: Copies(path) for p in populations if p and (path := _indexed(p, copies.FILE))}


def quote(
    population: Population | None, groups: Sequence[Sequence[str]], limit: int
) -> list[Passage] | None:
    """Sentences of its corpus that hold a term of every group. None if that is not at hand."""
    path = _indexed(population, passages.FILE)
    return passages.search(path, groups, limit) if path else None
