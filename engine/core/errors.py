"""The one kind of error that is shown to users without a traceback."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_PLAINER = {
    "extra_forbidden": "no such key",
    "missing": "it is missing",
    "list_type": "it must be a list",
    "string_type": "it must be text in quotes",
}


@dataclass(frozen=True)
class Option:
    """An option that a remedy names, such as "group_column", with a value if one is meant."""

    name: str
    value: str = ""

    def __str__(self) -> str:
        value = f' set to "{self.value}"' if self.value else ""
        return f"the {self.name.replace('_', ' ')} option{value}"


@dataclass(frozen=True)
class Action:
    """Something else that a remedy tells the user to do, such as "populations attach"."""

    name: str
    arguments: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()

    def __str__(self) -> str:
        return f'"{" ".join([self.name, *self.arguments])}"'


Namer = Callable[[Option | Action], str]


class Remedy:
    """A sentence that says what to do, with a {} for each option, action or other text in it.

    The engine does not know whether an option is a flag, a keyword or a field on a screen. Each
    front end words the remedy with its own names. Text from users goes among the parts.
    """

    def __init__(self, sentence: str, *parts: Option | Action | str) -> None:
        self.sentence, self.parts = sentence, parts

    def worded(self, name: Namer = str) -> str:
        named = (part if isinstance(part, str) else name(part) for part in self.parts)
        sentence = self.sentence.format(*named)
        return sentence[:1].upper() + sentence[1:] if name is str else sentence

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Remedy) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.sentence, self.parts))


def with_remedy(text: str, remedy: Remedy | None, name: Namer = str) -> str:
    """Join a cause and its remedy, if it has one, into one message."""
    return f"{text} {remedy.worded(name)}".strip() if remedy else text


class UserError(Exception):
    """Something that the user can put right.

    `text` gives the cause, and any advice that is the same in every front end.
    """

    def __init__(self, text: str, remedy: Remedy | None = None) -> None:
        super().__init__(text)
        self.text, self.remedy = text, remedy

    def __str__(self) -> str:
        return with_remedy(self.text, self.remedy)

    def __reduce__(self) -> tuple[type["UserError"], tuple[str, Remedy | None]]:
        """Cross from one process to another as a plain UserError, with the remedy."""
        return UserError, (self.text, self.remedy)

    def within(self, context: str) -> "UserError":
        """Return the same error, after some words that say where it arose."""
        return UserError(f"{context} {self.text}", self.remedy)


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
def writing(what: object, remedy: str | Remedy) -> Iterator[None]:
    """Turn a failure to write, such as a read-only folder or a full disk, into a UserError."""
    try:
        yield
    except OSError as error:
        cause = f"Cannot write to {what}: {error.strerror or error}."
        if isinstance(remedy, str):
            raise UserError(f"{cause} {remedy}") from error
        raise UserError(cause, remedy) from error
