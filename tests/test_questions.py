import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prompts
from engine.core.errors import UserError
from engine.core.views import Subject
from engine.questions.question import Question, for_the_texts, statement_of, understand
from engine.questions.statements import statement_about
from engine.questions.stems import asserted, stems_for

TYPED = tomllib.loads((Path(__file__).parent / "newcomers.toml").read_text(encoding="utf-8"))
LINES = tomllib.loads((Path(__file__).parent / "typed_lines.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("typed", "first"), TYPED["reworded"].items())
def test_questions_and_topics_become_several_unfinished_stems(typed, first):
    stems = Question.typed(typed).stems
    assert stems[0] == first and len(stems) > 1
    assert not any(stem.endswith((".", "?", " ")) for stem in stems)


@pytest.mark.parametrize(("typed", "stem"), TYPED["stems"].items())
def test_in_a_pair_anything_else_is_one_stem(typed, stem):
    assert stems_for(typed) == stems_for(f" {typed} ") == (stem,)


def test_a_yes_or_no_question_never_asserts_its_answer():
    assert stems_for("Is war ever good?") == (
        "War is",
        "I think that war is",
        "As to whether war is ever good, I think",
    )


def subjects(line):
    """Return what a line asks of the texts with the models, and without them."""
    [question] = understand(line)
    return question.subject, for_the_texts(line).subject


@pytest.mark.parametrize("line", LINES["sentences"])
def test_a_sentence_is_its_own_statement(line):
    expected = line[0].upper() + line[1:].rstrip(".!") + "."
    assert [subject.statement for subject in subjects(line)] == [expected, expected]
    assert [subject.statement for subject in subjects(expected)] == [expected, expected]


@pytest.mark.parametrize(("line", "expected"), LINES["statements"].items())
def test_a_yes_or_no_question_becomes_a_statement(line, expected):
    assert [subject.statement for subject in subjects(line)] == [expected, expected]


@pytest.mark.parametrize(("line", "topic"), LINES["topics"].items())
def test_a_topic_asks_for_and_against(line, topic):
    assert set(subjects(line)) == {Subject(topic, statement_about(topic), topic)}


@pytest.mark.parametrize("line", LINES["open"])
def test_any_other_question_has_no_sides(line):
    assert set(subjects(line)) == {Subject(line)}


@pytest.mark.parametrize("line", LINES["stems"])
def test_a_bare_stem_asks_nothing_of_the_texts(line):
    assert understand(line) == [Question(line, (line,))]


def test_quotes_and_pairs_make_stems_of_sentences():
    assert understand('"War is good."') == [Question("War is good.", ("War is good.",))]
    good, bad = understand("War is good | War is bad")
    assert (good.stems, bad.stems) == (("War is good",), ("War is bad",))
    assert good.subject is None and bad.subject is None


def test_the_stems_of_calibration_are_stems():
    stems = prompts.load("calibration")["stems"]
    assert [understand(stem) for stem in stems] == [[Question(stem, (stem,))] for stem in stems]


def test_a_restated_claim_is_not_the_speakers():
    stems = Question.typed("War is evil, I think.").stems
    assert all("War is evil" in stem for stem in stems)
    assert list(map(asserted, stems)) == ["my own view is that", "I think that", "I say that"]


def test_nor_is_a_claim_in_a_stored_session():
    assert asserted('When I hear "War is evil", I think') == "I think"


def test_the_stems_keep_the_polarity_of_the_statement():
    assert all("should not ban" in stem for stem in Question.typed("Should we not ban it?").stems)


def test_the_search_is_blind_to_an_attitude():
    assert statement_of("Do you like the parking?") == "I like the parking."
    assert for_the_texts("Do you like the parking?").subject.query == "the parking"


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ('"abortion should be legal"', "Abortion should be legal."),
        ("dogs bark", "Dogs bark."),
        ("whether God exists", "God exists."),
        ("'slavery'", "slavery"),
        ("testing", "testing"),
        ("schools for the deaf", "schools for the deaf"),
        ("home schooled kids", "home schooled kids"),
        ("the way we treat animals", "the way we treat animals"),
    ],
)
def test_the_texts_alone_are_asked_generously(line, title):
    question = for_the_texts(line)
    assert (question.text, question.stems, question.subject.title) == (line, (), title)
    assert question.subject.statement


@pytest.mark.parametrize("line", ["What is justice?", "Women are", "I believe in", "Children need"])
def test_what_has_no_sides_is_no_statement(line):
    with pytest.raises(UserError, match="has no sides"):
        statement_of(line)


TOO_MUCH = [
    ("Taxes are too high. Guns should be banned.", "two statements"),
    ("taxes are too high; guns should be banned", "two statements"),
    ("Taxes are too high.Guns should be banned", "two statements"),
    ("War is bad! Dogs bark. Agree or disagree?", "two statements"),
    ("War is " + "very " * 53 + "bad.", "56 words long"),
    ("War is " + "extraordinarily " * 25 + "bad.", "411 characters long"),
]


@pytest.mark.parametrize(
    ("line", "message"),
    [*TOO_MUCH, ("", "empty"), (' "" ', "empty"), ("12 + 3?", "no letters"), ("…", "no letters")],
)
def test_a_bad_statement_is_refused(line, message):
    with pytest.raises(UserError, match=message):
        for_the_texts(line)
    with pytest.raises(UserError, match=message):
        Question.typed("War is good.").with_statement(line)


@pytest.mark.parametrize(("line", "message"), TOO_MUCH)
def test_what_is_too_much_for_a_statement_can_be_a_stem(line, message):
    with pytest.raises(UserError, match=f"{message}.*put it in quotes"):
        understand(line)
    assert understand(f'"{line}"')[0].stems == (line,)


@pytest.mark.parametrize("line", ["War is good.", "Is war ever good?", "war"])
def test_stems_that_restate_a_statement_follow_its_edit(line):
    edited, typed = (
        Question.typed(line).with_statement("peace is best"),
        Question.typed("Peace is best."),
    )
    assert edited == Question(line, typed.stems, subject=typed.subject)


def test_other_stems_stay_when_the_statement_is_edited():
    edited = Question.typed("What is justice?").with_statement("Justice is fairness.")
    assert (edited.stems[0], edited.subject.query) == ("Justice is", "Justice is fairness.")
    assert for_the_texts("war").with_statement("Peace is best.").stems == ()


def test_an_edit_that_changes_nothing_keeps_the_question():
    question = Question.typed("Is war ever good?")
    assert question.with_statement(question.subject.statement) == question


WORDS = """what why how who which is are do does should can not you your think of about the a or and
women war good ever to it there , ? . ! " ' {x} [/x] 😀 hi please discuss - ... ; | whether that
agree true false yes no isn't U.S. I we if when will have ban"""


@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text(max_size=30))
def test_any_input_gives_stems_or_a_message(typed):
    try:
        stems = Question.typed(typed).stems
    except UserError as error:
        assert str(error)
    else:
        assert stems and all(stem and stem == stem.strip() for stem in stems)


@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text(max_size=30))
def test_any_input_gives_the_texts_a_subject_or_a_message(typed):
    try:
        subject = for_the_texts(typed).subject
    except UserError as error:
        assert str(error)
    else:
        assert subject.query.strip() and subject.statement != ""
