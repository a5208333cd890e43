"""The training loop of one replicate, which can be killed and resumed at no cost to the result."""

import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from engine.paths import replacing
from engine.tuning.learner import Learner
from engine.tuning.recipe import Recipe

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.05
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


def step_count(share_tokens: int, recipe: Recipe) -> int:
    budget = min(recipe.tokens, recipe.passes * share_tokens)
    return max(1, round(budget / (recipe.batch * recipe.window)))


def train(
    learner: Learner, windows: Tensor, steps: int, recipe: Recipe, seed: int, checkpoint: Path
) -> Iterator[tuple[int, float]]:
    """Train the learner's adapter, yielding the steps done and the loss after each step."""
    learner.reset(seed)
    parameters = learner.parameters
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.0, betas=(0.9, 0.99), fused=True)
    done = _restore(checkpoint, parameters, optimizer) if checkpoint.exists() else 0
    generator = torch.Generator().manual_seed(seed)
    passes = steps * recipe.batch // len(windows) + 1
    order = torch.cat([torch.randperm(len(windows), generator=generator) for _ in range(passes)])
    saved_at = time.monotonic()
    for step in range(done, steps):
        ramp = min(1.0, (step + 1) / (_WARM_UP * steps))
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * ramp * (1 - step / steps)
        optimizer.zero_grad()
        loss = learner.loss(windows[order[step * recipe.batch : (step + 1) * recipe.batch]])
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        if step + 1 == steps or time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            _save(checkpoint, parameters, optimizer)
            saved_at = time.monotonic()
        yield step + 1, loss


def _save(path: Path, parameters: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    tensors: dict[str, Tensor] = {}
    for number, parameter in enumerate(parameters):
        state = optimizer.state[parameter] | {"value": parameter}
        tensors |= {f"{number}.{key}": tensor.detach().cpu() for key, tensor in state.items()}
    with replacing(path) as draft:
        save_file(tensors, draft)


@torch.no_grad()
def _restore(path: Path, parameters: list[Tensor], optimizer: torch.optim.Optimizer) -> int:
    tensors = load_file(path)
    for number, parameter in enumerate(parameters):
        parameter.copy_(tensors[f"{number}.value"])
        optimizer.state[parameter] = {
            key: tensors[f"{number}.{key}"].to(parameter.device, copy=True) for key in _ADAM_STATE
        }
    return int(tensors["0.step"])
