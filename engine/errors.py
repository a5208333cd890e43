"""The one kind of error that is shown to users without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_PLAINER = {
    "extra_forbidden": "no such key",
    "missing": "it is missing",
    "list_type": "it must be a list",
    "string_type": "it must be text in quotes",
}


class UserError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class Stopped(UserError):
    """A turn could not go on. What it lacks can be drawn later."""

    def __init__(self, message: str, turn: int) -> None:
        super().__init__(message)
        self.turn = turn


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.55)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def explain(error: "ValidationError") -> str:
    """Each place that failed validation, and why, on one line. Entries count from 1."""
    found = []
    for problem in error.errors():
        parts = (f" {at + 1}" if isinstance(at, int) else f", {at}" for at in problem["loc"])
        why = _PLAINER.get(problem["type"], problem["msg"].replace("Input should", "it must"))
        found.append(f"{''.join(parts).lstrip(', ')}: {why}".removeprefix(": "))
    return "; ".join(found)


@contextmanager
def writing(what: object, remedy: str) -> Iterator[None]:
    """Turn a failure to write, such as a read-only folder or a full disk, into a UserError."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {what}: {error.strerror or error}. {remedy}") from error
