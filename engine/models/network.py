"""Choosing a device and a precision, and loading a transformers model onto them.

transformers is imported only where it is used. It takes seconds, and the encoders do without it.
"""

import math
import platform
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor, nn

from engine.core.errors import Option, Remedy, UserError
from engine.core.progress import Notice, Notify, ignore
from engine.models.hub import CONFIG, GENERATION_CONFIG, check_language_model, read_json
from engine.models.kernels import Matrix, cpu_has_bf16, cpu_has_int8
from engine.models.memory import reuse_freed_memory
from engine.models.tokens import load_tokenizer

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_TORCH_BUILDS, _WINDOWS_CUDA = "https://pytorch.org/get-started/locally/", "cu130"
VOCABULARY_BLOCK = 128  # The output layer is padded to a multiple of this.

# Makes the stand-in for a linear layer from its name, weight [out, in] and bias, in fp32.
MakeLinear = Callable[[str, Tensor, Tensor | None], nn.Module]


@dataclass(frozen=True)
class Placement:
    """A placement says on which device a model runs, and in what precision."""

    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # Whether a model that suits it multiplies in 8 bits, and not in `dtype`.
    graphs: bool = False  # Whether steps have fixed shapes, and are replayed as CUDA graphs.

    def __call__(self, tensor: Tensor) -> Tensor:
        """Move a tensor to this device and precision."""
        return tensor.detach().to(self.device, self.dtype)

    @property
    def rounds(self) -> bool:
        """Whether it is less precise than fp32."""
        return self.int8 or self.dtype != torch.float32

    def matrix(self, weight: Tensor, bias: Tensor | None = None) -> Matrix:
        """Place a weight [out, in] and its bias here, ready to multiply by."""
        return Matrix(self(weight), None if bias is None else self(bias))

    def __str__(self) -> str:
        precision = next(name for name, dtype in DTYPES.items() if dtype == self.dtype)
        if self.int8:
            precision = "int8"
        if self.graphs:
            precision += "+graphs"
        return f"{self.device.type} {precision}"


def choose_placement(device: str, precision: str, notify: Notify) -> Placement:
    """Choose a device and a precision, taking the fastest for either that is "auto".

    `device` is auto, cpu, mps, cuda or cuda:N. `precision` is auto, fp32, bf16 or fp16.
    """
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    is_free = device == "auto"
    if is_free:
        device = next(kind for kind, present in available.items() if present)
        if device == "cpu" and (fix := _nvidia_fix()):
            notify(Notice(f"Using the CPU. {fix}"))
    chosen = torch.device(device)
    if not available[chosen.type]:
        fix = _nvidia_fix() if chosen.type == "cuda" else None
        if fix:
            raise UserError(f"torch finds no {device} device. {fix}")
        raise UserError(
            f"torch finds no {device} device.", Remedy("Leave out {}.", Option("device"))
        )
    if chosen.type == "cuda" and (chosen.index or 0) >= (count := torch.cuda.device_count()):
        raise UserError(f"There is no {device}. The cards are cuda:0 to cuda:{count - 1}.")
    if chosen.type == "cuda":
        if fault := _card_fault(chosen):
            if not is_free:
                raise UserError(fault, Remedy("Or use {}.", Option("device", "cpu")))
            notify(Notice(f"Using the CPU. {fault}"))
            return choose_placement("cpu", precision, notify)
        # Recent cards prefer cuDNN's attention, which plans anew for each shape, and our shapes
        # change at nearly every step.
        torch.backends.cuda.enable_cudnn_sdp(False)
    int8 = precision == "auto" and chosen.type == "cpu" and cpu_has_int8()
    return Placement(chosen, DTYPES.get(precision) or _fastest_dtype(chosen), int8)


def tuning_precision(device: str) -> str:
    """Name the precision to tune in. It is never fp16, in which small gradients vanish."""
    return "bf16" if choose_placement(device, "auto", ignore).dtype == torch.bfloat16 else "fp32"


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        if generation == 7:  # Volta and Turing. Before them, fp16 is slow.
            return torch.float16
        return torch.bfloat16 if generation > 7 else torch.float32
    return torch.bfloat16 if device.type == "cpu" and cpu_has_bf16() else torch.float32


