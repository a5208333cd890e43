"""How each front end names the options and actions in the engine's remedies."""

import shlex
import subprocess
import sys

from engine.core.errors import Action, Option, UserError, with_remedy
from engine.core.progress import Notice

Message = UserError | Notice

_SHORT_FLAGS = {"each": "-n"}
_KEYWORDS = {"group": "groups", "force": "overwrite"}
_FIELDS = {
    "text_column": "the text column",
    "group_column": "the group column",
    "author_column": "the author column",
    "date_column": "the date column",
    "date_order": "the date order",
    "where": "the filters",
    "band": "the bands",
    "group": "the list of groups",
    "sheet": "the sheet",
    "min_words": "the least words",
}
# On screen, these options are no field of a form.
_ELSEWHERE = {"compare": "F7", "passages": '"opmine-tui export SESSION -o FILE --passages"'}
_SLASH_COMMANDS = {"finish", "follow", "insights", "load", "sessions"}


def for_command(message: Message) -> str:
    """Word an error or a notice for someone who typed a command."""
    return with_remedy(message.text, message.remedy, _in_a_command)


def for_python(message: Message) -> str:
    """Word an error or a notice for someone who called the Python API."""
    return with_remedy(message.text, message.remedy, _in_python)


def for_screen(message: Message) -> str:
    """Word an error or a notice for someone in the terminal UI."""
    return with_remedy(message.text, message.remedy, _on_screen)


def _in_a_command(part: Option | Action) -> str:
    if isinstance(part, Option):
        return _command_line(_flag(part))
    flags = [word for option in part.options for word in _flag(option)]
    return f'"{_command_line(["opmine-tui", *part.name.split(), *part.arguments, *flags])}"'


def _command_line(words: list[str]) -> str:
    """Quote words for the user's shell. Windows takes a single quote for part of the word."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _flag(option: Option) -> list[str]:
    flag = _SHORT_FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    return [flag, option.value] if option.value else [flag]


def _in_python(part: Option | Action) -> str:
    if isinstance(part, Option):
        keyword = _KEYWORDS.get(part.name, part.name)
        return f"{keyword}={part.value!r}" if part.value else f"`{keyword}`"
    if part.name == "finish":
        return f"open_session({part.arguments[0]!r}).finish(turn={part.options[0].value})"
    return _in_a_command(part)


def _on_screen(part: Option | Action) -> str:
    if isinstance(part, Action) and part.name in _SLASH_COMMANDS:
        return f"/{part.name}"
    if isinstance(part, Action) and part.name == "tune":
        return f'"{" ".join(["/tune", *part.arguments])}"'
    if isinstance(part, Option) and part.name in _ELSEWHERE:
        return _ELSEWHERE[part.name]
    if isinstance(part, Option) and part.name in _FIELDS:
        return f'"{part.value}" as {_FIELDS[part.name]}' if part.value else _FIELDS[part.name]
    return _in_a_command(part)
