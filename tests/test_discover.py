"""Discoveries through the command and the API, on texts whose likes and disputes are planted."""

import json
import random
from pathlib import Path

import openpyxl
import pytest

import opmine_tui
from engine import requests
from engine.core.discovery import Discovered
from engine.core.errors import UserError
from engine.core.events import TurnEnded
from engine.report.export import FORMATS
from engine.service import Engine
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of
from engine.stats.views import compare_views
from engine.workflows.discovery import bank
from engine.workflows.setup import Options
from tests.shop import BRIDGE, MARKET, debate, reviews, stand_ins, write_table  # noqa: F401

pytestmark = pytest.mark.usefixtures("stand_ins")
BY_SEGMENT = {"group_column": "segment", "date_column": "date", "progress": False}


@pytest.fixture
def town():
    """Load the debate, and write a bank of which most statements will find nothing."""
    opmine_tui.load("town", debate(), group_column="side", date_column="year", progress=False)
    idle = [f"The market should be covered in {year}." for year in range(1990, 2010)]
    Path("mine.txt").write_text("\n".join([BRIDGE, "", "# A remark", MARKET, *idle]))


def test_one_command_goes_from_a_file_to_its_likes_changes_and_report(cli):
    options = ("--group-column", "segment", "--date-column", "date", "-o", "r.html", "--json")
    code, out, err = cli("discover", write_table("shop.csv", reviews()), *options)
    assert code == 0, err
    result = json.loads(out)
    found = {insight["term"]: insight for insight in result["insights"]}
    assert len(result["insights"]) == 2
    assert found["price"]["text"].startswith("“Price” is disliked by North, and liked by ")
    assert found["delivery"]["text"].startswith("“Delivery” is liked less from Jul 2024 on than")
    price = next(theme for theme in result["themes"] if theme["theme"] == "price")
    north = next(one for one in price["populations"] if one["population"].endswith("north"))
    said = [row["review"] for row in reviews() if row["segment"] == "North"]
    counts = [sum(f"price was {word}" in text for text in said) for word in ("good", "bad")]
    assert [north["for"], north["against"], north["total"]] == [*counts, 120]
    assert north["verdict"] == "against" and len(north["periods"]) == 12
    assert {passage["view"] for passage in north["passages"]} == {"for", "against"}
    assert "“Price” is disliked by North" in Path("r.html").read_text(encoding="utf-8")


def remarks_by(say, count=600):
    """Make reviews that each praise the staff, and add whatever `say(number, month)` gives."""
    return [
        {
            "id": number,
            "segment": ("North", "South")[number % 2],
            "date": f"2024-{(month := 1 + number // 2 % 12):02}-15",
            "review": f"The staff was good for us. {say(number, month) or 'So it was for us.'}",
        }
        for number in range(count)
    ]


def test_a_change_that_is_split_over_related_themes_is_found_once(monkeypatch):
    monkeypatch.setattr("engine.corpus.themes._related", lambda _: [(1, 2, 3)])
    rng = random.Random(1)

    def say(_, month):
        if rng.random() < (0.19 if month >= 7 else 0.06):
            return f"The {rng.choice(['delivery', 'refund', 'parking'])} was bad for us."

    session = opmine_tui.discover(remarks_by(say), **BY_SEGMENT)
    found, *also = session.insights()
    assert {one["term"] for one in also} <= {found["term"]}
    assert all(part in found["term"] for part in ("delivery", "refunds", "parking", " or "))
    assert found["kind"] == "complaint-change"
    assert any(found["term"] in row["dislikes"] for row in session.documents())


def test_a_broad_theme_is_not_shown_where_a_part_says_it_all(monkeypatch):
    monkeypatch.setattr("engine.corpus.themes._related", lambda _: [(0, 1, 2), (2, 3, 4)])
    session = opmine_tui.discover(reviews(), **BY_SEGMENT)
    assert {found["term"] for found in session.insights()} == {"delivery", "price"}
    assert " or " not in str([session.themes(), [row["themes"] for row in session.documents()]])


def test_complaints_that_have_no_tone_are_read_and_the_summary_agrees_with_its_table():
    rows = remarks_by(lambda number, _: number % 10 == 0 and "The price was steep for us.")
    report = opmine_tui.discover(rows, **BY_SEGMENT).export("r.md").read_text(encoding="utf-8")
    assert "“Price” gets more complaints from North than from South: 20% of respondents" in report
    assert "0% praise, 20% complain ◆" in report.replace("\xa0", " ")
    assert "from Jan 2024 to Dec 2024" in report and "No change over time is clear" in report
    assert report.count("| 300 respondents. ") == 2


