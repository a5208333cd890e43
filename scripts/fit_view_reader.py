"""Fit the view reader: a LoRA adapter and a three-way head on an entailment model.

    python -m scripts.fit_view_reader FOLDER_OF_STANCE_SETS FOLDER_FOR_CHECKPOINTS

It reads the training splits of ArgKP, Perspectrum, MAMS and NewsMTSC, which have stated licences,
and the model-labelled examples in scripts/view_examples/. Each stage leaves a checkpoint, and a
stage whose checkpoint exists is skipped.
"""

import argparse
import csv
import random
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from engine.core.progress import ignore
from engine.measures.view import VIEWS, WEIGHTS, PairTokenizer
from engine.models import hub
from engine.models.bert import Linear
from engine.models.deberta import Deberta
from engine.models.network import Placement, choose_placement
from engine.questions.statements import statement_about
from scripts import view_examples
from scripts.stance import OPPOSITE, Example, read_set, sample, under_nearest_topic

RANK = 8
FIRST_ADAPTED_LAYER = 4
BATCH = 16
SMOOTHING = 0.03


class Stage(NamedTuple):
    """A stage of the fit draws this many examples from each source, and reads them once."""

    argkp: int
    perspectrum: int
    other_topic: int
    targets: int
    labelled: int
    templates: int
    corrections: int = 0  # How many times the corrections are all read.
    learning_rate: float = 1e-3


# The first stage learns sides from people's labels. The second adds the near misses, and the
# third corrects the kinds of error that were left on development data.
STAGES = [
    Stage(argkp=1800, perspectrum=5000, other_topic=1800, targets=1400, labelled=0, templates=0),
    Stage(argkp=700, perspectrum=1200, other_topic=350, targets=300, labelled=3700, templates=900),
    Stage(
        argkp=300,
        perspectrum=650,
        other_topic=550,
        targets=100,
        labelled=1100,
        templates=100,
        corrections=2,
        learning_rate=5e-4,
    ),
]


class _FrozenProduct(torch.autograd.Function):
    """This product with a frozen matrix uses the packed kernels in both directions."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Linear, transposed: Linear) -> Tensor:
        context.transposed = transposed
        return matrix(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradient.contiguous()), None, None


class Student:
    """This is the model with its adapter kept apart from its weights, so that it can learn."""

    def __init__(self, place: Placement) -> None:
        folder = hub.fetch(hub.pinned(hub.ENTAILMENT_MODEL))
        self._place = place
        self.tokenizer = PairTokenizer(folder)
        self.parameters: dict[str, Tensor] = {}
        self._model = Deberta(folder, place, self._linear)
        # "For" starts as the model's "entailment", and the other two as its "not entailment".
        self._parameter("head.weight", self._model.classifier[0][[0, 1, 1]] / 2)
        self._parameter("head.bias", torch.zeros(len(VIEWS)))

    def _parameter(self, name: str, start: Tensor) -> Tensor:
        self.parameters[name] = nn.Parameter(start.to(self._place.device))
        return self.parameters[name]

    def _linear(self, name: str, weight: Tensor, bias: Tensor) -> Linear:
        matrix = self._place.matrix(weight, bias)
        if int(name.partition(".")[0]) < FIRST_ADAPTED_LAYER:
            return matrix
        transposed = self._place.matrix(weight.T)
        outputs, inputs = weight.shape
        down = self._parameter(f"{name}.down", torch.randn(RANK, inputs) * inputs**-0.5)
        up = self._parameter(f"{name}.up", torch.zeros(outputs, RANK))

        def adapted(x: Tensor) -> Tensor:
            frozen = _FrozenProduct.apply(x, matrix, transposed)  # type: ignore[no-untyped-call]
            return frozen.addmm_(x @ down.to(x.dtype).T, up.to(x.dtype).T)

        return adapted

    def loss(self, batch: list[tuple[list[int], int]]) -> Tensor:
        head = (self.parameters["head.weight"], self.parameters["head.bias"])
        logits = nn.functional.linear(self._model([tokens for tokens, _ in batch]), *head)
        labels = torch.tensor([label for _, label in batch], device=logits.device)
        return nn.functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)

    def save(self, path: Path) -> None:
        save_file({name: p.detach().cpu().half() for name, p in self.parameters.items()}, path)

    def load(self, path: Path) -> None:
        for name, tensor in load_file(path).items():
            self.parameters[name].data.copy_(tensor)


def reworded_argkp(examples: list[Example], rng: random.Random) -> list[Example]:
    """Put some arguments under their statement's opposite, and some under its bare target."""
    with (view_examples.FOLDER / "argkp_rewordings.tsv").open(encoding="utf-8") as lines:
        rewordings = {row["statement"]: row for row in csv.DictReader(lines, delimiter="\t")}
    reworded = []
    for statement, text, view in examples:
        row, draw = rewordings[statement], rng.random()
        if draw < 0.35:
            statement, view = row["opposite"], OPPOSITE[view]
        elif draw < 0.65:
            statement = statement_about(row["target"])
            if row["side_on_target"] == "against":
                view = OPPOSITE[view]
        reworded.append(Example(statement, text, view))
    return reworded


