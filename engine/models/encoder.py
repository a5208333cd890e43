"""Sentence embeddings: the mean of a BERT model's final states."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from engine.core.progress import Notify, Progress, ignore
from engine.models import hub
from engine.models.adapters import Adapter
from engine.models.bert import Layers, PlainLayers, calibration_texts, layer_norm, layer_weights
from engine.models.checkpoint import Checkpoint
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
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        if whole:
            self._tokenizer.no_truncation()
        else:
            self._tokenizer.enable_truncation(_MAX_TOKENS)
        unrounded = Placement(place.device, torch.float32) if place.int8 else place
        self._words = unrounded(tensors["embeddings.word_embeddings.weight"])
        first_segment = tensors["embeddings.token_type_embeddings.weight"][0]
        self._positions = unrounded(
            tensors["embeddings.position_embeddings.weight"] + first_segment
        )
        norm = checkpoint.weight_and_bias("embeddings.LayerNorm")
        self._norm = layer_norm(norm, checkpoint.config["layer_norm_eps"], unrounded)
        weights = [
            layer_weights(checkpoint, f"encoder.layer.{number}", _PROJECTIONS)
            for number in range(checkpoint.config["num_hidden_layers"])
        ]
        self._layers: Layers
        if place.int8:
            from engine.models.int8.encoder import Int8Layers

            examples = [self._tokenizer.encode(text).ids for text in calibration_texts()]
            self._layers = Int8Layers(weights, self._embedded(examples), list(map(len, examples)))
        else:
            self._layers = PlainLayers(weights, place, None)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self._words.shape[1]), np.float32)
        encoded = map(self._tokenizer.encode, texts)
        parts = windows(((text.ids, text.special_tokens_mask) for text in encoded), _MAX_TOKENS)
        return parts.mean(in_batches(parts.ids, self._means, self._device, _CPU_TOKENS)).numpy()

    def _embedded(self, texts: Sequence[list[int]]) -> Tensor:
        tokens = list(chain.from_iterable(texts))
        places = list(chain.from_iterable(range(len(text)) for text in texts))
        indices = torch.from_numpy(np.array([tokens, places])).to(self._device)
        words = self._words.index_select(0, indices[0])
        return self._norm(words + self._positions.index_select(0, indices[1]))

    def _means(self, texts: Sequence[list[int]]) -> Tensor:
        lengths = list(map(len, texts))
        states = self._layers(self._embedded(texts), lengths).float()
        starts = torch.tensor([0, *accumulate(lengths[:-1])], device=self._device)
        return functional.embedding_bag(
            torch.arange(len(states), device=self._device), states, starts, mode="mean"
        )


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
