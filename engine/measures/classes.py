"""Class files: named lists of words and phrases, in TOML."""

import re
from pathlib import Path
from typing import Any

import prompts
from engine.core.errors import UserError
from engine.core.text import composed
from engine.core.text_files import read_toml
from engine.core.turn import TOXIC, Analysis, Classes
from engine.corpus.terms import (
    WORD_OR_NUMBER,
    capitalised_names,
    places,
    words,
    words_and_numbers,
)

_EXAMPLE = 'Write one class a line, such as divine = ["god", "heaven"].'


def choose_analysis(
    scorer: str | None,
    classes: Classes | None,
    usual: Analysis | None,
    toxicity: bool | None = None,
) -> Analysis:
    """Choose how to measure. What is not given is as usual, or else the default."""
    usual = usual or Analysis()
    toxicity = usual.toxicity if toxicity is None else toxicity
    return Analysis(scorer or usual.scorer, classes or usual.classes, toxicity)


def load_classes(name: str) -> Classes:
    """Read the classes in a file, or with "default" the built-in ones."""
    if name.lower() == "default":
        return prompts.load("classes")
    values = read_toml(Path(name).expanduser())
    table = values.get("classes")
    return checked(table if isinstance(table, dict) else values, name)


def written(classes: Classes) -> str:
    """Write classes out for editing, one a line and with none of TOML's quotes."""
    return "\n".join(f"{name} = {', '.join(entries)}" for name, entries in classes.items())


def parsed(text: str) -> Classes:
    """Read classes back from lines that a user has edited."""
    classes: Classes = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        if "=" not in line:
            line = line.replace(":", "=", 1)
        name, _, entries = (part.strip() for part in line.rpartition("="))
        if not name or name in classes:
            fault = f'"{name}" has two lines' if name in classes else "a name is missing"
            raise UserError(
                f"In line {number}, {fault}. Write one line a class: divine = god, heaven"
            )
        classes |= checked({name: re.sub(r'[][;"]', ",", entries)}, f"line {number}")
    return checked(classes, "The list")


def checked(values: dict[str, Any], source: str) -> Classes:
    """Return the values as classes, or say what is wrong with them and where."""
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


class ClassMatcher:
    """A matcher finds the classes whose entries a text holds.

    Entries match in any letter case. One such as "US" matches only where it is the name.
    """

    def __init__(self, classes: Classes) -> None:
        self._names = list(classes)
        written = " ".join(entry for entries in classes.values() for entry in entries)
        self._homographs = capitalised_names().intersection(WORD_OR_NUMBER.findall(written))
        self._classes: dict[tuple[str, ...], list[int]] = {}
        for number, entries in enumerate(classes.values()):
            for entry in entries:
                self._classes.setdefault(self._key(entry), []).append(number)
        self._lengths = set(map(len, self._classes))

    def __call__(self, text: str) -> tuple[str, ...]:
        if self._homographs:
            found = [word for word, _, _ in self._placed(text)]
        else:
            found = words_and_numbers(text)
        phrases = {tuple(found[at : at + n]) for n in self._lengths for at in range(len(found))}
        numbers = {n for phrase in self._classes.keys() & phrases for n in self._classes[phrase]}
        return tuple(self._names[number] for number in sorted(numbers))

    def places(self, text: str) -> list[tuple[int, int]]:
        """Return the start and the end of each place where an entry stands in a text."""
        found = self._placed(text)
        plain = [word for word, _, _ in found]
        return sorted(
            (found[at][1], found[at + n - 1][2])
            for n in self._lengths
            for at in range(len(found) - n + 1)
            if tuple(plain[at : at + n]) in self._classes
        )

    def _key(self, entry: str) -> tuple[str, ...]:
        entry = f" {entry}"  # An entry starts no sentence, so "us" is a pronoun.
        return tuple(
            entry[start:end] if entry[start:end] in self._homographs else word
            for word, start, end in self._placed(entry)
        )

    def _placed(self, text: str) -> list[tuple[str, int, int]]:
        """List each word with its start and end. A homograph that is the name has capitals."""
        named = [(name, *place) for name in self._homographs for place in places(text, name)]
        others = [
            ("".join(words_and_numbers(word[0])), *word.span())
            for word in WORD_OR_NUMBER.finditer(text)
            if not any(start <= word.start() < end for _, start, end in named)
        ]
        return sorted(named + others, key=lambda placed: placed[1])
