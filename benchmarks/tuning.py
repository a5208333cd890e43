"""Tuning against transformers + peft in bf16, on the same start, windows, optimiser and loss."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import torch
import transformers
from peft import PeftModel
from torch import Tensor

from benchmarks.common import machine
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.models import hub
from engine.models.adapters import save_adapter
from engine.workflows.tuning import trainer
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.making import prepare
from engine.workflows.tuning.plan import Recipe
from tests.oracle import BF16

ROUNDS, STEPS = 5, 3
PEERS = {
    "transformers + peft, bf16": {"attention": None, "fp32_adapter": True},
    "the same, eager attention, bf16 adapter": {"attention": "eager", "fp32_adapter": False},
}


def peer(
    folder: Path,
    start: Path,
    batches: list[Tensor],
    rate: Callable[[int], float],
    **options: object,
) -> Iterator[float]:
    base = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, attn_implementation=options["attention"]
    )
    model = PeftModel.from_pretrained(
        base, start, is_trainable=True, autocast_adapter_dtype=options["fp32_adapter"]
    ).eval()  # No dropout, as in ours.
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = trainer.optimiser(parameters)
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = rate(step)
        optimizer.zero_grad()
        targets = batch[:, 1:].contiguous()
        loss = model(batch[:, :-1], labels=targets, shift_labels=targets, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--base", default=hub.DEFAULT_BASE)
    given = parser.parse_args()
    recipe, folder = Recipe(), hub.fetch(hub.identify(given.base))
    corpus = read_corpus(Selection((given.corpus,)), recipe.cleaning)
    # The run is planned far longer than it is timed, so that no held-out check falls within it.
    windows, steps = prepare(corpus, folder, recipe).examples[0][0], 5 * ROUNDS * STEPS
    learner = Learner(folder, BF16, recipe.rank)
    with tempfile.TemporaryDirectory() as scratch:
        learner.reset(0)
        save_adapter(learner.adapter, start := Path(scratch, "start"), given.base, "main")
        batches = list(trainer.batches(windows, recipe, steps, 0))
        ours = trainer.train(
            learner, windows, windows, recipe, trainer.Run(Path(scratch), 0, steps)
        )
        runs = {"opmine-tui": (loss for _, loss in ours)} | {
            name: peer(folder, start, batches, lambda n: trainer.rate(recipe, n, steps), **options)
            for name, options in PEERS.items()
        }
        losses = {name: [next(run)] for name, run in runs.items()}
        speeds: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(ROUNDS):
            for name, run in runs.items():
                started = time.perf_counter()
                losses[name] += islice(run, STEPS)
                tokens = STEPS * recipe.batch * recipe.window
                speeds[name].append(tokens / (time.perf_counter() - started))
        ours.close()
    print(machine("peft"))
    for name, runs in speeds.items():
        ratio = statistics.median(speeds["opmine-tui"]) / statistics.median(runs)
        print(
            f"{name}: {statistics.median(runs):,.0f} tokens a second ({min(runs):,.0f} to "
            f"{max(runs):,.0f}), {ratio:.2f}×; mean loss {statistics.fmean(losses[name]):.3f}"
        )


if __name__ == "__main__":
    main()
