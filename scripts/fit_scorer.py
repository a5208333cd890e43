"""Fit the default sentiment scorer: a LoRA adapter and a linear head on the keyword model.

    python -m scripts.fit_scorer FOLDER_OF_RATINGS [--develop]

Editorial articles whose number divides by five are never read here. `--develop` also sets aside
the next fifth, reports on it and writes nothing: choose settings with that.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import peft
import torch
import transformers
from safetensors.torch import save_file

from engine.analysis.sentiment import HEAD, WEIGHTS, plain
from engine.model import hub
from engine.model.adapter import save_adapter
from scripts import ratings
from scripts.ratings import Rated

EPOCHS, BATCH, RANK, LEARNING_RATE, BY_RULE = 3, 32, 16, 2e-3, 1_600


class Student(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        body = transformers.AutoModel.from_pretrained(
            folder,
            add_pooling_layer=False,
            attn_implementation="eager",
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.05,
        )
        config = peft.LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear")
        self.body = peft.inject_adapter_in_model(config, body)
        self.head = torch.nn.Linear(body.config.hidden_size, 1)

    def forward(self, rows: list[Rated]) -> torch.Tensor:
        texts = [plain(row.text) for row in rows]
        batch = self.tokenizer(
            texts, padding=True, pad_to_multiple_of=4, truncation=True, return_tensors="pt"
        )
        with torch.autocast("cpu", torch.bfloat16):
            states = self.body(**batch).last_hidden_state
        mask = batch["attention_mask"][..., None]
        return self.head((states.float() * mask).sum(1) / mask.sum(1))[:, 0]


def batches(rows: list[Rated], rng: random.Random) -> list[list[Rated]]:
    """Of like length, so that little is spent on padding."""
    ordered = sorted(rows, key=lambda row: len(row.text) * rng.uniform(0.85, 1.15))
    found = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    rng.shuffle(found)
    return found


def fit(student: Student, rows: list[Rated], rng: random.Random) -> None:
    steps = [batch for _ in range(EPOCHS) for batch in batches(rows, rng)]
    parameters = [parameter for parameter in student.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(steps) // 20, len(steps))
    student.train()
    for batch in steps:
        wanted = torch.tensor([row.score for row in batch])
        torch.nn.functional.mse_loss(student(batch), wanted).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    student.eval()


def save(student: Student, base: hub.ModelId) -> None:
    adapter = {
        name: (layer.lora_A["default"].weight, layer.lora_B["default"].weight)
        for name, layer in student.body.named_modules()
        if hasattr(layer, "lora_A")
    }
    save_adapter(adapter, WEIGHTS, base.name, base.revision)
    save_file(student.head.state_dict(), HEAD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--develop", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(0)
    rng, base = random.Random(0), hub.pinned(hub.KEYWORD_MODEL)
    editorials = ratings.editorials(options.folder, (2, 3, 4) if options.develop else (1, 2, 3, 4))
    student = Student(hub.fetch(base))
    fit(student, editorials + ratings.reviews(options.folder) + ratings.by_rule(BY_RULE, rng), rng)
    if not options.develop:
        save(student, base)
        return
    aside = batches(ratings.editorials(options.folder, (1,)), rng)
    with torch.no_grad():
        scores = torch.cat([student(batch) for batch in aside])
    print(f"r = {np.corrcoef(scores, [row.score for batch in aside for row in batch])[0, 1]:.3f}")


if __name__ == "__main__":
    main()
