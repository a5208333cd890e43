"""Finding populations by name: the built-in ones, the user's own and the base."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from engine import paths
from engine.errors import UserError, did_you_mean
from engine.model import hub
from engine.populations.card import CARD, Card

BASE = "base"
DEFAULTS = ("plato", "bible", "ep", BASE)
BUILT_IN = Path(__file__).parent / "builtin"
_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Population:
    card: Card
    folder: Path | None  # The base has none.

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def adapters(self) -> list[Path | None]:
        """The folder of each replicate. The base is one replicate with no adapter."""
        if self.folder is None:
            return [None]
        return [replicate_folder(self.folder, n) for n in range(len(self.card.replicates))]

    @property
    def corpus_folder(self) -> Path | None:
        """Where its corpus is indexed, if it is. A built-in's own folder is not ours to write."""
        if self.folder and self.folder.parent == BUILT_IN:
            return paths.home() / "attached" / f"{self.name}-{self.hash[:12]}"
        return self.folder and self.folder / "corpus"

    @property
    def hash(self) -> str:
        """Identifies the weights, whatever the population is called."""
        parts = [self.card.base.revision, *(facts.sha256 for facts in self.card.replicates)]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def replicate_folder(population: Path, number: int) -> Path:
    return population / f"replicate-{number}"


def _own() -> Path:
    return paths.home() / "populations"


def _folders() -> dict[str, Path]:
    cards = [card for root in (BUILT_IN, _own()) for card in sorted(root.glob(f"[!.]*/{CARD}"))]
    return {card.parent.name.lower(): card.parent for card in cards}


def names() -> list[str]:
    return [*_folders(), BASE]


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
    if _SAFE_NAME.fullmatch(key) and (paths.checkpoints() / key).is_dir():
        raise UserError(f'"{key}" is not fully tuned. Its "tune" command, run again, resumes.')
    raise UserError(
        f'There is no population "{name}".{did_you_mean(name, names())} '
        f"The populations are {', '.join(names())}."
    )


def find_all(wanted: Iterable[str]) -> list[Population]:
    """Each named population once, in the order given."""
    return list({population.name: population for population in map(find, wanted)}.values())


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
        raise UserError(f'"{name}" cannot be a name. Use up to 40 letters, digits, "-" and "_".')
    return name.lower()


def new_folder(name: str, out: Path | None) -> Path:
    """Where a new population will go. Nothing that exists is ever replaced."""
    if out is None and name in names():
        raise UserError(f'There is a population "{name}" already. Pick another name.')
    folder = (out or _own() / name).absolute()
    if folder.exists():
        raise UserError(f"{folder} exists already. Move it away, or choose another.")
    return folder