def test_a_quotation_whose_side_the_reader_denies_is_not_shown():
    said = ["The price was not good at all for any of us who came.", "Price good.", None]
    session = opmine_tui.discover(remarks_by(lambda n, _: said[n % 3], 90), **BY_SEGMENT)
    report = session.export("r.md", passages=True).read_text(encoding="utf-8")
    assert "Price good." in report and "not good" not in report


def test_the_same_file_is_loaded_once_and_a_changed_one_anew(cli):
    def populations_after(rows):
        code, out, err = cli("discover", write_table("shop.csv", rows), "--group-column", "segment")
        assert code == 0 and "Who likes what" in out, err
        return sum(card["name"].startswith("shop-") for card in opmine_tui.populations())

    assert [populations_after(rows) for rows in (reviews(), reviews(), reviews()[1:])] == [3, 3, 6]


def test_one_population_has_its_likes_and_dislikes():
    session = opmine_tui.discover(reviews(), where="segment=north", progress=False)
    verdicts = {row["theme"]: row["verdict"] for row in session.themes()}
    assert (verdicts["price"], verdicts["staff"], verdicts["delivery"]) == (
        "against",
        "for",
        "divided",
    )
    assert not session.insights()
    assert any(
        s.startswith("The most disliked: “price”") for s in session.summary()[0]["sentences"]
    )


def test_texts_with_no_theme_say_so():
    rows = [{"text": f"It was good for all {number} of us, as it is."} for number in range(30)]
    session = opmine_tui.discover(rows, progress=False)
    assert not session.themes() and len(session.documents()) == 30
    assert "No subject is raised often enough" in session.export("r.md").read_text(encoding="utf-8")


def test_a_respondent_counts_once_however_often_they_write():
    rows = [row | {"customer id": row["id"] % 60} for row in reviews()]
    themes = opmine_tui.discover(rows, group_column="segment", progress=False).themes()
    assert {row["total"] for row in themes} == {20} and max(row["raised"] for row in themes) <= 20


def test_a_group_that_names_itself_gives_no_theme():
    rows = [
        row | {"review": f"{row['review']} As {row['segment'].lower()} we come often."}
        for row in reviews(("Students", "Teachers"))
    ]
    themes = opmine_tui.discover(rows, group_column="segment", progress=False).themes()
    assert themes and not {"students", "teachers"} & {w for row in themes for w in row["words"]}


def test_a_dispute_is_an_ordinary_turn_and_an_agreement_too(cli, town):
    code, out, err = cli(
        "discover", "-p", "town", "-p", "base", "--statements", "mine.txt", "--json"
    )
    assert code == 0 and "Found: north is for" in err, err
    result = json.loads(out)
    first = result["insights"][0]
    assert (first["kind"], first["question"], first["turn"]) == ("view", BRIDGE, 2)
    assert first["populations"] == ["town-north", "town-south"]
    verdicts = [(view["statement"], view["verdict"]) for view in result["views"]]
    assert verdicts[:2] == [(BRIDGE, "for"), (BRIDGE, "against")]
    assert [verdict for _, verdict in verdicts[2:]] == ["for", "for"]  # Its rewordings are folded.
    raised = {i["term"]: i["populations"][0] for i in result["insights"] if i["kind"] == "theme"}
    assert raised == {"parking": "town-north", "harbour": "town-south"}
    periods = opmine_tui.open_session(result["session"]).periods()
    north = [
        row for row in periods if (row["statement"], row["population"]) == (BRIDGE, "town-north")
    ]
    assert [(row["period"], row["for"], row["against"]) for row in north[:2]] == [
        ("2000", 8, 2),
        ("2001", 10, 0),
    ]


def test_all_that_was_tried_counts_in_the_turn_and_in_the_session(town):
    found = opmine_tui.discover(populations="town", statements="mine.txt", progress=False)
    with SessionReader(found.path) as session:
        results, tried = results_of(session), len(session.discovery(session.turn(1)).statements)
        [alone] = compare_views(results.views([session.turn(2)]))
        everywhere = [results.findings(session.turn(number)) for number in (1, 2)]
        everywhere.append(results.overall())
    assert tried >= 22
    assert [f.insights[0].q / alone.q for f in everywhere] == pytest.approx([tried] * 3)


