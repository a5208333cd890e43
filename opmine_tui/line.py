"""What a line typed into the UI asks for."""

import re
from typing import NamedTuple

from engine.choice import closed_question
from engine.questions.question import Question, questions_for

# Without the slash it takes a quoted stem, since "Choose life" is a stem itself.
_CHOOSE = re.compile(r'\s*(?:/choose\b|choose(?=\s+["“]))(.*)', re.I | re.S)
_PART = re.compile(r'["“]([^"”]*)["”]|([^\s"“”]+)')


class Closed(NamedTuple):
    stem: str
    options: list[str]


def understand(line: str) -> list[Question] | Closed:
    if not (match := _CHOOSE.fullmatch(line)):
        return questions_for(line)
    parts = [quoted or bare for quoted, bare in _PART.findall(match[1])]
    if not match[1].lstrip().startswith(('"', "“")):
        parts = []
    return Closed(*closed_question(parts[0] if parts else "", parts[1:]))
