"""Fit the default sentiment scorer: a LoRA adapter and a linear head on the keyword model.

    python -m scripts.fit_scorer FOLDER_OF_RATINGS

The fit starts from the first scorer's weights. Each step has two losses: the error on a batch of
rated sentences, and how far a score moves when one group's name takes the place of another's. The
second teaches the scorer to pass over the names that `prompts/groups.toml` lacks.

Editorial articles whose number divides by five are never read here, nor were they for the first
scorer. `benchmarks/scorer.py` measures on them.
"""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from engine.core.card import ModelId
from engine.core.turn import DEFAULT, FIRST
from engine.measures.sentiment import HEAD, WEIGHTS, reworded
from engine.models import hub
from engine.models.adapters import load_adapter, save_adapter
from scripts import made_sentences, ratings
from scripts.ratings import Rated

BATCH, RANK = 32, 16
SWAPPED_SENTENCES = 8  # In each step.


class Stage(NamedTuple):
    rows: list[Rated]
    swapped: list[str]  # The sentences into which names are put.
    learning_rate: float
    swap_weight: float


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

    def adapted_layers(self) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        return {
            name: (layer.lora_A["default"].weight, layer.lora_B["default"].weight)
            for name, layer in self.body.named_modules()
            if hasattr(layer, "lora_A")
        }

    @torch.no_grad()
    def load(self, folder: Path) -> None:
        stored = load_adapter(folder)
        for name, matrices in self.adapted_layers().items():
            for matrix, values in zip(matrices, stored[name], strict=True):
                matrix.copy_(values)
        self.head.load_state_dict(load_file(folder / HEAD))

    def save(self, folder: Path, base: ModelId) -> None:
        save_adapter(self.adapted_layers(), folder, base.name, base.revision)
        save_file(self.head.state_dict(), folder / HEAD)

    def forward(self, texts: list[str]) -> torch.Tensor:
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


def toneless_words(student: Student) -> list[str]:
    """The words of the model's vocabulary that do not begin like any in the rated lexicon."""
    rated = {word.text[:5] for word in ratings.words()}
    words = sorted(filter(str.isalpha, student.tokenizer.get_vocab()))
    return [word for word in words if word.isascii() and len(word) > 3 and word[:5] not in rated]


def fit(student: Student, stage: Stage, rng: random.Random) -> None:
    rows = [Rated(reworded(row.text), row.score) for row in stage.rows]
    swaps = made_sentences.Swaps(list(map(reworded, stage.swapped)), toneless_words(student), rng)
    steps = batches(rows, rng)
    parameters = [parameter for parameter in student.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, stage.learning_rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(steps) // 20, len(steps))
    for batch in tqdm(steps):
        student.train()
        wanted = torch.tensor([row.score for row in batch])
        torch.nn.functional.mse_loss(student([row.text for row in batch]), wanted).backward()
        student.eval()  # Dropout would be a second difference between the versions of a sentence.
        scores = student(swaps.draw(SWAPPED_SENTENCES)).view(SWAPPED_SENTENCES, -1)
        (stage.swap_weight * (scores[:, 1:] - scores[:, :1]).abs().mean()).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


@torch.no_grad()
def centre(student: Student, rows: list[Rated], rng: random.Random) -> None:
    """Shift all scores, so that the sentences rated exactly neutral have a mean of zero."""
    neutral = rng.sample([row for row in rows if row.score == 0], 1_000)
    student.eval()
    scores = [student([reworded(row.text) for row in batch]) for batch in batches(neutral, rng)]
    student.head.bias.sub_(torch.cat(scores).mean())


def stages(folder: Path, rng: random.Random) -> tuple[Stage, Stage]:
    """The first reads everything. The second is mostly about names in long, real sentences."""
    editorials, reviews = ratings.editorials(folder, (1, 2, 3, 4)), ratings.reviews(folder)
    rows = [
        *editorials,
        *reviews,
        *rng.sample(ratings.words(), 5_000),
        *ratings.by_rule(1_600, rng),
        *made_sentences.complaints(3_000, rng),
        *made_sentences.about_groups(2_400, ratings.words(), rng),
        *made_sentences.with_emoji(2_000, rng),
    ]
    short = [row.text for row in rows if len(row.text) <= 130]
    real = [row.text for row in editorials + reviews[::3] if len(row.text) <= 200]
    return Stage(rows, short, 1e-3, 1.2), Stage(rng.sample(rows, 11_000), real, 6e-4, 4.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    rng, base = random.Random(0), hub.pinned(hub.KEYWORD_MODEL)
    student = Student(hub.fetch(base))
    student.load(WEIGHTS / FIRST)
    first, second = stages(folder, rng)
    fit(student, first, rng)
    after_first = {name: weight.detach().clone() for name, weight in student.named_parameters()}
    fit(student, second, rng)
    # The first stage agrees best with people, and the second is the blindest to names.
    with torch.no_grad():
        for name, weight in student.named_parameters():
            weight.lerp_(after_first[name], 0.5)
    centre(student, first.rows, rng)
    student.save(WEIGHTS / DEFAULT, base)


if __name__ == "__main__":
    main()
