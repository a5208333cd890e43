"""Names, typing habits and words with digits as terms, in today's indexes and in earlier ones."""

import sqlite3
import unicodedata
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from engine.analysis.terms import class_terms, index_keys, lemmas, places, terms, typed_lemmas
from engine.evidence.frequencies import EVERY, Frequencies
from engine.evidence.passages import IndexWriter, Passage, search
from engine.insights.findings import Coverage
from engine.insights.study import coverage_of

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
def test_no_habit_of_typing_changes_a_term(words):
    text = " ".join(words)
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
    entries = ["WHO", "us", "Wales", "covid-19", "US government", "19"]
    assert class_terms(entries) == ["US government", "WHO", "covid", "wales"]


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
        return [p.text for p in search(path, [[word] for word in typed_lemmas(typed)], 9)]

    assert found("wales") == found("wet Wales") == ["Wales is wet."]
    assert found("AIDS") == ["AIDS kills."]
    assert found("aid") == ["Aid is slow."]
    assert found("IT") == found("slow IT") == ["IT is slow."]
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
