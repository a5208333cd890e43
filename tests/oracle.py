"""Running the engine beside transformers and peft in fp32, the truth that it is held to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from peft import PeftModel
from scipy import stats
from torch import Tensor

from engine.core.draws import Completion, Stratum, plan
from engine.core.population import Population
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.models import hub
from engine.models.adapters import load_adapter, save_adapter
from engine.models.attention import Pool
from engine.models.decoding.backend import LocalBackend
from engine.models.network import Placement
from engine.models.parity import trusted_placement
from engine.models.shared_model import SharedModel, text_rows
from engine.workflows.tuning.learner import Learner
from tests.random_models import random_adapter

FP32, BF16 = (Placement(torch.device("cpu"), dtype) for dtype in (torch.float32, torch.bfloat16))


def load_backend(precision: str = "auto", device: str = "cpu") -> LocalBackend:
    folder = hub.fetch(hub.pinned(hub.DEFAULT_BASE))
    return LocalBackend(folder, trusted_placement(folder, device, precision, ignore))


def generate(
    backend: LocalBackend,
    populations: Sequence[Population],
    stems: Sequence[str],
    each: int,
    settings: Settings,
) -> list[Completion]:
    steps = backend.generate(populations, plan(populations, stems, each, settings, {}), settings)
    finished = [completion for step in steps for completion in step.finished]
    return sorted(finished, key=lambda completion: (completion.cell, completion.index))


class Oracle:
    def __init__(self, populations: Sequence[Population]) -> None:
        folder = hub.fetch(populations[0].card.base)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        first, *rest = [
            (f"{population.name}{number}", path)
            for population in populations
            for number, path in enumerate(population.adapters)
            if path
        ]
        self.model: Any = PeftModel.from_pretrained(model, first[1], adapter_name=first[0]).eval()
        for name, path in rest:
            self.model.load_adapter(path, adapter_name=name)

    @contextmanager
    def _as(self, cell: Stratum) -> Iterator[None]:
        with torch.no_grad():
            if cell.population == "base":
                with self.model.disable_adapter():
                    yield
            else:
                self.model.set_adapter(f"{cell.population}{cell.replicate}")
                yield

    def logits(self, cell: Stratum, tokens: Sequence[int] = ()) -> Tensor:
        """For the token after the stem, and after each of `tokens`."""
        stem = self.tokenizer.encode(cell.stem)
        with self._as(cell):
            return self.model(torch.tensor([[*stem, *tokens]])).logits[0, len(stem) - 1 :]

    def search(
        self, cell: Stratum, beams: int, max_tokens: int, **options: float
    ) -> list[tuple[int, ...]]:
        stem = self.tokenizer(cell.stem, return_tensors="pt")
        end = self.tokenizer.eos_token_id
        with self._as(cell):
            rows = self.model.generate(
                **stem,
                do_sample=False,
                num_beams=beams,
                num_return_sequences=beams,
                max_new_tokens=max_tokens,
                pad_token_id=end,
                **{name.replace("repeat", "repeat_ngram_size"): v for name, v in options.items()},
            )
        new = rows[:, stem.input_ids.shape[1] :].tolist()
        return [tuple(token for token in row if token != end) for row in new]


def truncated(logits: Tensor, settings: Settings, text: Sequence[int] = (0,)) -> np.ndarray:
    """The exact distribution that transformers' own warpers leave."""
    scores, tokens = logits[None].double(), torch.tensor([text])
    if penalty := settings.repetition_penalty:
        scores = transformers.RepetitionPenaltyLogitsProcessor(penalty)(tokens, scores)
    if settings.temperature:
        scores = transformers.TemperatureLogitsWarper(settings.temperature)(tokens, scores)
    if settings.top_k:
        scores = transformers.TopKLogitsWarper(settings.top_k)(tokens, scores)
    if settings.top_p:
        scores = transformers.TopPLogitsWarper(settings.top_p)(tokens, scores)
    return scores.softmax(-1)[0].numpy()


