"""The statements that a discovery tries: those that ship, and the user's own."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import prompts
from engine.core import paths
from engine.core.errors import UserError
from engine.core.text_files import read_text
from engine.core.views import Subject
from engine.questions.question import subject_with_sides
from engine.questions.statements import stated

MAX_OWN = 500
OWN_FILE = "statements.txt"  # In the user's home for opmine-tui, it is read by every discovery.
_MARKER = re.compile(r"^(?:[-*•]|\d+[.)])\s+")  # That of an item in a list.


def shipped() -> list[Subject]:
    return [stated(line) for lines in prompts.load("statements").values() for line in lines]


def own(files: Sequence[Path]) -> list[Subject]:
    """Read files of a statement or a topic a line, and the user's standing one if there is one."""
    standing = paths.home() / OWN_FILE
    found: dict[Subject, None] = {}
    for path in [*files, standing] if standing.is_file() else files:
        subjects = list(_subjects_in(path))
        if not subjects and path != standing:
            raise UserError(f"{path} holds no statement. Write one on each line.")
        found |= dict.fromkeys(subjects)
    if len(found) > MAX_OWN:
        raise UserError(f"There are {len(found):,} statements of yours. The limit is {MAX_OWN}.")
    return list(found)


def _subjects_in(path: Path) -> Iterator[Subject]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (text := _MARKER.sub("", line.strip())) and not text.startswith("#"):
            try:
                yield subject_with_sides(text)
            except UserError as error:
                raise error.within(f"In {path}, line {number}:") from error
