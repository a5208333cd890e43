"""Web pages as plain text, without their menus, scripts, banners and footers."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any

import lxml.etree
import lxml.html
from lxml.html.defs import block_tags

from engine.core.text_files import UnreadableError, as_text, read_whole
from engine.corpus.selection import File

MAX_BYTES = 100_000_000
_AROUND_THE_TEXT = """
    //head | //script | //style | //noscript | //template | //svg | //nav | //aside | //footer
    | //button | //select | //header[not(ancestor::article or ancestor::main)]
    | //body//*[@hidden or @aria-hidden='true'
                or contains(translate(@style, ' ', ''), 'display:none')
                or @role='navigation' or @role='banner' or @role='contentinfo']
"""
_BLOCKS = (block_tags | {"article", "section", "main", "header", "figcaption"}) - {"ins", "del"}
_BLANK_LINES = re.compile(r"\n{3,}")


def text(stream: IO[bytes], file: File) -> str:
    data = read_whole(stream, file.path, MAX_BYTES, "Split it, or save it as plain text.")
    with as_text(io.BytesIO(data), file.path) as decoded:
        markup = decoded.read().encode()
    parser = lxml.html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    page = lxml.etree.fromstring(markup, parser)
    if page is None:
        return ""
    if parser.error_log.filter_from_fatals():  # The parser gave up, and the rest would be lost.
        raise UnreadableError(f"{file.path} has tags nested too deeply. Save it as plain text.")
    for element in page.xpath(_AROUND_THE_TEXT):
        element.drop_tree()
    lines = "".join(_pieces(page)).split("\n")
    return _BLANK_LINES.sub("\n\n", "\n".join(line.strip() for line in lines)).strip()


def _pieces(page: Any) -> Iterator[str]:
    """Lay the text out as a browser does. Only inside <pre> do the file's own line ends count."""
    pre_depth = 0
    for event, element in lxml.etree.iterwalk(page, events=("start", "end")):
        starts = event == "start"
        if element.tag == "pre":
            pre_depth += 1 if starts else -1
        if element.tag in _BLOCKS:
            yield "\n\n"
        elif element.tag == "br" and starts:
            yield "\n"
        if words := element.text if starts else element.tail:
            yield words if pre_depth else words.replace("\n", " ")
