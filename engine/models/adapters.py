"""LoRA adapters: their files in peft's format, and layers in which each row picks an adapter."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import pad

from engine.core.errors import UserError
from engine.models.hub import ADAPTER_CONFIG, ADAPTER_WEIGHTS, read_json
from engine.models.kernels import Matrix
from engine.models.network import Placement

# For each linear layer, `down` [rank, in] and `up` [out, rank], with peft's scale folded in.
Adapter = dict[str, tuple[torch.Tensor, torch.Tensor]]

_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"
_VARIANTS = ("use_dora", "alora_invocation_tokens", "layer_replication", "target_parameters")
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")  # The rest alter the base too.


def save_adapter(adapter: Adapter, folder: Path, base: str, revision: str) -> None:
    """Write an adapter in peft's format, in 16 bits, with every layer padded to one rank."""
    rank, tensors = max(len(down) for down, _ in adapter.values()), {}
    for name, (down, up) in adapter.items():
        padded = (pad(down, (0, 0, 0, rank - len(down))), pad(up, (0, rank - len(down))))
        for suffix, tensor in zip((_DOWN, _UP), padded, strict=True):
            tensors[_PREFIX + name + suffix] = tensor.detach().to("cpu", torch.float16).contiguous()
    targets = {name.rpartition(".")[2] for name in adapter}
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "revision": revision,
        "r": rank,
        "lora_alpha": rank,
        "fan_in_fan_out": "c_attn" in targets,  # GPT-2 stores its weights transposed.
        "target_modules": sorted(targets),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ADAPTER_WEIGHTS).write_bytes(save(tensors, metadata={"format": "pt"}))
    (folder / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def load_adapter(folder: Path) -> Adapter:
    """Read an adapter in peft's format, and refuse anything but plain LoRA on linear layers."""
    config = read_json(folder / ADAPTER_CONFIG)
    try:
        tensors = load_file(folder / ADAPTER_WEIGHTS)
        layers = [key.removesuffix(_DOWN) for key in tensors if key.endswith(_DOWN)]
        if (
            config.get("peft_type") != "LORA"
            or any(map(config.get, _VARIANTS))
            or config.get("init_lora_weights", True) not in _PLAIN_STARTS
            or not 0 < 2 * len(layers) == len(tensors)
        ):
            raise UserError(
                f"{folder} holds more than plain LoRA on linear layers. Merge it into its base "
                "with peft's merge_and_unload, and add that checkpoint."
            )
        adapter = {}
        for layer in layers:
            name, down = layer.removeprefix(_PREFIX), tensors[layer + _DOWN]
            patterns = (config.get("alpha_pattern") or {}).items()
            alphas = (
                alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", name)
            )
            rank = math.sqrt(len(down)) if config.get("use_rslora") else len(down)
            scale = next(alphas, config["lora_alpha"]) / rank
            adapter[name] = (down, tensors[layer + _UP].float() * scale)
    except (OSError, KeyError, TypeError, SafetensorError, re.error) as error:
        raise UserError(f"The adapter in {folder} is missing or damaged. Restore it.") from error
    return adapter


def first_misfit(adapter: Adapter, shapes: Mapping[str, Sequence[int]]) -> str | None:
    """Name a layer of an adapter that a model with these weights [out, in] lacks, if any."""
    for name, (down, up) in adapter.items():
        if (*up.shape[:1], *down.shape[1:]) != tuple(shapes.get(name, ())):
            return name
    return None


class Routing:
    """A routing says which adapter each row of one step uses. All layers share it.

    Every row meets every adapter, and a mask keeps the right one. No shape depends on the lanes.
    """

    def __init__(self, lanes: Tensor, adapters: int) -> None:
        """`lanes` are the rows' adapter numbers, ascending. Higher numbers mean no adapter."""
        self._mask = (lanes[:, None] == torch.arange(adapters, device=lanes.device))[..., None]

    def add(self, y: Tensor, x: Tensor, down: Tensor, up: Tensor) -> None:
        """Add to y the adapters' change. `down` and `up` are [adapter, rank, in] and [..., out]."""
        # [row, adapter, rank]
        low = (x @ down.flatten(0, 1).T).unflatten(1, down.shape[:2]).where(self._mask, 0)
        y.addmm_(low.flatten(1), up.flatten(0, 1))


class GridRouting(Routing):
    """This routing wastes no products, for a CPU's sake. They run on a grid [adapter, row]."""

    def __init__(self, lanes: Tensor, adapters: int) -> None:
        counts = np.bincount(lanes.numpy(), minlength=adapters)[:adapters]
        self._rows = int(counts.sum())  # Those with an adapter, which come first.
        self._places: tuple[Tensor, Tensor] | None = None
        if counts.min() != counts.max():  # The rows do not form the grid as they are.
            filled = np.arange(counts.max()) < counts[:, None]
            spread, collect = np.maximum(filled.cumsum() - 1, 0), np.flatnonzero(filled)
            self._places = torch.from_numpy(spread), torch.from_numpy(collect)

    def add(self, y: Tensor, x: Tensor, down: Tensor, up: Tensor) -> None:
        if not self._rows:
            return
        adapted = y[: self._rows]
        x, grid = (
            rows.index_select(0, self._places[0]) if self._places else rows
            for rows in (x[: self._rows], adapted)
        )
        # The same product either way, so that a row's rounding does not depend on the others.
        low = torch.bmm(x.view(len(up), -1, x.shape[1]), down.mT)  # [adapter, row, rank]
        grid.view(len(up), -1, y.shape[1]).baddbmm_(low, up)
        if self._places:
            torch.index_select(grid, 0, self._places[1], out=adapted)


class Router:
    """The router holds the present step's routing, where all layers can find it."""

    routing: Routing | None = None


class RoutedLinear(nn.Module):
    """This linear layer adds each row's adapter to the product with one frozen matrix."""

    def __init__(self, matrix: Matrix, router: Router) -> None:
        super().__init__()
        self.matrix, self._router = matrix, router
        self._pair: tuple[Tensor, Tensor] | None = None

    def stack(self, pairs: Sequence[tuple[Tensor, Tensor] | None], place: Placement) -> None:
        """Hold these adapters' matrices, padding lower ranks, and those with none, with zeros."""
        rank = max((len(pair[0]) for pair in pairs if pair), default=0)
        downs = torch.zeros(len(pairs), rank, self.matrix.inputs, dtype=place.dtype)
        ups = torch.zeros(len(pairs), rank, self.matrix.outputs, dtype=place.dtype)
        for lane, pair in enumerate(pairs):
            if pair:
                down, up = pair
                downs[lane, : len(down)], ups[lane, : len(down)] = down, up.T
        self._pair = (place(downs), place(ups)) if rank else None

    def forward(self, x: Tensor) -> Tensor:
        """Turn [row, in] into [row, out], with or without a time axis of one between the two."""
        shape, x = x.shape[:-1], x.flatten(0, -2)
        rounded = x.to(self.matrix.dtype)
        y = self.matrix(rounded)
        if self._pair and self._router.routing:
            self._router.routing.add(y, rounded, *self._pair)
        return y.view(*shape, -1)
