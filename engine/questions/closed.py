"""A stem with the options that may follow it."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.errors import UserError
from engine.questions.stems import as_typed

MAX_OPTIONS = 200


class Closed(NamedTuple):
    stem: str
    options: tuple[str, ...]


def closed_question(stem: str, options: Sequence[str]) -> Closed:
    """As they will be asked, or a refusal. Commas between the options are allowed for."""
    parts = options[0].split(",") if len(options) == 1 else options
    tidied = (" ".join(option.split()).strip(", ") for option in parts)
    distinct = tuple(dict.fromkeys(as_typed(option) for option in tidied if option))
    if not 2 <= len(distinct) <= MAX_OPTIONS:
        raise UserError(
            f"Give the stem in quotes and then 2 to {MAX_OPTIONS} different options, as in: "
            'choose "The best life is the" just pleasant wealthy'
        )
    return Closed(as_typed(stem.strip().removesuffix("...").rstrip("…_")), distinct)
