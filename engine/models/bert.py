"""The layers of the two encoders, MiniLM and DeBERTa.

A batch's texts are laid end to end, so that no matrix product is spent on padding.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

import prompts
from engine.models.checkpoint import Checkpoint
from engine.models.network import Placement

_ROUND = 32  # oneDNN compiles a kernel for each number of rows that it meets.

Pair = tuple[Tensor, Tensor]  # A weight and its bias, in fp32.
Linear = Callable[[Tensor], Tensor]
# Makes a linear layer from its name (such as "11.widen"), weight [out, in] and bias, in fp32.
MakeLinear = Callable[[str, Tensor, Tensor], Linear]


class LayerWeights(NamedTuple):
    """These are the weights of one layer, and how its attention is laid out."""

    number: int
    matrices: dict[str, Pair]  # They are "project", "mix", "widen" and "narrow".
    norms: tuple[Pair, Pair]
    epsilon: float
    heads: int
    # DeBERTa's vectors for relative positions, as [head, (key, query), width, column]. The columns
    # run through the distances from a query to its key, and the middle one is for zero.
    distances: Tensor | None

    @property
    def scale(self) -> float:
        """What attention's scores are multiplied by. With distances, each sums three products."""
        width = len(self.norms[0][0]) / self.heads
        return 1 / math.sqrt(width if self.distances is None else 3 * width)


def layer_weights(
    checkpoint: Checkpoint,
    prefix: str,
    projections: tuple[str, str, str],
    adapter: Mapping[str, Tensor] | None = None,
) -> LayerWeights:
    """Read the layer whose names begin with `prefix`, which ends in its number.

    `projections` give queries, keys and values. An adapter's tensors, such as "11.widen.up" and
    "11.widen.down", are merged in.
    """
    number = int(prefix.rpartition(".")[2])
    modules = {
        "project": [f"attention.self.{name}" for name in projections],
        "mix": ["attention.output.dense"],
        "widen": ["intermediate.dense"],
        "narrow": ["output.dense"],
    }
    matrices = {}
    for name, parts in modules.items():
        pairs = [checkpoint.weight_and_bias(f"{prefix}.{part}") for part in parts]
        weight, bias = map(torch.cat, zip(*pairs, strict=True)) if pairs[1:] else pairs[0]
        if adapter and f"{number}.{name}.up" in adapter:
            weight = weight.addmm(adapter[f"{number}.{name}.up"], adapter[f"{number}.{name}.down"])
        matrices[name] = weight, bias
    norms = (
        checkpoint.weight_and_bias(f"{prefix}.attention.output.LayerNorm"),
        checkpoint.weight_and_bias(f"{prefix}.output.LayerNorm"),
    )
    epsilon, heads = checkpoint.config["layer_norm_eps"], checkpoint.config["num_attention_heads"]
    return LayerWeights(number, matrices, norms, epsilon, heads, None)


def layer_norm(pair: Pair, epsilon: float, place: Placement) -> Callable[[Tensor], Tensor]:
    weight, bias = map(place, pair)
    return partial(
        functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=epsilon
    )


def calibration_texts() -> list[str]:
    """Return the texts by which an encoder's matrices are rounded to 8 bits."""
    return prompts.load("precision")["calibration"].splitlines()


class Layers(Protocol):
    """These are all the layers of an encoder, in 8 bits or with torch's own operators."""

    def __call__(self, states: Tensor, lengths: Sequence[int], only_firsts: bool = False) -> Tensor:
        """Turn the states [token, width] of texts that lie end to end into their final ones.

        With `only_firsts`, only the first token of each text is finished and returned.
        """


class PlainLayers:
    """These layers use torch's own operators, on any device. Gradients flow through them."""

    def __init__(
        self, weights: Sequence[LayerWeights], place: Placement, make_linear: MakeLinear | None
    ) -> None:
        self._layers = [_Layer(layer, place, make_linear) for layer in weights]

    def __call__(self, states: Tensor, lengths: Sequence[int], only_firsts: bool = False) -> Tensor:
        packing, count = _Packing(lengths, states.device), len(states)
        states = functional.pad(states, (0, 0, 0, -count % _ROUND))
        for layer in self._layers:
            gathered = layer.attend(states, packing)
            if only_firsts and layer is self._layers[-1]:
                firsts = packing.spread[:, 0]
                return layer.finish(states[firsts], gathered[firsts])
            states = layer.finish(states, gathered)
        return states[:count]


class _Packing:
    """These indices lead from tokens in one row to a padded batch, and back."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        collect = mask.flatten().nonzero()[:, 0]
        self.collect = functional.pad(collect, (0, -len(collect) % _ROUND)).to(device)
        self.spread = (mask.flatten().cumsum(0).view_as(mask) - 1).to(device)
        self.padding = torch.where(mask, 0.0, -torch.inf)[:, None].to(device)  # [text, 1, time]


class _Layer:
    """This is one layer of BERT, which works on packed tokens [token, width]."""

    def __init__(
        self, weights: LayerWeights, place: Placement, make_linear: MakeLinear | None
    ) -> None:
        self._heads, self._scale = weights.heads, weights.scale
        # Attention multiplies in bf16 if the model does. In fp16 its scores could overflow.
        self._dtype = torch.bfloat16 if place.dtype == torch.bfloat16 else torch.float32
        self._distances = weights.distances
        if self._distances is not None:
            self._distances = self._distances.to(place.device, self._dtype)
            self._distances[:, 1] = self._distances[:, 1].flip(2)  # These are seen from the key.
        self._project, self._mix, self._widen, self._narrow = (
            make_linear(f"{weights.number}.{name}", *pair) if make_linear else place.matrix(*pair)
            for name, pair in weights.matrices.items()
        )
        self._attention_norm, self._output_norm = (
            layer_norm(pair, weights.epsilon, place) for pair in weights.norms
        )

    def attend(self, states: Tensor, packing: _Packing) -> Tensor:
        """Return what each token gathers from its own text."""
        rows = self._project(states).index_select(0, packing.spread.flatten())
        rows = rows.view(*packing.spread.shape, 3, self._heads, -1).permute(2, 3, 0, 1, 4)
        query, key, value = rows.contiguous().to(self._dtype)  # Each is [head, text, time, width].
        # For texts as short as these, plain products are quicker than torch's fused attention.
        scores = (query @ key.mT).float()
        if self._distances is not None:
            scores += _by_distance(query, self._distances[:, 0])
            scores += _by_distance(key, self._distances[:, 1]).mT
        scores = torch.add(packing.padding, scores, alpha=self._scale)
        mixed = (scores.softmax(-1).to(self._dtype) @ value).to(states.dtype).permute(1, 2, 0, 3)
        return mixed.reshape(-1, states.shape[1]).index_select(0, packing.collect)

    def finish(self, states: Tensor, gathered: Tensor) -> Tensor:
        """Do what follows attention, in which no token depends on another."""
        states = self._attention_norm(states + self._mix(gathered))
        return self._output_norm(states + self._narrow(functional.gelu(self._widen(states))))


def _by_distance(words: Tensor, table: Tensor) -> Tensor:
    """Return [head, text, i, j]: the product of word i with the table's column for j - i."""
    (heads, texts, time, _), middle = words.shape, table.shape[-1] // 2
    products = words.flatten(1, 2) @ table[..., middle + 1 - time : middle + time]
    # Reading the rows one column short shifts each by one more place than the row before it.
    shifted = products.view(heads, texts, -1)[..., time - 1 : -1]
    return shifted.unflatten(-1, (time, 2 * time - 2))[..., :time]
