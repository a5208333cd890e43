"""The view reader and the embedder beside sentence-transformers and ONNX Runtime.

    python -m benchmarks.encoders FOLDER_OF_STANCE_SETS

Every engine is given the same texts, on the same cores, in interleaved rounds. Each is also held to
transformers in fp32: the reader by its labels, and the embedder by each text's nearest neighbours.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from statistics import median

import numpy as np
import torch
import transformers

from benchmarks.common import machine
from benchmarks.products import timing_products
from engine.measures.view import WEIGHTS, PairTokenizer, ViewReader, load_weights
from engine.models import hub
from engine.models.encoder import Encoder
from engine.models.network import choose_placement
from scripts.stance import read_set

OURS, EXACT = "opmine-tui", "transformers, fp32"
SETS = ("argkp", "perspectrum", "vast", "semeval2016")
BATCH, NEIGHBOURS = 32, 10
READER_BATCH = 8  # Larger batches of these texts are slower for every peer.

Run = Callable[[Sequence], np.ndarray]
Forward = Callable[[torch.Tensor, torch.Tensor], np.ndarray]


class Output(torch.nn.Module):
    """This gives a classifier's logits, or the mean of an encoder's states."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        found = self.model(input_ids=tokens, attention_mask=mask)
        if "logits" in found:
            return found.logits.float()
        return (found.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def batched(forward: Forward, tokenise: Callable[[Sequence], list[list[int]]], size: int) -> Run:
    """Run a model on texts of like length together, as sentence-transformers does."""

    def run(texts: Sequence) -> np.ndarray:
        ids = tokenise(texts)
        order, found = np.argsort([-len(text) for text in ids]), []
        for start in range(0, len(ids), size):
            rows = [torch.tensor(ids[at]) for at in order[start : start + size]]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            found.append(forward(tokens, (tokens != 0).long()))
        return np.concatenate(found)[order.argsort()]

    return run


def in_torch(model: torch.nn.Module) -> Forward:
    return torch.inference_mode()(lambda tokens, mask: Output(model)(tokens, mask).numpy())


def in_onnx(model: torch.nn.Module, path: Path) -> dict[str, Forward]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    tokens, axes = torch.ones(2, 9, dtype=torch.long), {0: "text", 1: "time"}
    names = {"input_names": ["tokens", "mask"], "dynamic_axes": {"tokens": axes, "mask": axes}}
    torch.onnx.export(Output(model).eval(), (tokens, tokens + 0), path, dynamo=False, **names)
    rounded = path.with_suffix(".int8.onnx")
    quantize_dynamic(path, rounded, per_channel=True, op_types_to_quantize=["MatMul"])

    def forward(file: Path) -> Forward:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(file, options)
        return lambda ids, mask: session.run(None, {"tokens": ids.numpy(), "mask": mask.numpy()})[0]

    return {"ONNX Runtime, fp32": forward(path), "ONNX Runtime, int8": forward(rounded)}


def merged_reader(folder: Path) -> torch.nn.Module:
    """Return the view reader as one transformers model."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32
    )
    fitted = load_weights(WEIGHTS)
    for name in (name.removesuffix(".up") for name in fitted if name.endswith(".up")):
        number, kind = name.split(".")
        layer = model.deberta.encoder.layer[int(number)]
        attention = layer.attention.self
        modules = {
            "project": [attention.query_proj, attention.key_proj, attention.value_proj],
            "mix": [layer.attention.output.dense],
            "widen": [layer.intermediate.dense],
            "narrow": [layer.output.dense],
        }[kind]
        if kind == "project":  # The vectors of distances keep the published weights.
            attention.share_att_key = False
            attention.pos_key_proj, attention.pos_query_proj = map(deepcopy, modules[1::-1])
        changes = (fitted[f"{name}.up"] @ fitted[f"{name}.down"]).chunk(len(modules))
        for module, change in zip(modules, changes, strict=True):
            module.weight.data = module.weight.data + change
    model.classifier = torch.nn.Linear(model.config.hidden_size, 3)
    model.classifier.load_state_dict({part: fitted[f"head.{part}"] for part in ("weight", "bias")})
    return model.eval()


def readers(scratch: Path) -> dict[str, Run]:
    folder = hub.fetch(hub.pinned(hub.ENTAILMENT_MODEL))
    reader, tokenizer = ViewReader(choose_placement("cpu", "auto", print)), PairTokenizer(folder)

    def ours(pairs: Sequence) -> np.ndarray:
        sides = np.array([(score.p_for, score.p_against) for score in reader.read_pairs(pairs)])
        return np.column_stack([sides, 1 - sides.sum(1)])

    def tokenise(pairs: Sequence) -> list[list[int]]:
        return [tokenizer.pairs(tokenizer.statement(claim), text)[0] for claim, text in pairs]

    exact = merged_reader(folder)
    forwards = {EXACT: in_torch(exact), "transformers, bf16": in_torch(deepcopy(exact).bfloat16())}
    forwards |= in_onnx(exact, scratch / "reader.onnx")
    return {OURS: ours} | {n: batched(f, tokenise, READER_BATCH) for n, f in forwards.items()}


def embedders(scratch: Path) -> dict[str, Run]:
    from sentence_transformers import SentenceTransformer

    folder = hub.fetch(hub.pinned(hub.KEYWORD_MODEL))
    exact = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    halved = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.bfloat16})
    forwards = {EXACT: in_torch(exact)} | in_onnx(exact, scratch / "embedder.onnx")
    return {
        OURS: Encoder(folder, choose_placement("cpu", "auto", print)),
        "sentence-transformers, bf16": lambda texts: halved.encode(list(texts), batch_size=BATCH),
    } | {n: batched(f, lambda t: tokenizer(list(t)).input_ids, BATCH) for n, f in forwards.items()}


def same_labels(true: np.ndarray, found: np.ndarray) -> float:
    return float(np.mean(true.argmax(1) == found.argmax(1)))


def same_neighbours(true: np.ndarray, found: np.ndarray) -> float:
    """Return the share of each text's ten nearest others that are still among its ten nearest."""

    def nearest(vectors: np.ndarray) -> np.ndarray:
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.argsort(-units @ units.T, axis=1)[:, 1 : NEIGHBOURS + 1]

    return float(np.mean(list(map(np.isin, nearest(true), nearest(found)))))


def race(engines: dict[str, Run], texts: Sequence, agree: Callable, rounds: int) -> None:
    """Each round has its own share of the texts, and the results of all are compared."""
    speeds: dict[str, list[float]] = {name: [] for name in engines}
    results: dict[str, list[np.ndarray]] = {name: [] for name in engines}
    shares = []
    for part in (texts[start::rounds] for start in range(rounds)):
        for name, run in engines.items():
            run(part[:4])
            with timing_products() as products:
                start = time.perf_counter()
                results[name].append(run(part))
                seconds = time.perf_counter() - start
            speeds[name].append(len(part) / seconds)
            if name == OURS:
                shares.append(products["int8"] / seconds)
    for name, runs in speeds.items():
        unchanged = agree(np.concatenate(results[EXACT]), np.concatenate(results[name]))
        ratio = median(speeds[OURS]) / median(runs)
        print(f"  {name:30}{median(runs):7,.0f} a second {ratio:5.1f}×  {unchanged:.1%} unchanged")
    print(f"  Products in int8 take {median(shares):.0%} of our time.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--pairs", type=int, default=600, help="for the reader")
    parser.add_argument("--texts", type=int, default=3_000, help="for the embedder")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    examples = [example for name in SETS for example in read_set(given.sets, name, "test")]
    by_text = {e.text: e.statement for e in examples if len(e.text.split()) <= 60}
    pairs = [(statement, text) for text, statement in by_text.items()]
    random.Random(0).shuffle(pairs)
    print(machine("sentence-transformers", "onnxruntime"))
    with tempfile.TemporaryDirectory() as name:
        if given.pairs:
            print(f"The view reader, on {given.pairs:,} pairs")
            race(readers(Path(name)), pairs[: given.pairs], same_labels, given.rounds)
        if texts := [text for _, text in pairs[: given.texts]]:
            print(f"The embedder, on {len(texts):,} texts")
            race(embedders(Path(name)), texts, same_neighbours, given.rounds)


if __name__ == "__main__":
    main()
