"""A transformers model with its slow parts swapped out."""

from collections.abc import Callable, Iterator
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
from engine.model.folder import check_language_model
from engine.model.memory import reuse_freed_memory
from engine.model.tokens import load_tokenizer

VOCABULARY_BLOCK = 128  # The output layer is padded to a multiple of this.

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
    end_token: int
    centre: Tensor  # What was taken from every row of the output layer, in fp32.


def load_frozen(auto_class: Any, folder: Path, attention: str | None) -> Any:
    """A model for inference, from safetensors alone and running none of its own code."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, loaded = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation=attention,
            output_loading_info=True,
        )
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"Cannot load the model in {folder}: {str(error).partition(chr(10))[0]}. Use another "
            "model, or if this is a damaged download, delete it from the Hugging Face cache."
        ) from error
    if missing := sorted(loaded["missing_keys"]):  # transformers would fill them at random.
        raise UserError(f"The model in {folder} lacks weights, such as {missing[0]}. Use another.")
    return model.eval().requires_grad_(False)


def load_language_model(folder: Path, attention: str) -> Any:
    # GPT-Neo's attention is its own, and is chosen from no registry.
    own = check_language_model(folder, folder)["model_type"] == "gpt_neo"
    return load_frozen(transformers.AutoModelForCausalLM, folder, "eager" if own else attention)


def _configuration(folder: Path) -> Any:
    transformers.logging.set_verbosity_error()
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_vocabulary(folder: Path) -> tuple[Tokenizer, int, int]:
    """The tokenizer, the token that ends a text, and the most tokens that the model takes."""
    config = _configuration(folder)
    ends = config.eos_token_id
    end_token = ends[0] if isinstance(ends, list) else ends
    if end_token is None or end_token >= config.vocab_size:
        raise UserError(f"The config.json in {folder} has no valid eos_token_id. Add it.")
    return load_tokenizer(folder), end_token, config.max_position_embeddings


def layer_shapes(folder: Path) -> dict[str, torch.Size]:
    """Of each linear layer's weight, without loading it."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(_configuration(folder))
    return {name: weight.shape for name, weight, _ in linear_layers(model)}


def load_network(
    folder: Path, place: Placement, make_linear: MakeLinear, attention: str
) -> tuple[Network, Tensor, Tensor]:
    """The model in a folder, and the weight and bias of its output layer."""
    model = load_language_model(folder, attention)
    centre = model.get_output_embeddings().weight.mean(0)
    weight, bias = _output_layer(model.get_output_embeddings().weight, centre, place)
    for name, matrix, offset in linear_layers(model):
        linear = make_linear(name, place(matrix), None if offset is None else place(offset))
        model.set_submodule(name, linear)
    body = model.base_model
    for name, module in list(body.named_modules()):
        if isinstance(module, NewGELUActivation):
            body.set_submodule(name, nn.GELU(approximate="tanh"))
    # Buffers keep their type: rotary frequencies in bf16 would put late tokens out of phase.
    for parameter in body.to(place.device).parameters():
        parameter.data = place(parameter)
    reuse_freed_memory()
    tokenizer, end_token, _ = load_vocabulary(folder)
    return Network(body, model.config, tokenizer, end_token, centre.to(place.device)), weight, bias


def linear_layers(model: Any) -> Iterator[tuple[str, Tensor, Tensor | None]]:
    """The name, weight [out, in] and bias of each but the output layer."""
    for name in [
        name for name, _ in model.base_model.named_modules(prefix=model.base_model_prefix)
    ]:
        if isinstance(module := model.get_submodule(name), Conv1D):
            yield name, module.weight.T, module.bias
        elif isinstance(module, nn.Linear):
            yield name, module.weight, module.bias


def _output_layer(weight: Tensor, centre: Tensor, place: Placement) -> tuple[Tensor, Tensor]:
    """Centred and padded, neither of which changes a probability.

    GPT-2's logits sit near -100, where bf16 steps by 0.5. Centring brings them near zero.
    """
    words, width = weight.shape
    rows = words + -words % VOCABULARY_BLOCK
    padded = torch.zeros(rows, width, dtype=place.dtype)
    for source, target in zip(weight.split(4096), padded[:words].split(4096), strict=True):
        target.copy_(source - centre)
    bias = torch.zeros(rows)
    bias[words:] = -torch.inf
    return place(padded), place(bias)
