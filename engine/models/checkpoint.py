"""A model's weights, read straight from safetensors.

Importing transformers takes longer than loading a small model does. The files are mapped, so only
the parts that are used are read.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from engine.core.errors import UserError
from engine.models import hub


class Checkpoint:
    """A checkpoint gives a model's configuration, and its weights by their names."""

    def __init__(self, folder: Path, optional_prefix: str = "") -> None:
        """Some files begin their names with `optional_prefix`. It is taken off."""
        self.config, self._folder = hub.read_json(folder / hub.CONFIG), folder
        self.tensors: dict[str, Tensor] = {}
        try:
            for file in set(hub.weight_files(folder)) - {hub.INDEX}:
                for name, tensor in load_file(folder / file).items():
                    self.tensors[name.removeprefix(optional_prefix)] = tensor
        except (OSError, SafetensorError) as error:
            raise UserError(
                f"Cannot load the model in {folder}: {error}. Delete it from the Hugging Face "
                "cache, and it will be downloaded again."
            ) from error

    def tensor(self, name: str) -> Tensor:
        """Return a tensor in the precision in which it is stored."""
        if name not in self.tensors:
            raise UserError(
                f"The model in {self._folder} lacks weights, such as {name}. Use another."
            )
        return self.tensors[name]

    def bias(self, module: str, size: int) -> Tensor:
        """Return a module's bias in fp32, or zeros if it has none."""
        bias = self.tensors.get(f"{module}.bias")
        return torch.zeros(size) if bias is None else bias.float()

    def weight_and_bias(self, module: str) -> tuple[Tensor, Tensor]:
        """Return those of a linear layer or a norm, in fp32."""
        weight = self.tensor(f"{module}.weight").float()
        return weight, self.bias(module, len(weight))
