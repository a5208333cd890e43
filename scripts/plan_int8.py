"""Choose the matrices of a base model that can be in 8 bits, and write its plan.

The model continues some stems. Two thirds of that text give the mean and spread of each large
matrix's inputs. On the rest, each matrix is tried in 8 bits alone, and those that cost the least KL
divergence for their size are taken, up to a budget that leaves room under the limit for bf16.
"""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

import prompts
from engine.core.card import ModelId
from engine.core.draws import plan
from engine.core.population import untuned
from engine.core.settings import Settings
from engine.models import hub
from engine.models.attention import Pool
from engine.models.decoding.backend import LocalBackend
from engine.models.kernels import HEAD, Int8Matrix, plan_path
from engine.models.network import linear_layers, load_language_model, output_layer
from engine.models.parity import EXACT, divergence
from engine.models.shared_model import SharedModel, text_rows
from engine.populations import registry

_LARGE = 1_500_000  # Weights. In a smaller matrix, rounding the inputs costs what 8 bits save.


def _texts(backend: LocalBackend, base: ModelId) -> list[list[int]]:
    """Draw texts to measure on, from the built-in populations if this is their base."""
    built_in = [p for p in registry.find_all(registry.DEFAULTS) if p.model == base]
    asked, stems = built_in or [untuned(base)], prompts.load("calibration")["stems"]
    settings = Settings.choose(temperature=1, top_p=1, max_tokens=24, stop="none", seed=0)
    steps = backend.generate(asked, plan(asked, stems, 8 // len(asked), settings, {}), settings)
    found = [item for step in steps for item in step.finished]
    found.sort(key=lambda item: item.cell.key(0, item.index))
    return [[*backend.encode(item.cell.stem, 0), *(item.token_ids or ())] for item in found]


def _reader(model: SharedModel, texts: Sequence[list[int]]) -> Callable[[], Tensor]:
    """Return a function that gives the logits [token, word] of the base alone over these texts."""
    pool = Pool(model.config, model.place, sum(map(len, texts)))
    rows = [row for text in texts for row in text_rows(0, text, pool.free)]
    return lambda: model.logits(model.feed(rows, pool))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=hub.DEFAULT_BASE)
    parser.add_argument("--budget", type=float, default=0.001, help="in nats")
    given = parser.parse_args()
    folder = hub.fetch(base := hub.identify(given.model))
    backend, original = LocalBackend(folder, EXACT), load_language_model(folder, "eager")
    model, texts = backend.model, _texts(backend, base)
    model.stack([])
    weights = {name: (weight, bias) for name, weight, bias in linear_layers(original)}
    weights[HEAD] = output_layer(original)[:2]
    weights = {name: pair for name, pair in weights.items() if pair[0].numel() >= _LARGE}

    def swap(name: str, matrix: Any) -> Any:
        holder, field = (model, "logits") if name == HEAD else (model.layers[name], "matrix")
        old = getattr(holder, field)
        setattr(holder, field, matrix)
        return old

    seen, inputs = texts[len(texts) // 3 :], {}
    # A text's first token has states unlike any other's.
    later = torch.tensor([at > 0 for text in seen for at in range(len(text))])

    def watch(name: str) -> Callable[[Tensor], Tensor]:
        spread = weights[name][0].square().mean(0).sqrt()

        def matrix(x: Tensor) -> Tensor:
            # The difficulty is shared evenly between inputs and weights, as in SmoothQuant.
            peak = (x - (mean := x[later].mean(0))).abs().amax(0)
            usual = (x[later].std(0) * peak).sqrt().clamp_min(0.01)
            inputs[name] = torch.stack([mean, (usual / spread).sqrt()]).half()
            return exact[name](x)

        return matrix

    exact = {name: swap(name, watch(name)) for name in weights}
    _reader(model, seen)()
    for name, matrix in exact.items():
        swap(name, matrix)

    read, costs = _reader(model, texts[: len(texts) // 3]), {}
    true = read()
    for name, (weight, bias) in weights.items():
        mean, spread = inputs[name].float()
        swap(name, Int8Matrix(weight, bias, mean, spread, torch.float32))
        costs[name] = divergence(true, read())
        swap(name, exact[name])
    chosen, spent = {}, 0.0
    for name in sorted(costs, key=lambda name: costs[name] / weights[name][0].numel()):
        precision = ""
        if spent + costs[name] <= given.budget:
            precision = "int8"
            chosen[name], spent = inputs[name], spent + costs[name]
        print(f"{name:32} {costs[name]:.5f} {precision}")
    print(f"{len(chosen)} of {len(costs)} large matrices, for {spent:.5f} nats")
    if chosen:
        save_file(chosen, plan_path(folder), {"model": base.name})


if __name__ == "__main__":
    main()
