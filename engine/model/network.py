"""A transformers model with its slow parts swapped out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from engine.errors import UserError
from engine.model.memory import reuse_freed_memory

VOCABULARY_BLOCK = 128  # The output layer is padded to a multiple of this.
_ARCHITECTURES = ("gpt2",)

# Makes the stand-in for a linear layer from its name, weight [out, in] and bias.
MakeLinear = Callable[[str, Tensor, Tensor | None], nn.Module]


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype

    def __call__(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(self.device, self.dtype)

    def __str__(self) -> str:
        return f"{self.device.type} {'bf16' if self.dtype == torch.bfloat16 else 'fp32'}"


@dataclass(frozen=True)
class Network:
    body: nn.Module  # Token ids to final hidden states.
    config: Any
    tokenizer: Tokenizer


def load_frozen(auto_class: Any, folder: Path, attention: str | None) -> Any:
    """A model for inference, from safetensors alone and running none of its own code."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation=attention,
        )
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise UserError(
            f"Cannot load the model in {folder}: {str(error).partition(chr(10))[0]}. Use another "
            "model, or if this is a damaged download, delete it from the Hugging Face cache."
        ) from error
    return model.eval().requires_grad_(False)


def load_network(
    folder: Path, place: Placement, make_linear: MakeLinear, attention: str
) -> tuple[Network, Tensor, Tensor]:
    """The model in a folder, and the weight and bias of its output layer."""
    model = load_frozen(transformers.AutoModelForCausalLM, folder, attention)
    if (kind := model.config.model_type) not in _ARCHITECTURES:
        raise UserError(f"A {kind} model cannot be a base. Use a GPT-2 model.")
    weight, bias = _output_layer(model.get_output_embeddings().weight, place)
    body = model.base_model
    for name, module in list(body.named_modules()):
        if isinstance(module, Conv1D):
            full_name = f"{model.base_model_prefix}.{name}"
            linear = make_linear(full_name, place(module.weight).T, place(module.bias))
            body.set_submodule(name, linear)
        elif isinstance(module, NewGELUActivation):
            body.set_submodule(name, nn.GELU(approximate="tanh"))
    body.to(place.device, place.dtype)
    reuse_freed_memory()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True  # A typed "<|endoftext|>" is only text.
    return Network(body, model.config, tokenizer), weight, bias


def _output_layer(weight: Tensor, place: Placement) -> tuple[Tensor, Tensor]:
    """Centred and padded, neither of which changes a probability.

    GPT-2's logits sit near -100, where bf16 steps by 0.5. Centring brings them near zero.
    """
    words, width = weight.shape
    rows = words + -words % VOCABULARY_BLOCK
    padded = torch.zeros(rows, width, dtype=place.dtype)
    mean = weight.mean(0)
    for source, target in zip(weight.split(4096), padded[:words].split(4096), strict=True):
        target.copy_(source - mean)
    bias = torch.zeros(rows)
    bias[words:] = -torch.inf
    return place(padded), place(bias)
