"""What changes a model's distribution before a decoder sees it: neighbours and penalties."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import torch
from torch import Tensor

from engine.decoding.neighbours import Datastore
from engine.decoding.settings import Settings


class Reshaper:
    def __init__(self, settings: Settings, centre: Tensor, stores: Mapping[int, Datastore]) -> None:
        """`centre` was taken from the output layer's rows. `stores` are by lane."""
        self._settings, self._centre, self.stores = settings, centre, stores

    def __call__(
        self, logits: Tensor, hidden: Tensor, lanes: Sequence[int], texts: Sequence[Sequence[int]]
    ) -> Tensor:
        """A row's text is all its tokens so far, the stem's too.

        As in transformers, penalties act on the model's own logits, whose sign and size matter
        to them, and in beam search on log-probabilities.
        """
        settings = self._settings
        scores = logits.log_softmax(-1, dtype=torch.float32)
        if settings.knn:
            start = 0
            for lane, members in groupby(lanes):
                rows = slice(start, start := start + len(list(members)))
                if store := self.stores.get(lane):
                    scores[rows] = store.mixed(scores[rows], hidden[rows], settings.knn)
        if penalty := settings.repetition_penalty:
            if settings.decoder != "beam":
                scores += (logits.float().logsumexp(-1) + hidden.float() @ self._centre)[:, None]
            places = _places([set(text) for text in texts])
            seen = scores[places]
            scores[places] = torch.where(seen < 0, seen * penalty, seen / penalty)
        if size := settings.no_repeat:
            scores[_places([_repeating(text, size) for text in texts])] = -torch.inf
        return scores


def _repeating(text: Sequence[int], size: int) -> set[int]:
    """The tokens that would complete an n-gram which the text has already."""
    tail = text[len(text) - size + 1 :]
    ends = range(size - 1, len(text))
    return {text[end] for end in ends if text[end - size + 1 : end] == tail}


def _places(tokens: Sequence[set[int]]) -> tuple[Tensor, ...]:
    pairs = [(row, token) for row, own in enumerate(tokens) for token in own]
    return torch.tensor(pairs, dtype=torch.long).view(-1, 2).unbind(1)
