"""LoRA adapters in peft's format."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

# For each linear layer, `down` [rank, in] and `up` [out, rank], with peft's scale folded in.
Adapter = dict[str, tuple[torch.Tensor, torch.Tensor]]

WEIGHTS = "adapter_model.safetensors"
_CONFIG = "adapter_config.json"
_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"


def save_adapter(adapter: Adapter, folder: Path, base: str, revision: str) -> None:
    tensors = {
        _PREFIX + name + suffix: tensor.detach().to("cpu", torch.float16).contiguous()
        for name, pair in adapter.items()
        for suffix, tensor in zip((_DOWN, _UP), pair, strict=True)
    }
    rank = next(iter(tensors.values())).shape[0]
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "revision": revision,
        "r": rank,
        "lora_alpha": rank,
        "fan_in_fan_out": True,
        "target_modules": sorted({name.rpartition(".")[2] for name in adapter}),
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / WEIGHTS, metadata={"format": "pt"})
    (folder / _CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def load_adapter(folder: Path) -> Adapter:
    config = json.loads((folder / _CONFIG).read_text(encoding="utf-8"))
    scale = config["lora_alpha"] / config["r"]
    tensors = load_file(folder / WEIGHTS)
    layers = [key.removesuffix(_DOWN) for key in tensors if key.endswith(_DOWN)]
    return {
        layer.removeprefix(_PREFIX): (tensors[layer + _DOWN], tensors[layer + _UP] * scale)
        for layer in layers
    }
