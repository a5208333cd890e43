"""A document as one HTML file, which fetches nothing and can be read without its script."""

import base64
import hashlib
import re
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from engine.core.text import counted, marked, printable
from engine.core.turn import FOLDED
from engine.report.blocks import COLOURS, Document, seats

_FIGURE = re.compile(r"[^\s\d]{0,3}\d\S*( (for|against|neither)\b)?")  # It is kept on one line.
_LONGEST_FIGURE = 14


def render(document: Document) -> str:
    script = files(__package__).joinpath("templates/report.js").read_text(encoding="utf-8")
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "FOLDED": FOLDED,
        "counted": counted,
        "marked": marked,
        "figures_in": _figures_in,
        "kind": lambda block: type(block).__name__,
        "seats": seats(document.populations),
    }
    return environment.get_template("report.html").render(
        document=document,
        colours=COLOURS,
        script=script,
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _figures_in(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _FIGURE.finditer(text) if len(found[0]) <= _LONGEST_FIGURE]
