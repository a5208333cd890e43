"""An encoder's layers in 8 bits."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from engine.models.bert import LayerWeights
from engine.models.int8.attention import attend_within_texts
from engine.models.int8.linear import Linear, Multiply, Norm, teams_of
from engine.models.int8.vectors import bits


class Int8Layers:
    """These layers do what `bert.PlainLayers` do. A text's result depends on no other text."""

    def __init__(
        self, weights: Sequence[LayerWeights], states: Tensor, lengths: Sequence[int]
    ) -> None:
        """The matrices are rounded to suit what they meet in texts that begin as these `states`."""

        def calibrating(linear: Linear, x: np.ndarray, teams: np.ndarray) -> np.ndarray:
            linear.calibrate(x)
            y = linear.exactly(x, teams)
            linear.forget_exact()
            return y

        self._layers = list(map(_Layer, weights))
        self._run(states, lengths, False, calibrating)

    def __call__(self, states: Tensor, lengths: Sequence[int], only_firsts: bool = False) -> Tensor:
        return self._run(states, lengths, only_firsts, Linear.__call__)

    def _run(
        self, given: Tensor, lengths: Sequence[int], only_firsts: bool, multiply: Multiply
    ) -> Tensor:
        states, edges = given.numpy().copy(), np.array([0, *accumulate(lengths)], np.int64)
        teams = teams_of(np.zeros(len(states)))
        for layer in self._layers:
            is_cut = only_firsts and layer is self._layers[-1]
            gathered = layer.attend(multiply(layer.project, states, teams), edges, is_cut)
            if is_cut:
                states, gathered = states[edges[:-1]], gathered[edges[:-1]]
                teams = teams_of(np.zeros(len(states)))
            states = layer.attention_norm(states, multiply(layer.mix, gathered, teams))
            wide = multiply(layer.widen, states, teams)
            states = layer.output_norm(states, multiply(layer.narrow, wide, teams))
        return torch.from_numpy(states)


class _Layer:
    def __init__(self, weights: LayerWeights) -> None:
        self.project, self.mix, self.widen, self.narrow = (
            Linear([weight], bias, "gelu" if name == "widen" else "")
            for name, (weight, bias) in weights.matrices.items()
        )
        self.attention_norm, self.output_norm = (
            Norm(weight.numpy(), bias.numpy(), float(weights.epsilon), True)
            for weight, bias in weights.norms
        )
        self._heads, self._scale = weights.heads, weights.scale
        distances = weights.distances
        self._distances = bits(torch.empty(0, 0, 0, 0) if distances is None else distances)

    def attend(self, projected: np.ndarray, edges: np.ndarray, only_firsts: bool) -> np.ndarray:
        """Return what each token gathers from its own text. `edges` are where the texts begin."""
        count = len(projected)
        projected = projected.reshape(count, 3, self._heads, -1)
        gathered = np.empty((count, *projected.shape[2:]), np.float32)
        most = 1 if only_firsts else count
        attend_within_texts(projected, edges, self._distances, self._scale, most, gathered)
        return gathered.reshape(count, -1)
