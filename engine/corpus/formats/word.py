"""Word documents as plain text, without headers, footers, comments, footnotes or deleted text."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import docx
from docx.opc.exceptions import OpcError
from docx.oxml.ns import qn
from lxml.etree import LxmlError

from engine.core.text_files import UnreadableError, check_size, read_whole
from engine.corpus.selection import File

MAX_BYTES, MAX_XML_BYTES = 500_000_000, 100_000_000  # Unpacked: with its pictures, and without.
_REMEDY = "Split it, or save it as plain text."
_PARAGRAPH, _RUN, _ROW, _CELL = qn("w:p"), qn("w:r"), qn("w:tr"), qn("w:tc")
# A text box is stored twice, the second time as a fallback for old programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = (qn("w:del"), qn("w:moveFrom"), _FALLBACK)
_NAME_WORDS = 4


def text(stream: IO[bytes], file: File) -> str:
    packed = io.BytesIO(read_whole(stream, file.path, MAX_BYTES, _REMEDY))
    try:
        members = zipfile.ZipFile(packed).infolist()
        check_size(file.path, sum(member.file_size for member in members), MAX_BYTES, _REMEDY)
        xml = sum(member.file_size for member in members if member.filename.endswith(".xml"))
        check_size(file.path, xml, MAX_XML_BYTES, _REMEDY)
        body = docx.Document(packed).element.body
        for element in list(body.iter(*_UNSEEN)):
            element.getparent().remove(element)
    except (
        *(zipfile.BadZipFile, zlib.error, OpcError, LxmlError),
        *(KeyError, ValueError, AttributeError, RuntimeError, EOFError),
    ) as error:
        raise UnreadableError(
            f"{file.path} is damaged, is locked with a password, or is not a Word document. "
            "Save it again as .docx."
        ) from error
    return "\n\n".join(filter(None, _paragraphs(body)))


def _paragraphs(element: Any) -> Iterator[str]:
    """Give the paragraphs in order, with those of tables, content controls and text boxes."""
    for child in element:
        if child.tag == qn("w:tbl"):
            yield from _table(child)
            continue
        if child.tag == _PARAGRAPH and not (child.style or "").upper().startswith("TOC"):
            # The library's own text of a paragraph lacks whatever was inserted as a tracked change.
            runs = [run for run in child.iter(_RUN) if next(run.iterancestors(_PARAGRAPH)) is child]
            yield "".join(run.text for run in runs).strip()
        yield from _paragraphs(child)


def _table(table: Any) -> Iterator[str]:
    """A transcript may be a table of speakers and their words. It becomes "Speaker: words"."""
    rows = [
        ["\n".join(filter(None, _paragraphs(cell))) for cell in row.iterchildren(_CELL)]
        for row in table.iterchildren(_ROW)
    ]
    names = [row[0].rstrip(":") for row in rows if len(row) == 2]
    are_names = len(names) == len(rows) and all(len(name.split()) <= _NAME_WORDS for name in names)
    if rows and are_names and len(set(names)) < len(names):
        for name, (_, words) in zip(names, rows, strict=True):
            yield f"{name}: {words}" if name else words
    else:
        yield from _paragraphs(table)
