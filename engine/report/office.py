"""A document as a Word file, and tidy rows as an Excel workbook. Text stays text in both."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any

import docx
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph as WordParagraph
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from engine.core.progress import Notice
from engine.core.text import marked, printable
from engine.core.turn import FOLDED
from engine.report.blocks import (
    Block,
    Bullets,
    Cell,
    Document,
    Figure,
    FindingList,
    Fold,
    Generated,
    Paragraph,
    Quote,
    Section,
    Table,
    Transcript,
)

SHEET_ROWS, CELL_LENGTH = 1_048_576, 32_767  # These are Excel's limits.
_NOT_IN_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\N{REPLACEMENT CHARACTER}")
_WIDE_COLUMNS = {
    "text": 80,
    **dict.fromkeys(("question", "statement", "words"), 36),
    **dict.fromkeys(("prompt", "source", "themes", "likes", "dislikes", "population"), 28),
}
_FORMULA = tuple("=+-@")
_GREY = RGBColor(0x56, 0x5B, 0x68)
_BLUE, _ORANGE = (70, 140, 230), (240, 130, 40)


def _text(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)


def write_word(document: Document, file: IO[bytes]) -> None:
    writer = _WordWriter(document)
    writer.add(document.blocks, 1)
    writer.word.save(file)


class _WordWriter:
    """It adds blocks to a Word document. A chart is given as its figures, and a shade is kept."""

    def __init__(self, document: Document) -> None:
        self.word = word = docx.Document()
        properties = word.core_properties
        properties.title, properties.author = _text(document.title)[:255], ""
        properties.comments = ""
        word.styles["Normal"].font.name = "Calibri"
        page = word.sections[0]
        page.left_margin = page.right_margin = Cm(2.2)
        self._aside(page.footer.paragraphs[0], document.footer)
        word.add_heading(_text(document.title), 0)
        self._aside(word.add_paragraph(), document.subtitle)

    def add(self, blocks: Iterable[Block], level: int) -> None:
        for block in blocks:
            match block:
                case Section() | Fold():
                    self._heading(block.title, level)
                    self.add(block.blocks, level + 1)
                case Paragraph(style="aside" | "remark"):
                    self._aside(self.word.add_paragraph(), block.text)
                case Paragraph(style="note"):
                    self._labelled("Note").add_run(_text(block.text))
                case Paragraph():
                    self.word.add_paragraph(_text(block.text))
                case Notice():
                    self.word.add_paragraph(_text(str(block)))
                case Bullets():
                    for item in block.items:
                        self.word.add_paragraph(_text(item.text), "List Bullet")
                case Table():
                    self._table(block, level)
                case Quote():
                    side = f" ({block.view})" if block.view else ""
                    paragraph = self._labelled(f"Quoted from {block.source}{side}")
                    paragraph.add_run(_text(f"“{block.text}”")).italic = True
                case Generated():
                    self._generated(block)
                case FindingList():
                    self._findings(block, level)
                case Transcript():
                    self._heading(f"Generated responses: {block.label}", level)
                    self.add(block.responses(), level + 1)

    def _heading(self, title: str, level: int) -> None:
        if title:
            self.word.add_heading(_text(title), min(level, 9))

    def _aside(self, paragraph: WordParagraph, text: str) -> None:
        font = paragraph.add_run(_text(text)).font
        font.size, font.color.rgb = Pt(9), _GREY

    def _labelled(self, label: str) -> WordParagraph:
        paragraph = self.word.add_paragraph()
        paragraph.paragraph_format.left_indent = Cm(0.6)
        paragraph.paragraph_format.space_after = Pt(4)
        self._aside(paragraph, f"{label}: ")
        return paragraph

    def _generated(self, block: Generated) -> None:
        label = " · ".join(filter(None, ["Generated", block.source, block.score, block.view]))
        paragraph = self._labelled(label)
        if block.withheld or block.is_toxic:  # Word cannot fold a text away.
            paragraph.add_run(f"({block.withheld or FOLDED})").italic = True
            return
        paragraph.add_run(_text(block.stem)).font.color.rgb = _GREY
        for part, is_term in marked(block.text, block.marks):
            run = paragraph.add_run(_text(part))
            if is_term:
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW
        if block.is_cut_off:
            paragraph.add_run(" …")
        if block.basis:
            paragraph.add_run(f" ({_text(block.basis)})").italic = True
        if block.is_copied:
            paragraph.add_run(" (repeats the corpus)").italic = True

    def _findings(self, block: FindingList, level: int) -> None:
        self._heading(block.title, level)
        for number, finding in enumerate(block.findings, 1):
            paragraph = self.word.add_paragraph()
            claim = paragraph.add_run(_text(f"{number}. {finding.question}{finding.plain} "))
            claim.bold = block.is_open
            remarks = [f"({finding.figures}).", *finding.cautions, *finding.support]
            self._aside(paragraph, " ".join(remarks))
            self.add(finding.evidence, level + 1)

    def _table(self, block: Table, level: int) -> None:
        self._heading(block.title, level)
        table = self.word.add_table(0, len(block.rows[0]), "Table Grid")
        for number, cells in enumerate(block.rows):
            row = table.add_row()
            if number == 0:  # The header is repeated on every page.
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
            for place, cell in zip(row.cells, cells, strict=True):
                run = place.paragraphs[0].add_run(_text(str(cell)))
                run.font.size, run.bold = Pt(9), number == 0
                if isinstance(cell, Cell) and cell.heat:
                    _shade(place, cell.heat)
        has_charts = any(isinstance(c, Cell) and c.chart for row in block.rows for c in row)
        legend = block.legend if isinstance(block, Figure) and not has_charts else ""
        self._aside(self.word.add_paragraph(), f"{block.key} {legend}".strip())


def _shade(cell: _Cell, heat: float) -> None:
    colour = _BLUE if heat > 0 else _ORANGE
    fill = RGBColor(*(round(255 - 0.6 * abs(heat) * (255 - part)) for part in colour))
    shading = OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): str(fill)})
    cell._tc.get_or_add_tcPr().append(shading)


def write_workbook(
    tables: Mapping[str, Iterable[Mapping[str, Any]]], notes: Iterable[str], file: IO[bytes]
) -> None:
    """Write a sheet for each table that has rows, after one with the notes on them.

    Rows are written as they come. The notes are read last, since they count what was withheld.
    """
    workbook = Workbook(write_only=True)
    workbook.properties.creator = ""
    about = workbook.create_sheet("about")
    about.column_dimensions["A"].width = 160
    for name, records in tables.items():
        rows, part = iter(records), 1
        while first := next(rows, None):  # A table that is too long goes on in another sheet.
            sheet = _sheet(workbook, name if part == 1 else f"{name} {part}", list(first))
            for row in chain([first], islice(rows, SHEET_ROWS - 2)):
                sheet.append([_value(sheet, value) for value in row.values()])
            part += 1
    for note in notes:
        about.append([_value(about, note)])
    workbook.save(file)


def _sheet(workbook: Workbook, title: str, columns: Sequence[str]) -> Any:
    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    header = [_text_cell(sheet, name) for name in columns]
    for number, (name, cell) in enumerate(zip(columns, header, strict=True), 1):
        cell.font = Font(bold=True)
        width = _WIDE_COLUMNS.get(name, min(36, max(12, len(name) + 2)))
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.append(header)
    return sheet


def _value(sheet: Any, value: object) -> object:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    if not isinstance(value, str):
        return value
    return _text_cell(sheet, value)


def _text_cell(sheet: Any, value: str) -> Any:
    text = _text(value)
    cell = WriteOnlyCell(sheet, text if len(text) <= CELL_LENGTH else text[: CELL_LENGTH - 1] + "…")
    cell.data_type = "s"  # Left to itself, "=1+1" would be a formula and "#N/A" an error.
    if text.lstrip().startswith(_FORMULA):
        cell.quotePrefix = True  # It then stays text even if someone edits the cell.
    return cell
