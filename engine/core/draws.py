"""What is asked of a backend, and what it gives back."""

import hashlib
import heapq
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.views import Match

Ending = Literal["sentence", "stop", "end", "length"]
PASSAGES_READ = 2  # By a respondent, before it gives a grounded response.
_MOST_READ = 500  # Characters of a passage. Few are longer, and a prompt has a limit.
DRAFTS = 3  # A step shows this many unfinished responses of each population.


class Stratum(NamedTuple):
    """A stratum is one replicate of a population continuing one stem."""

    population: str
    replicate: int
    stem: str

    def key(self, seed: int, index: int) -> int:
        """Return the source of all of one response's randomness, as a signed 64-bit number."""
        digest = hashlib.blake2b(ascii((seed, *self, index)).encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little", signed=True)


Draws = Mapping[Stratum, Sequence[int]]  # The indices of the responses wanted from each stratum.
# What each response continues in place of its stem, by its stratum and index.
Prompts = Mapping[tuple[Stratum, int], str]


@dataclass(frozen=True, slots=True)
class Completion:
    """A completion is a finished response as its model wrote it, before it is measured."""

    cell: Stratum
    index: int
    text: str  # The continuation alone, with its leading space if it has one.
    tokens: int
    # Under the model itself, before any temperature or truncation. A server gives none.
    logprob: float | None
    ending: Ending
    token_ids: tuple[int, ...] | None = None
    prompt: str | None = None  # Only a follow-up has one of its own.
    sources: tuple[Match, ...] = ()  # The real passages that its model read first.
    is_extrapolated: bool = False  # Whether its corpus was searched, and is silent on the subject.

    @property
    def lead(self) -> str:
        """The words that the response goes on from. They hold nothing of its sources."""
        return self.prompt or self.cell.stem

    @property
    def whole_prompt(self) -> str:
        """All that the model was given: its sources, and then its lead."""
        return after_passages([source.text for source in self.sources], self.lead)


class Grounds(NamedTuple):
    """These are what one response is to rest on."""

    sources: tuple[Match, ...] = ()
    is_extrapolated: bool = False


def after_passages(passages: Sequence[str], words: str) -> str:
    """Put passages before some words, as they stand both in tuning and in a grounded prompt."""
    written = "".join(f'I wrote: "{passage[:_MOST_READ]}"\n' for passage in passages)
    return f"{written}\n{words}" if passages else words


class Draft(NamedTuple):
    """A draft is a response that is still being written."""

    cell: Stratum
    text: str
    logprob: float | None = None  # Of a beam's hypothesis.


class Step(NamedTuple):
    """A step tells what a backend has done since the last one."""

    finished: list[Completion]
    drafts: list[Draft]
    tokens: int


Steps = Generator[Step, None, None]


class Backend(Protocol):
    """A backend runs the populations of one base model, or those that servers hold."""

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
                stratum = Stratum(population.name, replicate, stem)
                first = used.get(stratum, 0)
                draws[stratum] = range(first, first + count)
    return draws


def in_turn(draws: Draws, size: int) -> Iterator[tuple[Stratum, Sequence[int]]]:
    """Yield searches for `size` responses each, so that all strata progress at one pace."""

    def searches(stratum: Stratum) -> Iterator[tuple[float, Stratum, Sequence[int]]]:
        indices = draws[stratum]
        for start in range(0, len(indices), size):
            yield start / len(indices), stratum, indices[start : start + size]

    merged = heapq.merge(*map(searches, draws), key=lambda search: search[0])
    return ((stratum, indices) for _, stratum, indices in merged)
