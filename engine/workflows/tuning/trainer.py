"""Cutting a replicate's share into windows of tokens, and training its adapter on them.

Training can be killed and resumed, and gives the same adapter.
"""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from engine.core.paths import replacing
from engine.corpus.document import sentences
from engine.corpus.splitting import Stretch
from engine.models.adapters import save_adapter
from engine.models.tokens import encode_on, opening
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import Recipe

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.05
_SNAPSHOTS, _CURVE_POINTS = 4, 20
_CHECKED_WINDOWS = 16  # So many held-out windows decide when to stop.
_WORSE = 1.02  # A smaller rise in their perplexity can come from a high learning rate alone.
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


def windows(
    passages: list[Stretch], tokenizer: Tokenizer, end_token: int, length: int, limit: int
) -> tuple[torch.Tensor, int]:
    """Return windows [count, length + 1] for `limit` tokens, and their count of distinct tokens.

    With text to spare, the rest of a sentence that a window cuts short is skipped, and no token is
    seen twice. Otherwise that sentence begins the next window, and no token goes unseen.
    """
    length -= len(opening(tokenizer))
    rows, _ = _cut(passages, tokenizer, end_token, length, limit, overlap=False)
    covered = len(rows) * length
    if covered < limit:
        rows, covered = _cut(passages, tokenizer, end_token, length, limit, overlap=True)
    return _opened(torch.tensor(rows, dtype=torch.long).view(-1, length + 1), tokenizer), covered


def _opened(rows: torch.Tensor, tokenizer: Tokenizer) -> torch.Tensor:
    """Put before each window the tokens that the model expects before every text."""
    first = torch.tensor(opening(tokenizer), dtype=torch.long)
    return torch.cat([first.expand(len(rows), -1), rows], 1)


def _cut(
    passages: list[Stretch],
    tokenizer: Tokenizer,
    end_token: int,
    length: int,
    limit: int,
    overlap: bool,
) -> tuple[list[list[int]], int]:
    """Return windows that each begin with a sentence, and the number of tokens read."""
    rows: list[list[int]] = []
    row: list[int] = []
    read = 0
    for gap, sentence, is_last in _sentences(passages):
        tail = [end_token] if is_last else []
        if row and gap:
            ids = encode_on(tokenizer, gap + sentence)
        else:
            ids = tokenizer.encode(sentence, add_special_tokens=False).ids
        read += len(ids)
        if row and len(row) + len(ids) + len(tail) > length + 1:
            rows.append((row + ids + tail)[: length + 1])
            row = tokenizer.encode(sentence, add_special_tokens=False).ids + tail if overlap else []
        else:
            row += ids + tail
        while len(row) > length:
            rows.append(row[: length + 1])
            row = row[length + 1 :]
        if (read if overlap else len(rows) * length) >= limit:
            break
    return rows, read


def _sentences(passages: Iterable[Stretch]) -> Iterator[tuple[str, str, bool]]:
    """Yield the gap before each sentence, the sentence, and whether it ends its passage."""
    for passage in passages:
        found: list[tuple[str, str]] = []
        gap = ""
        for paragraph in passage:
            for sentence in sentences(paragraph):
                found.append((gap, sentence))
                gap = " "
            # With no closing punctuation, only a line break can show that a text has ended.
            gap = "\n" if paragraph[-1:].isalnum() else " "
        for number, (gap, sentence) in enumerate(found, 1):
            yield gap, sentence, number == len(found)


def example_windows(texts: Iterable[str], tokenizer: Tokenizer, length: int) -> torch.Tensor:
    """Return a window [count, length + 1] of each text's start. Shorter texts are left out."""
    rows = (tokenizer.encode(text).ids[: length + 1] for text in texts)
    whole = [row for row in rows if len(row) > length]
    return torch.tensor(whole, dtype=torch.long).view(-1, length + 1)


def plain_windows(passages: list[Stretch], tokenizer: Tokenizer, length: int) -> torch.Tensor:
    """Return windows that predict each token once. With no end marks, they suit the base too."""
    text = " ".join(paragraph for passage in passages for paragraph in passage)
    ids = torch.tensor(tokenizer.encode(text, add_special_tokens=False).ids)
    length -= len(opening(tokenizer))
    return _opened(ids.unfold(0, min(length + 1, len(ids)), length), tokenizer)


