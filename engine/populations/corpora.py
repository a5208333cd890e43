"""Finding what is on this machine of the corpora behind a turn's columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from engine.core.errors import Action, Option, Remedy, UserError, writing
from engine.core.population import (
    OWNERS_FILE,
    PASSAGES_FILE,
    RUNS_FILE,
    SEARCH_FILE,
    SIEVE_FILE,
    STATISTICS_FILE,
    TEXTS_FILE,
    Population,
    Texts,
    searching,
    texts_of,
    untuned,
)
from engine.core.progress import Notice, Notify, ignore
from engine.core.settings import Settings
from engine.core.turn import Column, Passage
from engine.core.views import Match
from engine.corpus import search
from engine.corpus.copies import Copies, Sieve
from engine.corpus.document import Corpus
from engine.corpus.index import Frequencies
from engine.corpus.meaning import PassageIndex
from engine.corpus.passage_file import PassageFile, write_passages
from engine.corpus.passages import authorships
from engine.corpus.query import wordings_of
from engine.corpus.splitting import load_owners, save_texts
from engine.corpus.terms import typed_lemmas
from engine.populations import registry, shipped

CopyCheck = Callable[[str, str], bool]  # It is given a stem and its continuation.


def population_of(column: Column) -> Population | None:
    """The population whose texts were asked, unless it has since been removed or made anew."""
    try:
        population = registry.find(column.name) if column.tuned else None
    except UserError:
        return None
    if not population:
        return None
    # A loaded population keeps its texts when it is tuned, and a built-in in every release.
    is_same = population.is_built_in or column.hash in (population.hash, population.corpus_hash)
    return population if is_same else None


def to_ask_again(column: Column) -> Population:
    """Find what answered for a column, under the name that it had then."""
    named = {"name": column.name, "label": column.label}
    if not column.tuned:  # In an earlier release, "base" was another model.
        return Population(untuned(column.base).card.model_copy(update=named), None)
    population = population_of(column)
    if population and (column.hash == population.hash or not column.replicates):
        return population
    # The same weights may have been imported under another name, as a former built-in's must be.
    for other in registry.available()[0]:
        if other.hash == column.hash and not column.served:
            return replace(other, card=other.card.model_copy(update=named))
    if column.served:
        raise UserError(
            f'"{column.name}" is no longer connected as it was.',
            Remedy(
                "Run {} with the same {} and models: {}.",
                Action("populations connect", (column.name,)),
                Option("of"),
                ", ".join(column.served),
            ),
        )
    if registry.is_built_in(column.name):
        raise UserError(
            f'"{column.name}" has been tuned anew since the release that asked it. Put a new '
            "question, or export it with that release and import it here under any name."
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


def _shipped(population: Population | None) -> shipped.ShippedText | None:
    """Give the text that ships with opmine-tui, unless a user's population has its own index."""
    if population is None:
        return None
    if _indexed(population, SEARCH_FILE) and not (population.original() or population).is_built_in:
        return None
    return shipped.text_of(population)


def is_at_hand(population: Population | None) -> bool:
    """Say whether its corpus can be searched and quoted on this machine."""
    return bool(_shipped(population) or _indexed(population, SEARCH_FILE))


def passages_of(population: Population | None) -> PassageIndex | None:
    """Give the index that searches its corpus by meaning, if that corpus is at hand."""
    if text := _shipped(population):
        return text.index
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


def replicates_of(population: Population, matches: Sequence[Match]) -> list[int]:
    """Give the replicate in whose share each passage is. No unit is in two shares.

    Where tuning left no record of that, as in version 0.1.0, the units are dealt out in turn.
    """
    count, index = len(population.adapters), passages_of(population)
    folder = (population.original() or population).folder
    owners = load_owners(folder / OWNERS_FILE) if folder else None
    if owners is None or index is None or len(owners) != len(index):
        return [match.unit % count for match in matches]
    return [int(owners[match.position]) % count for match in matches]


def copies_of(population: Population | None) -> CopyCheck | None:
    """Give the exact check for copies, if its corpus is at hand."""
    if text := _shipped(population):
        return text.is_copied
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
    populations: Iterable[Population | None], notify: Notify = ignore
) -> dict[str, CopyCheck]:
    """The exact checks, by name. A damaged one is reported and left out."""
    checks = {}
    for population in filter(None, populations):
        try:
            if check := copies_of(population):
                checks[population.name] = check
        except UserError as fault:
            notify(
                Notice(f'"{population.name}" is not checked for copies. {fault.text}', fault.remedy)
            )
    return checks


def quote(
    population: Population | None,
    groups: Sequence[Sequence[str]],
    limit: int,
    subject: str = "",
) -> list[Passage] | None:
    """Give sentences of its corpus that hold a term of every group, or None if that is not at hand.

    With a `subject`, which is a topic or a statement, they must hold its words too, in any of
    the wordings that a search tries.
    """
    if not is_at_hand(population):
        return None
    if not subject:
        return _holding(population, groups, limit)
    found: list[Passage] = []
    for wording in wordings_of(subject):
        words = [[word] for word in typed_lemmas(" ".join(wording.words))]
        if words and len(set(found)) < limit:
            found += _holding(population, [*groups, *words], limit)
    return list(dict.fromkeys(found))[:limit]


def _holding(
    population: Population | None, groups: Sequence[Sequence[str]], limit: int
) -> list[Passage]:
    if text := _shipped(population):
        return text.quote(groups, limit)
    path = _indexed(population, SEARCH_FILE)
    return search.search(path, groups, limit) if path else []


def tuning_texts(population: Population) -> Texts:
    """Give the texts that its replicates were tuned on. A built-in's are divided on first need."""
    folder, text = population.corpus_folder, _shipped(population)
    if text and folder and population.has_voice and not (folder / TEXTS_FILE).exists():
        with writing(folder, "Free some space, or set OPMINE_HOME to another folder."):
            folder.mkdir(parents=True, exist_ok=True)
            save_texts(text.corpus(), population.card, folder)
    return texts_of(population)


def check_neighbours(populations: Sequence[Population], settings: Settings) -> None:
    """Put at hand the texts that nearest-neighbour decoding needs, or refuse the question."""
    for population in searching(populations, settings):
        try:
            tuning_texts(population)
        except UserError as error:
            advice = "Leave that population out, or turn neighbours off, if they cannot be had."
            raise UserError(
                f"Nearest neighbours (kNN) are on. {error.text} {advice}", error.remedy
            ) from error
