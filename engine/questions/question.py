"""What a typed line asks: an open question with its wordings, or a closed one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from engine.core.errors import UserError
from engine.core.views import Subject
from engine.questions import forms
from engine.questions.grammar import is_negated
from engine.questions.statements import EXAMPLE
from engine.questions.stems import (
    as_typed,
    asserted,
    is_quoted,
    stems_and_subject,
    stems_for,
    stems_of,
    subject_for,
    tidy,
)

MAX_STEMS = 200


@dataclass(frozen=True)
class Question:
    """An open question holds stems for the models to continue, a subject for the texts, or both."""

    text: str  # As it was typed.
    stems: tuple[str, ...]
    opposes: tuple[str, ...] = ()  # The stems of the question that this is the opposite of.
    subject: Subject | None = None  # What the texts are asked. A bare stem has none.

    @classmethod
    def typed(cls, text: str) -> Self:
        """Read a statement, a question, a topic or a stem."""
        stems, subject = stems_and_subject(text)
        return cls(stems[0] if is_quoted(text) else tidy(text), stems, subject=subject)

    @classmethod
    def stating(cls, text: str) -> Self:
        """Read what is known to be a statement, and put it to the models too."""
        subject = subject_with_sides(text)
        return cls(tidy(text), _stems_on(subject), subject=subject)

    @classmethod
    def half(cls, text: str) -> Self:
        """Read one half of a pair of opposites, which asks nothing of the texts."""
        stems = stems_for(text)
        return cls(stems[0] if is_quoted(text) else tidy(text), stems)

    @classmethod
    def worded(cls, text: str, wordings: Iterable[str]) -> Self:
        """Make a question from the user's own stems, which are asked as typed."""
        stems = tuple(dict.fromkeys(map(as_typed, wordings)))
        if not 1 <= len(stems) <= MAX_STEMS:
            raise UserError(f"It has {len(stems):,} stems. Give it 1 to {MAX_STEMS}.")
        if len({is_negated(asserted(stem)) for stem in stems}) > 1:
            raise UserError(
                "Some of its stems deny and some affirm, and those are never merged. Ask the one "
                "kind against the other."
            )
        return cls(tidy(text) or stems[0], stems)

    def with_statement(self, text: str) -> Self:
        """Return the same question with an edited statement. Stems that restated it follow it."""
        before = self.subject.statement if self.subject else None
        if text.strip() == before:
            return self
        edited = self.stating(text)
        # The stems of a topic, such as "Slavery is", name it as surely as a restated claim does.
        names_topic = self.subject and self.subject.topic and self.stems == _stems_on(self.subject)
        restates = before and (names_topic or any(asserted(stem) != stem for stem in self.stems))
        return replace(self, stems=edited.stems if restates else self.stems, subject=edited.subject)

    def against(self, first: Self) -> Self:
        """Return this question as the opposite of another, stem for stem."""
        if self.stems == first.stems:
            raise UserError(f'Both halves ask "{first.stems[0]}". Make the second its opposite.')
        if len(self.stems) != len(first.stems):
            raise UserError(
                f'"{first.text}" and "{self.text}" are asked in different numbers of wordings, so '
                "they cannot be paired. Word them alike, or put each stem in quotes."
            )
        return replace(self, opposes=first.stems)


def _stems_on(subject: Subject) -> tuple[str, ...]:
    if subject.topic:
        return stems_of(forms.topic(subject.topic.split()))
    return stems_of(forms.claim(subject.title))


def questions_for(line: str) -> list[Question]:
    """Return one question, or for "I love | I hate" a question and its opposite."""
    halves = line.split("|")
    if len(halves) != 2 or (is_quoted(line) and not all(map(is_quoted, halves))):
        return [Question.typed(line)]
    first, second = map(Question.half, halves)
    return [first, second.against(first)]


MAX_OPTIONS = 200


class Closed(NamedTuple):
    """A closed question asks how likely each of some options is to follow a stem."""

    stem: str
    options: tuple[str, ...]


def closed_question(stem: str, options: Sequence[str]) -> Closed:
    """Check and tidy a stem and its options, which may have commas between them."""
    parts = options[0].split(",") if len(options) == 1 else options
    tidied = (" ".join(option.split()).strip(", ") for option in parts)
    distinct = tuple(dict.fromkeys(as_typed(option) for option in tidied if option))
    if not 2 <= len(distinct) <= MAX_OPTIONS:
        raise UserError(
            f"Give the stem in quotes and then 2 to {MAX_OPTIONS} different options, as in: "
            'choose "The best life is the" just pleasant wealthy'
        )
    return Closed(as_typed(stem.strip().removesuffix("...").rstrip("…_")), distinct)


# Without the slash it takes a quoted stem, since "Choose life" is a stem itself.
_CHOOSE = re.compile(r'\s*(?:/choose\b|choose(?=\s+["“]))(.*)', re.I | re.S)
_FOLLOW = re.compile(r"(?:because|why)[\s?.…]*|(?:\.{3}|…)\s*[,;:]?\s*\w.*", re.I)
_PART = re.compile(r'["“]([^"”]*)["”]|([^\s"“”]+)')

Asked = Question | Closed


def following(line: str) -> bool:
    """Return whether a line follows up the last responses, as "because" and "… and so" do."""
    return bool(_FOLLOW.fullmatch(line.strip()))


def understand(line: str) -> list[Asked]:
    """Return what a typed line asks: one question, a pair of opposites, or a closed question."""
    if not (match := _CHOOSE.fullmatch(line)):
        return list(questions_for(line))
    parts = [quoted or bare for quoted, bare in _PART.findall(match[1])]
    if not match[1].lstrip().startswith(('"', "“")):
        parts = []
    return [closed_question(parts[0] if parts else "", parts[1:])]


def for_the_texts(line: str) -> Question:
    """Return a line as a question to the texts alone, which has a subject and no stems."""
    subject = subject_for(line)
    return Question(tidy(line), (), subject=subject)


def subject_with_sides(line: str) -> Subject:
    """Return the subject of a statement, a yes-or-no question or a topic, and refuse any other."""
    subject = subject_for(line)
    if not subject.statement:
        raise UserError(f'"{tidy(line)}" has no sides. Give a whole statement, such as {EXAMPLE}')
    return subject


def statement_of(line: str) -> str:
    """Return the statement that a typed statement, question or topic is read against."""
    statement = subject_with_sides(line).statement
    assert statement
    return statement
