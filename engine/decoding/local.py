"""The backend that runs a base model and its populations on this machine."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from engine.decoding.draws import Draws, Prompts, Steps
from engine.decoding.loop import decode
from engine.decoding.neighbours import Datastore, datastore
from engine.decoding.reshaping import Reshaper
from engine.decoding.settings import Settings
from engine.decoding.sources import searching
from engine.errors import UserError
from engine.model.adapter import Adapter, load_adapter
from engine.model.folder import hash_adapter
from engine.model.memory import fitting
from engine.model.network import Placement
from engine.model.shared import SharedModel
from engine.populations.registry import Population
from engine.progress import Report, ignore

MAX_STEM_TOKENS = 512


class LocalBackend:
    @fitting()
    def __init__(self, folder: Path, place: Placement, report: Report = ignore) -> None:
        self.model, self._report = SharedModel(folder, place), report
        self._stores: dict[tuple[str, int], Datastore] = {}  # By population's hash and replicate.
        self._stacked: list[str] = []

    def generate(
        self,
        populations: Sequence[Population],
        draws: Draws,
        settings: Settings,
        prompts: Prompts | None = None,
    ) -> Steps:
        lanes = self.stack(populations)
        encode = cache(lambda text: self.encode(text, settings.max_tokens))
        lane = {cell: lanes.get((cell.population, cell.replicate), len(lanes)) for cell in draws}
        stems = {} if prompts else {cell: encode(cell.stem) for cell in draws}
        own = {(c, at): encode(prompts[c, at]) for c in draws for at in draws[c]} if prompts else {}
        reshaper = self.reshaper(populations, settings)
        return decode(self.model, draws, lane, stems, own, settings, reshaper)

    def reshaper(self, populations: Sequence[Population], settings: Settings) -> Reshaper | None:
        if not settings.reshapes:
            return None
        lanes, stores, kept = self.stack(populations), {}, {}
        for population in searching(populations, settings):
            for number in range(len(population.adapters)):
                lane, key = lanes[population.name, number], (population.hash, number)
                stores[lane] = kept[key] = self._stores.get(key) or datastore(
                    self.model, lane, population, number, self._report
                )
        self._stores = kept
        return Reshaper(settings, self.model.centre, stores)

    @fitting()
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

    def encode(self, stem: str, new_tokens: int) -> list[int]:
        tokens: list[int] = self.model.tokenizer.encode(stem).ids
        room = self.model.config.max_position_embeddings - new_tokens
        if len(tokens) > (most := min(room, MAX_STEM_TOKENS)):
            raise UserError(
                f"The stem is {len(tokens):,} tokens long, and {max(most, 0)} is the most that "
                f"fits beside {new_tokens} new ones. Shorten the question."
            )
        return tokens


def _verified(folder: Path, sha256: str) -> Adapter:
    """An adapter, provided that it is the one on its card, whose hash the session records."""
    if hash_adapter(folder) == sha256:
        return load_adapter(folder)
    raise UserError(f"The adapter in {folder} is missing or damaged. Restore it, or tune again.")
