"""DeBERTa-v3's forward pass, without the work that transformers' version repeats or discards.

The keys and queries of relative positions are computed once, at loading, and a batch meets only
the distances that occur in it. The last layer finishes only each text's first token, which is all
that a classifier reads.
"""

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from engine.models.bert import Checkpoint, Layer, MakeLinear, Packing
from engine.models.memory import fitting, reuse_freed_memory
from engine.models.network import Placement

MAX_TOKENS = 320
_PROJECTIONS = ("query_proj", "key_proj", "value_proj")


class Deberta:
    """It runs a classifier of the DeBERTa-v3 family, up to the input of its output layer."""

    @fitting()
    def __init__(self, folder: Path, place: Placement, make_linear: MakeLinear) -> None:
        reuse_freed_memory()
        checkpoint, self._place = Checkpoint(folder), place
        distances = _distance_embeddings(checkpoint)
        self._layers = [
            _Layer(checkpoint, number, distances, place, make_linear)
            for number in range(checkpoint.config["num_hidden_layers"])
        ]
        # These stay as they are in the file, so that only the rows of words that occur are read.
        self._words = checkpoint.tensors["deberta.embeddings.word_embeddings.weight"]
        self._norm = checkpoint.norm("deberta.embeddings.LayerNorm", place)
        weight, bias = (t.to(place.device) for t in checkpoint.weight_and_bias("pooler.dense"))
        self._pool = partial(functional.linear, weight=weight, bias=bias)
        # These are the weight and the bias of the published output layer, on the CPU.
        self.classifier = checkpoint.weight_and_bias("classifier")

    def __call__(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Return fp32 features [text, width] for tokens and a mask [text, time] on the CPU."""
        packing = Packing(mask, self._place.device)
        states = self._norm(self._place(self._words[tokens.flatten()])[packing.collect])
        for layer in self._layers[:-1]:
            states = layer(states, packing)
        last, firsts = self._layers[-1], packing.spread[:, 0]
        states = last.finish(states[firsts], last.attend(states, packing)[firsts])
        return functional.gelu(self._pool(states.float()))


class _Layer(Layer):
    def __init__(
        self,
        checkpoint: Checkpoint,
        number: int,
        distances: Tensor,
        place: Placement,
        make_linear: MakeLinear,
    ) -> None:
        prefix = f"deberta.encoder.layer.{number}"
        super().__init__(checkpoint, prefix, _PROJECTIONS, place, make_linear)
        # A score is the sum of three products: word with word, word with distance, and the reverse.
        self._scale /= math.sqrt(3)

        def by_head(name: str) -> Tensor:
            weights = checkpoint.weight_and_bias(f"{prefix}.attention.self.{name}")
            rows = functional.linear(distances, *weights).unflatten(1, (self._heads, -1))
            return rows.permute(1, 2, 0).contiguous().to(place.device, self._dtype)

        # Both are [head, width, distance]. An adapter does not change them.
        self._distance_keys = by_head("key_proj").flip(2)
        self._distance_queries = by_head("query_proj")

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = super()._scores(query, key)
        scores += _by_distance(query, self._distance_keys)
        scores += _by_distance(key, self._distance_queries).mT
        return scores


def _distance_embeddings(checkpoint: Checkpoint) -> Tensor:
    """Return a row for each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1.

    Near distances have a row each. Far ones share rows, which are spaced by their logarithms.
    """
    span = checkpoint.config["position_buckets"]
    near, farthest = span // 2, checkpoint.config["max_position_embeddings"] - 1
    distances = torch.arange(1 - MAX_TOKENS, MAX_TOKENS)
    beyond = (distances.abs().clamp_min(near) / near).log() / math.log(farthest / near)
    buckets = distances.clamp(-near, near) + distances.sign() * (beyond * (near - 1)).ceil().long()
    norm = checkpoint.norm("deberta.encoder.LayerNorm", Placement(distances.device, torch.float32))
    rows = norm(checkpoint.tensors["deberta.encoder.rel_embeddings.weight"].float())
    return rows[(buckets + span).clamp(0, 2 * span - 1)]


def _by_distance(words: Tensor, table: Tensor) -> Tensor:
    """Return [head, text, i, j]: the product of word i with the table's column for j - i."""
    heads, texts, time, _ = words.shape
    products = words.flatten(1, 2) @ table[..., MAX_TOKENS - time : MAX_TOKENS + time - 1]
    # Reading the rows one column short shifts each by one more place than the row before it.
    shifted = products.view(heads, texts, -1)[..., time - 1 : -1]
    return shifted.unflatten(-1, (time, 2 * time - 2))[..., :time]
