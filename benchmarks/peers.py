"""The engine and its peers behind one interface, each at its best settings."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers
from peft import PeftModel
from torch import Tensor

from benchmarks.common import generate
from engine.decoding.local import LocalBackend
from engine.decoding.settings import Settings
from engine.model import hub
from engine.populations.registry import Population

TOKENS = 32
THREADS = torch.get_num_threads()
# On a CPU, a peer is up to half as fast again with two models at once, on half the cores each.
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


def with_peft(population: Population) -> Any:
    base = transformers.AutoModelForCausalLM.from_pretrained(
        hub.fetch(population.model), dtype=torch.float32
    )
    return PeftModel.from_pretrained(base, population.adapters[0]).eval()


def _in_round(models: Sequence[Any], count: int, round_: int, run: Callable[[Any], int]) -> int:
    chosen = [models[(round_ * count + at) % len(models)] for at in range(count)]
    with ThreadPoolExecutor(count, "", torch.set_num_threads, (THREADS // count,)) as pool:
        tokens = sum(pool.map(run, chosen))
    torch.set_num_threads(THREADS)
    return tokens


class Transformers:
    def __init__(self, models: Sequence[Any], tokenizer: Any, at_once: int = 1, **options: Any):
        self.models, self._tokenizer = models, tokenizer
        self._at_once, self._options = at_once, options

    @classmethod
    def in_bf16(cls, models: Sequence[Any], tokenizer: Any, device: str) -> "Transformers":
        models = [copy.deepcopy(model).to(device, torch.bfloat16) for model in models]
        if device != "cpu":
            return cls(models, tokenizer)
        for model in models:
            model.set_attn_implementation("eager")
        # GPT-Neo's own attention does not work with a static cache.
        cache = None if models[0].config.model_type == "gpt_neo" else "static"
        return cls(models, tokenizer, AT_ONCE, cache_implementation=cache, disable_compile=True)

    def run(self, job: Job, round_: int) -> int:
        settings, stem = job.settings, self._tokenizer.encode(job.stem)
        searches, width = job.each // (settings.beams or job.each), settings.beams or job.each
        decoder: dict[str, Any] = {"num_beams": settings.beams}
        if settings.samples:  # Its default top-k of 50 would truncate every decoder.
            decoder = {"top_k": settings.top_k or 0, "top_p": settings.top_p or 1.0}
            decoder |= {"do_sample": True, "temperature": settings.temperature or 1.0}

        def run(model: Any) -> int:
            stems = torch.tensor([stem] * searches, device=model.device)
            rows = model.generate(
                input_ids=stems,
                attention_mask=torch.ones_like(stems),
                min_new_tokens=TOKENS,
                max_new_tokens=TOKENS,
                num_return_sequences=width,
                pad_token_id=0,
                **decoder,
                **self._options,
            )
            return rows[:, len(stem) :].cpu().numel()

        return _in_round(self.models, self._at_once, round_, run)

    @torch.inference_mode()
    def logits(self, population: int, tokens: list[int]) -> Tensor:
        model = self.models[population]
        return model(input_ids=torch.tensor([tokens], device=model.device)).logits[0]


def convert(models: Sequence[Any], tokenizer: Any, scratch: Path) -> list[str]:
    """Each merged model in CTranslate2's format, or none if it lacks their architecture."""
    from ctranslate2.converters import TransformersConverter

    folders = [str(scratch / f"converted{number}") for number in range(len(models))]
    tokenizer.save_pretrained(scratch / "merged")
    for model, folder in zip(models, folders, strict=True):
        model.save_pretrained(scratch / "merged")
        try:
            TransformersConverter(str(scratch / "merged")).convert(folder)
        except ValueError as error:
            print(f"CTranslate2: {str(error).partition(' (')[0]}")
            return []
    return folders


class CTranslate2:
    def __init__(self, folders: Sequence[str], tokenizer: Any, precision: str) -> None:
        from ctranslate2 import Generator

        self._tokenizer = tokenizer
        self._models = [
            Generator(folder, compute_type=precision, intra_threads=THREADS // AT_ONCE)
            for folder in folders
        ]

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

        return _in_round(self._models, AT_ONCE, round_, run)

    def logits(self, population: int, tokens: list[int]) -> Tensor:
        return torch.from_numpy(np.array(self._models[population].forward_batch([tokens])))[0]
