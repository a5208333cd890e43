"""Running an encoder on many texts, in batches that fit its device."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from engine.model.memory import shrunk

_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 2**15


def in_batches(
    ids: Sequence[list[int]],
    run: Callable[[Tensor, Tensor], Tensor],
    pad: int | None,
    device: torch.device,
) -> Tensor:
    """What `run` makes of tokens and their mask [text, time], a row a text, on the CPU.

    Both are given on the CPU. Texts of like length go together, or with no `pad`, one at a time.
    """
    order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
    budget = _CPU_TOKENS if device.type == "cpu" else _ACCELERATOR_TOKENS
    found, done = [], 0
    while done < len(ids):
        width = len(ids[order[done]])
        size = 1 if pad is None else max(1, budget // max(1, width))
        texts = [ids[row] for row in order[done : done + size]]
        tokens = torch.tensor([text + [pad or 0] * (width - len(text)) for text in texts])
        mask = torch.arange(width) < torch.tensor(list(map(len, texts)))[:, None]
        try:
            found.append(run(tokens, mask))
            done += len(texts)
            continue
        except torch.OutOfMemoryError:
            pass  # Its traceback holds the memory until this block is left.
        budget = width * shrunk(len(texts))
    return torch.cat(found).cpu()[torch.tensor(order).argsort()]
