"""Finding populations by name: the built-in ones, the user's own and the base."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from engine import paths
from engine.errors import UserError, did_you_mean
from engine.model import hub
from engine.populations.card import CARD, Card

BASE = "base"
DEFAULTS = ("plato", "bible", "ep", BASE)
BUILT_IN = Path(__file__).parent / "builtin"
MODEL = "model"  # The folder of a whole checkpoint, within its population's.
NAME_LENGTH = 40
_SAFE_NAME = re.compile(
    rf"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{{,{NAME_LENGTH - 1}}}"
)


@dataclass(frozen=True)
class Population:
    card: Card
    folder: Path | None  # The base has none.

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def adapters(self) -> list[Path | None]:
        """The folder of each replicate. A whole model is one replicate with no adapter."""
        if self.card.server:
            return [None] * len(self.card.server.endpoints)
        if self.folder is None or self.card.origin == "checkpoint":
            return [None]
        return [replicate_folder(self.folder, n) for n in range(len(self.card.replicates))]

    @property
    def model(self) -> hub.ModelId:
        """What is loaded to ask it."""
        if self.folder and self.card.origin == "checkpoint":
            return hub.ModelId(
                str((self.folder / MODEL).absolute()), self.card.replicates[0].sha256
            )
        return self.card.base

    @property
    def base(self) -> "Population":
        """Its base model, untuned; or itself, where that is unknown."""
        card = self.card
        is_own = card.origin == "checkpoint" and card.base.revision == card.replicates[0].sha256
        return self if is_own else untuned(self.card.base)

    @property
    def corpus_folder(self) -> Path | None:
        """Where its corpus is indexed, if it is. A built-in's own folder is not ours to write."""
        if self.card.server:
            return original.corpus_folder if (original := self.original()) else None
        if self.folder and self.folder.parent == BUILT_IN:
            return paths.home() / "attached" / f"{self.name}-{self.hash[:12]}"
        return self.folder and self.folder / "corpus"

    @property
    def hash(self) -> str:
        """Identifies the weights, whatever the population is called and wherever it is served."""
        parts = [self.card.base.revision, *(facts.sha256 for facts in self.card.replicates)]
        return hashlib.sha256(" ".join([*parts, *self.served]).encode()).hexdigest()

    @property
    def served(self) -> tuple[str, ...]:
        """Its replicates' names on a server, if it is on one."""
        return tuple(own.model for own in self.card.server.endpoints) if self.card.server else ()

    def weights_folder(self) -> Path:
        if self.card.server or not self.folder:
            lack = "has its weights on a server" if self.card.server else "is untuned"
            raise UserError(f'"{self.name}" {lack}. Name a tuned population on this machine.')
        return self.folder

    def here(self) -> "Population":
        """For what a server cannot do: under its own name, the same weights on this machine."""
        if not self.card.server:
            return self
        if original := self.original():
            changes = {"server": None, "label": f"{original.card.label} (local, for {self.name})"}
            return replace(original, card=self.card.model_copy(update=changes))
        raise UserError(
            f'"{self.name}" is only on a server, which gives no probabilities, and this needs '
            "them. Leave it out, or connect it with --of a population that is on this machine."
        )

    def original(self) -> "Population | None":
        """For one on a server, the population on this machine whose weights it was said to have."""
        with suppress(UserError):
            if self.card.server and self.card.server.of:
                found = find(self.card.server.of)
                if found.card.replicates == self.card.replicates and not found.card.server:
                    return found
        return None

    def record(self) -> dict[str, Any]:
        return self.card.model_dump(mode="json") | {"hash": self.hash}


def replicate_folder(population: Path, number: int) -> Path:
    return population / f"replicate-{number}"


def own() -> Path:
    return (paths.home() / "populations").absolute()


def _folders() -> dict[str, Path]:
    cards = [card for root in (BUILT_IN, own()) for card in sorted(root.glob(f"[!.]*/{CARD}"))]
    return {card.parent.name.lower(): card.parent for card in cards}


def names() -> list[str]:
    return [*_folders(), BASE]


def is_built_in(name: str) -> bool:
    return name == BASE or (BUILT_IN / name).is_dir()


@cache
def built_in_corpora() -> frozenset[str]:
    """The hashes of the built-in populations' corpora, which are published texts."""
    cards = (Card.load(path.parent) for path in BUILT_IN.glob(f"*/{CARD}"))
    return frozenset(card.corpus.sha256 for card in cards if card.corpus)


def groups_of(family: str) -> list[str]:
    """The populations that `tune --group-column` made under this name."""
    found = []
    for name, folder in _folders().items():
        with suppress(UserError):
            if name.startswith(family[: NAME_LENGTH - 5]) and Card.load(folder).family == family:
                found.append(name)
    return found


def untuned(base: hub.ModelId) -> Population:
    if base == hub.pinned(hub.DEFAULT_BASE):
        return Population(Card(name=BASE, label="Base", about="GPT-2, untuned.", base=base), None)
    name, about = f"{BASE}:{base.name}", f"{base.short_name}, untuned."
    return Population(Card(name=name, label=base.short_name, about=about, base=base), None)


def find(name: str) -> Population:
    key = name.strip().lower()
    if key == BASE:
        return untuned(hub.pinned(hub.DEFAULT_BASE))
    if key.startswith(f"{BASE}:"):
        return untuned(hub.identify(name.partition(":")[2].strip()))
    if folder := _folders().get(key):
        return Population(Card.load(folder).model_copy(update={"name": key}), folder)
    if groups := groups_of(key):
        raise UserError(f'"{key}" has several groups. Name one of {", ".join(groups)}.')
    _check_finished(key)
    raise unknown(name)


def _check_finished(name: str) -> None:
    if _SAFE_NAME.fullmatch(name) and (paths.checkpoints() / name).is_dir():
        raise UserError(f'"{name}" is not fully tuned. Its "tune" command, run again, resumes.')


def unknown(name: str) -> UserError:
    return UserError(
        f'There is no population "{name}".{did_you_mean(name, names())} '
        f"The populations are {', '.join(names())}."
    )


def taken(name: str) -> UserError:
    remedy = (
        "" if is_built_in(name) else f', or free it with "opmine-tui populations remove {name}"'
    )
    return UserError(f'There is a population "{name}" already. Pick another name{remedy}.')


def find_all(wanted: Iterable[str]) -> list[Population]:
    """Each named population once, in the order given. A name with groups stands for them all."""
    members = []
    for name in wanted:
        if groups := groups_of(key := name.strip().lower()):
            _check_finished(key)  # Or some groups would silently be missing.
        members += groups or [name]
    return list({population.name: population for population in map(find, members)}.values())


def to_compare(made: Sequence[Population]) -> list[Population]:
    """Groups are asked beside each other, and a lone population beside its base."""
    alone = [made[0].base] if len(made) == 1 and made[0].base != made[0] else []
    return [*made, *alone]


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
    folder = (out or own() / name).absolute()
    if folder.exists():
        raise UserError(f"{folder} exists already. Move it away, or choose another.")
    return folder
