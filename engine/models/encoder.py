"""Sentence embeddings: the mean of a BERT-like model's final states.

A batch's texts are laid end to end, so that no matrix product is spent on padding.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from engine.core.progress import Notify, Progress, ignore
from engine.models import hub
from engine.models.adapters import Adapter
from engine.models.kernels import Matrix
from engine.models.memory import fitting, in_batches, windows
from engine.models.network import Placement, choose_placement, load_frozen

_MAX_TOKENS = 256
_ROUND = 32  # oneDNN compiles a kernel for each number of rows that it meets.
_PACKED = "opmine_packed"


def _packed_attention(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, **options: Any
) -> tuple[Tensor, None]:
    """`spread` [text, time] has each token's place in the row, and `collect` leads back."""
    spread, collect, mask = options["packing"]

    def padded(packed: Tensor) -> Tensor:
        rows = packed[0].transpose(0, 1).index_select(0, spread.flatten())
        # On a CPU, fp32 is the faster for texts as short as these.
        return (rows.float() if rows.is_cpu else rows).unflatten(0, spread.shape).transpose(1, 2)

    mixed = nn.functional.scaled_dot_product_attention(
        padded(query), padded(key), padded(value), mask[:, None, None], scale=options["scaling"]
    )
    return mixed.transpose(1, 2).flatten(0, 1).index_select(0, collect)[None], None


transformers.AttentionInterface.register(_PACKED, _packed_attention)


class _FrozenLinear(nn.Module):
    def __init__(self, matrix: Matrix) -> None:
        super().__init__()
        self._matrix = matrix

    def forward(self, x: Tensor) -> Tensor:
        return self._matrix(x)


class Encoder:
    """It gives a vector for each text, on the device and in the precision that it is given."""

    @fitting()
    def __init__(
        self, folder: Path, place: Placement, adapter: Adapter | None = None, whole: bool = False
    ) -> None:
        """With `whole`, a long text is the mean of its parts. Otherwise only its start is read."""
        self._device = place.device
        self._model = load_frozen(transformers.AutoModel, folder, _PACKED)
        self._model.pooler = None
        for name, (down, up) in (adapter or {}).items():
            self._model.get_submodule(name).weight += up.float() @ down.float()
        for name, module in list(self._model.named_modules()):
            if isinstance(module, nn.Linear):
                matrix = place.matrix(module.weight, module.bias)
                self._model.set_submodule(name, _FrozenLinear(matrix))
        self._model.to(place.device, place.dtype)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        if whole:
            self._tokenizer.no_truncation()
        else:
            self._tokenizer.enable_truncation(_MAX_TOKENS)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self._model.config.hidden_size), np.float32)
        encoded = map(self._tokenizer.encode, texts)
        parts = windows(((text.ids, text.special_tokens_mask) for text in encoded), _MAX_TOKENS)
        return parts.mean(in_batches(parts.ids, self._embed, 0, self._device)).numpy()

    def _embed(self, tokens: Tensor, mask: Tensor) -> Tensor:
        collect = mask.flatten().nonzero()[:, 0]
        collect = nn.functional.pad(collect, (0, -len(collect) % _ROUND))
        spread = mask.flatten().cumsum(0).view_as(mask) - 1
        packed = tokens.flatten()[collect]
        ids, positions, spread, collect, mask = (
            tensor.to(self._device)
            for tensor in (packed, collect % mask.shape[1], spread, collect, mask)
        )
        states = self._model(
            ids[None], position_ids=positions[None], packing=(spread, collect, mask)
        ).last_hidden_state[0]
        return (states[spread].float() * mask[..., None]).sum(1) / mask.sum(1, True)


class Embedder:
    """It gives the unit vectors by which passages are searched. Its model also finds keywords."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    @classmethod
    def load(cls, device: str | Callable[[], Placement] = "auto", notify: Notify = ignore) -> Self:
        """Load the model, downloading it on first use. `device` is a name, or gives a placement."""
        folder = hub.fetch(hub.pinned(hub.KEYWORD_MODEL), notify)
        notify(Progress("Loading the search model", stage="loading"))
        place = choose_placement(device, "auto", notify) if isinstance(device, str) else device()
        return cls(Encoder(folder, place))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        vectors = self.encoder(texts)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
