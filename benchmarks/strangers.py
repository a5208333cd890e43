"""Models and populations of the real shape, with random weights. They need no network."""

from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

import prompts
from engine.core.card import Card, ModelId, ReplicateFacts
from engine.core.population import Population, replicate_folder
from engine.models import hub
from engine.models.adapters import Adapter, save_adapter
from engine.models.hub import hash_adapter
from engine.models.network import layer_shapes

RANK = 16


def random_adapter(folder: Path, size: float) -> Adapter:
    return {
        name: (size * torch.randn(RANK, ins), size * torch.randn(outs, RANK))
        for name, (outs, ins) in layer_shapes(folder).items()
    }


def random_gpt2(folder: Path) -> ModelId:
    config = transformers.GPT2Config(bos_token_id=0, eos_token_id=0)
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [prompts.load("precision")["text"]], min_frequency=1, special_tokens=["<|endoftext|>"]
    )
    tokenizer.add_tokens([f" w{n}" for n in range(tokenizer.get_vocab_size(), config.vocab_size)])
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return hub.identify(str(folder))


def random_populations(base: ModelId, count: int, scratch: Path) -> list[Population]:
    torch.manual_seed(0)
    populations = []
    for name in (f"random{number}" for number in range(count)):
        card = Card(name=name, label=name, base=base)
        for folder in (replicate_folder(scratch / name, number) for number in range(2)):
            save_adapter(random_adapter(hub.fetch(base), 0.01), folder, base.name, base.revision)
            card.replicates.append(ReplicateFacts(sha256=hash_adapter(folder)))
        populations.append(Population(card, scratch / name))
    return populations
