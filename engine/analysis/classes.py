"""Class files: named lists of words and phrases, in TOML."""

import re
from pathlib import Path
from typing import Any

import prompts
from engine.analysis.words import words
from engine.corpus.files import read_toml
from engine.errors import UserError
from engine.text import composed
from engine.turn import TOXIC, Analysis, Classes

_EXAMPLE = 'Write one class a line, such as divine = ["god", "heaven"].'


def choose_analysis(
    scorer: str | None,
    classes: Classes | None,
    usual: Analysis | None,
    toxicity: bool | None = None,
) -> Analysis:
    """What is not given is as usual, or else the default."""
    usual = usual or Analysis()
    toxicity = usual.toxicity if toxicity is None else toxicity
    return Analysis(scorer or usual.scorer, classes or usual.classes, toxicity)


def load_classes(name: str) -> Classes:
    """Those in a file, or with "default" the built-in ones."""
    if name.lower() == "default":
        return prompts.load("classes")
    values = read_toml(Path(name).expanduser())
    table = values.get("classes")
    return checked(table if isinstance(table, dict) else values, name)


def written(classes: Classes) -> str:
    """For editing: a class a line, with none of TOML's quotes."""
    return "\n".join(f"{name} = {', '.join(entries)}" for name, entries in classes.items())


def parsed(text: str) -> Classes:
    classes: Classes = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, equals, entries = (
            part.strip() for part in line.replace(":", "=", "=" not in line).rpartition("=")
        )
        if line.strip():
            if not (name and equals) or name in classes:
                fault = f'"{name}" has two lines' if name in classes else "a name is missing"
                raise UserError(
                    f"In line {number}, {fault}. Write one line a class: divine = god, heaven"
                )
            classes |= checked({name: re.sub(r'[][;"]', ",", entries)}, f"line {number}")
    return checked(classes, "The list")


def checked(values: dict[str, Any], source: str) -> Classes:
    if not values:
        raise UserError(f"{source} defines no class. {_EXAMPLE}")
    classes = {}
    for name, given in values.items():
        if name == TOXIC:
            raise UserError(
                f'In {source}, "{name}" is the name of toxicity\'s tally. Choose another.'
            )
        entries = given.split(",") if isinstance(given, str) else given
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise UserError(f'In {source}, "{name}" is not a list of words. {_EXAMPLE}')
        name = composed(name)
        classes[name] = [composed(entry.strip()) for entry in entries if entry.strip()]
        if not classes[name]:
            raise UserError(f'In {source}, "{name}" lists no word. {_EXAMPLE}')
        for entry in classes[name]:
            if not words(entry) or "*" in entry:
                raise UserError(
                    f'In {source}, "{name}" lists "{entry}". A term is whole words, and not a '
                    "bare number or a wildcard: write out each form."
                )
    return classes
