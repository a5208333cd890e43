"""The backend that runs a base model and its populations on this machine."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from engine.decoding.draws import Draws, Prompts, Step
from engine.decoding.loop import decode
from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.model.adapter import Adapter, load_adapter
from engine.model.folder import hash_adapter
from engine.model.network import Placement
from engine.model.shared import SharedModel
from engine.populations.registry import Population

MAX_STEM_TOKENS = 512


class LocalBackend:
    def __init__(self, folder: Path, place: Placement) -> None:
        self.model = SharedModel(folder, place)
        self._stacked: list[str] = []

    def generate(
        self,
        populations: Sequence[Population],
        draws: Draws,
        settings: Settings,
        prompts: Prompts | None = None,
    ) -> Iterator[Step]:
        lanes = self.stack(populations)
        encode = cache(lambda text: self._encode(text, settings))
        lane = {cell: lanes.get((cell.population, cell.replicate), len(lanes)) for cell in draws}
        if not prompts:
            return decode(self.model, draws, lane, {c: encode(c.stem) for c in draws}, {}, settings)
        own = {(cell, at): encode(prompts[cell, at]) for cell in draws for at in draws[cell]}
        return decode(self.model, draws, lane, {}, own, settings)

    def stack(self, populations: Sequence[Population]) -> dict[tuple[str, int], int]:
        """Load these populations' adapters, and give the lane of each name and replicate."""
        replicates = {
            (population.name, number): (folder, population.card.replicates[number].sha256)
            for population in populations
            for number, folder in enumerate(population.adapters)
            if folder
        }
        hashes = [sha256 for _, sha256 in replicates.values()]
        if hashes != self._stacked:
            self.model.stack([_verified(*replicate) for replicate in replicates.values()])
            self._stacked = hashes
        return {replicate: lane for lane, replicate in enumerate(replicates)}

    def _encode(self, stem: str, settings: Settings) -> list[int]:
        tokens: list[int] = self.model.tokenizer.encode(stem).ids
        room = self.model.config.max_position_embeddings - settings.max_tokens
        if len(tokens) > (most := min(room, MAX_STEM_TOKENS)):
            raise UserError(
                f"The stem is {len(tokens):,} tokens long, and {max(most, 0)} is the most that "
                f"fits beside {settings.max_tokens} new ones. Shorten the question."
            )
        return tokens


def _verified(folder: Path, sha256: str) -> Adapter:
    """An adapter, provided that it is the one on its card, whose hash the session records."""
    if hash_adapter(folder) == sha256:
        return load_adapter(folder)
    raise UserError(f"The adapter in {folder} is missing or damaged. Restore it, or tune again.")
