"""Questionnaires: TOML files of questions, with the populations and classes that go with them."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

import prompts
from engine.corpus.files import read_toml
from engine.errors import UserError, explain
from engine.questions.polarity import is_negated
from engine.questions.question import Question, questions_for
from engine.questions.stems import as_typed, asserted
from engine.text import listed


class _Entry(BaseModel, extra="forbid"):
    ask: str = ""
    stems: list[str] = []
    against: str | list[str] = ""


class _File(BaseModel, extra="forbid"):
    populations: list[str] = []
    classes: dict[str, Any] | None = None
    question: list[_Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Questionnaire:
    name: str
    questions: list[Question]
    populations: list[str] | None = None
    classes: dict[str, Any] | None = None  # As written, and not yet checked.


def load_questionnaire(name: str) -> Questionnaire:
    """A file, or one that ships with the program."""
    path = Path(name).expanduser()
    shipped = [
        file.name.removesuffix(".toml") for file in (files(prompts) / "questionnaires").iterdir()
    ]
    if path.is_file():
        values = read_toml(path)
    elif name.lower() in shipped:
        values = prompts.load(f"questionnaires/{name.lower()}")
    else:
        raise UserError(
            f'There is no questionnaire "{name}". Name a TOML file, or {listed(shipped)}.'
        )
    try:
        file = _File.model_validate(values)
    except ValidationError as error:
        raise UserError(
            f"Correct {name}. {explain(error)}. It takes populations, [classes] and at least one "
            "[[question]] with ask, stems or against."
        ) from error
    questions = []
    for number, entry in enumerate(file.question, 1):
        try:
            questions += _questions(entry)
        except UserError as error:
            raise UserError(f"In {name}, question {number}: {error}") from error
    return Questionnaire(path.stem, questions, file.populations, file.classes)


def _questions(entry: _Entry) -> list[Question]:
    if not entry.stems and not entry.against:
        return questions_for(entry.ask)
    first = _worded(entry.ask, entry.stems) if entry.stems else Question.typed(entry.ask)
    if not entry.against:
        return [first]
    against = entry.against
    second = Question.typed(against) if isinstance(against, str) else _worded("", against)
    return [first, second.against(first)]


def _worded(text: str, wordings: list[str]) -> Question:
    stems = tuple(dict.fromkeys(map(as_typed, wordings)))
    if len({is_negated(asserted(stem)) for stem in stems}) > 1:
        raise UserError(
            "Some of its stems deny and some affirm, and those are never merged. Put the one kind "
            'under "against".'
        )
    return Question(text.strip() or stems[0], stems)
