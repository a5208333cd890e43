"""Decoding speed beside transformers and CTranslate2: nucleus 0.95, 32 tokens, 4 populations × 64.

The engine runs two replicates a population, unmerged. Each peer gets the easier job of one merged
model a population, already loaded, with the same threads.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2
import torch
import transformers
from peft import PeftModel

from benchmarks.common import BUILT_IN, generate, load_backend, machine
from engine.decoding.settings import Settings
from engine.model import hub
from engine.populations import registry

STEM, TOKENS, TOP_P = "I believe in", 32, 0.95
Engine = Callable[[int], int]  # From responses a population to the tokens that it generated.


def ours() -> Engine:
    backend, populations = load_backend(), registry.find_all(BUILT_IN)
    settings = Settings.choose(top_p=TOP_P, min_tokens=TOKENS, max_tokens=TOKENS, stop="none")
    return lambda each: sum(
        c.tokens for c in generate(backend, populations, [STEM], each, settings)
    )


def with_transformers(models: list[Any], tokenizer: Any) -> Engine:
    stem = tokenizer(STEM, return_tensors="pt")

    def run(each: int) -> int:
        outputs = [
            model.generate(
                **stem,
                do_sample=True,
                top_p=TOP_P,
                top_k=0,  # Its default of 50 would not be nucleus sampling.
                min_new_tokens=TOKENS,
                max_new_tokens=TOKENS,
                num_return_sequences=each,
                pad_token_id=tokenizer.eos_token_id,
            )
            for model in models
        ]
        return sum(rows[:, stem.input_ids.shape[1] :].numel() for rows in outputs)

    return run


def with_ctranslate2(models: list[Any], tokenizer: Any, scratch: Path) -> Engine:
    generators = []
    for number, model in enumerate(models):
        merged, converted = scratch / f"merged{number}", str(scratch / f"int8{number}")
        model.save_pretrained(merged)
        tokenizer.save_pretrained(merged)
        ctranslate2.converters.TransformersConverter(str(merged)).convert(
            converted, quantization="int8"
        )
        threads = torch.get_num_threads()
        generators.append(
            ctranslate2.Generator(converted, compute_type="int8", intra_threads=threads)
        )
    stem = tokenizer.tokenize(STEM)

    def run(each: int) -> int:
        results = [
            result
            for generator in generators
            for result in generator.generate_batch(
                [stem] * each,
                sampling_topk=0,
                sampling_topp=TOP_P,
                min_length=TOKENS,
                max_length=TOKENS,
                include_prompt_in_result=False,
            )
        ]
        return sum(len(result.sequences_ids[0]) for result in results)

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    product = ours()
    base = hub.fetch(hub.pinned(hub.DEFAULT_BASE))
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    models = [
        PeftModel.from_pretrained(
            transformers.AutoModelForCausalLM.from_pretrained(base), population.adapters[0]
        ).merge_and_unload()
        for population in registry.find_all(BUILT_IN)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        engines = {
            "opmine-tui": product,
            "transformers generate, fp32": with_transformers(models, tokenizer),
            "CTranslate2, int8": with_ctranslate2(models, tokenizer, Path(scratch)),
        }
    for engine in engines.values():
        engine(2)
    speeds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            start = time.perf_counter()
            tokens = engine(64)
            speeds[name].append(tokens / (time.perf_counter() - start))
            assert tokens == len(BUILT_IN) * 64 * TOKENS, (name, tokens)
    print(machine("ctranslate2"))
    for name, runs in speeds.items():
        median = statistics.median(runs)
        ratio = statistics.median(speeds["opmine-tui"]) / median
        print(f"{name:30}{median:7,.0f} tok/s ({min(runs):,.0f} to {max(runs):,.0f}) {ratio:5.1f}×")


if __name__ == "__main__":
    main()
