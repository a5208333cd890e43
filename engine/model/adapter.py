"""LoRA adapters in peft's format."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch.nn.functional import pad

from engine.errors import UserError
from engine.model.folder import ADAPTER_CONFIG, ADAPTER_WEIGHTS, read_json

# For each linear layer, `down` [rank, in] and `up` [out, rank], with peft's scale folded in.
Adapter = dict[str, tuple[torch.Tensor, torch.Tensor]]

_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"
_VARIANTS = ("use_dora", "alora_invocation_tokens", "layer_replication", "target_parameters")
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")  # The rest alter the base too.


def save_adapter(adapter: Adapter, folder: Path, base: str, revision: str) -> None:
    """In 16 bits, with every layer padded to one rank."""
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
            own = (
                alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", name)
            )
            rank = math.sqrt(len(down)) if config.get("use_rslora") else len(down)
            scale = next(own, config["lora_alpha"]) / rank
            adapter[name] = (down, tensors[layer + _UP].float() * scale)
    except (OSError, KeyError, TypeError, SafetensorError, re.error) as error:
        raise UserError(f"The adapter in {folder} is missing or damaged. Restore it.") from error
    return adapter


def first_misfit(adapter: Adapter, shapes: Mapping[str, Sequence[int]]) -> str | None:
    """A layer of an adapter that a model with these weights [out, in] lacks."""
    for name, (down, up) in adapter.items():
        if (*up.shape[:1], *down.shape[1:]) != tuple(shapes.get(name, ())):
            return name
    return None
