"""Project Gutenberg books, without the project's header and licence."""

import re

_BANNER = re.compile(r"\A.{0,300}Project Gutenberg('s)? (E-?book|E-?text)", re.I | re.S)
_HEADER_END = re.compile(r"^(\*+ ?START OF TH.*|\*+ ?END\W+THE SMALL PRINT.*)$", re.I | re.M)
_FOOTER = re.compile(r"^\W*END OF (THE |THIS )?PROJECT GUTENBERG", re.I | re.M)
_CREDIT = re.compile(r"\A\s*(Produced by|This e-?text was prepared by).*?\n\n", re.I | re.S)


def is_gutenberg(text: str) -> bool:
    return bool(_BANNER.match(text) or _HEADER_END.search(text, 0, 30_000))


def book(text: str) -> str:
    if header := _HEADER_END.search(text):
        text = text[header.end() :]
    if footer := _FOOTER.search(text):
        text = text[: footer.start()]
    return _CREDIT.sub("", text)
