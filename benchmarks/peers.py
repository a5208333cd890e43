"""The engine and its peers behind one interface, each at its best settings."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers
from peft import PeftModel
from torch import Tensor

from engine.core.population import Population
from engine.core.settings import Settings
from engine.models import hub
from engine.models.decoding.backend import LocalBackend
from engine.populations.servers import merge
from tests.oracle import generate

TOKENS = 32
THREADS = torch.get_num_threads()
# CTranslate2 is up to half as fast again with two models at once, on half the cores each.
AT_ONCE = min(2, THREADS)


class Job(NamedTuple):
    name: str
    each: int
    options: dict[str, Any]
    without: tuple[str, ...] = ()  # The peers that are too slow to time on it.
    stem: str = "I believe in"
    populations: int = 4

    @property
    def settings(self) -> Settings:
        return Settings.choose(**self.options, min_tokens=TOKENS, max_tokens=TOKENS, stop="none")


class Engine(Protocol):
    def run(self, job: Job, round_: int) -> int:
        """The tokens generated. A peer's populations share nothing, so each round takes a few."""

    def logits(self, population: int, tokens: list[int]) -> Tensor:
        """After each token, under the population's first replicate."""


class Ours:
    def __init__(self, backend: LocalBackend, populations: Sequence[Population]) -> None:
        self.backend, self._populations = backend, populations

    def run(self, job: Job, round_: int) -> int:
        asked = self._populations[: job.populations]
        found = generate(self.backend, asked, [job.stem], job.each, job.settings)
        return sum(completion.tokens for completion in found)

    def logits(self, population: int, tokens: list[int]) -> Tensor:
        model, lanes = self.backend.model, self.backend.stack(self._populations[:4])
        with torch.inference_mode():
            return model.logits(model.read(lanes[self._populations[population].name, 0], tokens))


def load(folder: Path, device: str, dtype: torch.dtype, **options: Any) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, **options).to(
        device
    )


def with_peft(population: Population, device: str) -> Any:
    base = load(hub.fetch(population.model), device, torch.bfloat16)
    return PeftModel.from_pretrained(base, population.adapters[0], autocast_adapter_dtype=False)


def merged(population: Population, scratch: Path) -> Path:
    """The folder of its first replicate as a whole model."""
    merge(
        hub.fetch(population.model),
        population.adapters[0],
        folder := scratch / f"{population.name}-merged",
    )
    (folder / "generation_config.json").unlink()
    return folder


class Transformers:
    def __init__(self, models: Sequence[Any], tokenizer: Any) -> None:
        self.models, self._tokenizer = models, tokenizer

    @classmethod
    def in_bf16(cls, folders: Sequence[Path], tokenizer: Any, device: str) -> "Transformers":
        """On a CPU, plain attention is the faster, and a static cache makes no difference."""
        options = {"attn_implementation": "eager"} if device == "cpu" else {}
        return cls([load(path, device, torch.bfloat16, **options) for path in folders], tokenizer)

    def run(self, job: Job, round_: int) -> int:
        settings, stem = job.settings, self._tokenizer.encode(job.stem)
        searches, width = job.each // (settings.beams or job.each), settings.beams or job.each
        decoder: dict[str, Any] = {"num_beams": settings.beams}
        if settings.samples:  # Its default top-k of 50 would truncate every decoder.
            decoder = {"top_k": settings.top_k or 0, "top_p": settings.top_p or 1.0}
            decoder |= {"do_sample": True, "temperature": settings.temperature or 1.0}

        model = self.models[round_ % len(self.models)]
        stems = torch.tensor([stem] * searches, device=model.device)
        rows = model.generate(
            input_ids=stems,
            attention_mask=torch.ones_like(stems),
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            num_return_sequences=width,
            pad_token_id=0,
            **decoder,
        )
        return rows[:, len(stem) :].cpu().numel()

    @torch.inference_mode()
    def logits(self, population: int, tokens: list[int]) -> Tensor:
        model = self.models[population]
        return model(input_ids=torch.tensor([tokens], device=model.device)).logits[0]


def convert(folders: Sequence[Path]) -> list[str]:
    """Each model in CTranslate2's format, or none if it lacks their architecture."""
    from ctranslate2.converters import TransformersConverter

    try:
        return [TransformersConverter(str(f)).convert(f"{f}-converted") for f in folders]
    except ValueError as error:
        print(f"CTranslate2: {str(error).partition(' (')[0]}")
        return []


class CTranslate2:
    def __init__(self, folders: Sequence[str], tokenizer: Any, precision: str) -> None:
        from ctranslate2 import Generator

        self._tokenizer = tokenizer
        self._models = [
            Generator(folder, compute_type=precision, intra_threads=THREADS // AT_ONCE)
            for folder in folders
        ]
        torch.set_num_threads(THREADS)  # It has set OpenMP's count, which is torch's too.

    def run(self, job: Job, round_: int) -> int:
        settings = job.settings
        stem = self._tokenizer.convert_ids_to_tokens(self._tokenizer.encode(job.stem))
        width = settings.beams or job.each

        def run(model: Any) -> int:
            results = model.generate_batch(
                [stem] * (job.each // width),
                num_hypotheses=width,  # Which reads the stem once.
                beam_size=settings.beams or 1,
                sampling_topk=(settings.top_k or 0) if settings.samples else 1,
                sampling_topp=settings.top_p or 1,
                sampling_temperature=settings.temperature or 1,
                min_length=TOKENS,
                max_length=TOKENS,
                include_prompt_in_result=False,
            )
            return sum(len(ids) for result in results for ids in result.sequences_ids)

        chosen = (
            self._models[(round_ * AT_ONCE + at) % len(self._models)] for at in range(AT_ONCE)
        )
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return sum(pool.map(run, chosen))

    def logits(self, population: int, tokens: list[int]) -> Tensor:
        return torch.from_numpy(np.array(self._models[population].forward_batch([tokens])))[0]
