"""The view reader, which says whether a text is for a statement, against it, or neither.

It is a published entailment model with a small adapter and a three-way head, which
scripts/fit_view_reader.py fits. docs/view-reader.md says how well it reads.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

import prompts
from engine.core.errors import UserError
from engine.core.progress import Notify, Progress, ignore
from engine.core.text import printable
from engine.core.views import View, ViewScore
from engine.models import hub
from engine.models.bert import calibration_texts
from engine.models.deberta import MAX_TOKENS, Deberta
from engine.models.memory import in_batches
from engine.models.network import Placement

VIEWS: tuple[View, ...] = ("for", "against", "neither")  # In the order of the head's outputs.

WEIGHTS = Path(__file__).with_name("view.safetensors")
MAX_STATEMENT_TOKENS = 80
_PART_TOKENS = MAX_TOKENS - MAX_STATEMENT_TOKENS - 3  # Three tokens mark the ends of the two.
_OVERLAP_TOKENS = 48  # A sentence that the end of one part cuts is whole in the next.
# Square brackets become round ones, so that a "[SEP]" in a user's text is not a special token.
_PLAIN_MARKS = str.maketrans("‘’“”[]", "''\"\"()")


class PairTokenizer:
    """It turns a statement and a text into the model's input, for fitting and for reading."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._start, self._end = self._tokenizer.encode("").ids  # These are [CLS] and [SEP].

    def statement(self, statement: str) -> list[int]:
        """Return a statement's tokens, or refuse a statement that cannot be read by."""
        if not any(character.isalnum() for character in statement):
            raise UserError('The statement is empty. Write one, such as "Zoos should be closed."')
        statement = statement.strip()
        if statement[-1].isalnum():
            statement += "."
        tokens = self._tokens(statement[0].upper() + statement[1:])
        if len(tokens) > MAX_STATEMENT_TOKENS:
            raise UserError(
                f"The statement is too long: it has {len(tokens):,} tokens, and the limit is "
                f"{MAX_STATEMENT_TOKENS}, or about 60 words. Make one claim at a time."
            )
        return tokens

    def pairs(self, statement: list[int], text: str) -> list[list[int]]:
        """Return one input for most texts, several for a long one, and none for an empty one."""
        parts = _overlapping_parts(self._tokens(text))
        return [[self._start, *part, self._end, *statement, self._end] for part in parts]

    def _tokens(self, text: str) -> list[int]:
        text = printable(text).translate(_PLAIN_MARKS).strip()
        return self._tokenizer.encode(text, add_special_tokens=False).ids


def load_weights(path: Path) -> dict[str, Tensor]:
    """Return the adapter and the head in fp32. A matrix that is stored in 8 bits has scales."""
    stored = load_file(path)
    names = [name for name in stored if not name.endswith(".scale")]
    return {name: stored[name].float() * stored.get(f"{name}.scale", 1) for name in names}


class ViewReader:
    """It reads texts against a statement. Its model is downloaded on first use."""

    def __init__(self, place: Placement, notify: Notify = ignore, weights: Path = WEIGHTS) -> None:
        folder = hub.fetch(hub.pinned(hub.ENTAILMENT_MODEL), notify)
        notify(Progress("Loading the view reader", stage="loading"))
        fitted, self._device = load_weights(weights), place.device
        self._tokenizer = PairTokenizer(folder)
        statements = map(self._tokenizer.statement, prompts.load("precision")["statements"])
        pairs = map(self._tokenizer.pairs, statements, calibration_texts())
        self._model = Deberta(folder, place, adapter=fitted, examples=list(chain(*pairs)))
        self._head = (fitted["head.weight"].to(place.device), fitted["head.bias"].to(place.device))

    def read(self, statement: str, texts: Sequence[str]) -> list[ViewScore]:
        """Return each text's reading. For a bare target, pass `statement_about(target)`."""
        self._tokenizer.statement(statement)  # A bad statement is refused even with no texts.
        return self.read_pairs([(statement, text) for text in texts])

    @torch.inference_mode()
    def read_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[ViewScore]:
        """Do the same for pairs of a statement and a text. A repeated pair is read once."""
        distinct = list(dict.fromkeys(pairs))
        statements = {statement for statement, _ in distinct}
        tokens = {statement: self._tokenizer.statement(statement) for statement in statements}
        inputs = [self._tokenizer.pairs(tokens[statement], text) for statement, text in distinct]
        rows = iter(self._probabilities(list(chain.from_iterable(inputs))))
        readings = {
            pair: combined([ViewScore(*next(rows)) for _ in parts])
            for pair, parts in zip(distinct, inputs, strict=True)
        }
        return [readings[pair] for pair in pairs]

    def _probabilities(self, inputs: list[list[int]]) -> list[list[float]]:
        """Return the probabilities of for and against, for each input."""
        if not inputs:
            return []

        def run(texts: list[list[int]]) -> Tensor:
            return torch.nn.functional.linear(self._model(texts), *self._head).softmax(1)

        return in_batches(inputs, run, self._device)[:, :2].tolist()


def combined(parts: Sequence[ViewScore]) -> ViewScore:
    """Read a whole from its parts: the mean of those that take a side, or else of them all.

    So a view stated once is not drowned by the rest, and opposite views cancel.
    """
    if not parts:
        return ViewScore(0.0, 0.0)
    counted = [part for part in parts if part.likeliest != "neither"] or parts
    return ViewScore(
        sum(part.p_for for part in counted) / len(counted),
        sum(part.p_against for part in counted) / len(counted),
    )


def _overlapping_parts(tokens: list[int]) -> list[list[int]]:
    if not tokens:
        return []
    starts = range(0, max(1, len(tokens) - _OVERLAP_TOKENS), _PART_TOKENS - _OVERLAP_TOKENS)
    return [tokens[start : start + _PART_TOKENS] for start in starts]
