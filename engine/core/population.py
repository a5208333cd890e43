"""A population: its card, and the folder that holds its weights and its texts."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from engine.core import paths
from engine.core.card import CARD, GPT2, Card, ModelId
from engine.core.errors import Action, Remedy, UserError
from engine.core.settings import Settings

BASE = "base"


BUILT_IN = Path(__file__).parents[1] / "populations" / "builtin"


MODEL = "model"  # The folder of a whole checkpoint, within its population's.


@dataclass(frozen=True)
class Population:
    card: Card
    folder: Path | None  # The base has none.

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def has_voice(self) -> bool:
        """Whether it has a model that can answer. A loaded population has only its texts."""
        return self.card.origin != "loaded"

    @property
    def adapters(self) -> list[Path | None]:
        """The folder of each replicate. A whole model is one replicate with no adapter."""
        if self.card.server:
            return [None] * len(self.card.server.endpoints)
        if self.folder is None or self.card.origin == "checkpoint":
            return [None]
        return [replicate_folder(self.folder, n) for n in range(len(self.card.replicates))]

    @property
    def model(self) -> ModelId:
        """What is loaded to ask it."""
        if self.folder and self.card.origin == "checkpoint":
            return ModelId(str((self.folder / MODEL).absolute()), self.card.replicates[0].sha256)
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
        return self.folder and self.folder / CORPUS_FOLDER

    @property
    def hash(self) -> str:
        """It identifies the weights, whatever their name. With no voice, it is `corpus_hash`."""
        if not self.has_voice:
            return self.corpus_hash
        parts = [self.card.base.revision, *(facts.sha256 for facts in self.card.replicates)]
        return hashlib.sha256(" ".join([*parts, *self.served]).encode()).hexdigest()

    @property
    def corpus_hash(self) -> str:
        """It identifies the corpus, and so stays the same when a loaded population is tuned."""
        return self.card.corpus.sha256 if self.card.corpus else ""

    @property
    def served(self) -> tuple[str, ...]:
        """Its replicates' names on a server, if it is on one."""
        return tuple(own.model for own in self.card.server.endpoints) if self.card.server else ()

    def check_voice(self) -> None:
        """Refuse work that needs a model, if the population has only its texts."""
        if not self.has_voice:
            raise UserError(
                f'"{self.name}" has only its texts, and this needs a model.',
                Remedy("Give it one with {}.", Action("tune", (self.card.family or self.name,))),
            )

    def weights_folder(self) -> Path:
        self.check_voice()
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
            name = self.card.server.of if self.card.server else None
            found = stored_population(name) if name else None
            if found and found.card.replicates == self.card.replicates and not found.card.server:
                return found
        return None

    def record(self) -> dict[str, Any]:
        return self.card.model_dump(mode="json") | {"hash": self.hash}


def replicate_folder(population: Path, number: int) -> Path:
    return population / f"replicate-{number}"


def user_populations() -> Path:
    """The folder that holds the populations which the user has made."""
    return (paths.home() / "populations").absolute()


def population_folders() -> dict[str, Path]:
    cards = [
        card
        for root in (BUILT_IN, user_populations())
        for card in sorted(root.glob(f"[!.]*/{CARD}"))
    ]
    return {card.parent.name.lower(): card.parent for card in cards}


def stored_population(name: str) -> Population | None:
    """Find a built-in population, or one of the user's, by its name in lower case."""
    if folder := population_folders().get(name):
        return Population(Card.load(folder).model_copy(update={"name": name}), folder)
    return None


def untuned(base: ModelId) -> Population:
    if base == GPT2:
        return Population(Card(name=BASE, label="Base", about="GPT-2, untuned.", base=base), None)
    name, about = f"{BASE}:{base.name}", f"{base.short_name}, untuned."
    return Population(Card(name=name, label=base.short_name, about=about, base=base), None)


CORPUS_FOLDER = "corpus"
PASSAGES_FILE = "passages.sqlite"
DOCUMENTS_FILE = "documents.jsonl"
STATISTICS_FILE = "terms.npz"


SEARCH_FILE = "sentences.sqlite"


RUNS_FILE = "runs.u64"


SIEVE_FILE = "runs.sieve"


TEXTS_FILE = "shares.json"


class Texts(NamedTuple):
    shares: list[list[str]]  # Passages, in the order that they were trained on.
    held_out: list[str]


def texts_of(population: Population) -> Texts:
    population.check_voice()
    name, folder = population.name, population.corpus_folder
    if not (folder and population.card.corpus):
        raise UserError(f'"{name}" has no corpus, which this needs. Choose a tuned population.')
    try:
        return Texts(**json.loads((folder / TEXTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f'This needs the very texts that "{name}" was tuned on. Put them at hand with '
            f'"opmine-tui populations attach {name} PATH".'
        ) from error


def searching(populations: Sequence[Population], settings: Settings) -> list[Population]:
    """An untuned model has no corpus, and goes without. Any other must have its own at hand."""
    if not settings.knn:
        return []
    found = [one for one in populations if one.folder and one.has_voice and not one.card.server]
    for population in found:
        try:
            texts_of(population)
        except UserError as error:
            remedy = "Or leave that population out, or turn neighbours off."
            raise UserError(f"Nearest neighbours (kNN) are on. {error} {remedy}") from error
    return found