def sometimes_negated(example: Example, rng: random.Random) -> Example:
    """Now and then turn "should" into "should not", or the reverse, and the label with it."""
    statement, text, view = example
    if len(re.findall(r"\bshould\b", statement)) != 1 or rng.random() > 0.3:
        return example
    if " should not " in statement:
        return Example(statement.replace(" should not ", " should "), text, OPPOSITE[view])
    if " should " in statement:
        return Example(statement.replace(" should ", " should not "), text, OPPOSITE[view])
    return example


def draw_examples(folder: Path, stage: Stage, place: Placement, seed: int) -> list[Example]:
    rng = random.Random(seed)
    argkp, perspectrum, mams, news = (
        read_set(folder, name, "train") for name in ("argkp", "perspectrum", "mams", "newsmtsc")
    )
    examples = reworded_argkp(sample(argkp, stage.argkp, rng), rng)
    examples += [sometimes_negated(e, rng) for e in sample(perspectrum, stage.perspectrum, rng)]
    others = under_nearest_topic(perspectrum + sample(argkp, 2000, rng), place)
    examples += [sometimes_negated(e, rng) for e in sample(others, stage.other_topic, rng)]
    examples += sample(mams, stage.targets // 2, rng) + sample(news, stage.targets // 2, rng)
    if stage.labelled:
        examples += sample(view_examples.labelled(rng), stage.labelled, rng)
    if stage.templates:
        examples += view_examples.from_templates(stage.templates, rng)
    for _ in range(stage.corrections):
        examples += view_examples.labelled(rng, view_examples.CORRECTIONS)
    rng.shuffle(examples)
    return examples


def batches_of(
    examples: list[Example], tokenizer: PairTokenizer, rng: random.Random
) -> list[list[tuple[list[int], int]]]:
    """Group inputs of roughly like length, which keeps the sources mixed and attention cheap."""
    rows = [
        (tokenizer.pairs(tokenizer.statement(statement), text)[0], VIEWS.index(view))
        for statement, text, view in examples
    ]
    rows.sort(key=lambda row: len(row[0]) * rng.uniform(0.75, 1.25))
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    rng.shuffle(batches)
    return batches


def fit(student: Student, examples: list[Example], learning_rate: float, seed: int) -> None:
    batches = batches_of(examples, student.tokenizer, random.Random(seed))
    parameters = list(student.parameters.values())
    optimizer = torch.optim.AdamW(parameters, learning_rate, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 20, 1, 1.5 * (1 - step / len(batches)))
    )
    losses = []
    for step, batch in enumerate(batches, 1):
        loss = student.loss(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        if step % 25 == 0:
            mean, seconds = sum(losses[-25:]) / 25, time.process_time()
            print(f"step {step} of {len(batches)}: loss {mean:.3f}, {seconds:.0f} s", flush=True)


def in_eight_bits(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Round the adapter's matrices to 8 bits, with a scale for each of their RANK vectors."""
    stored = {}
    for name, tensor in weights.items():
        if name.startswith("head."):
            stored[name] = tensor
            continue
        along = 0 if name.endswith(".up") else 1
        scale = tensor.float().abs().amax(along, keepdim=True) / 127
        stored[name] = (tensor / scale).round().to(torch.int8)
        stored[f"{name}.scale"] = scale
    return stored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("checkpoints", type=Path)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    options.checkpoints.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    place = choose_placement(options.device, "auto", ignore)
    student = Student(place)
    for number, stage in enumerate(STAGES, 1):
        checkpoint = options.checkpoints / f"stage{number}.safetensors"
        if not checkpoint.exists():
            examples = draw_examples(options.sets, stage, place, number)
            fit(student, examples, stage.learning_rate, number)
            student.save(checkpoint)
        student.load(checkpoint)
    save_file(in_eight_bits(load_file(checkpoint)), options.output)


if __name__ == "__main__":
    main()