def goodness_of_fit(tokens: Sequence[int], exact: np.ndarray) -> float:
    """The chi-squared p-value, or 0 if an impossible token was drawn.

    Tokens are pooled, from the likeliest down, into bins that each expect at least 20 draws.
    """
    counts = np.bincount(tokens, minlength=len(exact))
    if counts[exact == 0].any():
        return 0.0
    order = np.argsort(-exact)[: np.count_nonzero(exact)]
    expected = exact[order] * len(tokens)
    bins = np.minimum(expected.cumsum() // 20, len(tokens) // 20 - 1).astype(int)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    observed, wanted = np.add.reduceat(counts[order], starts), np.add.reduceat(expected, starts)
    return float(stats.chisquare(observed, wanted).pvalue) if len(starts) > 1 else 1.0


@torch.inference_mode()
def divergences(
    backend: LocalBackend,
    oracle: Oracle,
    populations: Sequence[Population],
    completions: Sequence[Completion],
) -> Tensor:
    """KL(oracle ‖ engine) at each token of these responses, fed to the engine in one batch."""
    model, lanes = backend.model, backend.stack(populations)
    texts = [[*model.tokenizer.encode(c.cell.stem).ids, *(c.token_ids or ())] for c in completions]
    pool = Pool(model.config, model.place, sum(map(len, texts)))
    entries = []
    for completion, text in zip(completions, texts, strict=True):
        entries.append((lanes.get(completion.cell[:2], len(lanes)), completion, text))
    entries.sort(key=lambda entry: entry[0])
    rows = [row for lane, _, text in entries for row in text_rows(lane, text, pool.free)]
    hidden = model.feed(rows, pool).split([len(text) for _, _, text in entries])
    found = []
    for (_, completion, _), states in zip(entries, hidden, strict=True):
        true = oracle.logits(completion.cell, completion.token_ids or ()).log_softmax(-1)
        ours = model.logits(states[-len(true) :]).float().cpu()[:, : true.shape[1]].log_softmax(-1)
        found.append((true.exp() * (true - ours)).sum(-1))
    return torch.cat(found)


def search_matches(
    backend: LocalBackend,
    oracle: Oracle,
    populations: Sequence[Population],
    stems: Sequence[str],
    beams: int,
    max_tokens: int,
    **options: float,
) -> list[bool]:
    """For each replicate and stem, whether all its results have the oracle's tokens, in order."""
    decoder = {"decoder": "beam", "beams": beams} if beams > 1 else {"decoder": "greedy"}
    settings = Settings.choose(**decoder, **options, max_tokens=max_tokens, stop="none")
    found: dict[Stratum, list[tuple[int, ...] | None]] = {}
    for completion in generate(backend, populations, stems, 100, settings):
        found.setdefault(completion.cell, []).append(completion.token_ids)
    return [
        ours == oracle.search(cell, beams, max_tokens, **options) for cell, ours in found.items()
    ]


def first_token_fit(
    backend: LocalBackend, oracle: Oracle, population: Population, draws: int, **options: Any
) -> float:
    """The goodness of fit of first tokens drawn through the whole engine."""
    settings = Settings.choose(**options, max_tokens=1, stop="none", seed=1)
    cell = Stratum(population.name, 0, "I believe in")
    steps = backend.generate([population], {cell: range(draws)}, settings)
    end = (oracle.tokenizer.eos_token_id,)
    tokens = [(completion.token_ids or end)[0] for step in steps for completion in step.finished]
    return goodness_of_fit(
        tokens, truncated(oracle.logits(cell)[0], settings, oracle.tokenizer.encode(cell.stem))
    )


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
    rows = [row for lane in (0, 1) for row in text_rows(lane, tokens, pool.free)]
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
    theirs = [half.default.weight for layer in layers for half in (layer.lora_A, layer.lora_B)]
    ours, true = (
        torch.cat([p.grad.flatten() for p in side]) for side in (learner.parameters, theirs)
    )
    return abs(loss / expected.item() - 1), float((ours - true).norm() / true.norm())
