"""Survey exports, several text and group columns, authors, and broken rows."""

import csv
import io
import json
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.corpus import reader
from engine.corpus.cleaning import Cleaning
from engine.corpus.formats import delimited
from engine.corpus.selection import File, Selection

PLACES = ["gym", "pool", "garden", "library", "kitchen", "office", "car park", "shop"]
LIKES = [f"I like the {place} in the morning." for place in PLACES]
CHANGES = [f"Please keep the {place} open later." for place in PLACES]
SITES = ["North", "South"] * 4
RATINGS = ["Neither satisfied nor dissatisfied", "Not at all satisfied"] * 4


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def records(table, **options):
    """The records of a CSV file, given as text or as rows, and the notes on reading it."""
    file = File(Path("a.csv"), "a.csv", Selection((), **options))
    text = table if isinstance(table, str) else as_csv(table)
    return list(delimited.records(io.StringIO(text), file)), [note.text for note in file.notes]


def texts(table, **options):
    return [record.paragraphs[0] for record in records(table, **options)[0]]


def with_columns(**columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


ANSWERS = [
    ["2024-03-01 10:00", f"R_{n}", *cells]
    for n, cells in enumerate(zip(SITES, RATINGS, CHANGES, strict=True))
]
CODES = ["StartDate", "ResponseId", "Q1", "Q2", "Q3"]
WORDINGS = ["Start Date", "Response ID", "Site", "How satisfied are you?", "What would you change?"]
EXPORTS = {
    "Qualtrics": [CODES, WORDINGS, *ANSWERS],
    "Qualtrics with ids": [CODES, WORDINGS, ['{"ImportId":"QID"}'] * 5, *ANSWERS],
    "old Qualtrics": [
        ["V8", "V1", *CODES[2:]],
        ["StartDate", "ResponseID", *WORDINGS[2:]],
        *ANSWERS,
    ],
    "trimmed Qualtrics": [row[2:] for row in (CODES, WORDINGS, *ANSWERS)],
    "joined Qualtrics": [CODES, WORDINGS, *ANSWERS[:4], CODES, WORDINGS, *ANSWERS[4:]],
    "SurveyMonkey": [
        ["Start Date", "Respondent ID", "Site", "Rate these", "", "What would you change?"],
        ["", "", "Response", "Gym", "Pool", "Open-Ended Response"],
        *([*row[:4], "Good", row[4]] for row in ANSWERS),
    ],
    "Google Forms": [
        ["Timestamp", "Site", "How satisfied are you?", "What would you change?"],
        *([row[0], *row[2:]] for row in ANSWERS),
    ],
}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("text_columns", [(), ("What would you change?",)])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_open_answers_and_nothing_else(export, text_columns, suffix):
    path = Path(f"survey{suffix}")
    if suffix == ".csv":
        path.write_text(as_csv(EXPORTS[export]))
    else:
        book = openpyxl.Workbook()
        for row in EXPORTS[export]:
            book.active.append(row)
        book.save(path)
    reading = reader.read(Selection((path,), text_columns, ("Site",)), Cleaning())
    found = {g.label: [d.paragraphs[0] for d in g.documents] for g in reading.groups}
    assert found == {"North": CHANGES[::2], "South": CHANGES[1::2]}
    assert not reading.dropped


def test_a_first_answer_that_asks_something_is_no_header():
    answers = ["Why is it shut on Sundays?", *CHANGES[1:]]
    assert texts(with_columns(Q1=SITES, Q2=answers)) == answers


@pytest.mark.parametrize(
    "labels",
    [
        RATINGS,
        ["A few times a week", "About once a month"] * 4,
        ["The gym, The pool", "The pool, The sauna", "The gym, The sauna", "The gym"] * 2,
        [f"03/0{n}/2024 10:00:00 AM" for n in range(1, 9)],
    ],
)
@pytest.mark.parametrize("name", ["Response", "Which is it?"])
def test_labels_are_never_the_text(name, labels):
    assert texts(with_columns(**{name: labels, "Why?": CHANGES})) == CHANGES


def test_a_table_of_ratings_alone_is_refused():
    with pytest.raises(UserError, match="plainly the text"):
        records(with_columns(id=range(8), Response=RATINGS))


def test_missing_value_codes_do_not_hide_the_text():
    cells = [*CHANGES[:2], *["N/A", "-99", "[deleted]"] * 6]
    assert texts(with_columns(id=range(20), remarks=cells))[:2] == CHANGES[:2]


FORM = with_columns(
    **{"Site": SITES, "Like?": LIKES, "Change?": CHANGES, "Comments": ["no thanks", *[""] * 7]}
)


def test_each_answer_keeps_its_question_and_its_row_is_its_author():
    found, notes = records(FORM, group_columns=("question", "site"))
    assert len(found) == 16
    assert [(r.id, r.paragraphs, r.group, r.author) for r in found[:2]] == [
        ("a.csv#2#Like?", LIKES[:1], "Like? / North", "a.csv#2"),
        ("a.csv#2#Change?", CHANGES[:1], "Change? / North", "a.csv#2"),
    ]
    assert notes[1] == 'Not read: "Comments".'


def test_a_form_needs_no_question_marks_and_short_answers_are_named():
    columns = {"Timestamp": range(8), "Tell us what went well": LIKES, "Anything else": CHANGES}
    found, notes = records(with_columns(**columns, **{"Where?": [f"The {p}" for p in PLACES]}))
    assert [record.paragraphs[0] for record in found[:2]] == [LIKES[0], CHANGES[0]]
    assert '"Where?"' in notes[1]


def test_columns_that_are_named_twice_all_count(cli):
    rows = with_columns(site=SITES, role=["Staff"] * 6 + [""] * 2, pros=LIKES, cons=LIKES)
    Path("a.csv").write_text(as_csv(rows))
    options = ["--text-column", "pros", "--text-column", "cons"]
    options += ["--group-column", "site", "--group-column", "role"]
    groups = json.loads(cli("corpus", "a.csv", *options, "--json")[1])["groups"]
    assert {label: group["documents"] for label, group in groups.items()} == {
        "North / Staff": 6,
        "South / Staff": 6,
        "North / (blank)": 2,
        "South / (blank)": 2,
    }


@pytest.mark.parametrize(
    ("names", "best"),
    [
        (["Poster"], "Poster"),
        (["ResponseId", "E-mail"], "E-mail"),
        (["user.name", "user.screen_name", "user.id"], "user.id"),
        (["Customer Name", "Customer ID"], "Customer ID"),
        (["snippet.authorDisplayName"], "snippet.authorDisplayName"),
        (["user rating", "user type", "author flair", "in_reply_to_user_id", "name", "id"], ""),
    ],
)
def test_the_author_is_found_under_the_best_usual_name(names, best):
    columns = {name: [f"{name} {n}" for n in range(8)] for name in names}
    found, notes = records(with_columns(**columns, text=LIKES))
    assert found[3].author == (f"{best} 3" if best else "")
    assert any(f'The author is the column "{best}"' in note for note in notes) == bool(best)


def test_a_column_that_names_nobody_or_the_groups_is_not_the_author():
    ids = [f"R_{n}" for n in range(8)]
    table = with_columns(
        email=["anonymous"] * 8,
        username=["jo", *[""] * 7],
        respondent=SITES,
        ResponseId=ids,
        text=LIKES,
    )
    assert [record.author for record in records(table, group_columns=("respondent",))[0]] == ids


@pytest.mark.parametrize(("wanted", "author"), [("Site", "North"), ("file", "a"), ("none", "")])
def test_the_user_may_name_the_author_column(wanted, author):
    table = with_columns(site=SITES, user=PLACES, text=LIKES)
    assert records(table, author_column=wanted)[0][0].author == author


@pytest.mark.parametrize(
    "table",
    [
        'id,text\n1,Good food\n2,"The best pizza\n3,Slow service\n4,I had the 12"\n5,Fine food\n',
        'text,site\nGood food,A\n"The best pizza,B\nI had the 12",A\nFine food,B\n',
        'id,text,site\n1,Good food,A\n2,"Hot, fresh,B\n3,I had the 12",A\n4,Fine food,B\n',
        'id;site;text\n1;A;Good food\n2;B;"Best pizza\n3;A;I had the 12"\n4;B;Fine food\n',
        "id,text,site,notes\n1,Good food,A,\n2,Good food, bad service,B\n3,Fine food,B,\n",
        "id,text,site,notes\n1,Good food,A,\n2,Good food,bad,B,\n3,Fine food,B,\n",
        "id,text,site\n1,Good food,A\n2,Good food, bad service,\n3,Fine food,B\n",
        "name,site,text,notes\nJo,A,Good food,\nLi, Bo,A,Fine food\nAl,A,Hot food,\n",
        "id,text,site\n1,Good food\nbut slow service,A\n3,Fine food,B\n4,Hot food,B\n",
    ],
)
def test_a_broken_row_is_refused_by_its_line(table):
    groups = ("site",) if "site" in table else ()
    with pytest.raises(UserError, match=r"line 3\b"):
        records(table, group_columns=groups)


def test_odd_but_whole_rows_are_read():
    table = (
        "id,text,site,second site\n"
        '1,"Two faults:\n1, the noise\n2, the wait",A,\n'
        "2,Good food,B\n"
        "3,Fine food,A,B\n"
        "4,Hot food,Rare place,A\n"
        "5,Cold food,B,,\n"
        "6,Dear food,B,\n"
        "7,Cheap food,A,\n"
    )
    found, _ = records(table, group_columns=("site",))
    assert Counter(record.group for record in found) == {"A": 3, "B": 3, "Rare place": 1}


LINES = st.lists(st.sampled_from([*LIKES[:2], "Yes, A", "1, good", "1,000 came", "Thanks,Jo"]))


@given(st.lists(LINES, min_size=1, max_size=6), st.permutations(["id", "site", "text"]))
def test_a_text_of_several_lines_is_not_taken_for_rows(cells, order):
    values = {
        "id": range(len(cells)),
        "site": SITES[: len(cells)],
        "text": ["\n".join(["It was so.", *lines]) for lines in cells],
    }
    table = with_columns(**{name: values[name] for name in order})
    found, _ = records(table, group_columns=("site",))
    assert [record.group for record in found] == values["site"]
