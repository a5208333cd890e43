"""A frozen base model with one trainable LoRA adapter."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from engine.models.adapters import Adapter
from engine.models.memory import fitting
from engine.models.network import Placement, load_network

_LOSS_CHUNK = 128  # Tokens whose logits exist at one time.


class _LoraProduct(torch.autograd.Function):
    """This computes x·Wᵀ + (x·Aᵀ)·Bᵀ, and takes no gradient for W."""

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
    def __init__(self, weight: Tensor, bias: Tensor | None, rank: int, place: Placement) -> None:
        super().__init__()
        self.matrix, self.transpose = place.matrix(weight, bias), place.matrix(weight.T)
        # Plain tensors, so that they stay in fp32 when the model is cast.
        self.down = torch.zeros(rank, weight.shape[1], device=place.device, requires_grad=True)
        self.up = torch.zeros(weight.shape[0], rank, device=place.device, requires_grad=True)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = _LoraProduct.apply(x.flatten(0, -2), self.down, self.up, self)  # type: ignore[no-untyped-call]
        return y.unflatten(0, x.shape[:-1])


def _earlier_tokens(windows: Tensor) -> Tensor:
    """Return [position, token]: the distinct earlier tokens of each position's window.

    Repeats, later tokens and the one that should come next are -1.
    """
    inputs, targets = windows[:, :-1], windows[:, 1:]
    is_first = ~(inputs[:, :, None] == inputs[:, None]).tril(-1).any(-1)
    counts = (is_first[:, None] & (inputs[:, None] != targets[:, :, None])).tril()
    return inputs[:, None].where(counts, -1).flatten(0, 1)


def _add_unlikelihood(probabilities: Tensor, earlier: Tensor, weight: float) -> None:
    """Add to the probabilities the logits' gradient of -weight × Σ log(1 - p) over those tokens."""
    rows, columns = (earlier >= 0).nonzero(as_tuple=True)
    places = (rows, earlier[rows, columns])
    chances = probabilities[places].float()
    odds = weight * chances / (1 - chances).clamp_min(1e-3)
    totals = odds.new_zeros(len(earlier)).index_add_(0, rows, odds)
    probabilities *= (1 - totals[:, None]).to(probabilities.dtype)
    probabilities[places] = (chances * (1 - totals[rows]) + odds).to(probabilities.dtype)


class Learner:
    """A learner is a frozen base model with one LoRA adapter that can be trained."""

    @fitting()
    def __init__(self, folder: Path, place: Placement, rank: int) -> None:
        self.place = place
        self._layers: dict[str, _LoraLinear] = {}

        def make_linear(name: str, weight: Tensor, bias: Tensor | None) -> nn.Module:
            self._layers[name] = _LoraLinear(weight, bias, rank, place)
            return self._layers[name]

        # On a CPU, the fused attention's backward pass is several times slower than plain products.
        attention = "eager" if place.device.type == "cpu" else "sdpa"
        self.network, weight, bias = load_network(folder, place, make_linear, attention)
        self._head, self._head_transpose = place.matrix(weight, bias), place.matrix(weight.T)
        # Buffers keep their type: rotary frequencies in bf16 would put late tokens out of phase.
        for parameter in self.network.body.parameters():
            parameter.data = place(parameter)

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

    @fitting()
    def loss(
        self,
        windows: Tensor,
        inputs: Tensor | None = None,
        unlikelihood: float = 0,
        counted: Tensor | None = None,
    ) -> float:
        """Return the mean next-token loss of windows [count, length + 1].

        The model reads the windows themselves, or `inputs` in their place. Unless gradients are
        switched off, the loss's gradient is added to the adapter's, and so is that of the
        unlikelihood of each window's earlier tokens, at the given weight. `counted` [count, length]
        marks the only tokens whose loss counts.
        """
        windows = windows.to(self.place.device)
        hidden = self._states(windows[:, :-1] if inputs is None else inputs)  # [token, width]
        targets = windows[:, 1:].flatten()
        earlier = _earlier_tokens(windows) if unlikelihood else None
        if counted is not None:
            chosen = counted.flatten().to(self.place.device)
            hidden, targets = hidden[chosen], targets[chosen]
        losses, grads = [], []
        for part in (slice(at, at + _LOSS_CHUNK) for at in range(0, len(targets), _LOSS_CHUNK)):
            probabilities = self._head(hidden.detach()[part]).softmax(-1)
            # Indexing, since gather and scatter copy a whole bf16 tensor to fp32 and back.
            places = (torch.arange(len(probabilities), device=targets.device), targets[part])
            losses.append(-probabilities[places].float().clamp_min(1e-30).log())
            if hidden.requires_grad:
                if earlier is not None:
                    _add_unlikelihood(probabilities, earlier[part], unlikelihood)
                probabilities[places] -= 1
                grads.append(self._head_transpose(probabilities))
        if hidden.requires_grad:
            hidden.backward(torch.cat(grads) / len(targets))
        return float(torch.cat(losses).mean())

    def _states(self, inputs: Tensor) -> Tensor:
        return self.network.body(inputs, use_cache=False).last_hidden_state.flatten(0, 1)

    @torch.no_grad()
    def sampled_inputs(self, windows: Tensor, share: float, seed: int) -> Tensor:
        """Return the windows' inputs, with a share replaced by the model's draws.

        This is scheduled sampling, in two passes.
        """
        generator, inputs = torch.Generator().manual_seed(seed), windows[:, :-1].clone()
        chosen = torch.rand(inputs.shape, generator=generator) < share
        chosen[:, 0] = False
        if len(places := chosen.flatten().nonzero()[:, 0]):
            before = self._states(inputs.to(self.place.device))[places - 1]
            probabilities = self._head(before).float().softmax(-1).cpu()
            inputs[chosen] = probabilities.multinomial(1, generator=generator)[:, 0]
        return inputs.to(self.place.device)

    @torch.no_grad()
    def continuations(
        self, prompt: list[int], count: int, length: int, temperature: float, seed: int
    ) -> list[list[int]]:
        """Draw `count` continuations of `length` tokens, under the present adapter."""
        generator, device = torch.Generator().manual_seed(seed), self.place.device
        output = self.network.body(torch.tensor([prompt], device=device), use_cache=True)
        cache, drawn = output.past_key_values, []
        cache.batch_repeat_interleave(count)
        for _ in range(length):
            logits = self._head(output.last_hidden_state[:, -1]).float().expand(count, -1)
            drawn.append(
                (logits / temperature).softmax(-1).cpu().multinomial(1, generator=generator)
            )
            output = self.network.body(drawn[-1].to(device), cache=cache, use_cache=True)
        return torch.cat(drawn, 1).tolist()

    @torch.no_grad()
    def perplexity(self, windows: Tensor) -> float:
        """Return the perplexity of windows [count, length + 1] under the present adapter."""
        total = sum(self.loss(batch) * len(batch) for batch in windows.split(8))
        return math.exp(total / len(windows))
