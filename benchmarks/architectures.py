"""Logits and gradients of each architecture against transformers + peft in fp32."""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.common import machine
from engine.models import hub
from engine.models.shared_model import SharedModel
from engine.workflows.tuning.learner import Learner
from tests.oracle import BF16, FP32, gradient_gaps, logit_gaps, with_random_adapter
from tests.random_models import RANK

MODELS = (hub.DEFAULT_BASE, "EleutherAI/gpt-neo-125m", "HuggingFaceTB/SmolLM2-135M")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="any English text of over 400 words")
    parser.add_argument("models", nargs="*", default=MODELS)
    given = parser.parse_args()
    text = " ".join(given.text.read_text(encoding="utf-8").split()[-400:])
    print(machine("peft"))
    for name in given.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder, adapter = hub.fetch(hub.identify(name)), Path(scratch)
            oracle = with_random_adapter(folder, adapter, 0.01)
            for place in (FP32, BF16):
                model = SharedModel(folder, place)
                tokens = model.tokenizer.encode(text).ids[:300]  # Past GPT-Neo's window of 256.
                gap, divergence = logit_gaps(model, oracle, adapter, tokens)
                batch = torch.tensor(tokens[:258]).view(2, -1)
                loss, gradient = gradient_gaps(Learner(folder, place, RANK), oracle, adapter, batch)
                print(
                    f"{name}, {place}: largest log-probability gap {gap:.1g}, mean KL "
                    f"{divergence:.2g}; errors of loss {loss:.1g}, of gradient {gradient:.2g}"
                )


if __name__ == "__main__":
    main()
