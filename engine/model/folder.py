"""What a model's folder must hold. It is checked without loading the model, or torch."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from engine.errors import UserError

CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
TOKENIZER_FILES = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt", "vocab.json",
    "merges.txt", "sentencepiece.bpe.model", "spm.model", "spiece.model",
)  # fmt: skip
SHARD = re.compile(r"[\w-]+\.safetensors")
NO_PICKLES = (
    "Weights in .bin or .pt files are pickles, which can run code, and are never loaded. If you "
    "trust them, save them again as safetensors with save_pretrained, and name that folder."
)
_ARCHITECTURES = ("gpt2", "gpt_neo", "opt", "llama")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged. Name a whole model's folder.") from error


def weight_files(folder: Path) -> list[str]:
    """Those that it should hold: one, or an index and its shards."""
    if (folder / WEIGHTS).exists() or not (folder / INDEX).exists():
        return [WEIGHTS]
    shards = sorted(set(map(str, dict(read_json(folder / INDEX).get("weight_map", {})).values())))
    if not shards or not all(map(SHARD.fullmatch, shards)):
        raise UserError(f"{folder / INDEX} names no safetensors beside it. {NO_PICKLES}")
    return [INDEX, *shards]


def missing_files(folder: Path) -> list[str]:
    return [name for name in (CONFIG, *weight_files(folder)) if not (folder / name).is_file()]


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("tokenizer.json", "merges.txt"))


def hash_weights(folder: Path) -> str:
    if (folder / ADAPTER_CONFIG).exists():
        raise UserError(
            f'{folder} holds an adapter, not a whole model. "opmine-tui populations add" takes it.'
        )
    if missing := missing_files(folder):
        pickled = any(path.suffix in (".bin", ".pt") for path in folder.iterdir())
        remedy = NO_PICKLES if pickled and WEIGHTS in missing else "Name a whole model's folder."
        raise UserError(f"{folder} lacks {', '.join(missing)}. {remedy}")
    digest = hashlib.sha256()
    for name in weight_files(folder):
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def hash_adapter(folder: Path) -> str:
    """Empty unless it is whole."""
    if not all((folder / name).is_file() for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS)):
        return ""
    return hashlib.sha256((folder / ADAPTER_WEIGHTS).read_bytes()).hexdigest()


def check_language_model(folder: Path, name: object) -> dict[str, Any]:
    """Its configuration, if the engine can run it with transformers' own code."""
    config = read_json(folder / CONFIG)
    if (kind := config.get("model_type")) not in _ARCHITECTURES:
        raise UserError(f"{name} is a {kind} model. Use GPT-2, GPT-Neo, OPT or the Llama family.")
    if any(map(config.get, ("auto_map", "quantization_config", "transformers_weights"))):
        raise UserError(
            f"{name} is quantised, or needs code of its own, which is never run. Use its plain "
            "weights."
        )
    return config
