"""What changes a model's distribution before a decoder sees it: neighbours and penalties."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from engine.core.paths import replacing
from engine.core.population import Population, texts_of
from engine.core.progress import Notify, Progress
from engine.core.settings import Settings
from engine.models.shared_model import SharedModel
from engine.models.tokens import opening

MAX_TOKENS = 50_000  # A datastore holds this many tokens of a replicate's share.
NEIGHBOURS, SHARPNESS = 64, 20.0  # A neighbour weighs exp(SHARPNESS × its cosine).
_WINDOW, _BEFORE, _AFTER = 128, 14, 5


class Datastore:
    """A datastore holds a model's states over a corpus, each with the token that came next."""

    def __init__(self, states: Tensor, tokens: Tensor, model: SharedModel) -> None:
        """Each of the final `states` [token, width] was followed by that one of `tokens`."""
        states, self._tokenizer = states.to(model.place.device).float(), model.tokenizer
        # A few of a state's dimensions are huge, and would otherwise decide every distance.
        self._spread, self._mean = torch.std_mean(states, 0)
        self._tokens = tokens.to(model.place.device)
        self._cosines = model.place.matrix(self._unit(states))

    def _unit(self, states: Tensor) -> Tensor:
        return torch.nn.functional.normalize((states - self._mean) / self._spread.clamp_min(1e-6))

    def nearest(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return the weights and places [row, neighbour] of the closest contexts, best first."""
        cosines = self._cosines(self._unit(hidden.float())).float()
        best, places = cosines.topk(min(NEIGHBOURS, cosines.shape[1]))
        return (SHARPNESS * best).softmax(-1), places

    def mixed(self, logs: Tensor, hidden: Tensor, share: float) -> Tensor:
        """Return log-probabilities in which `share` has gone to the neighbours' next tokens."""
        weights, places = self.nearest(hidden)
        return (
            (logs.exp() * (1 - share)).scatter_add_(1, self._tokens[places], share * weights).log()
        )

    def backing(self, hidden: Tensor, token: int) -> tuple[float, tuple[str, str, str]] | None:
        """Return the neighbours' vote for a token, and the closest passage that has it next.

        The passage is in three parts: the text before the token, the token, and the text after it.
        """
        weights, places = (part[0] for part in self.nearest(hidden[None]))
        if not (voted := self._tokens[places] == token).any():
            return None
        at = int(places[voted][0])
        spans = ((max(0, at - _BEFORE), at), (at, at + 1), (at + 1, at + 1 + _AFTER))
        before, word, after = (self._tokenizer.decode(self._tokens[a:b].tolist()) for a, b in spans)
        return float(weights[voted].sum()), (before, word, after)


def datastore(
    model: SharedModel, lane: int, population: Population, replicate: int, notify: Notify
) -> Datastore:
    """Load a replicate's datastore, which is made on first use and kept with the corpus."""
    share = texts_of(population).shares[replicate]
    assert population.corpus_folder
    path = population.corpus_folder / f"neighbours-{replicate}.safetensors"
    with suppress(OSError, SafetensorError):
        return Datastore(**load_file(path), model=model)
    task = f"Reading the corpus of {population.card.label}, share {replicate + 1}"
    states, tokens = read_windows(model, lane, windows_of(model, share), task, notify)
    states = states.bfloat16()
    with suppress(OSError, SafetensorError), replacing(path) as draft:  # Or it is made again.
        draft.write_bytes(save({"states": states, "tokens": tokens}))
    return Datastore(states, tokens, model)


def windows_of(model: SharedModel, texts: Sequence[str]) -> list[list[int]]:
    """Cut texts into windows of tokens. They overlap by one, so that every token is predicted."""
    encoded = (model.tokenizer.encode(text, add_special_tokens=False).ids for text in texts)
    ids = list(chain.from_iterable([*text, model.end_tokens[0]] for text in encoded))[
        : MAX_TOKENS + 1
    ]
    size = min(_WINDOW, model.config.max_position_embeddings - 2)
    return [ids[at : at + size + 1] for at in range(0, len(ids) - 1, size)]


def read_windows(
    model: SharedModel, lane: int, windows: Sequence[list[int]], task: str, notify: Notify
) -> tuple[Tensor, Tensor]:
    """Return the state before each token but a window's first, and those tokens."""
    lead, states, done = opening(model.tokenizer), [], 0
    total = sum(len(window) - 1 for window in windows)
    for window in windows:
        states.append(model.read(lane, [*lead, *window[:-1]])[len(lead) :].cpu())
        done += len(window) - 1
        notify(Progress(task, done, total, "tokens", stage="loading"))
    return torch.cat(states), torch.tensor([token for window in windows for token in window[1:]])


class Reshaper:
    """A reshaper applies a turn's neighbours and penalties to the model's logits."""

    def __init__(self, settings: Settings, centre: Tensor, stores: Mapping[int, Datastore]) -> None:
        """`centre` was taken from the output layer's rows. `stores` are by lane."""
        self._settings, self._centre, self.stores = settings, centre, stores

    def __call__(
        self, logits: Tensor, hidden: Tensor, lanes: Sequence[int], texts: Sequence[Sequence[int]]
    ) -> Tensor:
        """Return the scores [row, token] to decode from. A row's text includes its stem's tokens.

        As in transformers, penalties act on the model's raw logits, whose sign and size matter to
        them, and in beam search on log-probabilities.
        """
        settings = self._settings
        scores = logits.log_softmax(-1, dtype=torch.float32)  # [row, token]
        if settings.knn:
            start = 0
            for lane, members in groupby(lanes):
                rows = slice(start, start + len(list(members)))
                start = rows.stop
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
    """Return the tokens that would complete an n-gram which the text has already."""
    tail = text[len(text) - size + 1 :]
    ends = range(size - 1, len(text))
    return {text[end] for end in ends if text[end - size + 1 : end] == tail}


def _places(tokens: Sequence[set[int]]) -> tuple[Tensor, ...]:
    """Return the rows and the columns that index each row's set of tokens."""
    pairs = [(row, token) for row, chosen in enumerate(tokens) for token in chosen]
    return torch.tensor(pairs, dtype=torch.long).view(-1, 2).unbind(1)
