"""People, and not rows, are the unit of the tests on real text. Length is no finding either."""

import csv
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.progress import ignore
from engine.core.turn import Analysis
from engine.corpus.authors import Authors
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Document
from engine.corpus.reader import read
from engine.corpus.selection import Selection
from engine.corpus.splitting import divide
from engine.measures.sentiment import Scorer, polarities
from engine.stats.groups import compare_groups
from engine.workflows.tuning.plan import Recipe, plan

THINGS = ["soup", "bread", "wine", "staff", "table", "music", "garden", "price", "lift", "park"]


def remarks(rng, count, favourite=None, happy=0.5):
    """A writer keeps coming back to one subject, and has a mood of her own."""
    favourite = favourite or rng.choice(THINGS)
    return [
        f"The {favourite if rng.random() < 0.5 else rng.choice(THINGS)} was "
        f"{'great' if rng.random() < happy else 'awful'} today."
        for _ in range(count)
    ]


def reading_of(rows, **selection):
    with Path("rows.csv").open("w", newline="") as file:
        numbered = [(number, *row) for number, row in enumerate(rows)]
        csv.writer(file).writerows([("no", "side", "speaker", "text"), *numbered])
    return read(Selection((Path("rows.csv"),), group_columns=("side",), **selection), Cleaning())


def compared(reading):
    return compare_groups(reading, Analysis(), Scorer("textblob", polarities), 1, ignore)


def dealt_at_random(seed, authors=12):
    rng = random.Random(seed)
    return [
        ("AB"[author % 2], f"p{author}", text)
        for author in range(authors)
        for text in remarks(rng, 40, happy=rng.random())
    ]


def test_authors_dealt_at_random_seldom_differ_though_their_rows_do():
    deals = [dealt_at_random(seed) for seed in range(12)]
    by_author = [bool(compared(reading_of(rows)).insights) for rows in deals]
    by_row = [bool(compared(reading_of(rows, author_column="none")).insights) for rows in deals[:4]]
    assert sum(by_author) <= 1 and all(by_row)


def test_one_file_for_each_person_is_no_different():
    for side, author, text in dealt_at_random(0):
        Path("talks", side).mkdir(parents=True, exist_ok=True)
        with Path("talks", side, f"{author}.txt").open("a") as file:
            file.write(f"{text}\n\n" * 8)
    selection = Selection((Path("talks"),), group_columns=("folder",))
    assert not compared(read(selection, Cleaning())).insights


def test_what_a_groups_authors_share_is_found():
    rng = random.Random(0)
    rows = [("A", f"a{n}", text) for n in range(8) for text in remarks(rng, 30, "pizza")]
    rows += [("B", f"b{n}", text) for n in range(8) for text in remarks(rng, 30)]
    [found] = compared(reading_of(rows)).insights
    assert (found.term, found.populations) == ("pizza", ("A", "B"))


def test_too_few_authors_cannot_be_tested_or_tuned():
    reading = reading_of(dealt_at_random(0, authors=6))
    comparison = compared(reading)
    assert not comparison.insights and "(3 authors) cannot be tested" in comparison.note
    for group in reading.groups:
        group.words = 10**6
    reasons = [why for _, why in plan(reading, Recipe()).left_out]
    assert len(reasons) == 2 and all("3 authors and cannot be tested" in why for why in reasons)


def test_people_who_are_in_both_groups_are_compared_with_themselves():
    rng, rows = random.Random(0), []
    for author in range(12):
        usual = 0.1 + 0.05 * author  # People differ far more than their change.
        for side, happy in (("after", usual + 0.13), ("before", usual)):
            texts = [f"The soup was {'great' if n < 60 * happy else 'awful'}." for n in range(60)]
            rows += [(side, f"p{author}", text) for text in texts]
    rng.shuffle(rows)
    paired = compared(reading_of(rows))
    strangers = compared(reading_of([(side, side + name, text) for side, name, text in rows]))
    assert [i.populations for i in paired.insights if i.kind == "sentiment"] == [
        ("after", "before")
    ]
    assert "12 authors in more than one group" in paired.note and not strangers.insights


def test_spellings_of_a_name_are_one_author_and_the_nameless_are_not():
    names = ["Test Person", "test person ", "TEST  PERSON", "[deleted]", "Anonymous", ""]
    assert reading_of([("A", name, "It was fine.") for name in names]).authors == 4


def test_where_each_group_is_one_person_their_documents_are_compared():
    rng = random.Random(0)
    rows = [("A", "A", text) for text in remarks(rng, 99, "pizza")]
    rows += [("B", "B", text) for text in remarks(rng, 99, "soup")]
    assert "pizza" in [found.term for found in compared(reading_of(rows)).insights]


def test_authors_names_reach_no_report(cli):
    for number in range(12):
        name, other = f"Quorra Vexley{'abcdefghijkl'[number]}", "Speaker 2"
        Path("talks", "AB"[number % 2]).mkdir(parents=True, exist_ok=True)
        turns = f"{name}: The soup was {number} times too hot.\n\n{other}: Yes, Quorra, it was.\n\n"
        Path("talks", "AB"[number % 2], f"{name}.txt").write_text(turns * 9)
    command = ("corpus", "talks", "--group-column", "folder", "--compare", "--scorer", "textblob")
    code, out, _ = cli(*command, "--json", "-o", "found.md")
    assert code == 0 and json.loads(out)["authors"] == 24
    assert "quorra" not in (out + Path("found.md").read_text()).lower()


