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
        "Bibimbap, japchae, tteokbokki",
        "Loved the pljeskavica and kajmak",
        "lefse or krumkake",
        "sick af no cap fr fr",
        "btw lol ngl yasss sooo gud",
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


@pytest.mark.parametrize(
    "code",
    [
        "Did not answer",
        "didn’t respond",
        "Prefer not to say",
        "-99 = Refused",
        "(Respondent skipped this question)",
        "Declined to answer.",
    ],
)
def test_a_code_for_no_answer_is_no_opinion(code):
    assert kept_of(code) == ("", {"missing-value code": 1})


@pytest.mark.parametrize(
    ("cell", "kept"),
    [
        (r"It was late.\n\nIt was full.\r\nIt was cold.", "It was late. It was full. It was cold."),
        (
            r"They said \"no\" and\twe didn\u2019t go \ud83d\ude21",
            'They said "no" and we didn’t go 😡',
        ),
        ("It was \x1b[1;31mvery\x1b[0m late.\x07", "It was very late."),
        (r"It was \x1b[31mvery\033[0m late.", "It was very late."),
        ("It was _x001B_[31mvery_x001B_[0m late.", "It was very late."),
        ("It was [31mvery[0m late.", "It was very late."),
        (
            "We need jobs.The rest can wait!I think so.",
            "We need jobs. The rest can wait! I think so.",
        ),
    ],
)
def test_what_an_export_did_to_a_text_is_undone(cell, kept):
    assert kept_of(cell) == (kept, {})


@pytest.mark.parametrize(
    "cell",
    [
        r"It is in C:\new\table and the pool is [25m] long.",
        "They did not answer the phone.",
        "Two CEOs and the DREAMers met McCain on YouTube and LinkedIn in the U.S.A. today.",
        "We use ASP.NET and PowerPoint, see Notes.Pdf and #SaveThe bees.",
    ],
)
def test_what_only_looks_damaged_stays(cell):
    assert kept_of(cell) == (cell, {})


def test_a_heading_that_ran_into_its_text_is_a_paragraph_of_its_own():
    cell = (
        "OUR PLATFORMThis is it.Voting RightsWe want them.Energy AbundanceCoal is here.It is "
        "on PowerPoint, as PowerPoint is good."
    )
    assert read_rows([[cell]]).groups[0].documents[0].paragraphs == (
        "OUR PLATFORM",
        "This is it. Voting Rights",
        "We want them. Energy Abundance",
        "Coal is here. It is on PowerPoint, as PowerPoint is good.",
    )


@pytest.mark.parametrize(
    "label",
    [
        "{}\t",
        "{}\n",
        "{}\n\n",
        "{} - ",
        "{} – ",
        "[{}] ",
        "[{}]: ",
        "({}) ",
        "**{}:** ",
        "00:12 {}\t",
    ],
)
@pytest.mark.parametrize("asked", ["Participant", "Test Person", "P1"])
def test_an_interviewer_is_known_by_a_label_of_any_form(label, asked):
    if "*" in label and asked != "Participant":
        asked = "Respondent 2"
    turns = [
        ("Interviewer", "Do you use the bus?"),
        (asked, "Yes"),
        ("Interviewer", "What do you make of it?"),
        (asked, "It is often late."),
    ]
    reading = read_file("\n\n".join(label.format(name) + words for name, words in turns))
    assert spoken(reading) == ["Yes It is often late."]
    assert reading.dropped["interviewer's turn"] == 2


ESSAY = [
    f"The council met for the {n}th time, and we talked of the bus again." for n in range(4, 24)
]


@pytest.mark.parametrize("at", [0, 2, 8, 20])
@pytest.mark.parametrize("asker", ["Q", "Interviewer"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_prose_with_a_short_exchange_in_it_loses_none_of_its_text(at, asker, gap):
    exchange = [f"{asker}: Is it late?", "A: Often.", f"{asker}: Why is that?"]
    kept = " ".join(spoken(read_file(gap.join([*ESSAY[:at], *exchange, *ESSAY[at:]]))))
    assert all(paragraph in kept for paragraph in ESSAY)


def test_answers_with_no_label_are_kept_without_their_questions():
    text = "\n\n".join(f"Q: What came next?\n\n{answer}" for answer in ESSAY[:3])
    assert spoken(read_file(text)) == [" ".join(ESSAY[:3])]


def test_a_table_of_turns_loses_its_interviewer_and_has_a_person_for_each_interview():
    turns = [("Interviewer", "What do you make of it?"), ("Participant", ENGLISH)]
    rows = [(n, who, f"{said} {n}{m}") for n in range(6) for m in range(2) for who, said in turns]
    reading = read_rows(rows, ("interview", "speaker", "text"))
    assert (reading.authors, reading.dropped) == (6, {"interviewer's turn": 12})
    assert read_rows([row[1:] for row in rows], ("speaker", "text")).authors == 1
    unsigned = read_rows(rows, ("interview", "speaker", "text"), author_column="none")
    assert unsigned.dropped == {"interviewer's turn": 12}


def test_a_moderator_who_answers_a_survey_stays():
    rows = [(role, role, ENGLISH) for role in ("Moderator", "Researcher", "Q")]
    assert not read_rows(rows, ("role", "username", "text")).dropped


def test_an_interview_in_a_cell_loses_its_interviewer():
    cell = f"Interviewer: How was it?\nParticipant: {ENGLISH}"
    assert kept_of(cell) == (ENGLISH, {"interviewer's turn": 1})


def test_telegrams_rich_text_is_read_whole_and_a_forwarded_message_is_not():
    spans = ["It was ", {"type": "bold", "text": "very"}, " late."]
    messages = [
        {"from": "Kofi", "text": spans, "text_entities": spans},
        {"from": "Kofi", "text": ENGLISH, "forwarded_from": "A channel"},
    ]
    reading = read_file(json.dumps({"name": "Chat", "messages": messages}), "result.json")
    assert (spoken(reading), reading.authors) == (["It was very late."], 1)
    assert reading.dropped == {"forwarded message": 1}


@pytest.mark.parametrize(("real", "trial"), [("IP Address", "Survey Preview"), ("0", "1")])
def test_a_surveys_preview_is_no_response(real, trial):
    wordings = ("Response Type", "Response ID", "How was it?")
    rows = [wordings, (trial, "R_1", "This is only a test."), (real, "R_2", ENGLISH)]
    reading = read_rows(rows, ("Status", "ResponseId", "Q1"))
    assert (spoken(reading), reading.dropped) == ([ENGLISH], {"survey preview": 1})


@pytest.mark.parametrize(
    "last",
    ["PARTICIPANT - ", "Participant. - ", "Participant\xa0-\xa0", "\x1b[1mParticipant\x1b[0m - "],
)
def test_a_label_is_one_speaker_however_it_is_typed(last):
    text = f"Interviewer - Why?\nParticipant - It is late.\nInterviewer - And?\n{last}It is full."
    assert spoken(read_file(text)) == ["It is late. It is full."]


def test_comments_above_a_short_export_do_not_hide_its_separator():
    text = f"# Source: a form\n# Made: today\nResponseId,Q1\nR_1,{ENGLISH}\n"
    assert spoken(read_file(text, "a.csv")) == [ENGLISH]
