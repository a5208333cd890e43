"""What a typed line asks."""

import re

from engine.questions.closed import Closed, closed_question
from engine.questions.question import Question, questions_for

# Without the slash it takes a quoted stem, since "Choose life" is a stem itself.
_CHOOSE = re.compile(r'\s*(?:/choose\b|choose(?=\s+["“]))(.*)', re.I | re.S)
_FOLLOW = re.compile(r"(?:because|why)[\s?.…]*|(?:\.{3}|…)\s*[,;:]?\s*\w.*", re.I)
_PART = re.compile(r'["“]([^"”]*)["”]|([^\s"“”]+)')

Asked = Question | Closed


def following(line: str) -> bool:
    """Whether it carries on from the last responses: "because", "why?" or "… and so"."""
    return bool(_FOLLOW.fullmatch(line.strip()))


def understand(line: str) -> list[Asked]:
    if not (match := _CHOOSE.fullmatch(line)):
        return list(questions_for(line))
    parts = [quoted or bare for quoted, bare in _PART.findall(match[1])]
    if not match[1].lstrip().startswith(('"', "“")):
        parts = []
    return [closed_question(parts[0] if parts else "", parts[1:])]
