"""A frozen base model with one trainable LoRA adapter."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from engine.model.adapter import Adapter
from engine.model.kernels import Matrix
from engine.model.network import Placement, load_network

_LOSS_CHUNK = 128  # Tokens whose logits exist at one time.


class _LoraProduct(torch.autograd.Function):
    """x·Wᵀ + (x·Aᵀ)·Bᵀ, with no gradient for W."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, down: Tensor, up: Tensor, layer: "_LoraLinear") -> Tensor:
        down, up = down.to(x.dtype), up.to(x.dtype)
        low = x @ down.T
        ctx.save_for_backward(x, low, down, up)
        ctx.layer = layer
        return layer.matrix(x).addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, low, down, up = ctx.saved_tensors
        grad = grad.contiguous()
        grad_low = grad @ up
        grad_x = ctx.layer.transpose(grad).addmm_(grad_low, down)
        return grad_x, (grad_low.T @ x).float(), (low.T @ grad).T.float(), None


class _LoraLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, rank: int) -> None:
        super().__init__()
        self.matrix, self.transpose = Matrix(weight, bias), Matrix(weight.T)
        # Plain tensors, so that they stay in fp32 when the model is cast.
        self.down = torch.zeros(rank, weight.shape[1], device=weight.device, requires_grad=True)
        self.up = torch.zeros(weight.shape[0], rank, device=weight.device, requires_grad=True)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = _LoraProduct.apply(x.flatten(0, -2), self.down, self.up, self)  # type: ignore[no-untyped-call]
        return y.unflatten(0, x.shape[:-1])


class Learner:
    def __init__(self, folder: Path, place: Placement, rank: int) -> None:
        self.place = place
        self._layers: dict[str, _LoraLinear] = {}

        def make_linear(name: str, weight: Tensor, bias: Tensor | None) -> nn.Module:
            self._layers[name] = _LoraLinear(weight, bias, rank)
            return self._layers[name]

        # On a CPU, the fused attention's backward pass is several times slower than plain products.
        attention = "eager" if place.device.type == "cpu" else "sdpa"
        self.network, weight, bias = load_network(folder, place, make_linear, attention)
        self._head, self._head_transpose = Matrix(weight, bias), Matrix(weight.T)

    @property
    def adapter(self) -> Adapter:
        return {name: (layer.down, layer.up) for name, layer in self._layers.items()}

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for pair in self.adapter.values() for tensor in pair]

    @torch.no_grad()
    def reset(self, seed: int) -> None:
        """Start a new adapter, which as yet changes nothing."""
        generator = torch.Generator().manual_seed(seed)
        for down, up in self.adapter.values():
            bound = 1 / math.sqrt(down.shape[1])
            down.copy_(torch.empty(down.shape).uniform_(-bound, bound, generator=generator))
            up.zero_()

    @torch.no_grad()
    def load(self, adapter: Adapter) -> None:
        for name, (down, up) in self.adapter.items():
            down.copy_(adapter[name][0])
            up.copy_(adapter[name][1])

    def loss(self, windows: Tensor) -> float:
        """The mean next-token loss of windows [count, length + 1].

        Unless gradients are switched off, its gradient is added to the adapter's.
        """
        windows = windows.to(self.place.device)
        hidden = self.network.body(windows[:, :-1], use_cache=False).last_hidden_state.flatten(0, 1)
        targets = windows[:, 1:].flatten()
        losses, grads = [], []
        for states, wanted in zip(
            hidden.detach().split(_LOSS_CHUNK), targets.split(_LOSS_CHUNK), strict=True
        ):
            probabilities = self._head(states).softmax(-1)
            # Indexing, since gather and scatter copy a whole bf16 tensor to fp32 and back.
            places = (torch.arange(len(wanted), device=wanted.device), wanted)
            right = probabilities[places]
            losses.append(-right.float().clamp_min(1e-30).log())
            if hidden.requires_grad:
                grads.append(self._head_transpose(probabilities.index_put_(places, right - 1)))
        if hidden.requires_grad:
            hidden.backward(torch.cat(grads) / len(targets))
        return float(torch.cat(losses).mean())

    @torch.no_grad()
    def perplexity(self, windows: Tensor) -> float:
        total = sum(self.loss(batch) * len(batch) for batch in windows.split(8))
        return math.exp(total / len(windows))