@dataclass
class Run:
    """A run is one replicate's training, with the files that it keeps in the workshop folder."""

    workshop: Path
    number: int
    steps: int
    losses: list[float] = field(default_factory=list)  # One for each step done.
    perplexities: list[float] = field(default_factory=list)  # On held-out text, at each mark.

    @property
    def checkpoint(self) -> Path:
        return self.workshop / f"{self.number}.safetensors"

    @property
    def marks(self) -> list[int]:
        """The steps after which the adapter is kept, to be tried on held-out text."""
        return sorted({math.ceil(self.steps * n / _SNAPSHOTS) for n in range(1, _SNAPSHOTS + 1)})

    @property
    def is_overfitting(self) -> bool:
        """Whether held-out text was predicted clearly worse at the latest mark than before."""
        return bool(self.perplexities) and self.perplexities[-1] > _WORSE * min(self.perplexities)

    @property
    def kept(self) -> list[int]:
        """The marks that were reached or, after overfitting, those up to the best one."""
        if self.is_overfitting:
            return self.marks[: self.perplexities.index(min(self.perplexities)) + 1]
        return self.marks[: len(self.perplexities)]

    def snapshot(self, step: int) -> Path:
        return self.workshop / f"{self.number}-{step}"

    def loss_curve(self) -> list[float]:
        steps = self.kept[-1]
        size, losses = math.ceil(steps / _CURVE_POINTS), self.losses[:steps]
        return [round(fmean(losses[at : at + size]), 3) for at in range(0, steps, size)]


def step_count(share_tokens: int, recipe: Recipe) -> int:
    """Return how many steps a replicate trains for, given the tokens in its share."""
    budget = min(recipe.tokens, recipe.passes * share_tokens)
    return max(1, round(budget / (recipe.batch * recipe.window)))


def optimiser(parameters: list[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, weight_decay=0.0, betas=(0.9, 0.99), fused=True)


def rate(recipe: Recipe, step: int, steps: int) -> float:
    """Return a step's learning rate, which warms up and then falls linearly to zero."""
    return recipe.learning_rate * min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 - step / steps)


def batches(windows: Tensor, recipe: Recipe, steps: int, seed: int) -> Iterator[Tensor]:
    """Yield each step's windows, shuffled anew for each pass."""
    generator = torch.Generator().manual_seed(seed)
    passes = steps * recipe.batch // len(windows) + 1
    order = torch.cat([torch.randperm(len(windows), generator=generator) for _ in range(passes)])
    return (windows[chosen] for chosen in order.split(recipe.batch)[:steps])


def train(
    learner: Learner, windows: Tensor, held_out: Tensor, recipe: Recipe, run: Run
) -> Generator[tuple[int, float]]:
    """Train the learner's adapter, yielding the steps done and the loss after each step.

    It stops once the `held_out` windows are predicted worse, and the snapshot at the last of
    `run.kept` is then the best. If it is closed early, it saves a checkpoint first.
    """
    seed, steps = recipe.replicates * recipe.seed + run.number, run.steps
    learner.reset(seed)
    parameters = learner.parameters
    optimizer = optimiser(parameters)
    if run.checkpoint.exists():
        _restore(run, parameters, optimizer)
    saved_at, numbered = time.monotonic(), enumerate(batches(windows, recipe, steps, seed))
    for step, batch in islice(numbered, len(run.losses), None):
        if run.is_overfitting:
            return
        optimizer.param_groups[0]["lr"] = rate(recipe, step, steps)
        optimizer.zero_grad()
        share = recipe.scheduled_sampling * step / steps
        inputs = (
            learner.sampled_inputs(batch, share, (seed * steps + step) % 2**63) if share else None
        )
        loss = learner.loss(batch, inputs, recipe.unlikelihood)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        run.losses.append(loss)
        if step + 1 in run.marks:
            save_adapter(learner.adapter, run.snapshot(step + 1), "", "")
            run.perplexities.append(learner.perplexity(held_out[:_CHECKED_WINDOWS]))
        if step + 1 in run.marks or time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            _save(run, parameters, optimizer)
            saved_at = time.monotonic()
        try:
            yield step + 1, loss
        except GeneratorExit:
            _save(run, parameters, optimizer)
            raise


def _save(run: Run, parameters: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    tensors = {
        "losses": torch.tensor(run.losses),
        "perplexities": torch.tensor(run.perplexities, dtype=torch.float64),
    }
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
    run.losses, run.perplexities = tensors["losses"].tolist(), tensors["perplexities"].tolist()
