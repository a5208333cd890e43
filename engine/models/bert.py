"""What the two encoders, MiniLM and DeBERTa, have in common: their weights and their layers.

Their weights are read straight from safetensors, since importing transformers takes longer than
loading both. A batch's texts are laid end to end, so that no matrix product is spent on padding.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from engine.core.errors import UserError
from engine.models import hub
from engine.models.network import Placement

_ROUND = 32  # oneDNN compiles a kernel for each number of rows that it meets.

Linear = Callable[[Tensor], Tensor]
# Makes a linear layer from its name (such as "11.widen"), weight [out, in] and bias, in fp32.
MakeLinear = Callable[[str, Tensor, Tensor], Linear]


class Checkpoint:
    """It gives a model's configuration, and its weights by their names in transformers."""

    def __init__(self, folder: Path) -> None:
        self.config = hub.read_json(folder / hub.CONFIG)
        try:
            self.tensors = load_file(folder / hub.WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise UserError(
                f"Cannot load the model in {folder}: {error}. Delete it from the Hugging Face "
                "cache, and it will be downloaded again."
            ) from error

    def weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        """Return those of a linear layer or a norm, in fp32."""
        return self.tensors[f"{name}.weight"].float(), self.tensors[f"{name}.bias"].float()

    def norm(self, name: str, place: Placement) -> Callable[[Tensor], Tensor]:
        weight, bias = map(place, self.weight_and_bias(name))
        return partial(
            functional.layer_norm,
            normalized_shape=weight.shape,
            weight=weight,
            bias=bias,
            eps=self.config["layer_norm_eps"],
        )


class Packing:
    """These indices lead from a padded batch to its real tokens in one row, and back."""

    def __init__(self, mask: Tensor, device: torch.device) -> None:
        collect = mask.flatten().nonzero()[:, 0]
        self.collect = functional.pad(collect, (0, -len(collect) % _ROUND)).to(device)
        self.spread = (mask.flatten().cumsum(0).view_as(mask) - 1).to(device)
        self.padding = torch.where(mask, 0.0, -torch.inf)[:, None].to(device)  # [text, 1, time]


class Layer:
    """This is one layer of BERT, which works on packed tokens [token, width]."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        prefix: str,
        projections: tuple[str, str, str],
        place: Placement,
        make_linear: MakeLinear,
    ) -> None:
        """`prefix` ends in the layer's number. `projections` give queries, keys and values."""
        number = prefix.rpartition(".")[2]

        def linear(name: str, *modules: str) -> Linear:
            parts = [checkpoint.weight_and_bias(f"{prefix}.{module}") for module in modules]
            weight, bias = map(torch.cat, zip(*parts, strict=True)) if parts[1:] else parts[0]
            return make_linear(f"{number}.{name}", weight, bias)

        self._heads = checkpoint.config["num_attention_heads"]
        self._scale = (checkpoint.config["hidden_size"] / self._heads) ** -0.5
        # Attention multiplies in bf16 if the model does. In fp16 its scores could overflow.
        self._dtype = torch.bfloat16 if place.dtype == torch.bfloat16 else torch.float32
        self._project = linear("project", *(f"attention.self.{name}" for name in projections))
        self._mix = linear("mix", "attention.output.dense")
        self._widen = linear("widen", "intermediate.dense")
        self._narrow = linear("narrow", "output.dense")
        self._attention_norm = checkpoint.norm(f"{prefix}.attention.output.LayerNorm", place)
        self._output_norm = checkpoint.norm(f"{prefix}.output.LayerNorm", place)

    def __call__(self, states: Tensor, packing: Packing) -> Tensor:
        return self.finish(states, self.attend(states, packing))

    def attend(self, states: Tensor, packing: Packing) -> Tensor:
        """Return what each token gathers from its own text."""
        rows = self._project(states).index_select(0, packing.spread.flatten())
        rows = rows.view(*packing.spread.shape, 3, self._heads, -1).permute(2, 3, 0, 1, 4)
        query, key, value = rows.contiguous().to(self._dtype)  # Each is [head, text, time, width].
        # For texts as short as these, plain products are quicker than torch's fused attention.
        scores = torch.add(packing.padding, self._scores(query, key), alpha=self._scale)
        mixed = (scores.softmax(-1).to(self._dtype) @ value).to(states.dtype).permute(1, 2, 0, 3)
        return mixed.reshape(-1, states.shape[1]).index_select(0, packing.collect)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        return (query @ key.mT).float()

    def finish(self, states: Tensor, gathered: Tensor) -> Tensor:
        """Do what follows attention, in which no token depends on another."""
        states = self._attention_norm(states + self._mix(gathered))
        return self._output_norm(states + self._narrow(functional.gelu(self._widen(states))))