def test_a_cancelled_discovery_keeps_what_it_has_found(town):
    request = requests.Discover(
        requests.SessionRef(), Options(("town",)), statements=(Path("mine.txt"),)
    )
    events = []
    for event in Engine().run(request, lambda: any(isinstance(e, TurnEnded) for e in events)):
        events.append(event)
    discovered = [event for event in events if isinstance(event, Discovered)]
    assert [event.turn.status for event in discovered] == ["running", "running", "cancelled"]
    with SessionReader(events[-1].value) as session:
        assert session.discovery(session.turn(1)) == discovered[-1].discovery
        assert results_of(session).findings(session.turn(1)) == discovered[-1].findings
    assert "cancelled" in discovered[-1].findings.note


def test_a_random_deal_finds_nothing():
    rows = reviews(("North",), each=300)
    for seed in range(4):
        rng = random.Random(seed)
        dealt = [
            row | {"segment": rng.choice("ABC"), "date": rng.randint(2020, 2024)} for row in rows
        ]
        assert not opmine_tui.discover(dealt, **BY_SEGMENT).insights()


def test_no_export_quotes_the_reviews_unasked_and_the_workbook_has_every_row():
    rows = reviews(remark="=was")
    rows[0]["review"] = "=1+1 The price was bad, but the staff was good for us."
    session = opmine_tui.discover(write_table("shop.csv", rows), **BY_SEGMENT)
    for ending in set(FORMATS) - {".xlsx", ".docx"}:
        text = session.export(f"r{ending}").read_text(encoding="utf-8")
        assert "for us" not in text and "shop.csv, row" not in text and "2024-01-13" not in text
    hidden = openpyxl.load_workbook(session.export("hidden.xlsx"))
    assert not any("for us" in str(row) for sheet in hidden for row in sheet.values)
    sheet = openpyxl.load_workbook(session.export("r.xlsx", passages=True))["documents"]
    header, *cells = sheet.values
    documents = {row["source"]: row for row in (dict(zip(header, c, strict=True)) for c in cells)}
    first = documents["shop.csv, row 2"]
    assert (first["date"], first["likes"], first["dislikes"]) == ("2024-01-13", "staff", "price")
    assert (first["theme: price"], first["theme: parking"]) == ("against", None)
    assert len(documents) == len(rows)
    assert not any(cell.data_type == "f" for row in sheet for cell in row)


def test_the_rows_have_the_views_that_were_read(town):
    session = opmine_tui.discover(populations="town", statements="mine.txt", progress=False)
    views = {row["text"]: row[f"view: {BRIDGE}"] for row in session.documents()}
    assert (views["Bridge rebuilt: never, 0."], views["Bridge rebuilt: yes, 4."]) == (
        "against",
        "for",
    )
    assert views["Market covered: yes, 4."] is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("-p", "base"), "no texts behind"),
        (("shop.csv", "-p", "plato"), "not both"),
        (("--date-column", "date"), "Name the files"),
        (("shop.csv", "-o", "r.pdf"), "Cannot export"),
        (("shop.csv", "--date-column", "when"), 'no column "when"'),
        (("shop.csv", "--statements", "absent.txt"), "absent.txt"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, options, words):
    write_table("shop.csv", reviews())
    code, _, err = cli("discover", *options)
    assert code == 2 and words in err
    assert not opmine_tui.sessions()


def test_a_bank_of_the_user_is_read_as_typed_and_names_a_bad_line(home):
    home.mkdir()
    (home / bank.OWN_FILE).write_text("1. Zoos should be closed.\r\n- school uniforms\r\n")
    Path("more.txt").write_text("zoos should be closed\n", encoding="utf-16")
    titles = [subject.title for subject in bank.own([Path("more.txt")])]
    assert titles == ["Zoos should be closed.", "school uniforms"]
    Path("more.txt").write_text("Zoos should be closed.\nWhat is justice?")
    with pytest.raises(UserError, match=r"line 2: .* has no sides"):
        bank.own([Path("more.txt")])


def test_the_shipped_bank_has_no_repeat():
    statements = [subject.statement for subject in bank.shipped()]
    assert len(set(statements)) == len(statements) > 200
