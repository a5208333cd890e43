"""Models, adapters and populations with random weights, which need no network."""

from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer
from tokenizers.processors import TemplateProcessing

import prompts
from engine.core.card import Card, ModelId, ReplicateFacts
from engine.core.population import Population, replicate_folder
from engine.models import hub
from engine.models.adapters import Adapter, save_adapter
from engine.models.hub import hash_adapter
from engine.models.network import layer_shapes

RANK = 16
_OPT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "ffn_dim": 64}
CONFIGS = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 256},
    "gpt_neo": {
        "hidden_size": 32,
        "num_layers": 2,
        "num_heads": 2,
        "attention_types": [[["global", "local"], 1]],
        "window_size": 5,
    },
    # As in OPT-350m: narrower embeddings, and normalisation after attention.
    "opt": _OPT | {"word_embed_proj_dim": 16, "do_layer_norm_before": False, "init_std": 0.1},
    "llama": {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
    },
}
CONFIGS["qwen2"] = CONFIGS["qwen3"] = CONFIGS["llama"]


def save_tiny(kind: str, folder: Path, text: str, **sizes: object) -> Path:
    """Llama's has a tokenizer that adds a first token and a space, and its weights in shards."""
    is_llama = kind == "llama"
    tokenizer = SentencePieceBPETokenizer() if is_llama else ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [text], 400, special_tokens=["<|endoftext|>", "<unk>"][: 1 + is_llama]
    )
    if is_llama:
        first = [("<|endoftext|>", 0)]
        tokenizer.post_processor = TemplateProcessing("<|endoftext|> $A", special_tokens=first)
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "opt":  # It has no tokenizer.json.
        tokenizer.save_model(str(folder))
    else:
        tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=tokenizer.get_vocab_size(),
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.1,
        **CONFIGS[kind] | sizes,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder, max_shard_size="50KB" if is_llama else "1GB")
    return folder


def random_adapter(folder: Path, size: float) -> Adapter:
    return {
        name: (size * torch.randn(RANK, ins), size * torch.randn(outs, RANK))
        for name, (outs, ins) in layer_shapes(folder).items()
    }


def random_model(folder: Path, auto_class: type, config: transformers.PretrainedConfig) -> Path:
    """Save a model of any shape, with a tokenizer that fills its vocabulary."""
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [prompts.load("precision")["text"]], min_frequency=1, special_tokens=["<|endoftext|>"]
    )
    tokenizer.add_tokens([f" w{n}" for n in range(tokenizer.get_vocab_size(), config.vocab_size)])
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def random_populations(
    base: ModelId, count: int, scratch: Path, size: float = 0.01
) -> list[Population]:
    torch.manual_seed(0)
    populations = []
    for name in (f"random{number}" for number in range(count)):
        card = Card(name=name, label=name, base=base)
        for folder in (replicate_folder(scratch / name, number) for number in range(2)):
            save_adapter(random_adapter(hub.fetch(base), size), folder, base.name, base.revision)
            card.replicates.append(ReplicateFacts(sha256=hash_adapter(folder)))
        populations.append(Population(card, scratch / name))
    return populations
