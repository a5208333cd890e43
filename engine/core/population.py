"""A population: its card, and the folder that holds its weights and its texts."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from engine.core import paths
from engine.core.card import CARD, DEFAULT_MODEL, Card, ModelId
from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.settings import Settings

BASE = "base"
BUILT_IN = Path(__file__).parents[1] / "populations" / "builtin"

# A population's folder holds these, beside its card and its replicates.
MODEL = "model"  # The folder of a whole checkpoint.
STATISTICS_FILE = "terms.npz"
OWNERS_FILE = "owners.npz"  # The replicate whose share holds each passage.
SIEVE_FILE = "runs.sieve"  # The check for copies that comes with an imported population.
CORPUS_FOLDER = "corpus"

# The corpus's folder holds these.
PASSAGES_FILE = "passages.sqlite"  # For search by meaning.
SEARCH_FILE = "sentences.sqlite"  # For search by terms.
RUNS_FILE = "runs.u64"  # For the exact check for copies.
TEXTS_FILE = "shares.json"  # What each replicate was tuned on.
DOCUMENTS_FILE = "documents.jsonl"  # What a loaded population can later be tuned on.


@dataclass(frozen=True)
class Population:
    """A population is a name and a corpus. Tuned, it also has replicates, on a base model."""

    card: Card
    folder: Path | None  # The base has none.

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def is_built_in(self) -> bool:
        return self.folder is not None and self.folder.parent == BUILT_IN

    @property
    def has_voice(self) -> bool:
        """Whether it has a model of its own. A loaded one speaks only after reading its texts."""
        return self.card.origin != "loaded"

    @property
    def adapters(self) -> list[Path | None]:
        """The folder of each replicate. A whole model is one replicate with no adapter."""
        if self.card.server:
            return [None] * len(self.card.server.endpoints)
        if self.folder is None or self.card.origin in ("checkpoint", "loaded"):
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
        is_unknown = card.origin == "checkpoint" and card.base.revision == card.replicates[0].sha256
        return self if is_unknown else untuned(self.card.base)

    @property
    def corpus_folder(self) -> Path | None:
        """Where its corpus is indexed, if it is. A built-in's own folder is not ours to write."""
        if self.card.server:
            return original.corpus_folder if (original := self.original()) else None
        if self.is_built_in:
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
        server = self.card.server
        return tuple(endpoint.model for endpoint in server.endpoints) if server else ()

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
            "them.",
            Remedy(
                "Leave it out, or connect it with {} a population on this machine.", Option("of")
            ),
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
    name, label = f"{BASE}:{base.name}", base.short_name
    if base == DEFAULT_MODEL:
        name, label = BASE, "Base"
    about = f"{base.short_name}, untuned."
    return Population(Card(name=name, label=label, about=about, base=base), None)


class Texts(NamedTuple):
    """These are the texts of a population's replicates, and those that none of them saw."""

    shares: list[list[str]]  # Passages, in the order that they were trained on.
    held_out: list[str]


def texts_of(population: Population) -> Texts:
    """Read the texts that it was tuned on. `corpora.tuning_texts` first makes a built-in's."""
    population.check_voice()
    name, folder = population.name, population.corpus_folder
    if not (folder and population.card.corpus):
        raise UserError(f'"{name}" has no corpus, which this needs. Choose a tuned population.')
    try:
        return Texts(**json.loads((folder / TEXTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f'This needs the very texts that "{name}" was tuned on.',
            Remedy("Put them at hand with {}.", Action("populations attach", (name, "PATH"))),
        ) from error


def searching(populations: Sequence[Population], settings: Settings) -> list[Population]:
    """Give those that decode with nearest neighbours. An untuned model has no corpus for that."""
    if not settings.knn:
        return []
    return [one for one in populations if one.folder and one.has_voice and not one.card.server]
