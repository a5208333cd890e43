"""Logits and gradients of each architecture against transformers + peft in fp32."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel
from torch import Tensor

from benchmarks.common import machine
from benchmarks.strangers import RANK, random_adapter
from engine.models import hub
from engine.models.adapters import load_adapter, save_adapter
from engine.models.attention import Pool
from engine.models.network import Placement
from engine.models.shared_model import SharedModel, text_rows
from engine.workflows.tuning.learner import Learner

MODELS = (hub.DEFAULT_BASE, "EleutherAI/gpt-neo-125m", "HuggingFaceTB/SmolLM2-135M")
FP32, BF16 = (Placement(torch.device("cpu"), dtype) for dtype in (torch.float32, torch.bfloat16))


def with_random_adapter(folder: Path, adapter: Path, size: float) -> Any:
    """The model under peft, with an adapter that is saved in our own way to `adapter`."""
    torch.manual_seed(0)
    save_adapter(random_adapter(folder, size), adapter, str(folder), "main")
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return PeftModel.from_pretrained(base, adapter, is_trainable=True).eval()


@torch.inference_mode()
def logit_gaps(
    model: SharedModel, oracle: Any, adapter: Path, tokens: list[int]
) -> tuple[float, float]:
    """The largest gap in log-probability and the mean KL, with the adapter and without."""
    model.stack([load_adapter(adapter)])
    pool = Pool(model.config, model.place, 2 * len(tokens))
    rows = [row for lane in (0, 1) for row in text_rows(lane, tokens, pool)]
    true = [oracle(torch.tensor([tokens])).logits[0]]
    with oracle.disable_adapter():
        true.append(oracle(torch.tensor([tokens])).logits[0])
    wanted = torch.cat(true).log_softmax(-1)
    ours = model.logits(model.feed(rows, pool)).float()[:, : wanted.shape[1]].log_softmax(-1)
    return float((wanted - ours).abs().max()), float(
        (wanted.exp() * (wanted - ours)).sum(-1).mean()
    )


def gradient_gaps(
    learner: Learner, oracle: Any, adapter: Path, batch: Tensor
) -> tuple[float, float]:
    """The relative errors of the loss, and of the whole gradient."""
    learner.load(load_adapter(adapter))
    oracle.zero_grad()
    expected = oracle(batch, labels=batch).loss
    expected.backward()
    loss, layers = learner.loss(batch), map(oracle.base_model.model.get_submodule, learner.adapter)
    theirs = [own.default.weight for layer in layers for own in (layer.lora_A, layer.lora_B)]
    ours, true = (
        torch.cat([p.grad.flatten() for p in side]) for side in (learner.parameters, theirs)
    )
    return abs(loss / expected.item() - 1), float((ours - true).norm() / true.norm())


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
