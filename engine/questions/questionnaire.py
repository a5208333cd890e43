"""Reads a questionnaire, from TOML with its populations and classes, or from a plain list."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

import prompts
from engine.core.errors import Action, Remedy, UserError, did_you_mean, explain
from engine.core.text import listed
from engine.core.text_files import read_text, read_toml
from engine.questions.question import (
    Asked,
    Question,
    closed_question,
    following,
    subject_with_sides,
    understand,
)

MAX_QUESTIONS = 2_000
_TOPIC = re.compile(r"\{ *topics? *\}", re.I)
_BULLET = re.compile(r"^(?:[-*•]|\(?[Qq]?\d{1,4}[.):])\s+")


class _Entry(BaseModel, extra="forbid"):
    ask: str = ""
    statement: str | None = None
    stems: list[str] = []
    against: str | list[str] = ""
    options: list[str] = []
    topics: list[str] = Field(default=[], max_length=MAX_QUESTIONS)


class _File(BaseModel, extra="forbid"):
    populations: list[str] = []
    classes: dict[str, Any] | None = None
    toxicity: bool | None = None
    question: list[_Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Questionnaire:
    """A questionnaire is a list of questions, with any settings that its file gives."""

    name: str
    questions: list[Asked]
    populations: list[str] | None = None
    classes: dict[str, Any] | None = None  # As written, and not yet checked.
    file: str = ""  # As the user named it.
    toxicity: bool | None = None


def shipped() -> list[str]:
    """Return the names of the questionnaires that come with the program."""
    found = (files(prompts) / "questionnaires").iterdir()
    return sorted(file.name.removesuffix(".toml") for file in found)


def load_questionnaire(name: str) -> Questionnaire:
    """Read a questionnaire from a file, or by the name of one that comes with the program."""
    path = Path(name).expanduser()
    if path.is_file() and path.suffix.lower() in (".txt", ".md"):
        return _plain(path)
    if path.is_file():
        values = read_toml(path)
    elif name.lower() in shipped():
        values = prompts.load(f"questionnaires/{name.lower()}")
    else:
        raise UserError(
            f'There is no questionnaire "{name}".{did_you_mean(name, shipped())} Name a .toml '
            f"file, a .txt file of one question a line, or one of {listed(shipped())}."
        )
    try:
        file = _File.model_validate(values)
    except ValidationError as error:
        raise UserError(
            f"In {name}, {explain(error)}. The file takes populations, toxicity, [classes] and at "
            f"least one [[question]], whose keys are {listed(list(_Entry.model_fields))}."
        ) from error
    questions: list[Asked] = []
    for number, entry in enumerate(file.question, 1):
        with _at(name, f"question {number}", questions):
            for filled in _by_topic(entry):
                questions += _questions(filled)
    return Questionnaire(path.stem, questions, file.populations, file.classes, name, file.toxicity)


def _plain(path: Path) -> Questionnaire:
    questions: list[Asked] = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        with _at(path, f"line {number}", questions):
            if line.startswith("[["):
                raise UserError("This is TOML. End the file's name in .toml.")
            if following(_BULLET.sub("", line)):
                remedy = Remedy("Ask it afterwards, with {}.", Action("follow"))
                raise UserError("A follow-up cannot be listed.", remedy)
            if any(map(str.isalnum, line)) and not line.startswith("#"):
                questions += understand(_BULLET.sub("", line))
    if not questions:
        raise UserError(f"{path} has no question. Write one on each line.")
    return Questionnaire(path.stem, questions)


@contextmanager
def _at(file: object, place: str, questions: list[Asked]) -> Iterator[None]:
    """Name the file and the place in any error, and refuse too many questions."""
    try:
        yield
        if len(questions) > MAX_QUESTIONS:
            raise UserError(f"That makes over {MAX_QUESTIONS:,} questions. Divide the file.")
    except UserError as error:
        raise error.within(f"In {file}, {place}:") from error


def _by_topic(entry: _Entry) -> Iterator[_Entry]:
    """Yield the entry once for each of its topics, with the topic in place of {topic}."""
    against = [entry.against] if isinstance(entry.against, str) else entry.against
    wordings = list(filter(None, [*(entry.stems or [entry.ask]), *against, entry.statement]))
    if not entry.topics:
        if any(map(_TOPIC.search, wordings)):
            raise UserError('It has {topic}, but no topics. Add topics = ["…", "…"].')
        yield entry
    elif lacking := next((text for text in wordings if not _TOPIC.search(text)), None):
        raise UserError(f'"{lacking}" would be the same for every topic. Put {{topic}} in it.')
    for topic in map(str.strip, entry.topics):
        if not topic:
            raise UserError("One of its topics is blank. Remove it.")
        opposite = [_filled(text, topic) for text in against]
        # Stems need a name. A statement is its own.
        name = "" if entry.statement else "{topic}"
        yield _Entry(
            ask=_filled(entry.ask if _TOPIC.search(entry.ask) else name, topic),
            statement=entry.statement and _filled(entry.statement, topic),
            stems=[_filled(stem, topic) for stem in entry.stems],
            against=opposite[0] if isinstance(entry.against, str) else opposite,
            options=entry.options,
        )


def _filled(wording: str, topic: str) -> str:
    first = topic[0].upper() + topic[1:] if topic.split()[0].islower() else topic
    return _TOPIC.sub(lambda place: topic if place.start() else first, wording)


def _questions(entry: _Entry) -> list[Asked]:
    if entry.statement is not None:
        return [_with_statement(entry, entry.statement)]
    if entry.options:
        if entry.against:
            raise UserError('A closed question has no opposite. Remove "against" or "options".')
        if len(set(entry.options)) < 2:
            raise UserError('It has one option. Give 2 to 200, as in options = ["good", "bad"].')
        return [closed_question(stem, entry.options) for stem in entry.stems or [entry.ask]]
    if not entry.stems and not entry.against:
        return understand(entry.ask)
    first = Question.worded(entry.ask, entry.stems) if entry.stems else Question.half(entry.ask)
    if not (against := entry.against):
        return [first]
    second = Question.half(against) if isinstance(against, str) else Question.worded("", against)
    return [first, second.against(first)]


def _with_statement(entry: _Entry, statement: str) -> Question:
    """Return the question of an entry that says what the texts are to be read against."""
    if entry.options or entry.against:
        other = "options" if entry.options else "against"
        raise UserError(f'A statement cannot go with "{other}". Make them two questions.')
    subject = subject_with_sides(statement)
    if entry.stems:
        return replace(Question.worded(entry.ask or statement, entry.stems), subject=subject)
    if entry.ask:
        return Question.typed(entry.ask).with_statement(statement)
    return Question.stating(statement)
