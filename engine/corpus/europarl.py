"""Europarl transcripts: the speeches, without tags, titles, stage directions or agenda items."""

import re
from collections.abc import Iterator

_LONGEST_HEADING = 250
_BULLETS = ".,-–·* "
COLUMNS = ["affiliation", "language", "name"]
_TAG = re.compile(r"<(CHAPTER|SPEAKER)\b([^>]*)>")
_ATTRIBUTE = re.compile(r'(\w+)=(?:"([^"]*)"|(\S+))')
# The speaker's role and language, as in "rapporteur. - (DE) Madam President".
_LEAD_IN = re.compile(r"^(?:[^()]{0,80}?\. ?[-–] |[^()]{0,80}?(?=\([A-Z]{2}\) )|\W*?(?=[\w\"'(]))")
_LANGUAGE = re.compile(r"(?:(?:- )?\(|^)(?!E[CUP]|U[KNS])[A-Z]{2}\)")
_STAGE_DIRECTION = re.compile(
    r"^\(.*\)\W*$|^\([^()]*\)|\((?:The President|The sitting|Parliament |Interruption)[^()]*\)"
    r"|\([^()]*(?i:applause|laughter|heckling)[^()]*\)"
)
_DOCUMENT_NUMBER = re.compile(r"\b[ABCHO]\d?-\d{3,4}/\d\d|\b(?:COM|SEC) ?\(\d+\)")
_SPLIT_CONTRACTION = re.compile(r"(?<=\w) ?' (?=(?:s|t|ll|ve|re)\b(?!-))")


def is_europarl(text: str) -> bool:
    return bool(_TAG.search(text, 0, 2_000))


def speeches(text: str) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Each one's attributes and paragraphs. What follows a chapter tag is a title, and goes."""
    parts = _TAG.split(text.replace("\N{SOFT HYPHEN}", "-"))
    for tag, attributes, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if tag == "SPEAKER":
            first, *rest = re.split(r"<P>|\n", body.strip())
            lines = [_LEAD_IN.sub("", first), *rest]
            tags = {name.lower(): a or b for name, a, b in _ATTRIBUTE.findall(attributes)}
            yield tags, [spoken for line in lines if (spoken := _spoken(line))]


def _spoken(line: str) -> str:
    if _DOCUMENT_NUMBER.search(line):
        return ""
    line = _LANGUAGE.sub("", line).strip().lstrip(_BULLETS)
    line = _STAGE_DIRECTION.sub(" ", line).strip().lstrip(_BULLETS)
    is_closed = line.rstrip("\"')").endswith((".", "?", "!", ":", ";"))
    return (
        "" if len(line) < _LONGEST_HEADING and not is_closed else _SPLIT_CONTRACTION.sub("'", line)
    )