@given(st.lists(st.integers(1, 9), min_size=20, max_size=60), st.integers(0, 99))
def test_no_author_is_in_both_replicates(authors, seed):
    documents = [
        Document(str(at), (f"{author} says this in text-{at}. " * 30,), author)
        for at, author in enumerate(authors)
    ]
    first, second = (
        {word for passage in share for word in " ".join(passage).split() if word.isdigit()}
        for share in divide(documents, 2, seed, by_author=True).shares
    )
    assert first and not first & second


@pytest.mark.parametrize("joint", [", ", " and ", " "])
def test_running_sentences_together_is_no_finding(joint):
    rng = random.Random(0)
    said = [
        f"the {thing} was {'great' if (rng.random() < 0.8) == (thing < 'p') else 'awful'} today"
        for thing in rng.choices(THINGS, k=2400)
    ]
    rows = [("short", "", f"{text}.") for text in said[:1200]]
    rows += [("long", "", joint.join(said[at : at + 4]) + ".") for at in range(1200, 2400, 4)]
    assert not compared(reading_of(rows)).insights


def test_saying_the_same_in_more_words_is_no_finding():
    rng = random.Random(0)
    rows = [("curt", "", f"The {thing}.") for thing in rng.choices(THINGS, k=600)]
    rows += [
        ("wordy", "", f"For me it would be the {thing}.") for thing in rng.choices(THINGS, k=600)
    ]
    assert not compared(reading_of(rows)).insights


def test_identical_numbered_files_are_kept_and_count_as_one_author():
    Path("talks").mkdir()
    for name in ("P1.txt", "P2.txt", "P2 copy.txt"):
        Path("talks", name).write_text("The soup was too hot today. " * 20)
    Path("talks", "P3.txt").write_text("The lift was slow.")
    reading = read(Selection((Path("talks"),)), Cleaning())
    assert (len(reading.groups[0].documents), reading.authors) == (3, 2)
    Path("talks", "P2 copy.txt").unlink()
    Path("talks", "P4.txt").write_text(Path("talks", "P1.txt").read_text())
    reading = read(Selection((Path("talks"),)), Cleaning())
    assert (len(reading.groups[0].documents), reading.authors) == (4, 2)


def table_of(**columns):
    with Path("rows.csv").open("w", newline="") as file:
        texts = [f"The soup came at {number} today." for number in range(12)]
        rows = zip(*columns.values(), texts, strict=True)
        csv.writer(file).writerows([(*columns, "text"), *rows])
    return Path("rows.csv")


def test_an_author_whose_id_is_zero_or_her_groups_label_is_one_person():
    table = table_of(user_id=[0, 1, 2] * 4, wave=[1, 2] * 6)
    reading = read(Selection((table,), group_columns=("wave",)), Cleaning())
    assert reading.authors == 3
    assert [(group.label, group.title) for group in reading.groups] == [
        ("1", "wave 1"),
        ("2", "wave 2"),
    ]


@pytest.mark.parametrize(
    "name",
    [
        *("pseudonym", "ownerUsername", "from", "uid", "Account", "Informant", "Student"),
        *("Employee", "Teacher", "MP", "post_author", "What is your participant ID?"),
    ],
)
def test_an_author_column_is_found_and_preferred_to_a_responses_id(name):
    table = table_of(ResponseId=range(12), **{name: ["Maria", "Kofi", "Ines"] * 4})
    assert read(Selection((table,)), Cleaning()).authors == 3


@pytest.mark.parametrize(
    "column",
    [
        {"Employee": ["Full-time", "Part-time"] * 6},
        {"Student": [0, 1] * 6},
        {"From": [f"2024-01-{10 + day}" for day in range(12)]},
        {"parent_id": ["t1_a", "t1_b"] * 6},
    ],
)
def test_a_column_of_kinds_or_dates_names_no_author_and_the_preview_says_so(column, cli):
    code, out, _ = cli("corpus", str(table_of(**column)))
    assert code == 0 and "No author column was found" in out and "--author-column" in out


def test_handles_are_no_finding_and_a_comparison_lists_what_was_left_out(cli):
    said = remarks(random.Random(0), 60)
    rows = [("A", "", f"@zorblat {text} u/quuxly") for text in said]
    reading_of([*rows, *(("B", "", text) for text in said), ("B", "", "[deleted]")])
    command = ("corpus", "rows.csv", "--group-column", "side", "--compare", "--scorer", "textblob")
    _, out, notes = cli(*command, "--json")
    assert not json.loads(out)["insights"] and "zorblat" not in out and "quuxly" not in out
    assert "1 × deletion mark" in notes and "120 × handle" in notes


def test_a_finding_names_a_numbered_group_with_its_column():
    rng = random.Random(0)
    rows = [(1, "", text) for text in remarks(rng, 99, "soup")]
    rows += [(2, "", text) for text in remarks(rng, 99, "pizza")]
    [found] = [found for found in compared(reading_of(rows)).insights if found.term == "pizza"]
    assert found.text.startswith("side 2 mentions") and found.populations == ("2", "1")


@pytest.mark.parametrize("heading", ["Name", "Full name", "Your name"])
def test_a_column_that_is_only_called_name_is_the_author_if_it_holds_people(heading):
    people = ["Ingrid Vasquez", "Kofi Mensah", "Ines Duarte", "Li Wei", "Omar Haddad", "Tom Brown"]
    things = ["Steel kettle", "Garden chair", "Desk lamp", "Rain coat", "Tea pot", "Door mat"]
    for names, authors in ((people, 6), (things, 0)):
        assert read(Selection((table_of(**{heading: names * 2}),)), Cleaning()).authors == authors


@pytest.mark.parametrize("written", ["Olga Brennan", "OLGA BRENNAN"])
def test_an_authors_name_is_masked_in_capitals_too(written):
    authors = Authors()
    authors.number("Olga Brennan")
    assert authors.masked(f"It is good, says {written}.") == "It is good, says [name]."
