"""Names, typing habits and words with digits as terms, in today's indexes and in earlier ones."""

import sqlite3
import unicodedata
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from engine.core.errors import UserError
from engine.core.turn import Coverage, Passage
from engine.corpus.index import EVERY, Frequencies
from engine.corpus.search import IndexWriter, search
from engine.corpus.terms import (
    class_terms,
    index_keys,
    lemmas,
    places,
    search_lemmas,
    terms,
    typed_lemmas,
    words,
)
from engine.measures.classes import ClassMatcher, checked, load_classes
from engine.populations.topics import coverage_of
from engine.questions.question import understand

EXAMPLES = [
    ("Wales and Athens fear AIDS.", ["wales", "athens", "fear", "aids"]),
    ("Maria Jones quit Leeds for Mars.", ["maria", "jones", "quit", "leeds", "mars"]),
    ("Students need hearing aids.", ["student", "need", "hearing", "aid"]),
    ("The US helps us.", ["US", "help"]),
    ("US banks like the U.S. and the USA.", ["US", "bank", "US", "US"]),
    ("Give us laws.", ["law"]),
    ("Who trusts the WHO?", ["trust", "WHO"]),
    ("It is our IT team, is it?", ["IT", "team"]),
    ("May I vote in May? You may.", ["vote", "May"]),
    ("AI is here.", ["ai"]),
    ("COVID-19, COVID19 or Covid?", ["covid", "covid", "covid"]),
    ("5G, a 401k, CO2, F-16 and F16", ["5g", "401k", "co2", "f16", "f16"]),
    ("On the 21st at 10am, 50k of 1,200 in the 1990s, or 2.5g", []),
    ("Mr President, Ladies And Gentlemen, I dont vote.", ["vote"]),
]


@pytest.mark.parametrize("habit", [str, str.lower, str.upper])
@pytest.mark.parametrize(("text", "expected"), EXAMPLES)
def test_names_stay_whole_however_they_are_typed(text, expected, habit):
    assert lemmas(habit(text)) == expected


@given(st.lists(st.sampled_from([*" ".join(text for text, _ in EXAMPLES).split(), "café"])))
def test_no_habit_of_typing_changes_a_term(parts):
    text = " ".join(parts)
    for retyped in (text.lower(), text.upper(), text.title(), unicodedata.normalize("NFD", text)):
        assert terms(retyped) == terms(text)


@pytest.mark.parametrize("text", [text for text, _ in EXAMPLES])
def test_every_term_has_a_place(text):
    assert all(places(text, term) for term in terms(text))


def test_only_the_name_is_marked():
    assert places("Tell us of the US.", "US") == [(15, 17)]


def test_a_response_does_not_start_a_sentence():
    assert lemmas(" us dearly.") == lemmas(" dearly.")


def test_capitals_count_in_what_the_user_types():
    assert typed_lemmas("IT is slow") == ["IT", "slow"]
    assert typed_lemmas("It is slow") == typed_lemmas("IT IS SLOW") == ["slow"]
    assert typed_lemmas("May I blame May") == ["blame", "May"]
    assert search_lemmas(["state", "aids"]) == ["state", "aid"]
    entries = ["WHO", "us", "Wales", "covid-19", "US government", "19"]
    assert class_terms(entries) == ["US government", "WHO", "covid", "wales"]


@pytest.mark.parametrize(
    "text",
    [
        "The gym is poor, and the sauce too rich.",
        "Five stars: they did a great job, to be honest.",
        "The Vice President spoke in good faith, in a spirit of understanding.",
        "Their return policy is not wise, I am afraid.",
        "A beautiful king room, a cosy environment and a divine cake to die for.",
        "I am sick of the state of the coffee machine by the tennis court.",
    ],
)
def test_an_ambiguous_word_is_in_no_default_class(text):
    assert ClassMatcher(load_classes("default"))(text) == ()


def test_a_class_may_list_words_with_digits_but_no_bare_number():
    match = ClassMatcher(checked({"virus": "covid-19", "phone": "5G", "pension": "401k"}, "x"))
    assert match("COVID19 and 5g ate my 401(k).") == ("virus", "phone", "pension")
    assert match("Covid-20, 2.5g, 15g and 40k") == ()
    assert match.places("No Covid-19!") == [(3, 11)]
    assert words("COVID-19 and 5G") == ["covid", "and", "g"]  # The copy check hashes these.
    with pytest.raises(UserError, match="bare number"):
        checked({"year": ["2020"]}, "x")


@pytest.mark.parametrize("habit", [str, str.lower, str.upper])
def test_a_class_tells_a_name_from_the_common_word(habit):
    match = ClassMatcher({"country": ["US"], "ourselves": ["us"]})
    assert match(habit("I left the US.")) == match(habit("A U.S. firm")) == ("country",)
    assert match(habit("They left us.")) == ("ourselves",)


@pytest.mark.parametrize(
    "line", ["cafés", "What is a café?", "I love cafés | I hate cafés", 'choose "A café" thé café']
)
def test_a_loose_accent_asks_the_same(line):
    assert understand(unicodedata.normalize("NFD", line)) == understand(line)


def test_a_loose_accent_is_the_same_class():
    loose = unicodedata.normalize("NFD", "café")
    assert checked({loose: loose}, "x") == {"café": ["café"]}
    match = ClassMatcher({"x": ["café"]})
    assert (match(loose), match.places(loose), match("cafe")) == (("x",), [(0, 5)], ())


# Each sentence, with the terms that version 1 gave it.
CORPUS = {
    "Wales is wet.": ["wale", "wet"],
    "AIDS kills.": ["aid", "kill"],
    "Aid is slow.": ["aid", "slow"],
    "IT is slow.": ["slow"],
    "It is wet.": ["wet"],
    "Tell us of the US.": [],
}


@pytest.mark.parametrize("is_old", [False, True])
def test_passages_are_found_as_typed_in_an_index_of_either_version(tmp_path, is_old):
    path = tmp_path / "sentences.sqlite"
    with closing(IndexWriter(path)) as index:
        for text, former in CORPUS.items():
            index.add(Passage("a", text), former if is_old else index_keys(text))
    if is_old:
        with closing(sqlite3.connect(path)) as db:
            db.execute("pragma user_version = 0")

    def found(typed):
        groups = [[word] for word in search_lemmas(typed.split())]
        return [p.text for p in search(path, groups, 9)]

    assert found("wales") == found("wet Wales") == ["Wales is wet."]
    assert found("AIDS") == ["AIDS kills."]
    assert found("aid") == found("SLOW AID") == ["Aid is slow."]
    assert found("IT") == found("slow IT") == found("SLOW IT") == ["IT is slow."]
    assert found("US") == found("us") == ["Tell us of the US."]


def test_old_statistics_never_deny_a_name_that_they_could_not_count(tmp_path):
    path, keys = tmp_path / "terms.npz", [EVERY, "wale", "aid", "wet"]
    Frequencies(keys, sparse.csr_array(np.full((4, 3), 20.0))).save(path)
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "version"}
    np.savez(path, **arrays)
    Frequencies.load(path).commoner_than(3).save(path)  # An export keeps the version.
    old = Frequencies.load(path)
    assert [coverage_of([word], old) for word in ("wales", "aids", "US", "5g")] == [None] * 4
    assert coverage_of(["wales", "wet"], old) == Coverage("wet", 20)
    assert coverage_of(["maria"], old) == Coverage("maria", 0)
    assert [old.can_count(term) for term in ("wet", "aid", "state aid")] == [True, False, False]
