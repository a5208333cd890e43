"""Only a person's own English words are their text."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import clauses
from engine.corpus.language import foreign_language
from engine.corpus.reader import read
from engine.corpus.selection import Selection

ENGLISH = "The room was clean and the staff were kind to us."
GERMAN = "Das Zimmer war sauber und das Personal war sehr freundlich."


def read_rows(rows, header=("text",), **selection):
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return read(Selection((Path("rows.csv"),), **selection), Cleaning())


def kept_of(cell):
    reading = read_rows([[ENGLISH], [cell]])
    texts = [" ".join(document.paragraphs) for document in reading.groups[0].documents]
    return " ".join(texts[1:]), dict(reading.dropped)


def read_file(text, name="talk.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return read(Selection((Path(name),)), Cleaning())


def spoken(reading):
    return [" ".join(document.paragraphs) for document in reading.groups[0].documents]


@pytest.mark.parametrize(
    "mark",
    [
        "[deleted]",
        "[Removed]",
        "[ Removed by Reddit ]",
        "This message was deleted",
        "<Media omitted>",
    ],
)
def test_a_deletion_mark_is_no_opinion(mark):
    assert kept_of(mark) == ("", {"deletion mark": 1})


@pytest.mark.parametrize(
    "code", ["N/A", "n.a.", "NULL", "nan", "None", "No answer", "<NA>", "#REF!"]
)
def test_a_missing_value_code_is_no_opinion(code):
    assert kept_of(code) == ("", {"missing-value code": 1})


@pytest.mark.parametrize(
    "cell",
    [
        "> Taxes are far too low.\n\nI disagree.",
        "&gt;Taxes are far too low.\nI disagree.",
        "[quote=someone]Taxes are [quote]far[/quote] too low.[/quote] I disagree.",
        "<blockquote>2 taxes are too low.</blockquote>I disagree.",
        "I disagree.\n\nOn Mon, 3 Jun 2024 at 10:02, The Office wrote:\n> Taxes are too low.",
        "I disagree.\nSent from my phone\n-----Original Message-----\nFrom: x\nTaxes are too low.",
        "I disagree. RT @someone: Taxes are far too low.",
    ],
)
def test_a_quoted_reply_is_left_out(cell):
    assert kept_of(cell) == ("I disagree.", {"quoted reply": 1})


@pytest.mark.parametrize(
    "cell",
    [
        "Read the plan. https://example.org/a?b=1",
        "Read the plan www.example.org.",
        "Read [the plan](https://example.org/a).",
        "Read the plan (example.org/plan).",
    ],
)
def test_a_link_is_left_out(cell):
    assert kept_of(cell) == ("Read the plan.", {"link": 1})


@pytest.mark.parametrize(
    "cell",
    [
        "> 2 hours in the queue.",
        "None of it worked.",
        "They removed the benches.",
        "I ordered it from Example.com and/or its app.",
        "Fish & chips (twice) for 3/4 of the price.",
        "😡",
    ],
)
def test_what_only_looks_like_such_a_mark_stays(cell):
    assert kept_of(cell) == (cell, {})


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac-roman"])
def test_garbled_text_is_mended(encoding):
    text = "We didn’t like the café – it’s cold."
    assert kept_of(text.encode().decode(encoding)) == (text, {})


def test_a_markdown_quotation_is_left_out():
    assert spoken(read_file("> They say\n> no.\n\nI say yes.", "a.md")) == ["I say yes."]


@pytest.mark.parametrize(
    "label",
    [
        "{name}  0:{time}\n",
        "{name} (00:{time}):\n",
        "[{name}] 10:02:{time}\n",
        "{name}: ",
        "[00:01:{time}] {name}: ",
        "{name} [01:{time}]: ",
        "0:0:{time}.1 --> 0:0:59.4\n{name}\n",
        "12/03/2024, 14:{time} - {name}: ",
    ],
)
def test_a_transcript_is_read_by_speaker_without_names_or_times(label):
    turns = [
        ("Interviewer", "What do you make of it?"),
        ("Speaker 1", "The price is fair [inaudible 00:12]."),
        ("Test Person", "Remember: it is small."),
        ("Speaker 1", "I agree with Test Person."),
    ]
    text = "Weekly meeting\n\n" + "\n\n".join(
        label.format(name=name, time=10 + at) + words for at, (name, words) in enumerate(turns)
    )
    reading = read_file(text)
    assert spoken(reading) == ["The price is fair. I agree with [name].", "Remember: it is small."]
    assert (reading.authors, reading.dropped["interviewer's turn"]) == (2, 1)


def test_notes_with_colons_are_no_transcript():
    reading = read_file("Pros: It is light.\n\nCons: It is loud.\n\n" * 3)
    assert reading.authors == 0 and len(spoken(reading)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "ok",
        "Meh.",
        "Too pricey",
        "gr8 svc thx",
        "The tiramisu and the gnocchi",
        "Thou knowest whither he goeth, and wherefore he tarrieth.",
        "And Arphaxad begat Salah; and Salah begat Eber.",
    ],
)
def test_short_and_archaic_english_stays(text):
    assert foreign_language(text) is None


def test_other_languages_are_set_aside_and_counted():
    others = [GERMAN, "La comida estaba muy rica.", "Très bon accueil, merci.", "味は最高でした"]
    reading = read_rows([[f"{ENGLISH} {n}"] for n in range(9)] + [[text] for text in others])
    languages = ("German", "Spanish", "French", "Japanese")
    assert len(reading.groups[0].documents) == 9
    assert reading.dropped == {f"text in {language}": 1 for language in languages}


def test_a_group_that_is_mostly_foreign_is_refused_by_name(cli):
    rows = [(n, "UK", ENGLISH) for n in range(20)] + [(n, "Austria", GERMAN) for n in range(20)]
    read_rows([*rows, (99, "Austria", ENGLISH)], ("no", "land", "text"))
    command = ("corpus", "rows.csv", "--group-column", "land")
    preview = json.loads(cli(*command, "--json")[1])
    assert list(preview["groups"]) == ["UK"] and "German" in preview["left_out"]["Austria"]
    code, _, message = cli(*command, "--compare")
    assert code == 2 and '"Austria" is mostly in German' in message


def test_a_corpus_that_is_mostly_foreign_is_refused():
    with pytest.raises(UserError, match="mostly in German"):
        read_file(GERMAN)


@given(st.lists(st.sampled_from(["a", "word", "and", "so,", "-", "end;"]), min_size=1, max_size=80))
def test_clauses_keep_every_word_and_are_never_long(words):
    found = clauses(" ".join(words))
    assert " ".join(found).split() == words
    assert max(len(clause.split()) for clause in found) <= 25
