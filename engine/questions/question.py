"""A question with its wordings, and the pair that a line with a bar in it stands for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from engine.errors import UserError
from engine.questions.polarity import is_negated
from engine.questions.stems import as_typed, asserted, is_quoted, stems_for, tidy

MAX_STEMS = 200


@dataclass(frozen=True)
class Question:
    text: str
    stems: tuple[str, ...]
    opposes: tuple[str, ...] = ()  # The stems of the question that this is the opposite of.

    @classmethod
    def typed(cls, text: str) -> Self:
        stems = stems_for(text)
        return cls(stems[0] if is_quoted(text) else tidy(text), stems)

    @classmethod
    def worded(cls, text: str, wordings: Iterable[str]) -> Self:
        """With stems of the user's own, which are asked as typed."""
        stems = tuple(dict.fromkeys(map(as_typed, wordings)))
        if not 1 <= len(stems) <= MAX_STEMS:
            raise UserError(f"It has {len(stems):,} stems. Give it 1 to {MAX_STEMS}.")
        if len({is_negated(asserted(stem)) for stem in stems}) > 1:
            raise UserError(
                "Some of its stems deny and some affirm, and those are never merged. Ask the one "
                "kind against the other."
            )
        return cls(tidy(text) or stems[0], stems)

    def against(self, first: Self) -> Self:
        if self.stems == first.stems:
            raise UserError(f'Both halves ask "{first.stems[0]}". Make the second its opposite.')
        if len(self.stems) != len(first.stems):
            raise UserError(
                f'"{first.text}" and "{self.text}" are asked in different numbers of wordings, so '
                "they cannot be paired. Word them alike, or put each stem in quotes."
            )
        return replace(self, opposes=first.stems)


def questions_for(line: str) -> list[Question]:
    """One question, or for "I love | I hate" a question and its opposite."""
    halves = line.split("|")
    if len(halves) != 2 or (is_quoted(line) and not all(map(is_quoted, halves))):
        return [Question.typed(line)]
    first, second = map(Question.typed, halves)
    return [first, second.against(first)]
