"""Web pages as plain text, without their menus, scripts, banners and footers."""

import io
from typing import IO

import html_text
import lxml.etree
import lxml.html

from engine.corpus.files import UnreadableError, as_text, read_whole
from engine.corpus.records import File

MAX_BYTES = 100_000_000
_AROUND_THE_TEXT = """
    //head | //script | //style | //noscript | //template | //svg | //nav | //aside | //footer
    | //button | //select | //header[not(ancestor::article or ancestor::main)]
    | //body//*[@hidden or @aria-hidden='true'
                or contains(translate(@style, ' ', ''), 'display:none')
                or @role='navigation' or @role='banner' or @role='contentinfo']
"""
_BLOCKS = html_text.NEWLINE_TAGS | html_text.DOUBLE_NEWLINE_TAGS | {"section", "td", "th"}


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
    too_deep = UnreadableError(f"{file.path} has tags nested too deeply. Save it as plain text.")
    if parser.error_log.filter_from_fatals():  # The parser gave up, and the rest would be lost.
        raise too_deep
    for element in page.xpath(_AROUND_THE_TEXT):
        element.drop_tree()
    try:
        return html_text.etree_to_text(
            page, newline_tags={"br"}, double_newline_tags=_BLOCKS - {"br"}
        )
    except RecursionError as error:
        raise too_deep from error
