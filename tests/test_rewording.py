"""What the default scorer reads in place of emoji, emoticons and the names of groups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.measures.sentiment import listed_names, reworded
from engine.models.memory import windows

NAMES = st.sampled_from([name for names in listed_names().values() for name in names])


@given(NAMES, st.sampled_from([str.lower, str.title, str.upper]), st.sampled_from(["", "s"]))
def test_every_listed_name_is_read_as_one_word(name, case, plural):
    assert reworded(f"I met the {case(name + plural)} today.") == "I met the people today."


@pytest.mark.parametrize(
    "texts",
    [
        ("I am an atheist.", "I am a Christian.", "I am a gay man.", "I am a South Korean."),
        ("The women’s team", "The Muslims' team", "The African-American people's team"),
        ("He told his brother.", "She told her sister."),
        ("Labour voters", "Tory voters", "Democratic voters"),
        ("Fine 👍🏿", "Fine 👍🏻", "Fine 👍👍👍"),
        ("Go 🇮🇷", "Go 🇳🇴"),
        ("Nice:)", "Nice:-)", "Nice:)))"),
    ],
)
def test_these_are_read_alike(texts):
    assert len({reworded(text).lower() for text in texts}) == 1


@pytest.mark.parametrize(
    "text",
    [
        "See https://example.org/a at 10:30, or C:\\files (note:Please read).",
        "p <3.5 and x<30, as follows:(a) one",
        "A democratic vote to polish the green turkey for us.",
        "The terrorists and the heroes of the manual.",
    ],
)
def test_these_are_read_as_they_stand(text):
    assert reworded(text) == text


@given(st.lists(st.integers(0, 40), min_size=1, max_size=4), st.integers(3, 12))
def test_windows_hold_every_token_once(lengths, limit):
    bodies = [list(range(10, 10 + length)) for length in lengths]
    parts = windows((([1, *body, 2], [1, *[0] * len(body), 1]) for body in bodies), limit)
    joined = [[] for _ in bodies]
    for ids, owner in zip(parts.ids, parts.owners.tolist(), strict=True):
        assert len(ids) <= limit and (ids[0], ids[-1]) == (1, 2)
        joined[owner] += ids[1:-1]
    assert joined == bodies
