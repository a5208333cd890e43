"""Putting populations in place and taking them away, so that no fault harms the others."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from engine import paths
from engine.errors import UserError, writing
from engine.populations import registry

_NO_ROOM = "Free some space, or set OPMINE_HOME to another folder."


@contextmanager
def claimed(names: Iterable[str]) -> Iterator[None]:
    """No other run may make or remove a population under these names meanwhile."""
    with writing(paths.home(), _NO_ROOM), ExitStack() as locks:
        # A model can repeat its corpus, so neither is for other users of the machine to read.
        paths.home().mkdir(parents=True, exist_ok=True)
        for folder in (paths.checkpoints(), registry.own()):
            folder.mkdir(mode=0o700, exist_ok=True)
        for name in dict.fromkeys(names):
            try:
                locks.enter_context(FileLock(paths.checkpoints() / f"{name}.lock", timeout=0))
            except Timeout:
                raise UserError(
                    f'"{name}" is being tuned already. Wait, or pick another name.'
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
def drafting(folder: Path) -> Iterator[Path]:
    """A folder that is renamed to `folder` once it is whole, and otherwise removed."""
    draft = _draft_of(folder)
    try:
        with writing(folder.parent, "Free some space, or choose another folder."):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            yield draft
            draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def removable(name: str) -> list[str]:
    """The user's population of this name or its groups, finished or not."""
    name = registry.check_name(name.strip())
    if registry.is_built_in(name):
        raise UserError(f'"{name}" is built in, and cannot be removed. Name one of your own.')
    found = [name] if (registry.own() / name).is_dir() else registry.groups_of(name)
    leftovers = (paths.checkpoints() / name, _draft_of(registry.own() / name))
    if not found and not any(folder.is_dir() for folder in leftovers):
        raise registry.unknown(name)
    return found or [name]


def remove(name: str) -> list[str]:
    """With its corpus, indexes and checkpoints. Gives the names that are gone."""
    found, name = removable(name), registry.check_name(name.strip())
    with claimed([name, *found]):
        # A run that was killed leaves a draft of each population whose checkpoints it holds.
        unfinished = [path.name for path in (paths.checkpoints() / name).glob("*")]
        for member in (*found, *unfinished):
            draft = _draft_of(registry.own() / member)
            if draft.exists():
                shutil.rmtree(draft)
            if member in found and (folder := registry.own() / member).exists():
                shutil.rmtree(folder.replace(draft))  # So that no half of it can be asked.
        if (paths.checkpoints() / name).exists():
            shutil.rmtree(paths.checkpoints() / name)
    return found
