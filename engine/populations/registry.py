"""Finding populations by name, putting new ones in place, and removing them."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from engine.core import paths
from engine.core.card import CARD, DEFAULT_MODEL, Card
from engine.core.errors import Action, Remedy, UserError, did_you_mean, writing
from engine.core.population import (
    BASE,
    BUILT_IN,
    Population,
    population_folders,
    stored_population,
    untuned,
    user_populations,
)
from engine.models import hub

DEFAULTS = ("plato", "bible", "ep", BASE)
NAME_LENGTH = 40
_SAFE_NAME = re.compile(
    rf"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{{,{NAME_LENGTH - 1}}}"
)


def names() -> list[str]:
    return [*population_folders(), BASE]


def is_built_in(name: str) -> bool:
    return name == BASE or (BUILT_IN / name).is_dir()


@cache
def built_in_corpora() -> frozenset[str]:
    """The hashes of the built-in populations' corpora, which are published texts."""
    cards = (Card.load(path.parent) for path in BUILT_IN.glob(f"*/{CARD}"))
    return frozenset(card.corpus.sha256 for card in cards if card.corpus)


def groups_of(family: str) -> list[str]:
    """Name the populations that were loaded or tuned as groups under this name."""
    found = []
    for name, folder in population_folders().items():
        with suppress(UserError):
            if name.startswith(family[: NAME_LENGTH - 5]) and Card.load(folder).family == family:
                found.append(name)
    return found


def find(name: str) -> Population:
    key = name.strip().lower()
    if key == BASE:
        return untuned(DEFAULT_MODEL)
    if key.startswith(f"{BASE}:"):
        return untuned(hub.identify(name.partition(":")[2].strip()))
    if population := stored_population(key):
        return population
    if groups := groups_of(key):
        raise UserError(f'"{key}" has several groups. Name one of {", ".join(groups)}.')
    _check_finished(key)
    raise unknown(name)


def _check_finished(name: str) -> None:
    if _SAFE_NAME.fullmatch(name) and (paths.checkpoints() / name).is_dir():
        raise UserError(
            f'"{name}" is not fully tuned.',
            Remedy("Run its {} again, and it resumes.", Action("tune")),
        )


def unknown(name: str) -> UserError:
    return UserError(
        f'There is no population "{name}".{did_you_mean(name, names())} '
        f"The populations are {', '.join(names())}."
    )


def taken(name: str) -> UserError:
    cause = f'There is a population "{name}" already.'
    if is_built_in(name):
        return UserError(f"{cause} Pick another name.")
    remove_it = Action("populations remove", (name,))
    return UserError(cause, Remedy("Pick another name, or free it with {}.", remove_it))


def find_all(wanted: Iterable[str]) -> list[Population]:
    """Each named population once, in the order given. A name with groups stands for them all."""
    members = []
    for name in wanted:
        groups = groups_of(key := name.strip().lower())
        if groups and all(find(group).has_voice for group in groups):
            _check_finished(key)  # Or some groups would silently be missing.
        members += groups or [name]
    return list({population.name: population for population in map(find, members)}.values())


def to_compare(made: Sequence[Population]) -> list[Population]:
    """Groups are asked beside each other, and a lone population beside its base."""
    if len(made) == 1 and made[0].has_voice and made[0].base != made[0]:
        return [made[0], made[0].base]
    return list(made)


def available() -> tuple[list[Population], list[UserError]]:
    """Every population that can be read, and what is wrong with the rest."""
    found, faults = [], []
    for name in names():
        try:
            found.append(find(name))
        except UserError as fault:
            faults.append(fault)
    return found, faults


def check_name(name: str) -> str:
    if not _SAFE_NAME.fullmatch(name.lower()):
        raise UserError(
            f'"{name}" cannot be a name, since it must be safe for a folder. Use up to '
            f'{NAME_LENGTH} plain letters, digits, "-" and "_".'
        )
    return name.lower()


def new_folder(name: str, out: Path | None = None) -> Path:
    """Where a new population will go. Nothing that exists is ever replaced."""
    if out is None and (name in names() or groups_of(name)):
        raise taken(name)
    folder = (out or user_populations() / name).absolute()
    if folder.exists():
        raise UserError(f"{folder} exists already. Move it away, or choose another.")
    return folder


_NO_ROOM = "Free some space, or set OPMINE_HOME to another folder."


@contextmanager
def claimed(names: Iterable[str]) -> Iterator[None]:
    """No other run may make or remove a population under these names meanwhile."""
    with writing(paths.home(), _NO_ROOM), ExitStack() as locks:
        # A model can repeat its corpus, so neither is for other users of the machine to read.
        paths.home().mkdir(parents=True, exist_ok=True)
        for folder in (paths.checkpoints(), user_populations()):
            folder.mkdir(mode=0o700, exist_ok=True)
        for name in dict.fromkeys(names):
            try:
                locks.enter_context(FileLock(paths.checkpoints() / f"{name}.lock", timeout=0))
            except Timeout:
                raise UserError(
                    f'"{name}" is being tuned or loaded already. Wait, or pick another name.'
                ) from None
        yield


def ensure_room(folder: Path, size: float) -> None:
    free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
    if free < size:
        raise UserError(
            f"This needs about {size / 1e6:,.0f} MB in {folder}, and {free / 1e6:,.0f} MB are "
            f"free. {_NO_ROOM}"
        )


def _draft_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.draft")


@contextmanager
def drafting(folder: Path, replace: bool = False) -> Iterator[Path]:
    """Give a folder that is renamed to `folder` once it is whole, and otherwise removed.

    With `replace`, its files join the population that is there, and its card comes last.
    """
    draft = _draft_of(folder)
    try:
        with writing(folder.parent, "Free some space, or choose another folder."):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            yield draft
            if replace:
                _move_files(draft, folder)
            else:
                draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_files(draft: Path, folder: Path) -> None:
    files = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    for file in sorted(files, key=lambda file: file == Path(CARD)):
        (folder / file).parent.mkdir(exist_ok=True)
        (draft / file).replace(folder / file)


def removable(name: str) -> list[str]:
    """The user's population of this name or its groups, finished or not."""
    name = check_name(name.strip())
    if is_built_in(name):
        raise UserError(f'"{name}" is built in, and cannot be removed. Name one of your own.')
    found = [name] if (user_populations() / name).is_dir() else groups_of(name)
    leftovers = (paths.checkpoints() / name, _draft_of(user_populations() / name))
    if not found and not any(folder.is_dir() for folder in leftovers):
        raise unknown(name)
    return found or [name]


def remove(name: str) -> list[str]:
    """With its corpus, indexes and checkpoints. Gives the names that are gone."""
    found, name = removable(name), check_name(name.strip())
    with claimed([name, *found]):
        # A run that was killed leaves a draft of each population whose checkpoints it holds.
        unfinished = [path.name for path in (paths.checkpoints() / name).glob("*")]
        for member in (*found, *unfinished):
            draft = _draft_of(user_populations() / member)
            if draft.exists():
                shutil.rmtree(draft)
            if member in found and (folder := user_populations() / member).exists():
                shutil.rmtree(folder.replace(draft))  # So that no half of it can be asked.
        if (paths.checkpoints() / name).exists():
            shutil.rmtree(paths.checkpoints() / name)
    return found
