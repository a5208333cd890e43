"""Sentence embeddings: the mean of a BERT-like model's final states."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from engine.model.kernels import Matrix
from engine.model.network import Placement, load_frozen

_BATCH = 32
_MAX_TOKENS = 256


class _FrozenLinear(nn.Module):
    def __init__(self, matrix: Matrix) -> None:
        super().__init__()
        self._matrix = matrix

    def forward(self, x: Tensor) -> Tensor:
        return self._matrix(x)


class Encoder:
    def __init__(self, folder: Path, place: Placement) -> None:
        self._device = place.device
        self._model = load_frozen(transformers.AutoModel, folder, "sdpa")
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
        ids = [torch.tensor(self._tokenizer.encode(text).ids) for text in texts]
        lengths = torch.tensor([len(row) for row in ids])
        result = torch.empty(len(texts), self._model.config.hidden_size)
        # Texts of like length go together, so that little is spent on padding.
        for batch in lengths.argsort(stable=True).split(_BATCH):
            tokens = nn.utils.rnn.pad_sequence([ids[row] for row in batch], batch_first=True)
            mask = torch.arange(tokens.shape[1]) < lengths[batch, None]
            states = self._model(
                tokens.to(self._device), attention_mask=mask.to(self._device)
            ).last_hidden_state
            result[batch] = (states.float().cpu() * mask[..., None]).sum(1) / lengths[batch, None]
        return result.numpy()
