"""A language model's forward pass in transformers, on any device and in any precision.

Its linear layers and its attention are replaced, so that each row has its own adapter and cells.
Only the matrices are in the placement's precision. The running sum of the layers is in fp32.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from engine.models.adapters import Adapter, GridRouting, RoutedLinear, Router, Routing
from engine.models.attention import Pool, Reads, SparseReads
from engine.models.graphs import CELLS, LANE, POSITION, TOKEN
from engine.models.network import Placement, load_network

_POOLED = "opmine_pooled"


class PlainDecoder:
    """This runs a language model with torch's own operators, and each row's own adapter."""

    def __init__(self, folder: Path, place: Placement) -> None:
        self._place, self._adapters = place, 0
        self.sparse = place.device.type == "cpu" and not place.graphs
        self.shapes: dict[str, torch.Size] = {}
        self._layers: dict[str, RoutedLinear] = {}
        self._router = Router()
        self._step: Reads

        def make_linear(name: str, weight: Tensor, bias: Tensor | None) -> nn.Module:
            self._layers[name] = RoutedLinear(place.matrix(weight, bias), self._router)
            self.shapes[name] = weight.shape
            return self._layers[name]

        network, weight, bias = load_network(folder, place, make_linear, _POOLED)
        self._body, self.config, self.centre = network.body, network.config, network.centre
        self.logits, self.vocabulary = place.matrix(weight, bias), len(bias)
        self._copy_parameters()
        if self.config.model_type == "gpt_neo":
            self._pool_neo_attention()

    def _copy_parameters(self) -> None:
        """Copy what is left of the weights' file, with embeddings in 16 bits if the rest rounds."""
        for module in self._body.modules():
            is_halved = isinstance(module, nn.Embedding) and self._place.rounds
            for parameter in module.parameters(recurse=False):
                dtype = torch.float16 if is_halved else parameter.dtype
                parameter.data = parameter.to(dtype, copy=True)  # Or the file would stay mapped.
            if is_halved:
                module.register_forward_hook(lambda _, __, output: output.float())

    def _pool_neo_attention(self) -> None:
        self.config._attn_implementation = _POOLED  # For which transformers makes no mask.
        blocks: Any = self._body.h
        for block in blocks:
            block.attn.attention = PooledNeoAttention(block.attn.attention, lambda: self._step)

    def stack(self, adapters: Sequence[Adapter]) -> None:
        """Hold these adapters, each in the lane of its place in the list."""
        for name, layer in self._layers.items():
            layer.stack([adapter.get(name) for adapter in adapters], self._place)
        self._adapters = len(adapters)

    def forward(self, pool: Pool, inputs: Tensor) -> Tensor:
        """Return the final hidden states [row, width] of a step's inputs."""
        reads, routing = (SparseReads, GridRouting) if self.sparse else (Reads, Routing)
        self._step = reads(pool, inputs[:, POSITION], inputs[:, CELLS:])
        self._router.routing = routing(inputs[:, LANE], self._adapters) if self._adapters else None
        try:
            hidden: Tensor = self._body(
                inputs[:, TOKEN, None],
                position_ids=inputs[:, POSITION, None],
                use_cache=False,
                reads=self._step,
            ).last_hidden_state
        finally:
            del self._step  # It would keep the pool alive.
        return hidden[:, 0]


def _pooled_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _mask: Tensor | None,
    scaling: float,
    reads: Reads,
    **_: Any,
) -> tuple[Tensor, None]:
    layer: Any = module.layer_idx
    mixed = reads.attend(layer, query[:, :, 0], key[:, :, 0], value[:, :, 0], scaling)
    return mixed[:, None], None


AttentionInterface.register(_POOLED, _pooled_attention)


class PooledNeoAttention(nn.Module):
    """This replaces GPT-Neo's attention, which takes no registered function and no `reads`."""

    def __init__(self, original: Any, reads: Callable[[], Reads]) -> None:
        super().__init__()
        self._original, self._reads = original, reads
        self._window = original.config.window_size if original.attention_type == "local" else 0
        del original.bias  # Its causal mask.

    def forward(self, states: Tensor, **_: Any) -> tuple[Tensor, None]:
        original = self._original
        query, key, value = (
            project(states).view(len(states), original.num_heads, -1)
            for project in (original.q_proj, original.k_proj, original.v_proj)
        )
        mixed = self._reads().attend(original.layer_id, query, key, value, 1.0, self._window)
        return original.out_proj(mixed.reshape(states.shape)), None
