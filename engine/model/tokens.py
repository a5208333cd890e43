"""Tokenizers, and text that goes on from other text.

Some tokenizers add a space at the start of a text, and take it off again when decoding. So what
follows a stem is encoded and decoded behind a word that stands for the stem.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import transformers
from tokenizers import Tokenizer

from engine.errors import UserError

_ANCHOR = "a"


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        if (file := folder / "tokenizer.json").exists():
            tokenizer = Tokenizer.from_file(str(file))
        else:
            slow = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            tokenizer = slow.backend_tokenizer
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise UserError(f"Cannot load the tokenizer in {folder}. Restore its files.") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # A typed "<|endoftext|>" is only text.
    return tokenizer


@lru_cache(8)
def _anchor(tokenizer: Tokenizer) -> tuple[list[int], int]:
    ids = tokenizer.encode(_ANCHOR, add_special_tokens=False).ids
    return ids, len(tokenizer.decode(ids))


def opening(tokenizer: Tokenizer) -> list[int]:
    """The tokens, if any, that the model expects before every text."""
    ids = tokenizer.encode(_ANCHOR).ids
    return ids[: ids.index(_anchor(tokenizer)[0][0])]


def encode_on(tokenizer: Tokenizer, text: str) -> list[int]:
    """A text that begins with a space or a mark."""
    ids = tokenizer.encode(_ANCHOR + text, add_special_tokens=False).ids
    return ids[len(_anchor(tokenizer)[0]) :]


def decode_on(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    anchor, length = _anchor(tokenizer)
    return tokenizer.decode([*anchor, *ids])[length:]
