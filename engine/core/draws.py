"""What is asked of a backend, and what it gives back."""

import hashlib
import heapq
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from engine.core.population import Population
from engine.core.settings import Settings

Ending = Literal["sentence", "stop", "end", "length"]
DRAFTS = 3  # Of each population, in a step.


class Stratum(NamedTuple):
    """One replicate continuing one stem."""

    population: str
    replicate: int
    stem: str

    def key(self, seed: int, index: int) -> int:
        """The source of all of one response's randomness, as a signed 64-bit number."""
        digest = hashlib.blake2b(ascii((seed, *self, index)).encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little", signed=True)


Draws = Mapping[Stratum, Sequence[int]]  # The indices of the responses wanted from each cell.
Prompts = Mapping[
    tuple[Stratum, int], str
]  # In a follow-up, what each continues in place of a stem.


@dataclass(frozen=True, slots=True)
class Completion:
    cell: Stratum
    index: int
    text: str  # The continuation alone, with its leading space if it has one.
    tokens: int
    # Under the model itself, before any temperature or truncation. A server gives none.
    logprob: float | None
    ending: Ending
    token_ids: tuple[int, ...] | None = None
    prompt: str | None = None  # Only a follow-up has one of its own.

    @property
    def lead(self) -> str:
        """All that the model was given to continue."""
        return self.prompt or self.cell.stem


class Draft(NamedTuple):
    """A response that is still being written."""

    cell: Stratum
    text: str
    logprob: float | None = None  # Of a beam's hypothesis.


class Step(NamedTuple):
    finished: list[Completion]
    drafts: list[Draft]
    tokens: int


Steps = Generator[Step, None, None]


class Backend(Protocol):
    """Runs the populations of one base model, or those that servers hold."""

    def generate(
        self,
        populations: Sequence[Population],
        draws: Draws,
        settings: Settings,
        prompts: Prompts | None = None,
    ) -> Steps:
        """Refuse at once what cannot be done; otherwise return the steps, which run lazily."""


def plan(
    populations: Sequence[Population],
    stems: Sequence[str],
    each: int,
    settings: Settings,
    used: dict[Stratum, int],
) -> dict[Stratum, range]:
    """Spread `each` responses over a population's replicates, after the indices already used."""
    draws = {}
    for stem in stems:
        for population in populations:
            replicates = len(population.adapters)
            for replicate in range(replicates):
                count = len(range(replicate, each, replicates))
                if not settings.samples:
                    count = min(count, settings.beams or 1)
                cell = Stratum(population.name, replicate, stem)
                first = used.get(cell, 0)
                draws[cell] = range(first, first + count)
    return draws


def in_turn(draws: Draws, size: int) -> Iterator[tuple[Stratum, Sequence[int]]]:
    """The searches to run, each for `size` responses, so that all cells progress at one pace."""

    def of(cell: Stratum, indices: Sequence[int]) -> Iterator[tuple[float, Stratum, Sequence[int]]]:
        for at in range(0, len(indices), size):
            yield at / len(indices), cell, indices[at : at + size]

    merged = heapq.merge(*(of(*draw) for draw in draws.items()), key=lambda entry: entry[0])
    return ((cell, indices) for _, cell, indices in merged)
