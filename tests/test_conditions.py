"""Dates, numbers, filters and bands in a table's columns, as people write them."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.corpus.cleaning import Cleaning
from engine.corpus.formats.objects import as_json_lines
from engine.corpus.formats.values import DateReader, NumberReader
from engine.corpus.reader import read
from engine.corpus.selection import Selection

FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT23:59:00+02:00", "%Y-%m-%d 00:00:00"),
    *("%d/%m/%Y", "%m/%d/%Y 9:05 PM", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y"),
    *("%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%a %b %d 10:00:00 +0000 %Y"),
]


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.sampled_from(FORMS))
def test_a_date_is_read_in_the_order_that_its_column_shows(day, form):
    reader = DateReader("when", [date(2024, 3, 31).strftime(form)], None)
    assert reader(day.strftime(form), "row 2") == day.isoformat()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(("45382", "2024-03-31"), ("1711843200", "2024-03-31"), ("1711843200000", "2024-03-31")),
        *(("2024", "2024-01-01"), ("2024.0", "2024-01-01"), ("Q3 2024", "2024-07-01")),
        *(("Mar-24", "2024-03-01"), ("03/2024", "2024-03-01"), ("March 31st, 2024", "2024-03-31")),
        *(("N/A", ""), ("-", ""), ("05/05/2024", "2024-05-05")),
    ],
)
def test_other_spellings_of_dates(cell, expected):
    assert DateReader("when", [cell], None)(cell, "row 2") == expected


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "03/04/2024"], "row 9 .* day first or its month"),
        (["31/01/2024", "01/31/2024"], "day first or its month|unlike the rest"),
        (["last week"], "not a date"),
        (["March 5"], "not a date"),
        (["4"], "not a date"),
        (["31/02/2024"], "not a date"),
    ],
)
def test_a_date_in_doubt_is_refused(cells, words):
    with pytest.raises(UserError, match=words):
        reader = DateReader("when", cells, None)
        for cell in cells:
            reader(cell, "row 9")


def test_the_order_can_be_given():
    dates = [DateReader("when", [], order)("01/02/2024", "row 2") for order in ("dmy", "MDY")]
    assert dates == ["2024-02-01", "2024-01-02"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, 4)
            for cell in ("4", "4.0", "4 stars", "4/5", "Good (4)", "Four", "★★★★☆", "⭐️" * 4)
        ),
        *(("4,5", 4.5), ("$1,200", 1200), ("1.234,5", 1234.5), ("1 200", 1200), ("-2", -2)),
        *(("18-24", 18), ("", None), ("n/a", None)),
    ],
)
def test_spellings_of_numbers(cell, expected):
    assert NumberReader("rating", [cell])(cell, "row 2") == expected


ROWS = [
    {
        "site": site,
        "rating": rating,
        "date": day and f"{day}/2024",
        "text": f"It is answer number {at}.",
    }
    for at, (site, rating, day) in enumerate(
        [
            ("North", "1 star", "30/06"),
            ("north ", "2", "01/07"),
            ("South", "3", "02/01"),
            ("East", "5", ""),
            ("East", "", "15/08"),
        ]
    )
]


def numbers_by_group(rows=ROWS, **options):
    reading = read(Selection((), tables=(as_json_lines(rows),), **options), Cleaning())
    return {g.title: [int(d.paragraphs[0][-2]) for d in g.documents] for g in reading.groups}


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["site=NORTH"], [0, 1]),
        (["Site = north", "site=east"], [0, 1, 3, 4]),
        (["site!=north", "rating>=3"], [2, 3]),
        (["date<=2024-06"], [0, 2]),
        (["date>2024-06-30"], [1, 4]),
    ],
)
def test_filters_choose_rows(filters, expected):
    assert list(numbers_by_group(filters=tuple(filters)).values()) == [expected]


def test_leaving_out_a_misspelt_value_gets_a_suggestion():
    said = []
    read(
        Selection((), tables=(as_json_lines(ROWS),), filters=("site!=Nroth",)),
        Cleaning(),
        said.append,
    )
    assert any('Did you mean "north"?' in getattr(event, "text", "") for event in said)


def test_a_row_of_totals_needs_no_date():
    rows = [*ROWS, {"site": "", "rating": "11", "date": "Total", "text": ""}]
    assert list(numbers_by_group(rows, date_column="date").values()) == [[0, 1, 2, 3, 4]]


def test_bands_group_rows():
    groups = numbers_by_group(bands=("Rating=<2, 2-3, 3+",))
    assert groups == {"Rating <2": [0], "Rating 2-3": [1], "Rating 3+": [2, 3], "(blank)": [4]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"filters": ("site",)}, "not a filter"),
        ({"filters": ("site=Nroth",)}, 'Did you mean "north". Its values are North, '),
        ({"filters": ("site=East", "site=Nroth")}, 'No row has "Nroth" in the column "site"'),
        ({"filters": ("rating=>4",)}, "To compare, write .*rating>=4"),
        ({"filters": ("site=North", "rating>9")}, "No row with a text has site=North and"),
        ({"filters": ("site>3",)}, '"North", in row 1 .* not a number'),
        ({"filters": ("rating>high",)}, "cannot be compared"),
        ({"bands": ("1-2,3",)}, "names no column"),
        ({"bands": ("rating=1-3,2-5",)}, "overlap"),
        ({"bands": ("rating=low,high",)}, "not a band"),
        ({"date_column": "date", "date_order": "mdy"}, "unlike the rest"),
    ],
)
def test_a_bad_condition_is_named(options, words):
    with pytest.raises(UserError, match=words):
        numbers_by_group(**options)


@pytest.mark.parametrize("author_column", [None, "user id", "reviewer name"])
def test_the_names_in_every_column_of_people_are_masked(author_column):
    rows = [
        {"user id": 1, "username": "qwertyfan", "reviewer name": "Ann Leeming", "text": "Fine."},
        {"user id": 2, "username": "zed99x", "reviewer name": "Bo Ek", "text": "Ask Ann Leeming."},
        {"user id": 3, "username": "cy77x", "reviewer name": "Cy Ng", "text": "Ask qwertyfan."},
    ]
    selection = Selection((), tables=(as_json_lines(rows),), author_column=author_column)
    [group] = read(selection, Cleaning()).groups
    assert [d.paragraphs[0] for d in group.documents] == ["Fine.", "Ask [name].", "Ask [name]."]
