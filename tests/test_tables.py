"""Tables as people save them, their groups, and what is dropped and masked."""

import csv
import gzip
import io
import json
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.corpus.masking import masked

HEADER = ["id", "segment", "review"]
ROWS = [
    [1, "Families", "Great food"],
    [2, "Families", "Great food"],
    [3, "Business", 'The café was "fine"; slow, though.'],
    [4, "Business", "Two lines,\nof which this is the second."],
    [5, "Families", "We will come back."],
]


def table(rows=ROWS, header=HEADER, above=(), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([*above, header, *rows])
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def jsonl(rows=ROWS, header=HEADER):
    return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


@pytest.fixture
def preview(cli):
    def run(name, content, *options, group="segment"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        grouping = ("--group-column", group) if group else ()
        code, out, err = cli("corpus", name, *grouping, *options, "--json")
        return json.loads(out) if code == 0 else err

    return run


def test_the_clean_table(preview):
    found = preview("a.csv", table())
    assert (found["documents"], found["words"], found["dropped"]) == (5, 22, {})
    assert found["groups"] == {
        "Business": {"documents": 2, "words": 14},
        "Families": {"documents": 3, "words": 8},
    }
    assert 'The café was "fine"; slow, though.' in found["samples"]


TITLES = [["Guest reviews"], [], ["Exported:", "2024-01-01"]]
SAVED = {
    "semicolons.csv": table(delimiter=";"),
    "pipes.csv": table(delimiter="|"),
    "tabs.tsv": table(delimiter="\t"),
    "excel-unicode.txt": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "excel.csv": table(lineterminator="\r\n").encode("cp1252"),
    "mark.csv": table().encode("utf-8-sig"),
    "hint.csv": "sep=;\n" + table(delimiter=";"),
    "quoted.csv": table(quoting=csv.QUOTE_ALL),
    "titles.csv": table(above=TITLES),
    "padded-title.csv": table(above=[["Reviews", "", ""], ["", "", ""]]),
    "gaps.csv": table([ROWS[0], [], ["", "", ""], *ROWS[1:], []]),
    "case.csv": table(header=[" ID", "SEGMENT ", "Review Text"]),
    "unknown-name.csv": table(header=["id", "segment", "What did you think of us?"]),
    "index.csv": table(header=["", *HEADER[1:]]),
    "joined.csv": table(ROWS[:2]) + table(ROWS[2:]),
    "web.csv": table().replace("Great food", "<b>Great</b>&nbsp;food"),
    "decomposed.csv": table().replace("é", "e\u0301"),
    "packed.csv.gz": gzip.compress(table().encode()),
    "lines.jsonl": jsonl(),
    "gaps.jsonl": "\ufeff" + jsonl().replace("\n", "\r\n\r\n"),
    "case.jsonl": jsonl(ROWS[:2]) + jsonl(ROWS[2:], ["ID", "Segment", "Review"]),
    "book.xlsx": workbook(Data=[HEADER, *ROWS]),
    "notes.xlsx": workbook(
        Notes=[["About"], ["These came from our guests."]], Data=[*TITLES, HEADER, *ROWS]
    ),
    "months.xlsx": workbook(
        May=[HEADER, *ROWS[:2]], June=[[], [None, *HEADER], *([None, *r] for r in ROWS[2:])]
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_ways_of_saving_give_the_clean_preview(preview, name):
    assert preview(name, SAVED[name]) == preview("clean.csv", table())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", table(header=["id", "kind", "review"]), '"id", "kind", "review"'),
        ("a.csv", "segment,pros,cons\nA,good food and wine,slow and loud staff\n", "--text-column"),
        ("a.csv", table(ROWS[1:], ROWS[0]), "header row"),
        ("a.csv", table() + "6,Families,Good, but slow\n", "line 8 has 4 cells"),
        ("a.csv", table() + '6,Families,"Good\n7,Families,Bad\n', "line 8 has a stray"),
        ("a.csv", table([]), "no rows"),
        ("a.jsonl", jsonl() + "{oops\n", "line 6"),
        ("a.txt", "Just prose.", 'no column "segment"'),
        ("a.xlsx", workbook(A=[HEADER, *ROWS], B=[["segment", "text"], ["x", "y z"]]), "--sheet"),
    ],
    ids=range(9),
)
def test_what_is_unclear_is_refused_by_cause(preview, name, content, cause):
    assert cause in preview(name, content)


def test_one_column_keeps_its_commas_and_a_raw_tsv_its_quotes(preview):
    texts = ["Good, but slow", "Bad, and dear", "Fine, I suppose"]
    assert preview("a.csv", "\n".join(["Review", *texts]), group=None)["samples"] == texts
    texts = ['"Fresh" it was not', '"An open mark', "Plain words", 'A closing mark"']
    for rows in (texts, texts[1:]):
        raw = "".join(f"{text}\t1\n" for text in ["text", *rows]).replace("1", "n", 1)
        assert preview("a.tsv", raw, group=None)["samples"] == rows


def test_a_survey_exports_extra_headers_and_empty_answers_are_no_texts(preview):
    headers = [["Id", "Which are you?", "What did you think?"], ['{"ImportId":"Q"}'] * 3]
    rows = [[n, "A", text] for n, text in enumerate(["N/A", "#NAME?", "null", "Nan loved it"])]
    found = preview("q.csv", table(headers + rows, ["id", "segment", "text"]))
    assert (found["samples"], found["dropped"]) == (["Nan loved it"], {"missing-value code": 3})


def test_a_very_long_cell(preview):
    assert preview("a.csv", table([[1, "A", "word " * 300_000]]))["words"] == 300_000


def test_labels_may_be_numbers_blank_or_spelt_loosely(preview):
    labels = [1, 1.0, "1", None, " ", "Young  Adults", "young adults", "Young Adults", 1.5]
    rows = [[n, label, "Some words"] for n, label in enumerate(labels)]
    for name, content in (
        ("a.csv", table(rows)),
        ("a.jsonl", jsonl(rows)),
        ("a.xlsx", workbook(A=[HEADER, *rows])),
    ):
        groups = {
            label: own["documents"] for label, own in preview(name, content)["groups"].items()
        }
        assert groups == {"1": 3, "(blank)": 2, "Young Adults": 3, "1.5": 1}


def test_a_label_merged_down_a_column_counts_for_each_row(preview):
    book = openpyxl.load_workbook(io.BytesIO(SAVED["book.xlsx"]))
    book.active.merge_cells("B2:B3")
    book.save(file := io.BytesIO())
    assert preview("a.xlsx", file.getvalue()) == preview("a.csv", table())


def test_only_whole_records_and_long_texts_are_repeats(preview):
    long = "word " * 50
    rows = [
        *ROWS,
        ROWS[0],
        [6, "Families", long],
        [7, "families", long],
        [8, "Business", long],
        [9, "Business", ""],
    ]
    assert preview("a.csv", table(rows))["dropped"] == {
        "no text": 1,
        "repeated long text": 1,
        "repeated row": 1,
    }
    rated = table([[5, "A", "Great food"]] * 9, ["stars", *HEADER[1:]])
    assert preview("a.csv", rated)["documents"] == 9


def test_folders_and_speakers_parties_are_groups(cli):
    for name in ("talks/left/a.txt", "talks/left/b.md", "talks/right/a.txt", "talks/x.rtf"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("We agree.")
    found = json.loads(cli("corpus", "talks", "--group-column", "Folder", "--json")[1])
    assert [own["documents"] for own in found["groups"].values()] == [2, 1]
    assert found["dropped"] == {"file of another format": 1}
    Path("ep.txt").write_text('<SPEAKER ID=1 AFFILIATION="PSE ">\nYes.\n<SPEAKER ID=2>\nNo.\n')
    options = ("corpus", "ep.txt", "--group-column", "affiliation", "--json", "--group")
    assert list(json.loads(cli(*options, "pse")[1])["groups"]) == ["PSE"]
    assert "The groups are PSE, (blank)" in cli(*options, "PPE")[2]


@given(
    st.lists(st.text('ab é,;|\t"\n', max_size=12), min_size=1, max_size=8), st.sampled_from(",;\t")
)
def test_any_cells_come_back_whole(tmp_path_factory, cells, separator):
    from engine.corpus.cleaning import Cleaning
    from engine.corpus.reader import read_corpus
    from engine.corpus.selection import Selection

    path, texts = tmp_path_factory.getbasetemp() / "any.csv", [f"x{cell}x" for cell in cells]
    path.write_text(table([[n, "A", text] for n, text in enumerate(texts)], delimiter=separator))
    documents = read_corpus(Selection((path,)), Cleaning(public=True)).documents
    letters = [[c for c in "".join(own.paragraphs) if c.isalpha()] for own in documents]
    assert letters == [[c for c in text if c.isalpha()] for text in texts]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("email", ["jo.o'neil+x@mail.example.co.uk", "A_B@EXAMPLE.COM"]),
        (
            "card",
            ["4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "3782 822463 10005"],
        ),
        (
            "phone",
            [
                *("(555) 123-4567", "555.123.4567", "5551234567", "1-800-555-0199", "555-0100"),
                *("+44 (0)20 7946 0958", "020 7946 0958", "06 12 34 56 78", "06.12.34.56.78"),
                *("+4915112345678", "612 345 678", "030/1234567", "0800 000 000"),
            ],
        ),
    ],
)
def test_what_is_masked(kind, values):
    for value in values:
        counts = Counter()
        assert (masked(f"Try {value}.", counts), counts) == (f"Try [{kind}].", {kind: 1})


def test_dates_and_amounts_are_not_masked():
    text = (
        "On 2024-01-15 10:30, 15.01.2024 and 1/2/24 - 3/2/24, in 1999-2004 or 2000 2004 2008 2012, "
        "$1234567890, 1,234,567,890 or 100 000 000 went to 500-1000 of us @ 3.14159265 each."
    )
    assert masked(text, Counter()) == text


def test_the_preview_counts_masks_and_shows_none_of_what_they_hide(preview):
    found = preview("a.csv", table([[1, "A", "Write to jo@example.com or call 555 0100."]]))
    assert found["masked"] == {"email": 1, "phone": 1, "card": 0}
    assert found["samples"] == ["Write to [email] or call [phone]."]
