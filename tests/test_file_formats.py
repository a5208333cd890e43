"""Documents, captions, JSON, Parquet and tables in memory; their limits, and what is skipped."""

import gzip
import io
import json
import textwrap
import zlib
from pathlib import Path

import docx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

import opmine_tui
from engine.core import text_files
from engine.core.errors import UserError
from engine.corpus import reader
from engine.corpus.cleaning import Cleaning
from engine.corpus.formats import captions, objects, parquet, pdf, web, word, workbooks
from engine.corpus.selection import File, Selection

PARAGRAPHS = [
    "The library opens late on most days, which suits those of us who work, and the staff there "
    "are always willing to look for a book that is not on the shelf.",
    "The pool is too cold.",
    "We asked for a second bus in the evening, and after a year of letters and meetings the "
    "council has at last agreed to try one for the winter.",
]
ROWS = [{"site": site, "text": text} for site, text in zip("ABA", PARAGRAPHS, strict=True)]


def read(name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return reader.read(Selection((Path(name),), **options), Cleaning())


def paragraphs(name, content):
    return [text for found in read(name, content).groups[0].documents for text in found.paragraphs]


def text_of(module, content):
    data = content.encode() if isinstance(content, str) else content
    return module.text(io.BytesIO(data), File(Path("a"), "a", Selection(())))


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def word_file(texts=PARAGRAPHS):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    for text in texts:
        document.add_paragraph(text)
    return saved(document.save)


def pdf_file(pages):
    """Each page is a list of its lines, as a height and a text."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    parts = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        drawn = "".join(f"BT /F 11 Tf 72 {height} Td ({text}) Tj ET\n" for height, text in lines)
        packed = zlib.compress(drawn.encode())
        parts += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R>>" % (len(parts) + 2),
            b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(packed), packed),
        ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % part for part in enumerate(parts, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def typeset(texts=PARAGRAPHS):
    """Pages of four lines, each with a running header and a page number."""
    lines = [line for text in texts for line in [*textwrap.wrap(text, 60), ""]]
    pages = []
    for number, start in enumerate(range(0, len(lines) - 1, 4), 1):
        body = [(700 - 14 * n, line) for n, line in enumerate(lines[start : start + 4]) if line]
        pages.append([(760, "Town survey, 2024"), *body, (40, f"Page {number}")])
    return pdf_file(pages)


def parquet_file(rows=ROWS):
    return saved(lambda file: pq.write_table(pa.Table.from_pylist(rows), file))


def xls_file():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate([ROWS[0].keys(), *(row.values() for row in ROWS)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    return saved(book.save)


PAGE = (
    "<html><head><title>Town</title><style>p {}</style></head><body><nav>Home</nav>"
    f"<p>{textwrap.fill(PARAGRAPHS[0], 30)}</p><script>track()</script>"
    "<div>The <b>po</b>ol is too&#32;cold.</div><p hidden>Sign in</p>"
    f"<ul><li>{PARAGRAPHS[2]}</ul><footer>Contact us</footer></body></html>"
)
DOCUMENTS = {"a.docx": word_file(), "a.pdf": typeset(), "a.html": PAGE.encode()}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_gives_its_paragraphs_and_nothing_around_them(name):
    assert paragraphs(name, DOCUMENTS[name]) == PARAGRAPHS
    assert paragraphs(f"{name}.gz", gzip.compress(DOCUMENTS[name])) == PARAGRAPHS


def test_word_keeps_insertions_and_tables_but_not_deletions():
    document = docx.Document()
    paragraph = document.add_paragraph("It was ")
    for change, tag, words in (("del", "delText", "bad"), ("ins", "t", "good.")):
        xml = f"<w:{change} {nsdecls('w')}><w:r><w:{tag}>{words}</w:{tag}></w:r></w:{change}>"
        paragraph._p.append(parse_xml(xml))
    turns = [("Ann", "Why?"), ("Bo:", "It is warm."), ("Ann", "I see.")]
    for row, (name, words) in zip(document.add_table(3, 2).rows, turns, strict=True):
        row.cells[0].text, row.cells[1].text = name, words
    expected = "It was good.\n\nAnn: Why?\n\nBo: It is warm.\n\nAnn: I see."
    assert text_of(word, saved(document.save)) == expected


def test_a_pdf_mends_hyphens_and_keeps_speakers_at_the_top_of_a_page():
    lines = [
        "Ann Lee  0:03",
        "We asked them for a second bus in the eve-",
        "ning, and got a well-",
        "known one.",
    ]
    page = [(720 - 14 * n, line) for n, line in enumerate(lines * 11)]
    turn = "Ann Lee 0:03\nWe asked them for a second bus in the evening, and got a well-known one."
    assert text_of(pdf, pdf_file([page, page[:-4]])) == "\n\n".join([turn] * 21)


def test_a_scan_is_refused_and_a_scanned_page_is_named(cli):
    with pytest.raises(UserError, match="scanned"):
        read("a.pdf", pdf_file([[], [(40, "2")]]))
    Path("b.pdf").write_bytes(pdf_file([[(700, PARAGRAPHS[1])], []]))
    assert "Pages of b.pdf that have no text, and may be scans: 2." in cli("corpus", "b.pdf")[2]


def cues(*texts):
    return "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1)
    )


@pytest.mark.parametrize(
    "content",
    [
        cues("Ann Lee: The pool is", "Ann Lee: too cold.", "bo: I agree."),
        cues("Ann Lee: The pool\nis <i>too</i>", "cold. [Laughter]", "<v Bo>I agree."),
        "WEBVTT\n\nNOTE made by hand\n\n"
        + cues("<v Ann Lee>The pool is</v>", "<v.loud Ann Lee>too&nbsp;cold.</v>\n<v Bo>I agree.")
        + "NOTE the end\n",
    ],
)
def test_captions_become_a_paragraph_for_each_turn(content):
    assert text_of(captions, content) == "Ann Lee: The pool is too cold.\n\nBo: I agree."


def test_rolling_captions_lose_their_repeats_and_others_keep_them():
    rolling = cues(
        " \nthe<00:00:01.200><c> pool</c>",
        "the pool\n ",
        "the pool\nis too cold",
        "is too cold\nfor me",
    )
    assert text_of(captions, rolling) == "the pool is too cold for me"
    assert text_of(captions, cues("It was very", "very cold:", "12")) == "It was very very cold: 12"


TABLES = {
    "bare.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"message": "OK", "tags": ["a"], "reviews": ROWS}),
    "deep.json": json.dumps({"data": {"items": ROWS, "users": [{"id": 1}]}}, indent=1),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "printed.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "array.jsonl": json.dumps(ROWS),
    "columns.json": pd.DataFrame(ROWS).to_json(),
    "cells.json": json.dumps([["site", "text"], *([*row.values()] for row in ROWS)]),
    "a.parquet": parquet_file(),
    "a.xls": xls_file(),
}
GROUPED = {"A": [PARAGRAPHS[0], PARAGRAPHS[2]], "B": [PARAGRAPHS[1]]}


def by_group(reading):
    return {g.label: [document.paragraphs[0] for document in g.documents] for g in reading.groups}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_in_any_format_gives_the_same_groups(name):
    assert by_group(read(name, TABLES[name], group_columns=("site",))) == GROUPED


class Enough(Exception):
    """It carries the reading out of a call that would go on to tune."""


@pytest.fixture
def api_reading(monkeypatch):
    def stop(reading, *_):
        raise Enough(reading)

    def run(*sources, **options):
        with pytest.raises(Enough) as stopped:
            opmine_tui.tune("town", *sources, progress=False, **options)
        return stopped.value.args[0]

    monkeypatch.setattr("engine.workflows.tuning.plan.plan", stop)
    return run


@pytest.mark.parametrize(
    "make",
    [list, pd.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes().set_index("site")],
)
@pytest.mark.parametrize("column", ["site", ["site"]])
def test_the_api_takes_a_table_in_memory(api_reading, make, column):
    reading = api_reading(make([*ROWS, {"site": "B", "text": None}]), group_column=column)
    assert (by_group(reading), reading.dropped) == (GROUPED, {"no text": 1})


def test_the_api_refuses_what_is_no_table():
    with pytest.raises(UserError, match="list of dicts"):
        opmine_tui.tune("town", ["a.csv", "b.csv"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"PK not really", "not a Word document"),
        ("a.pdf", b"%PDF", "not a PDF"),
        ("a.parquet", parquet_file()[:-20], "not a Parquet"),
        ("a.xls", b"<table>", "not a workbook"),
        ("a.srt", "Only words.", "no captions"),
        ("a.html", "<div>" * 5_000 + "Words.", "nested too deeply"),
        ("a.json", '[\n{"text": "a"},\n{oops}]', "line 3, column 2"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", "[1, 2]", "item 1"),
        ("a.json", json.dumps({"old": ROWS, "new": ROWS}), '"old", "new"'),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_by_cause(name, content, cause):
    with pytest.raises(UserError, match=cause):
        read(name, content)


LONG = "word " * 400_000


@pytest.mark.parametrize(
    ("name", "make", "module", "limit"),
    [
        ("a.docx", lambda: word_file([LONG]), word, "MAX_XML_BYTES"),
        ("a.pdf", lambda: pdf_file([[(700, LONG)]]), pdf, "MAX_CONTENT_BYTES"),
        ("a.html.gz", lambda: gzip.compress(LONG.encode()), web, "MAX_BYTES"),
        ("a.vtt.gz", lambda: gzip.compress(LONG.encode()), captions, "MAX_BYTES"),
        ("a.xls.gz", lambda: gzip.compress(LONG.encode()), workbooks, "MAX_BYTES"),
        ("a.json.gz", lambda: gzip.compress(LONG.encode()), objects, "MAX_JSON_BYTES"),
        ("a.parquet", lambda: parquet_file(ROWS[:1] * 10_000), parquet, "MAX_BYTES"),
        ("a.parquet", lambda: parquet_file([{"a": ROWS[:1]}] * 10_000), parquet, "MAX_BYTES"),
    ],
)
def test_a_small_file_that_unpacks_past_its_limit_is_refused(
    monkeypatch, name, make, module, limit
):
    monkeypatch.setattr(module, limit, 1_000_000)
    content = make()
    assert len(content) < 100_000
    with pytest.raises(UserError, match="unpacks to over 1 MB"):
        read(name, content)


@pytest.fixture
def folder():
    contents = {
        "good.docx": DOCUMENTS["a.docx"],
        "other copy.docx": DOCUMENTS["a.docx"],
        "scan.pdf": pdf_file([[]]),
        "empty.txt": b"",
        "notes.rtf": b"Words.",
        "settings.json": b'{"size": 3}',
    }
    Path("talks").mkdir()
    for name, content in contents.items():
        Path("talks", name).write_bytes(content)
    return list(contents)[1:]


@pytest.mark.parametrize("command", [["corpus"], ["tune", "town"], ["populations", "attach", "ep"]])
def test_every_command_names_what_it_skips(cli, folder, command):
    _, _, messages = cli(*command, "talks")
    assert [name for name in folder if name not in messages] == []
    assert "good.docx" not in messages


def test_the_silent_api_warns_of_what_it_skips(api_reading, folder):
    with pytest.warns(UserWarning) as warned:
        api_reading("talks")
    messages = " ".join(str(warning.message) for warning in warned)
    assert [name for name in folder if name not in messages] == []


SPOKEN = "I don’t think the café is “bad”, but it’s not cheap."


@pytest.mark.parametrize("encoding", ["mac-roman", "cp1252", "utf-16-le", "utf-16-be"])
def test_older_encodings_give_the_clean_text(encoding):
    assert paragraphs("a.txt", SPOKEN.encode(encoding)) == [SPOKEN]


def test_one_byte_of_another_encoding_does_not_garble_the_rest():
    content = f"{SPOKEN}\n\n".encode() + "The café was fine.".encode("cp1252")
    assert paragraphs("a.txt", content) == [SPOKEN, "The café was fine."]


def test_a_byte_that_does_not_fit_is_refused_by_its_line(monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK", 1_000)
    with pytest.raises(UserError, match=r"line 501 has a byte \(0xE9\) that is not UTF-8"):
        read("a.txt", f"{SPOKEN}\n".encode() * 500 + b"caf\xe9 was fine\n")


def test_utf_8_is_known_wherever_the_first_block_ends(monkeypatch):
    for size in range(60, 80):
        monkeypatch.setattr(text_files, "_BLOCK", size)
        assert text_files.read_stream(io.BytesIO(SPOKEN.encode() * 3)) == SPOKEN * 3


def test_deeply_nested_toml_is_refused():
    Path("a.toml").write_text("a = " + "[" * 5_000 + "]" * 5_000)
    with pytest.raises(UserError, match="nested too deeply"):
        text_files.read_toml(Path("a.toml"))
