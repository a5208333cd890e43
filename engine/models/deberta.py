"""DeBERTa-v3's forward pass, without the work that transformers' version repeats or discards.

The keys and queries of relative positions are computed once, at loading, and a batch meets only
the distances that occur in it. Texts are laid end to end, so that no matrix product is spent on
padding. The last layer finishes only each text's first token, which is all that a classifier reads.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from engine.models.memory import fitting, reuse_freed_memory
from engine.models.network import Placement, load_frozen

MAX_TOKENS = 320
_ROUND = 32  # oneDNN compiles a kernel for each number of rows that it meets.

Linear = Callable[[Tensor], Tensor]
# Makes a linear layer from its name (such as "11.widen"), weight [out, in] and bias, in fp32.
MakeLinear = Callable[[str, Tensor, Tensor], Linear]


class Deberta:
    """It runs a classifier of the DeBERTa-v3 family, up to the input of its output layer."""

    @fitting()
    def __init__(self, folder: Path, place: Placement, make_linear: MakeLinear) -> None:
        model = load_frozen(transformers.AutoModelForSequenceClassification, folder, "eager")
        body = model.deberta
        self._device = place.device
        distances = _distance_embeddings(body.encoder)
        self._layers = [
            _Layer(number, layer, distances, place, make_linear)
            for number, layer in enumerate(body.encoder.layer)
        ]
        self._words = place(body.embeddings.word_embeddings.weight)
        self._norm = body.embeddings.LayerNorm.to(place.device, place.dtype)
        self._pool = model.pooler.dense.to(place.device)
        self.classifier = model.classifier  # The published output layer, on the CPU.
        reuse_freed_memory()

    def __call__(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Return fp32 features [text, width] for tokens and a mask [text, time] on the CPU."""
        packing = _Packing(mask, self._device)
        states = self._norm(self._words[tokens.to(self._device).flatten()[packing.collect]])
        for layer in self._layers[:-1]:
            states = layer.finish(states, layer.attend(states, packing))
        last, firsts = self._layers[-1], packing.spread[:, 0]
        states = last.finish(states[firsts], last.attend(states, packing)[firsts])
        return functional.gelu(self._pool(states.float()))


class _Packing:
    """These indices lead from a padded batch to its real tokens in one row, and back."""

    def __init__(self, mask: Tensor, device: torch.device) -> None:
        collect = mask.flatten().nonzero()[:, 0]
        self.collect = functional.pad(collect, (0, -len(collect) % _ROUND)).to(device)
        self.spread = (mask.flatten().cumsum(0).view_as(mask) - 1).to(device)
        self.padding = torch.where(mask, 0.0, -torch.inf)[:, None].to(device)  # [text, 1, time]


class _Layer:
    def __init__(
        self, number: int, layer: Any, distances: Tensor, place: Placement, make_linear: MakeLinear
    ) -> None:
        attention = layer.attention.self
        self._heads = attention.num_attention_heads
        # A score is the sum of three products: word with word, word with distance, and the reverse.
        scale = (3 * attention.attention_head_size) ** -0.5

        def linear(name: str, module: Any) -> Linear:
            return make_linear(f"{number}.{name}", module.weight, module.bias)

        def by_head(rows: Tensor) -> Tensor:
            return rows.unflatten(1, (self._heads, -1)).permute(1, 2, 0).contiguous()

        # Both are [head, width, distance]. An adapter does not change them.
        self._distance_keys = by_head(attention.key_proj(distances).flip(0)).to(place.device)
        self._distance_queries = by_head(attention.query_proj(distances)).to(place.device)
        self._scale = scale
        parts = (attention.query_proj, attention.key_proj, attention.value_proj)
        weight = torch.cat([part.weight for part in parts])
        bias = torch.cat([part.bias for part in parts])
        self._project = make_linear(f"{number}.project", weight, bias)
        self._mix = linear("mix", layer.attention.output.dense)
        self._widen = linear("widen", layer.intermediate.dense)
        self._narrow = linear("narrow", layer.output.dense)
        self._attention_norm = layer.attention.output.LayerNorm.to(place.device, place.dtype)
        self._output_norm = layer.output.LayerNorm.to(place.device, place.dtype)

    def attend(self, states: Tensor, packing: _Packing) -> Tensor:
        """Return what each of the packed tokens [token, width] gathers from its own text."""
        texts, time = packing.spread.shape
        rows = self._project(states).index_select(0, packing.spread.flatten())
        rows = rows.view(texts, time, 3, self._heads, -1).permute(2, 3, 0, 1, 4)
        # Each is [head, text, time, width]. On a CPU, fp32 is the faster for short texts.
        query, key, value = rows.to(torch.float32, memory_format=torch.contiguous_format)
        scores = query @ key.mT
        scores += _by_distance(query, self._distance_keys)
        scores += _by_distance(key, self._distance_queries).mT
        weights = torch.add(packing.padding, scores, alpha=self._scale).softmax(-1)
        mixed = (weights @ value).permute(1, 2, 0, 3)
        mixed = mixed.to(states.dtype, memory_format=torch.contiguous_format)
        return mixed.reshape(texts * time, -1).index_select(0, packing.collect)

    def finish(self, states: Tensor, gathered: Tensor) -> Tensor:
        """Do the rest of the layer, in which no token depends on another."""
        states = self._attention_norm(states + self._mix(gathered))
        return self._output_norm(states + self._narrow(functional.gelu(self._widen(states))))


def _distance_embeddings(encoder: Any) -> Tensor:
    """Return a row for each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1. Far ones share rows."""
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    span = encoder.position_buckets
    distances = torch.arange(1 - MAX_TOKENS, MAX_TOKENS)
    buckets = make_log_bucket_position(distances, span, encoder.max_relative_positions).long()
    return encoder.get_rel_embedding()[(buckets + span).clamp(0, 2 * span - 1)]


def _by_distance(words: Tensor, table: Tensor) -> Tensor:
    """Return [head, text, i, j]: the product of word i with the table's column for j - i."""
    heads, texts, time, _ = words.shape
    products = words.flatten(1, 2) @ table[..., MAX_TOKENS - time : MAX_TOKENS + time - 1]
    # Reading the rows one column short shifts each by one more place than the row before it.
    shifted = products.view(heads, texts, -1)[..., time - 1 : -1]
    return shifted.unflatten(-1, (time, 2 * time - 2))[..., :time]
