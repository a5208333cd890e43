"""DeBERTa-v3's forward pass, without the work that transformers' version repeats or discards.

The keys and queries of relative positions are computed once, at loading, and a batch meets only
the distances that occur in it. The last layer finishes only each text's first token, which is all
that a classifier reads.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from engine.models.bert import (
    Layers,
    LayerWeights,
    MakeLinear,
    PlainLayers,
    layer_norm,
    layer_weights,
)
from engine.models.checkpoint import Checkpoint
from engine.models.memory import fitting, reuse_freed_memory
from engine.models.network import Placement

MAX_TOKENS = 320
_FARTHEST = (
    MAX_TOKENS + 16
)  # The 8-bit kernel reads sixteen distances at a time, past a text's end.
_PROJECTIONS = ("query_proj", "key_proj", "value_proj")


class Deberta:
    """It runs a classifier of the DeBERTa-v3 family, up to the input of its output layer."""

    @fitting()
    def __init__(
        self,
        folder: Path,
        place: Placement,
        make_linear: MakeLinear | None = None,
        adapter: Mapping[str, Tensor] | None = None,
        examples: Sequence[list[int]] = (),
    ) -> None:
        """It can run in 8 bits only if it has some `examples` of its inputs."""
        reuse_freed_memory()
        checkpoint, is_int8 = Checkpoint(folder), place.int8 and bool(examples)
        self._place = Placement(place.device, torch.float32) if is_int8 else place
        # These stay as they are in the file, so that only the rows of words that occur are read.
        self._words = checkpoint.tensor("deberta.embeddings.word_embeddings.weight")
        norm = checkpoint.weight_and_bias("deberta.embeddings.LayerNorm")
        self._norm = layer_norm(norm, checkpoint.config["layer_norm_eps"], self._place)
        weights = _weights(checkpoint, adapter)
        self._layers: Layers
        if is_int8:
            from engine.models.int8.encoder import Int8Layers

            self._layers = Int8Layers(weights, self._embedded(examples), list(map(len, examples)))
        else:
            self._layers = PlainLayers(weights, place, make_linear)
        weight, bias = (t.to(place.device) for t in checkpoint.weight_and_bias("pooler.dense"))
        self._pool = partial(functional.linear, weight=weight, bias=bias)
        # These are the weight and the bias of the published output layer, on the CPU.
        self.classifier = checkpoint.weight_and_bias("classifier")

    def _embedded(self, texts: Sequence[list[int]]) -> Tensor:
        return self._norm(self._place(self._words[list(chain.from_iterable(texts))]))

    def __call__(self, texts: Sequence[list[int]]) -> Tensor:
        """Return fp32 features [text, width] for the tokens of some texts."""
        firsts = self._layers(self._embedded(texts), list(map(len, texts)), only_firsts=True)
        return functional.gelu(self._pool(firsts.float()))


def _weights(checkpoint: Checkpoint, adapter: Mapping[str, Tensor] | None) -> list[LayerWeights]:
    embeddings, rows = _distance_embeddings(checkpoint)
    layers = []
    for number in range(checkpoint.config["num_hidden_layers"]):
        prefix = f"deberta.encoder.layer.{number}"
        weights = layer_weights(checkpoint, prefix, _PROJECTIONS, adapter)
        # An adapter does not change the vectors of distances.
        projected = [
            functional.linear(embeddings, *checkpoint.weight_and_bias(module))
            for module in (f"{prefix}.attention.self.{name}_proj" for name in ("key", "query"))
        ]
        by_head = torch.stack(projected).unflatten(2, (weights.heads, -1)).permute(2, 0, 3, 1)
        layers.append(weights._replace(distances=by_head.contiguous()[..., rows]))
    return layers


def _distance_embeddings(checkpoint: Checkpoint) -> tuple[Tensor, Tensor]:
    """Return the embeddings of distances, and the row for each from -_FARTHEST to _FARTHEST.

    Near distances have a row each. Far ones share rows, which are spaced by their logarithms.
    """
    config = checkpoint.config
    span = config["position_buckets"]
    near, farthest = span // 2, config["max_position_embeddings"] - 1
    distances = torch.arange(_FARTHEST, -_FARTHEST - 1, -1)  # The model counts from the key.
    beyond = (distances.abs().clamp_min(near) / near).log() / math.log(farthest / near)
    buckets = distances.clamp(-near, near) + distances.sign() * (beyond * (near - 1)).ceil().long()
    table = checkpoint.tensor("deberta.encoder.rel_embeddings.weight").float()
    norm = checkpoint.weight_and_bias("deberta.encoder.LayerNorm")
    table = functional.layer_norm(table, table.shape[1:], *norm, config["layer_norm_eps"])
    return table, (buckets + span).clamp(0, 2 * span - 1)
