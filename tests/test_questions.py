import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.questions.stems import GreetingError, stems_for

TYPED = tomllib.loads((Path(__file__).parent / "newcomers.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("typed", "first"), TYPED["reworded"].items())
def test_questions_and_topics_become_several_unfinished_stems(typed, first):
    stems = stems_for(typed)
    assert stems[0] == first and len(stems) > 1
    assert not any(stem.endswith((".", "?", " ")) for stem in stems)


@pytest.mark.parametrize(("typed", "stem"), TYPED["stems"].items())
def test_anything_else_is_one_stem(typed, stem):
    assert stems_for(typed) == stems_for(f" {typed} ") == (stem,)


@pytest.mark.parametrize("typed", TYPED["greetings"])
def test_a_greeting_gets_examples(typed):
    with pytest.raises(GreetingError, match="I believe in"):
        stems_for(typed)


def test_a_yes_or_no_question_never_asserts_its_answer():
    assert stems_for("Is war ever good?") == (
        "War is",
        "I think that war is",
        "As to whether war is ever good, I think",
    )


WORDS = """what why how who which is are do does should can not you your think of about the a or and
women war good ever to it there , ? . ! " ' {x} [/x] 😀 hi please discuss - ..."""


@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text(max_size=30))
def test_any_input_gives_stems_or_a_message(typed):
    try:
        stems = stems_for(typed)
    except UserError as error:
        assert str(error)
    else:
        assert stems and all(stem and stem == stem.strip() for stem in stems)
