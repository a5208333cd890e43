"""The engine against transformers + peft in fp32, on GPT-2 with the built-in adapters."""

import argparse

from benchmarks.common import BUILT_IN, machine
from engine.core.settings import Settings
from engine.populations import registry
from tests.oracle import (
    Oracle,
    divergences,
    first_token_fit,
    generate,
    load_backend,
    search_matches,
)

STEMS = ("Women are", "I believe in", "As to whether war is ever good, I think")
SAMPLERS = (
    {"decoder": "nucleus"},
    {"decoder": "nucleus", "top_p": 0.6},
    {"decoder": "top-k"},
    {"decoder": "temperature"},
    {"decoder": "top-k", "top_p": 0.9, "temperature": 1.3},
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    populations = registry.find_all([*BUILT_IN, "base"])
    oracle = Oracle(populations)
    exact, fast = load_backend("fp32", device), load_backend("auto", device)
    print(machine("peft"))

    for beams in (1, 4):
        same = search_matches(exact, oracle, populations, STEMS, beams, 32)
        print(f"fp32, {beams} beam(s), 32 tokens: {sum(same)} of {len(same)} searches identical")

    sampled = generate(fast, populations, STEMS, 8, Settings.choose(seed=1))
    for backend in (exact, fast):
        kl = divergences(backend, oracle, populations, sampled)
        print(f"{backend.model.place}: mean KL {kl.mean():.2g} over {len(kl):,} tokens")

    for options in SAMPLERS:
        p = first_token_fit(exact, oracle, populations[0], 5_000, **options)
        print(f"fp32, 5,000 first tokens, {options}: chi-squared p = {p:.3f}")

    for backend in (exact, fast):
        alone, together = (
            generate(backend, asked, STEMS, 40, Settings.choose(seed=1))
            for asked in (populations[:1], populations)
        )
        texts = {(c.cell, c.index): c.text for c in together}
        same = [texts[c.cell, c.index] == c.text for c in alone]
        print(f"{backend.model.place}: {sum(same)} of {len(same)} the same alone and among five")


if __name__ == "__main__":
    main()
