"""Decoding beside transformers and CTranslate2: 32 tokens a response, in interleaved rounds.

The engine runs two replicates a population, unmerged. Each peer has the easier job of one merged
model a population, already loaded, on the same cores. On a GPU, parity is checked first.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
import transformers

import prompts
from benchmarks import peers
from benchmarks.common import BUILT_IN, machine
from benchmarks.peers import Engine, Job
from benchmarks.products import timing_products
from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import counted
from engine.models import hub, parity
from engine.models.decoding.backend import LocalBackend
from engine.models.network import choose_placement
from engine.populations import registry
from tests.oracle import generate
from tests.random_models import random_gpt2, random_populations

OURS, GRAPHS = "opmine-tui", "with CUDA graphs"
DEFAULTS, BF16, PEFT = "transformers, defaults", "transformers, bf16", "transformers + peft, bf16"
FP32, INT8 = "CTranslate2, fp32", "CTranslate2, int8"
SAMPLERS = ("nucleus", "top-k", "temperature")


def jobs(suites: Sequence[str], tokenizer: transformers.PreTrainedTokenizerBase) -> Iterator[Job]:
    """Slow peers are timed at the small size alone."""
    top_k = Job("top-k, 64", 64, {"decoder": "top-k"}, (DEFAULTS,))  # The peers' best decoder.
    for suite, each, without in (("small", 64, ()), ("large", 256, (DEFAULTS,))):
        if suite in suites:
            yield from (
                Job(f"{kind}, {each}", each, {"decoder": kind}, without) for kind in SAMPLERS
            )
    if "few" in suites:
        yield Job("8 beams, 2 searches", 16, {"beams": 8})
        yield Job("nucleus, 1", 1, {})
    if "one" in suites:
        yield top_k._replace(without=())
    if "shapes" in suites:
        words = tokenizer.encode(" ".join([prompts.load("precision")["text"]] * 2))
        for length in (30, 200):
            stem = tokenizer.decode(words[:length])
            yield top_k._replace(name=f"{top_k.name}, stem of {length}", stem=stem)
        for count in (2, 12):
            yield top_k._replace(name=f"{top_k.name}, {count} populations", populations=count)


def rivals(
    populations: Sequence[Population], tokenizer: object, device: str, scratch: Path
) -> dict[str, Engine]:
    merged = [peers.merged(population, scratch) for population in populations]
    found: dict[str, Engine] = {BF16: peers.Transformers.in_bf16(merged, tokenizer, device)}
    if device != "cpu":
        unmerged = [peers.with_peft(population, device) for population in populations]
        found[PEFT] = peers.Transformers(unmerged, tokenizer)
    elif folders := peers.convert(merged):
        found[FP32] = peers.CTranslate2(folders, tokenizer, "float32")
        found[INT8] = peers.CTranslate2(folders, tokenizer, "int8")
    models = [peers.load(folder, device, torch.float32) for folder in merged]
    return found | {DEFAULTS: peers.Transformers(models, tokenizer)}


def divergences(
    engines: Mapping[str, Engine], backend: LocalBackend, populations: Sequence[Population]
) -> dict[str, float]:
    """From transformers in fp32, at each token of some sampled responses."""
    stems, settings = ("Women are", "War is"), Settings.choose(seed=1, max_tokens=peers.TOKENS)
    names, sums, count = [p.name for p in populations], Counter[str](), 0
    for item in generate(backend, populations, stems, 8, settings):
        if item.cell.replicate == 0:
            lead, number = backend.encode(item.cell.stem, 0), names.index(item.cell.population)
            tokens, response = [*lead, *(item.token_ids or ())], slice(len(lead) - 1, None)
            true = engines[DEFAULTS].logits(number, tokens)[response]
            count += len(true)
            for name, engine in engines.items():
                sums[name] += len(true) * parity.divergence(
                    true, engine.logits(number, tokens)[response]
                )
    return {name: total / count for name, total in sums.items()}


def race(job: Job, engines: Mapping[str, Engine], rounds: int, kl: Mapping[str, float]) -> None:
    speeds: dict[str, list[float]] = {name: [] for name in engines}
    shares: list[float] = []
    for round_ in range(rounds):
        for name, engine in engines.items():
            with timing_products() as products:
                start = time.perf_counter()
                tokens = engine.run(job, round_)
                seconds = time.perf_counter() - start
            assert torch.get_num_threads() == peers.THREADS, name
            assert tokens and tokens % (job.each * peers.TOKENS) == 0, (name, tokens)
            speeds[name].append(tokens / seconds)
            if name == OURS and products:
                shares.append(products["int8"] / seconds)
    print(f"\n{job.name} ({counted(rounds, 'round')})")
    for name, runs in speeds.items():
        spread, ratio = (
            f"({min(runs):,.0f} to {max(runs):,.0f})",
            median(speeds[OURS]) / median(runs),
        )
        print(f"  {name:26}{median(runs):8,.0f} tok/s {spread:18}{ratio:5.1f}×  KL {kl[name]:z.4f}")
    if shares:
        print(f"  Products in int8 take {median(shares):.0%} of our time.", flush=True)


def checked(folder: Path, device: str, precision: str) -> dict[str, LocalBackend]:
    """On an accelerator, the engine with graphs and without. It exits if either is at fault."""
    if device == "cpu":
        places = {OURS: parity.trusted_placement(folder, device, precision, lambda _: None)}
    else:
        places = {OURS: choose_placement(device, precision, print)}
        if places[OURS].device.type == "cuda":
            print(torch.cuda.get_device_name(places[OURS].device))
            places[GRAPHS] = replace(places[OURS], graphs=True)
        for place in (replace(places[OURS], dtype=torch.float32), *places.values()):
            print(f"Parity of {place}: KL {(found := parity.disagreement(folder, place)):.2g}")
            if not found <= parity.MAX_KL:
                sys.exit(f"That is over {parity.MAX_KL}.")
    return {name: LocalBackend(folder, place) for name, place in places.items()}


def main() -> None:
    suites = ("small", "large", "few", "shapes", "one")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=suites, action="append", help="[default: small, few]")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", help="fp32 leaves out the peers in bf16")
    parser.add_argument("--base", default=hub.DEFAULT_BASE, help='a Hub name, or "random"')
    given = parser.parse_args()
    device = str(choose_placement(given.device, "auto", print).device)
    suites = given.suite or (["small", "few"] if device == "cpu" else ["large", "few"])
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        try:
            base = None if given.base == "random" else hub.identify(given.base)
            if base:
                hub.fetch(base)
        except UserError as error:
            print(f"{error}\nUsing GPT-2's shape with random weights.")
            base = None
        folder = hub.fetch(base := base or random_gpt2(scratch / "base"))
        asked = registry.find_all(BUILT_IN) if base.name == hub.DEFAULT_BASE else []
        asked += random_populations(base, (12 if "shapes" in suites else 4) - len(asked), scratch)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        backends = checked(folder, device, given.precision)
        engines: dict[str, Engine] = {
            n: peers.Ours(backend, asked) for n, backend in backends.items()
        }
        engines |= rivals(asked[:4], tokenizer, device, scratch)
        if given.precision == "fp32":
            engines = {name: engine for name, engine in engines.items() if name not in (BF16, PEFT)}
        print(machine("peft", "ctranslate2") if INT8 in engines else machine("peft"))
        print(f"{base.short_name}, {backends[OURS].model.place}")
        kl = divergences(engines, backends[OURS], asked[:4])
        for job in jobs(suites, tokenizer):
            entered = {name: engine for name, engine in engines.items() if name not in job.without}
            for name, engine in entered.items():  # To stack adapters, and record any graphs.
                if name in backends or device != "cpu":
                    engine.run(job._replace(each=job.each if device != "cpu" else 2), 0)
            race(job, entered, given.rounds, kl)


if __name__ == "__main__":
    main()
