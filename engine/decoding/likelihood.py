"""The log-probability of given continuations under one replicate."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from tokenizers import Tokenizer
from torch import Tensor

from engine.errors import UserError
from engine.model.attention import Pool
from engine.model.shared import Row, SharedModel, text_rows
from engine.model.tokens import decode_on, encode_on


@torch.inference_mode()
def likelihoods(model: SharedModel, lane: int, stem: str, options: Sequence[str]) -> Tensor:
    """Of each option as whole words after the stem, and of no two at once.

    "just" does not count "justice", and beside "good enough", "good" is any other "good".
    """
    lead = model.tokenizer.encode(stem).ids
    tails = [encode_on(model.tokenizer, _joined(option)) for option in options]
    longest, limit = max(map(len, tails)), model.config.max_position_embeddings
    if len(lead) + longest > limit:
        raise UserError(f"The stem and an option pass the model's {limit:,} tokens. Shorten them.")
    pool = Pool(model.config, model.place, len(lead) + longest)
    read = text_rows(lane, lead, pool)
    after_stem = model.feed_text(read, pool)[-1:]
    spare, continuing = tuple(pool.free), _continuing(model.tokenizer)
    logs = torch.zeros(len(options), dtype=torch.float64)
    for number, (option, tail) in enumerate(zip(options, tails, strict=True)):
        rows = [Row(lane, token, read[-1].cells + spare[: at + 1]) for at, token in enumerate(tail)]
        hidden = model.feed_text(rows, pool)
        steps = model.logits(torch.cat([after_stem, hidden])).float().log_softmax(-1).cpu()
        logs[number] = steps[range(len(tail)), tail].double().sum()
        if option[-1].isalnum():
            logs[number] += steps[-1].index_fill(0, continuing, -torch.inf).logsumexp(0)
    # The longest first, so that what is taken from a shorter one is never taken twice.
    for inner in sorted(range(len(tails)), key=lambda at: -len(tails[at])):
        for outer, tail in enumerate(tails):
            rest = tails[inner][len(tail) :]
            if (
                rest
                and tails[inner][: len(tail)] == tail
                and not (options[outer][-1].isalnum() and rest[0] in continuing)
            ):
                logs[outer] += (-(logs[inner] - logs[outer]).exp().clamp_max(1 - 1e-12)).log1p()
    return logs


def _joined(option: str) -> str:
    return option if option[0] in ".,;:!?" else f" {option}"


@lru_cache(2)
def _continuing(tokenizer: Tokenizer) -> Tensor:
    """The tokens that would lengthen the word before them."""
    texts = (decode_on(tokenizer, [token]) for token in range(tokenizer.get_vocab_size()))
    return torch.tensor([token for token, text in enumerate(texts) if text[:1].isalnum()])
