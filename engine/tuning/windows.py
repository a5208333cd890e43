"""Training examples: windows of tokens that begin where a sentence does, as stems do."""

from collections.abc import Iterable, Iterator

import torch
from tokenizers import Tokenizer

from engine.corpus.document import sentences
from engine.corpus.shares import Passage
from engine.model.tokens import encode_on, opening


def windows(
    passages: list[Passage], tokenizer: Tokenizer, end_token: int, length: int, limit: int
) -> tuple[torch.Tensor, int]:
    """Windows [count, length + 1] for `limit` tokens of training, and the distinct tokens in them.

    With text to spare, the rest of a sentence that a window cuts short is skipped, and no token
    is seen twice. Otherwise that sentence begins the next window, and no token goes unseen.
    """
    length -= len(opening(tokenizer))
    rows, _ = _cut(passages, tokenizer, end_token, length, limit, overlap=False)
    covered = len(rows) * length
    if covered < limit:
        rows, covered = _cut(passages, tokenizer, end_token, length, limit, overlap=True)
    return _opened(torch.tensor(rows, dtype=torch.long).view(-1, length + 1), tokenizer), covered


def _opened(rows: torch.Tensor, tokenizer: Tokenizer) -> torch.Tensor:
    first = torch.tensor(opening(tokenizer), dtype=torch.long)
    return torch.cat([first.expand(len(rows), -1), rows], 1)


def _cut(
    passages: list[Passage],
    tokenizer: Tokenizer,
    end_token: int,
    length: int,
    limit: int,
    overlap: bool,
) -> tuple[list[list[int]], int]:
    rows: list[list[int]] = []
    row: list[int] = []
    read = 0
    for gap, sentence, is_last in _sentences(passages):
        tail = [end_token] * is_last
        if row and gap:
            ids = encode_on(tokenizer, gap + sentence)
        else:
            ids = tokenizer.encode(sentence, add_special_tokens=False).ids
        read += len(ids)
        if row and len(row) + len(ids) + len(tail) > length + 1:
            rows.append((row + ids + tail)[: length + 1])
            row = tokenizer.encode(sentence, add_special_tokens=False).ids + tail if overlap else []
        else:
            row += ids + tail
        while len(row) > length:
            rows.append(row[: length + 1])
            row = row[length + 1 :]
        if (read if overlap else len(rows) * length) >= limit:
            break
    return rows, read


def _sentences(passages: Iterable[Passage]) -> Iterator[tuple[str, str, bool]]:
    """Each sentence, what separates it from the one before, and whether it ends a passage."""
    for passage in passages:
        found: list[tuple[str, str]] = []
        gap = ""
        for paragraph in passage:
            for sentence in sentences(paragraph):
                found.append((gap, sentence))
                gap = " "
            # With no closing punctuation, only a line break can show that a text has ended.
            gap = "\n" if paragraph[-1:].isalnum() else " "
        for number, (gap, sentence) in enumerate(found, 1):
            yield gap, sentence, number == len(found)


def plain_windows(passages: list[Passage], tokenizer: Tokenizer, length: int) -> torch.Tensor:
    """Windows that predict each token once and hold no end marks: a fair test for the base too."""
    text = " ".join(paragraph for passage in passages for paragraph in passage)
    ids = torch.tensor(tokenizer.encode(text, add_special_tokens=False).ids)
    length -= len(opening(tokenizer))
    return _opened(ids.unfold(0, min(length + 1, len(ids)), length), tokenizer)