@cache
def _card_fault(device: torch.device) -> str | None:
    """Say why a card cannot be used, if so. torch also lists cards that it has no kernels for."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of the same, at length.
            square = torch.ones(8, 8, device=device)
            float((square @ square).sum())
    except RuntimeError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        if "no kernel image" in reason:
            return f"This build of torch has no kernels for the card. {_other_build()}"
        return f"The card failed a simple test ({reason}). Close other programs that use it."
    return None


def _other_build() -> str:
    return f"Install a CUDA build that suits it in this environment, as {_TORCH_BUILDS} shows."


def _nvidia_fix() -> str | None:
    """Say what to do if there is an NVIDIA card, given that torch cannot use it."""
    if not (tool := shutil.which("nvidia-smi")):
        return None
    try:
        listing = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if "GPU" not in listing:
        return None
    if torch.version.cuda is None:
        cause = "There is an NVIDIA card, but this torch was built without CUDA."
        if platform.system() != "Windows":
            return f"{cause} {_other_build()}"
        # The torch that pip chooses on Windows is always for the CPU.
        wanted = f"torch=={torch.__version__.partition('+')[0]}+{_WINDOWS_CUDA}"
        index = f"https://download.pytorch.org/whl/{_WINDOWS_CUDA}"
        command = [sys.executable, "-m", "pip", "install", wanted, "--index-url", index]
        return f"{cause} This installs a CUDA build: {subprocess.list2cmdline(command)}"
    return (
        f"There is an NVIDIA card, but torch cannot use it. Update the NVIDIA driver to one for "
        f"CUDA {torch.version.cuda}, and check that CUDA_VISIBLE_DEVICES does not hide the card."
    )


@dataclass(frozen=True)
class Network:
    """A network is a loaded language model without its output layer."""

    body: nn.Module  # Token ids to final hidden states.
    config: Any
    tokenizer: Tokenizer
    end_tokens: tuple[int, ...]
    centre: Tensor  # What was taken from every row of the output layer, in fp32.


def load_frozen(auto_class: Any, folder: Path, attention: str | None) -> Any:
    """Load a model for inference, from safetensors alone and running no code that came with it."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, loaded = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,  # Or it may fetch code from the Hub, if `kernels` is installed.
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
    """Load a causal language model of a supported architecture, in fp32 on the CPU."""
    import transformers

    # GPT-Neo's attention is its own, and is chosen from no registry.
    if check_language_model(folder, folder)["model_type"] == "gpt_neo":
        attention = "eager"
    return load_frozen(transformers.AutoModelForCausalLM, folder, attention)


def _configuration(folder: Path) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def end_tokens(folder: Path) -> tuple[int, ...]:
    """Return every token that ends a model's text. The first is the one that tuning teaches."""
    config = read_json(folder / CONFIG)
    given, size = [config.get("eos_token_id")], config.get("vocab_size", math.inf)
    if (folder / GENERATION_CONFIG).is_file():
        given.append(read_json(folder / GENERATION_CONFIG).get("eos_token_id"))
    named = [token for ids in given for token in (ids if isinstance(ids, list) else [ids])]
    valid = [token for token in named if isinstance(token, int) and 0 <= token < size]
    if not valid:
        raise UserError(f"The config.json in {folder} has no valid eos_token_id. Add it.")
    return tuple(dict.fromkeys(valid))


def load_vocabulary(folder: Path) -> tuple[Tokenizer, int, int]:
    """Return the tokenizer, the token to end a text with, and the most tokens that fit."""
    longest = _configuration(folder).max_position_embeddings
    return load_tokenizer(folder), end_tokens(folder)[0], longest


def layer_shapes(folder: Path) -> dict[str, torch.Size]:
    """Return the shape [out, in] of each linear layer's weight, without loading any."""
    import transformers

    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(_configuration(folder))
    return {name: weight.shape for name, weight, _ in linear_layers(model)}


def load_network(
    folder: Path, place: Placement, make_linear: MakeLinear, attention: str
) -> tuple[Network, Tensor, Tensor]:
    """Load a model, with `make_linear`'s stand-in for each linear layer.

    The weight and bias of its output layer are returned beside it, in fp32.
    """
    from transformers.activations import NewGELUActivation

    model = load_language_model(folder, attention)
    weight, bias, centre = output_layer(model.get_output_embeddings().weight)
    for name, matrix, offset in linear_layers(model):
        model.set_submodule(name, make_linear(name, matrix, offset))
    body = model.base_model
    # oneDNN's exact GELU takes a quarter of the time, and is within 0.0005 of the other.
    form = "none" if place.device.type == "cpu" and place.rounds else "tanh"
    for name, module in list(body.named_modules()):
        if isinstance(module, NewGELUActivation):
            body.set_submodule(name, nn.GELU(form))
    reuse_freed_memory()
    tokenizer, ends = load_tokenizer(folder), end_tokens(folder)
    body, centre = body.to(place.device), centre.to(place.device)
    return Network(body, model.config, tokenizer, ends, centre), weight, bias


def linear_layers(model: Any) -> Iterator[tuple[str, Tensor, Tensor | None]]:
    """Yield the name, weight [out, in] and bias of each linear layer but the output layer."""
    from transformers.pytorch_utils import Conv1D

    for name in [
        name for name, _ in model.base_model.named_modules(prefix=model.base_model_prefix)
    ]:
        if isinstance(module := model.get_submodule(name), Conv1D):
            yield name, module.weight.T, module.bias
        elif isinstance(module, nn.Linear):
            yield name, module.weight, module.bias


def output_layer(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the output layer's weight and bias, centred and padded, and the centre.

    Neither changes a probability. GPT-2's logits sit near -100, where bf16 steps by 0.5, and
    centring brings them near zero.
    """
    words, width = weight.shape
    rows = words + -words % VOCABULARY_BLOCK
    padded, bias = torch.empty(rows, width), torch.zeros(rows)
    centre = padded[:words].copy_(weight).mean(0)
    padded[:words] -= centre
    padded[words:], bias[words:] = 0, -torch.inf
    return padded, bias, centre
