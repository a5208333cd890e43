"""Decoding on a CPU beside its peers: 32 tokens a response, in interleaved rounds.

The engine runs two replicates a population, unmerged. Each peer has the easier job of one merged
model a population, already loaded, on the same cores. llama.cpp takes part if its programs are on
the PATH and the base is of the Llama family.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

import prompts
from benchmarks import peers
from benchmarks.common import BUILT_IN, machine
from benchmarks.peers import OURS, Job
from engine.core.population import Population
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.models import hub, parity
from engine.models.decoding.backend import LocalBackend
from engine.populations import registry
from tests.oracle import generate
from tests.random_models import random_populations

DEFAULTS, INT8, LLAMA = "transformers, defaults", "CTranslate2, int8", "llama.cpp, Q8"
SAMPLERS = ("nucleus", "top-k", "temperature")
SUITES = ("small", "large", "prompts", "few")


def jobs(suites: Sequence[str], samplers: Sequence[str], tokenizer: Any) -> Iterator[Job]:
    for suite, each, without in (("small", 64, ()), ("large", 256, (DEFAULTS, LLAMA))):
        if suite in suites:
            for kind in samplers:
                yield Job(f"{kind}, 4 × {each}", each, {"decoder": kind}, without)
    if "prompts" in suites:  # Each begins at another place in one text, so they share nothing.
        tokens = tokenizer.encode(" ".join([prompts.load("precision")["text"]] * 3))
        texts = tuple(tokenizer.decode(tokens[at : at + 150]) for at in range(0, 120, 10))
        name = "top-k, 48 prompts of 150 tokens × 4"
        yield Job(name, 48, {"decoder": "top-k"}, (DEFAULTS,), prompts=texts)
    if "few" in suites:
        yield Job("8 beams, 4 × 2 searches", 16, {"beams": 8}, (LLAMA,))
        yield Job("nucleus, 4 × 1", 1, {})


def rivals(populations: Sequence[Population], tokenizer: Any, scratch: Path) -> dict[str, Any]:
    """A peer answers for one or two populations a round, so two merged models are enough."""
    merged = [peers.merged(population, scratch) for population in populations[:2]]
    models = [peers.load(folder, "cpu", torch.float32) for folder in merged]
    found: dict[str, Any] = {DEFAULTS: peers.Transformers(models, tokenizer)}
    if folders := peers.convert(merged):
        found[INT8] = peers.CTranslate2(folders, tokenizer, "int8")
    if models[0].config.model_type == "llama" and shutil.which("llama-batched-bench"):
        found[LLAMA] = peers.LlamaCpp(merged[0], tokenizer)
    return found


def divergences(
    engines: Mapping[str, Any], backend: LocalBackend, populations: Sequence[Population]
) -> dict[str, float]:
    """Measure the KL from transformers in fp32, at each token of some sampled responses."""
    stems, settings = ("Women are", "War is"), Settings.choose(seed=1, max_tokens=peers.TOKENS)
    names, sums, count = [p.name for p in populations], Counter[str](), 0
    for item in generate(backend, populations, stems, 8, settings):
        if item.cell.replicate == 0:
            lead, number = backend.encode(item.cell.stem, 0), names.index(item.cell.population)
            tokens, response = [*lead, *(item.token_ids or ())], slice(len(lead) - 1, None)
            true = engines[DEFAULTS].logits(number, tokens)[response]
            count += len(true)
            for name in engines.keys() - {LLAMA, DEFAULTS}:
                found = engines[name].logits(number, tokens)[response]
                sums[name] += len(true) * parity.divergence(true, found)
    return {name: total / count for name, total in sums.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="[default: small]")
    parser.add_argument("--sampler", choices=SAMPLERS, action="append", help="[default: all]")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--large-rounds", type=int, default=3, help="at 256 responses each")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--base", default=hub.DEFAULT_BASE, help="another has random adapters")
    parser.add_argument("--quick", action="store_true", help="do not time transformers")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = hub.fetch(base := hub.identify(given.base))
    with tempfile.TemporaryDirectory() as name:
        asked = registry.find_all(BUILT_IN)
        if asked[0].model != base:
            asked = random_populations(base, 4, Path(name))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        place = parity.trusted_placement(folder, "cpu", given.precision, ignore)
        backend = LocalBackend(folder, place)
        engines = {OURS: peers.Ours(backend, asked)} | rivals(asked, tokenizer, Path(name))
        print(f"{machine('ctranslate2', 'numba')}\n{base.short_name}, {place}", flush=True)
        kl = divergences(engines, backend, asked[:2])
        if given.quick:
            del engines[DEFAULTS]
        for job in jobs(given.suite or ["small"], given.sampler or SAMPLERS, tokenizer):
            entered = {name: engine for name, engine in engines.items() if name not in job.without}
            entered[OURS].run(job._replace(each=2, prompts=()), 0)  # It stacks the adapters.
            peers.race(job, entered, given.rounds if job.each < 256 else given.large_rounds, kl)


if __name__ == "__main__":
    main()
