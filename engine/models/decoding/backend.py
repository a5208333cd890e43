"""The backend that runs a base model and its populations on this machine."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from engine.core.draws import Draws, Prompts, Steps
from engine.core.errors import UserError
from engine.core.population import Population, searching
from engine.core.progress import Notify, ignore
from engine.core.settings import Settings
from engine.models.adapters import Adapter, load_adapter
from engine.models.attention import Pool
from engine.models.decoding.loop import Job, decode
from engine.models.decoding.reshaping import Datastore, Reshaper, datastore
from engine.models.hub import hash_adapter
from engine.models.memory import fitting
from engine.models.network import Placement
from engine.models.shared_model import Row, SharedModel, text_rows
from engine.models.tokens import decode_on, encode_on

MAX_STEM_TOKENS = 512


class LocalBackend:
    """This backend holds one base model, and draws responses from any populations tuned on it."""

    @fitting()
    def __init__(self, folder: Path, place: Placement, notify: Notify = ignore) -> None:
        self.model, self._notify = SharedModel(folder, place), notify
        self._stores: dict[tuple[str, int], Datastore] = {}  # By population's hash and replicate.
        self._stacked: list[str] = []

    def generate(
        self,
        populations: Sequence[Population],
        draws: Draws,
        settings: Settings,
        prompts: Prompts | None = None,
    ) -> Steps:
        """Refuse at once what cannot be done; otherwise return the steps, which run lazily."""
        lanes = self.stack(populations)
        encode = cache(lambda text: tuple(self.encode(text, settings.max_tokens)))
        encoded = {
            (stratum, index): encode(prompts[stratum, index])
            for stratum, indices in draws.items()
            for index in indices
            if prompts and (stratum, index) in prompts
        }
        stems = {
            stratum: encode(stratum.stem)
            for stratum, indices in draws.items()
            if any((stratum, index) not in encoded for index in indices)
        }
        # The untuned base has no adapter, and takes the lane past the last.
        lane_of = {stratum: lanes.get(stratum[:2], len(lanes)) for stratum in draws}
        job = Job(draws, settings, lane_of, stems, encoded)
        return decode(self.model, job, self.reshaper(populations, settings))

    def reshaper(self, populations: Sequence[Population], settings: Settings) -> Reshaper | None:
        """Return what applies the settings' penalties and neighbours, if they have any."""
        if not settings.reshapes:
            return None
        lanes, stores, kept = self.stack(populations), {}, {}
        for population in searching(populations, settings):
            for number in range(len(population.adapters)):
                lane, key = lanes[population.name, number], (population.hash, number)
                stores[lane] = kept[key] = self._stores.get(key) or datastore(
                    self.model, lane, population, number, self._notify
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
        """Return a stem's tokens, provided that they leave room for the new ones."""
        tokens: list[int] = self.model.tokenizer.encode(stem).ids
        room = self.model.config.max_position_embeddings - new_tokens
        if len(tokens) > (most := min(room, MAX_STEM_TOKENS)):
            raise UserError(
                f"The stem is {len(tokens):,} tokens long, and {max(most, 0)} is the most that "
                f"fits beside {new_tokens} new ones. Shorten the question."
            )
        return tokens


def _verified(folder: Path, sha256: str) -> Adapter:
    """Load an adapter, provided that it is the one on its card, whose hash the session records."""
    if hash_adapter(folder) == sha256:
        return load_adapter(folder)
    raise UserError(f"The adapter in {folder} is missing or damaged. Restore it, or tune again.")


@torch.inference_mode()
def likelihoods(model: SharedModel, lane: int, stem: str, options: Sequence[str]) -> Tensor:
    """Return the log-probability of each option as whole words after the stem.

    No continuation counts twice: "just" does not count "justice", and beside "good enough", "good"
    is any other "good".
    """
    lead = model.tokenizer.encode(stem).ids
    tails = [encode_on(model.tokenizer, _joined(option)) for option in options]
    longest, limit = max(map(len, tails)), model.config.max_position_embeddings
    if len(lead) + longest > limit:
        raise UserError(f"The stem and an option pass the model's {limit:,} tokens. Shorten them.")
    pool = Pool(model.config, model.place, len(lead) + longest)
    read = text_rows(lane, lead, pool.free)
    after_stem = model.feed_text(read, pool)[-1:]
    spare, continuing = tuple(pool.free), _continuing(model.tokenizer)
    logs = torch.zeros(len(options), dtype=torch.float64)
    for number, (option, tail) in enumerate(zip(options, tails, strict=True)):
        rows = [Row(lane, token, read[-1].cells + spare[: at + 1]) for at, token in enumerate(tail)]
        hidden = model.feed_text(rows, pool)
        steps = model.logits(torch.cat([after_stem, hidden])).float().log_softmax(-1).cpu()
        logs[number] = steps[range(len(tail)), tail].double().sum()
        if option[-1].isalnum():
            logs[number] += steps[-1].index_fill(0, continuing, -torch.inf).logsumexp(0)
    # The longest first, so that what is taken from a shorter one is never taken twice.
    for inner in sorted(range(len(tails)), key=lambda at: -len(tails[at])):
        for outer, tail in enumerate(tails):
            rest = tails[inner][len(tail) :]
            if (
                rest
                and tails[inner][: len(tail)] == tail
                and not (options[outer][-1].isalnum() and rest[0] in continuing)
            ):
                logs[outer] += (-(logs[inner] - logs[outer]).exp().clamp_max(1 - 1e-12)).log1p()
    return logs


def _joined(option: str) -> str:
    return option if option[0] in ".,;:!?" else f" {option}"


@lru_cache(2)
def _continuing(tokenizer: Tokenizer) -> Tensor:
    """Return the tokens that would lengthen the word before them."""
    texts = (decode_on(tokenizer, [token]) for token in range(tokenizer.get_vocab_size()))
    return torch.tensor([token for token, text in enumerate(texts) if text[:1].isalnum()])
