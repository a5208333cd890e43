"""The user's saved defaults and keys, in one TOML file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from engine.core import paths
from engine.core.errors import UserError, did_you_mean, explain, writing
from engine.core.settings import Settings
from engine.core.text import listed
from engine.core.text_files import read_text, read_toml
from engine.core.turn import Analysis
from engine.measures.classes import checked, choose_analysis
from engine.populations import registry
from engine.workflows.setup import Setup
from opmine_tui.tui.commands import COMMANDS

_FUNCTION = r"f(?:[1-9]|1\d|2[0-4])"
_NAMED = "up|down|left|right|home|end|pageup|pagedown|insert|delete|escape|space"
_KEY = re.compile(
    rf"(?:shift\+)?(?:{_FUNCTION}|insert|delete|escape|pageup|pagedown)"
    rf"|(?:(?:alt|ctrl|shift)\+)+(?:{_FUNCTION}|{_NAMED})"
    r"|(?:(?:alt|ctrl)\+)+(?:shift\+)?[a-z0-9]"
)
_GIVES_WAY = "ctrl+t"  # It was free in the first release, so a user's file may have taken it.
_UNHEARD = {"ctrl+h": "Backspace", "ctrl+i": "Tab", "ctrl+m": "Enter"}


class Preferences(BaseModel, extra="forbid"):
    """What the settings file holds."""

    theme: Literal["dark", "light"] = "dark"
    populations: list[str] = []
    scorer: str = "default"
    toxicity: bool = False
    decoding: dict[str, Any] = {}
    classes: dict[str, Any] = {}
    keys: dict[str, str] = {}

    @field_validator("theme", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    def settings(self) -> Settings:
        values: dict[str, Any] = {k.lower().replace("-", "_"): v for k, v in self.decoding.items()}
        with _at("[decoding]"):
            return Settings.choose(str(values.pop("decoder", "")) or None, **values)

    def analysis(self) -> Analysis:
        classes = checked(self.classes, f"{path()}, [classes]") if self.classes else None
        return choose_analysis(self.scorer, classes, None, self.toxicity)

    def setup(self) -> Setup:
        """Return who is asked and how, where the user chooses nothing else."""
        populations = tuple(self.populations or registry.DEFAULTS)
        return Setup(populations, self.settings(), self.analysis(), f"{path()}, populations")

    def keymap(self) -> dict[str, list[str]]:
        """Return each command's keys."""
        chosen = {name.lower().lstrip("/"): typed for name, typed in self.keys.items()}
        keymap = {
            name: [] if name in chosen else command.keys.split()
            for name, command in COMMANDS.items()
        }
        for name, typed in chosen.items():
            with _at(f"[keys], {name}"):
                if name not in COMMANDS:
                    raise _unknown(name, list(COMMANDS))
                keymap[name] = [_key(key, keymap) for key in typed.split(",") if key.strip()]
        return keymap


def _key(typed: str, taken: dict[str, list[str]]) -> str:
    *modifiers, last = re.split(r" *[+-] *", typed.strip().lower().replace("control", "ctrl"))
    key = "+".join([*sorted(modifiers), {"esc": "escape"}.get(last, last)])
    if not _KEY.fullmatch(key):
        raise UserError(
            f'"{typed}" is no key that can be spared. Use one such as "f10" or "alt+m".'
        )
    if key in _UNHEARD:
        raise UserError(f'A terminal sends "{key}" as {_UNHEARD[key]}. Choose another key.')
    if key == _GIVES_WAY and taken["passages"] == [key]:
        taken["passages"] = []
    if other := next((name for name, keys in taken.items() if key in keys), None):
        raise UserError(f'"{key}" is the key of {other}. Give that another, or "" for none.')
    return key


def _unknown(name: str, known: list[str]) -> UserError:
    return UserError(f'There is no "{name}".{did_you_mean(name, known)} There are {listed(known)}.')


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise error.within(f"In {path()}, {place}:") from error


def path() -> Path:
    return (paths.home() / "settings.toml").absolute()


def load() -> Preferences:
    try:
        preferences = Preferences.model_validate(read_toml(path()) if path().exists() else {})
    except ValidationError as error:
        keys = "theme, populations, scorer and toxicity, and then [decoding], [classes] and [keys]"
        raise UserError(f"In {path()}, {explain(error)}. The file takes {keys}.") from error
    for check in (preferences.settings, preferences.analysis, preferences.keymap):
        check()
    return preferences


def save(**values: object) -> None:
    """Set these keys, and keep the file's others and its comments. A new file lists them all."""
    import tomlkit

    load()
    template = files(__package__) / "settings.toml"
    document = tomlkit.parse(read_text(path()) if path().exists() else template.read_text("utf-8"))
    document.update(values)
    with writing(path(), "Set OPMINE_HOME to a folder that you can write to."):
        path().parent.mkdir(parents=True, exist_ok=True)
        with paths.replacing(path().resolve()) as draft:
            draft.write_text(tomlkit.dumps(document), encoding="utf-8")
