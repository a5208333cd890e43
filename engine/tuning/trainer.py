"""The training loop of one replicate, which can be killed and resumed at no cost to the result."""

import math
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from engine.model.adapter import save_adapter
from engine.paths import replacing
from engine.tuning.learner import Learner
from engine.tuning.recipe import Recipe

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.05
_SNAPSHOTS, _CURVE_POINTS = 4, 20
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


@dataclass
class Run:
    """One replicate's training, and what it leaves in the workshop."""

    workshop: Path
    number: int
    steps: int
    losses: list[float] = field(default_factory=list)  # One for each step done.

    @property
    def checkpoint(self) -> Path:
        return self.workshop / f"{self.number}.safetensors"

    @property
    def marks(self) -> list[int]:
        """The steps after which the adapter is kept, to be diagnosed."""
        return sorted({math.ceil(self.steps * n / _SNAPSHOTS) for n in range(1, _SNAPSHOTS + 1)})

    def snapshot(self, step: int) -> Path:
        return self.workshop / f"{self.number}-{step}"

    def loss_curve(self) -> list[float]:
        size = math.ceil(self.steps / _CURVE_POINTS)
        return [round(fmean(self.losses[at : at + size]), 3) for at in range(0, self.steps, size)]


def step_count(share_tokens: int, recipe: Recipe) -> int:
    budget = min(recipe.tokens, recipe.passes * share_tokens)
    return max(1, round(budget / (recipe.batch * recipe.window)))


def optimiser(parameters: list[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, weight_decay=0.0, betas=(0.9, 0.99), fused=True)


def rate(recipe: Recipe, step: int, steps: int) -> float:
    return recipe.learning_rate * min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 - step / steps)


def batches(windows: Tensor, recipe: Recipe, steps: int, seed: int) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(seed)
    passes = steps * recipe.batch // len(windows) + 1
    order = torch.cat([torch.randperm(len(windows), generator=generator) for _ in range(passes)])
    return (windows[chosen] for chosen in order.split(recipe.batch)[:steps])


def train(
    learner: Learner, windows: Tensor, recipe: Recipe, run: Run
) -> Generator[tuple[int, float]]:
    """Train the learner's adapter, yielding the steps done and the loss after each step.

    If it is closed early, it saves a checkpoint first.
    """
    seed, steps = recipe.replicates * recipe.seed + run.number, run.steps
    learner.reset(seed)
    parameters = learner.parameters
    optimizer = optimiser(parameters)
    if run.checkpoint.exists():
        _restore(run, parameters, optimizer)
    saved_at, numbered = time.monotonic(), enumerate(batches(windows, recipe, steps, seed))
    for step, batch in islice(numbered, len(run.losses), None):
        optimizer.param_groups[0]["lr"] = rate(recipe, step, steps)
        optimizer.zero_grad()
        share = recipe.scheduled_sampling * step / steps
        inputs = learner.own_inputs(batch, share, (seed * steps + step) % 2**63) if share else None
        loss = learner.loss(batch, inputs, recipe.unlikelihood)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        run.losses.append(loss)
        if step + 1 in run.marks:
            save_adapter(learner.adapter, run.snapshot(step + 1), "", "")
        if step + 1 == steps or time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            _save(run, parameters, optimizer)
            saved_at = time.monotonic()
        try:
            yield step + 1, loss
        except GeneratorExit:
            _save(run, parameters, optimizer)
            raise


def _save(run: Run, parameters: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    tensors = {"losses": torch.tensor(run.losses)}
    for number, parameter in enumerate(parameters):
        state = optimizer.state[parameter] | {"value": parameter}
        tensors |= {f"{number}.{key}": tensor.detach().cpu() for key, tensor in state.items()}
    with replacing(run.checkpoint) as draft:
        draft.write_bytes(save(tensors))


@torch.no_grad()
def _restore(run: Run, parameters: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    tensors = load_file(run.checkpoint)
    for number, parameter in enumerate(parameters):
        parameter.copy_(tensors[f"{number}.value"])
        optimizer.state[parameter] = {
            key: tensors[f"{number}.{key}"].to(parameter.device, copy=True) for key in _ADAM_STATE
        }
    run.losses = tensors["losses"].tolist()
