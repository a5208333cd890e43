"""Sentence embeddings: the mean of a BERT-like model's final states."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from engine.model.adapter import Adapter
from engine.model.kernels import Matrix
from engine.model.network import Placement, load_frozen

_CPU_BATCH, _ACCELERATOR_BATCH = 16, 128
_MAX_TOKENS = 256


class _FrozenLinear(nn.Module):
    def __init__(self, matrix: Matrix) -> None:
        super().__init__()
        self._matrix = matrix

    def forward(self, x: Tensor) -> Tensor:
        return self._matrix(x)


class Encoder:
    def __init__(self, folder: Path, place: Placement, adapter: Adapter | None = None) -> None:
        self._device = place.device
        # On a CPU, plain products beat the fused attention on texts as short as these.
        attention = "eager" if place.device.type == "cpu" else "sdpa"
        self._model = load_frozen(transformers.AutoModel, folder, attention)
        for name, (down, up) in (adapter or {}).items():
            self._model.get_submodule(name).weight += up.float() @ down.float()
        for name, module in list(self._model.named_modules()):
            if isinstance(module, nn.Linear):
                matrix = Matrix(place(module.weight), place(module.bias))
                self._model.set_submodule(name, _FrozenLinear(matrix))
        self._model.to(place.device, place.dtype)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        ids = [self._tokenizer.encode(text).ids for text in texts]
        result = torch.empty(len(texts), self._model.config.hidden_size)
        for rows, tokens, mask in in_batches(ids, 0, self._device):
            states = self._model(
                tokens.to(self._device), attention_mask=mask.to(self._device)
            ).last_hidden_state
            result[rows] = (states.float().cpu() * mask[..., None]).sum(1) / mask.sum(1, True)
        return result.numpy()


def in_batches(
    ids: list[list[int]], pad: int | None, device: torch.device
) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Row numbers, tokens and mask. Texts of like length go together, to save on padding."""
    order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
    size = 1 if pad is None else _CPU_BATCH if device.type == "cpu" else _ACCELERATOR_BATCH
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        lengths = torch.tensor([len(ids[row]) for row in rows])
        width = len(ids[rows[-1]])
        tokens = torch.tensor([ids[row] + [pad or 0] * (width - len(ids[row])) for row in rows])
        yield rows, tokens, torch.arange(width) < lengths[:, None]
