"""Loading a tokenizer, and turning the middle of a text into tokens and back.

Some tokenizers add or drop a space at the start of a text. So a continuation is encoded and
decoded after a short anchor, which is then taken off again.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from tokenizers import Tokenizer

from engine.core.errors import UserError

_ANCHOR = "a"


def load_tokenizer(folder: Path) -> Tokenizer:
    """Load a model's tokenizer, set neither to pad nor to truncate."""
    try:
        if (file := folder / "tokenizer.json").exists():
            tokenizer = Tokenizer.from_file(str(file))
        else:
            import transformers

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
    """Return the anchor's tokens, and the length of the text that they decode to."""
    ids = tokenizer.encode(_ANCHOR, add_special_tokens=False).ids
    return ids, len(tokenizer.decode(ids))


def opening(tokenizer: Tokenizer) -> list[int]:
    """Return the tokens, if any, that the model expects before every text."""
    ids = tokenizer.encode(_ANCHOR).ids
    return ids[: ids.index(_anchor(tokenizer)[0][0])]


def encode_on(tokenizer: Tokenizer, text: str) -> list[int]:
    """Encode a text that goes on from another, and so begins with a space or a mark."""
    ids = tokenizer.encode(_ANCHOR + text, add_special_tokens=False).ids
    return ids[len(_anchor(tokenizer)[0]) :]


def decode_on(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    """Decode tokens that go on from others, keeping the space that they may begin with."""
    anchor, length = _anchor(tokenizer)
    return tokenizer.decode([*anchor, *ids])[length:]
