"""Sentence embeddings: the mean of a BERT model's final states."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from engine.core.progress import Notify, Progress, ignore
from engine.models import hub
from engine.models.adapters import Adapter
from engine.models.bert import Checkpoint, Layer, Linear, Packing
from engine.models.memory import fitting, in_batches, reuse_freed_memory, windows
from engine.models.network import Placement, choose_placement

_MAX_TOKENS = 256
_CPU_TOKENS = 1024  # In a batch. The model is narrow, so twice the usual number suits it.
_PROJECTIONS = ("query", "key", "value")


class Encoder:
    """It gives a vector for each text, on the device and in the precision that it is given."""

    @fitting()
    def __init__(
        self, folder: Path, place: Placement, adapter: Adapter | None = None, whole: bool = False
    ) -> None:
        """With `whole`, a long text is the mean of its parts. Otherwise only its start is read."""
        reuse_freed_memory()
        checkpoint, self._device = Checkpoint(folder), place.device
        tensors = checkpoint.tensors
        for name, (down, up) in (adapter or {}).items():
            tensors[f"{name}.weight"] = tensors[f"{name}.weight"] + up.float() @ down.float()

        def linear(_name: str, weight: Tensor, bias: Tensor) -> Linear:
            return place.matrix(weight, bias)

        self._layers = [
            Layer(checkpoint, f"encoder.layer.{number}", _PROJECTIONS, place, linear)
            for number in range(checkpoint.config["num_hidden_layers"])
        ]
        self._words = place(tensors["embeddings.word_embeddings.weight"])
        first_segment = tensors["embeddings.token_type_embeddings.weight"][0]
        self._positions = place(tensors["embeddings.position_embeddings.weight"] + first_segment)
        self._norm = checkpoint.norm("embeddings.LayerNorm", place)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        if whole:
            self._tokenizer.no_truncation()
        else:
            self._tokenizer.enable_truncation(_MAX_TOKENS)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self._words.shape[1]), np.float32)
        encoded = map(self._tokenizer.encode, texts)
        parts = windows(((text.ids, text.special_tokens_mask) for text in encoded), _MAX_TOKENS)
        return parts.mean(in_batches(parts.ids, self._embed, 0, self._device, _CPU_TOKENS)).numpy()

    def _embed(self, tokens: Tensor, mask: Tensor) -> Tensor:
        packing = Packing(mask, self._device)
        states = self._words[tokens.to(self._device)] + self._positions[: tokens.shape[1]]
        states = self._norm(states.flatten(0, 1).index_select(0, packing.collect))
        for layer in self._layers:
            states = layer(states, packing)
        shares = (mask / mask.sum(1, keepdim=True)).to(self._device)
        return (shares[:, None] @ states[packing.spread].float())[:, 0]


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
