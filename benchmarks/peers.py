"""The engine and its peers behind one interface, each at its best settings."""

import json
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers
from peft import PeftModel
from torch import Tensor

from benchmarks.products import timing_products
from engine.core.draws import plan
from engine.core.population import Population
from engine.core.settings import Settings
from engine.models import hub
from engine.models.checkpoint import Checkpoint
from engine.models.decoding.backend import LocalBackend

OURS = "opmine-tui"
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
    prompts: tuple[str, ...] = ()  # Each population's responses are shared evenly among these.

    @property
    def settings(self) -> Settings:
        return Settings.choose(**self.options, min_tokens=TOKENS, max_tokens=TOKENS, stop="none")


class Engine(Protocol):
    def run(self, job: Job, round_: int) -> int:
        """The tokens generated. A peer's populations share nothing, so each round takes a few."""

    def logits(self, population: int, tokens: list[int]) -> Tensor:
        """After each token, under the population's first replicate."""


def race(job: Job, engines: Mapping[str, Any], rounds: int, kl: Mapping[str, float]) -> None:
    """Time the engines in interleaved rounds, and print the medians."""
    speeds: dict[str, list[float]] = {name: [] for name in engines}
    shares = []
    for round_ in range(rounds):
        for name, engine in engines.items():
            if isinstance(engine, LlamaCpp):
                speeds[name].append(job.each * TOKENS / engine.seconds(job))
                continue
            with timing_products() as products:
                start = time.perf_counter()
                tokens = engine.run(job, round_)
                seconds = time.perf_counter() - start
            assert torch.get_num_threads() == THREADS, name
            assert tokens and tokens % (job.each * TOKENS) == 0, (name, tokens)
            speeds[name].append(tokens / seconds)
            if products:
                shares.append(products["int8"] / seconds)
    print(f"\n{job.name}")
    for name, runs in speeds.items():
        spread = f"({min(runs):,.0f} to {max(runs):,.0f})"
        ratio = median(speeds[OURS]) / median(runs)
        divergence = f"  KL {kl[name]:z.4f}" if name in kl else ""
        print(f"  {name:26}{median(runs):8,.0f} tok/s {spread:18}{ratio:5.2f}×{divergence}")
    if shares:
        print(f"  Products in int8 take {median(shares):.0%} of our time.", flush=True)


class Ours:
    def __init__(self, backend: LocalBackend, populations: Sequence[Population]) -> None:
        self.backend, self._populations = backend, populations

    def run(self, job: Job, round_: int) -> int:
        asked = self._populations[: job.populations]
        draws = plan(asked, [job.stem], job.each, job.settings, {})
        a_prompt = job.each // max(1, len(job.prompts))
        prompts = {
            (cell, index): job.prompts[(cell.replicate * len(indices) + index) // a_prompt]
            for cell, indices in draws.items()
            for index in indices
            if job.prompts
        }
        steps = self.backend.generate(asked, draws, job.settings, prompts)
        return sum(completion.tokens for step in steps for completion in step.finished)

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
    from engine.populations.servers import merge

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
        leads = list(map(self._tokenizer.tokenize, job.prompts or [job.stem]))
        width = settings.beams or job.each // len(leads)

        def run(model: Any) -> int:
            results = model.generate_batch(
                leads * (job.each // width // len(leads)),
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


class LlamaCpp:
    """llama.cpp in Q8, by its own benchmark, which spares it the sampling and any server."""

    def __init__(self, folder: Path, tokenizer: Any) -> None:
        self._tokenizer, self._file = tokenizer, folder.with_suffix(".gguf")
        _write_gguf(folder, self._file)

    def seconds(self, job: Job) -> float:
        """Return how long one population's share of a job takes, without loading the model."""
        length = len(self._tokenizer.encode(job.prompts[0] if job.prompts else job.stem))
        command = ["llama-batched-bench", "-m", self._file, "-t", THREADS, "-c", 256 * job.each]
        command += [
            "-npp",
            length,
            "-ntg",
            TOKENS - 1,
            "-npl",
            job.each,
            "--output-format",
            "jsonl",
        ]
        if not job.prompts:
            command.append("-pps")  # It reads the stem once.
        output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        found = json.loads(next(line for line in output.stdout.splitlines() if "t_tg" in line))
        # It can share one prompt or none, so it is charged for only the distinct ones.
        return found["t_tg"] + found["t_pp"] * (len(job.prompts) / job.each or 1)


def _write_gguf(folder: Path, path: Path) -> None:
    """Write a model of the Llama family in Q8. It is only timed, so it needs no vocabulary."""
    import gguf

    checkpoint, writer = Checkpoint(folder), gguf.GGUFWriter(path, "llama")
    config = checkpoint.config
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in checkpoint.tensors.items():
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.dim() == 2 else "F32"]
        rounded = gguf.quantize(tensor.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), rounded, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
