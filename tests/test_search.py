"""Search by meaning, in a user's corpus and in the texts that ship with the built-ins."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from engine.core.errors import UserError
from engine.core.population import BUILT_IN, PASSAGES_FILE, STATISTICS_FILE
from engine.core.progress import ignore
from engine.corpus import copies, meaning
from engine.corpus.index import Frequencies
from engine.corpus.quantised import Quantised, quantise
from engine.corpus.selection import Selection
from engine.models.encoder import Embedder
from engine.populations import archive, corpora, registry, shipped
from engine.workflows.load import load
from engine.workflows.tuning.plan import Recipe
from tests import bag_of_words

REMARKS = [
    "Our harbour needs a stronger wall against the winter storms.",
    "Every school in the valley needs more teachers and smaller classes.",
    "The buses to the market are late on most mornings.",
]


@pytest.fixture(scope="module")
def embed():
    return Embedder.load("cpu")


@pytest.fixture
def town(tmp_path):
    """Each of six letters has the three remarks, each in a long paragraph."""
    (folder := tmp_path / "letters").mkdir()
    for number in range(6):
        ending = f" We say so as we did in {1990 + number}, and as we are to do to the end of it."
        (folder / f"{number}.txt").write_text("\n\n".join(text + ending for text in REMARKS))
    return load("town", Selection((folder,)), Recipe(), bag_of_words.embed, ignore)[0]


def search(name, query, embed, limit=30):
    return corpora.passages_of(registry.find(name)).search(query, embed, limit)


def test_a_match_opens_in_its_context_within_its_document(town):
    index = corpora.passages_of(town)
    found = index.search("harbour storms", bag_of_words.embed, 2)
    assert (len(found.matches), found.relevant, found.passages, found.unit) == (
        2,
        6,
        18,
        "document",
    )
    assert found.clusters == [(1, 3)] * 6
    match = found.matches[1]
    file = match.source.partition(",")[0]
    sources = [near.source for near in index.context(match.position, 5)]
    assert sources == [f"{file}, paragraph {number}" for number in (1, 2, 3)]


def test_the_count_of_relevant_passages_survives_a_cap_on_reading(town, monkeypatch):
    monkeypatch.setattr(meaning, "_MOST_READ", 2)
    assert search("town", "harbour storms", bag_of_words.embed).relevant == 6


def test_an_empty_query_is_refused(town):
    with pytest.raises(UserError, match="nothing to search for"):
        search("town", " ? ", bag_of_words.embed)


def test_a_query_of_function_words_finds_nothing(town):
    assert search("town", "Is it so?", bag_of_words.embed).matches == []


def test_an_index_of_sentences_alone_gains_vectors_at_its_first_search(town):
    (town.corpus_folder / PASSAGES_FILE).unlink()
    found = search("town", "harbour storms", bag_of_words.embed)
    assert {match.source for match in found.matches} == {f"{number}.txt" for number in range(6)}
    with closing(sqlite3.connect(town.corpus_folder / PASSAGES_FILE)) as db:
        assert db.execute("select count(*) from vectors").fetchone() == (1,)


def test_a_damaged_index_is_named(town):
    (town.corpus_folder / PASSAGES_FILE).write_text("damaged " * 99)
    with pytest.raises(UserError, match=PASSAGES_FILE):
        corpora.passages_of(town)


def test_a_loaded_population_is_exported_only_if_its_texts_are_asked_for(town, tmp_path):
    path = tmp_path / "town.zip"
    with pytest.raises(UserError, match="only its texts"):
        archive.export(town, path, with_corpus=False, overwrite=False)
    archive.export(town, path, with_corpus=True, overwrite=False)
    copy = archive.unpack(path, "copy", None)
    assert not copy.has_voice and copy.hash == town.hash
    assert search("copy", "school", bag_of_words.embed) == search(
        "town", "school", bag_of_words.embed
    )


def test_evidence_keeps_to_a_subject(town):
    assert len({quoted.text[:9] for quoted in corpora.quote(town, [["need"]], 12)}) == 2
    found = corpora.quote(town, [["need"]], 12, "harbour storms")
    assert len(found) == 6 and all("harbour" in quoted.text for quoted in found)
    assert corpora.quote(town, [["need"]], 12, "toothpaste") == []


@pytest.mark.parametrize("name", ["bible", "ep", "gita", "plato"])
def test_a_built_in_ships_the_very_texts_that_it_was_tuned_on(name):
    population = registry.find(name)
    text = shipped.text_of(population)
    assert text.corpus().sha256 == population.card.corpus.sha256
    assert len(text.similarities(np.ones((1, 384)))) == len(text.texts)


@pytest.mark.parametrize(
    ("name", "query", "words"),
    [
        ("bible", "slavery", "bondservant"),
        ("bible", "Capital punishment should be abolished.", "shall surely be put to death"),
        ("bible", "The death penalty is just.", "shall surely be put to death"),
    ],
)
def test_a_subject_is_found_in_other_words(embed, name, query, words):
    assert any(words in match.text for match in search(name, query, embed, 100).matches)


@pytest.mark.parametrize(("name", "query"), [("bible", "vaccines"), ("ep", "toothpaste")])
def test_a_corpus_with_nothing_to_say_gives_nothing(embed, name, query):
    found = search(name, query, embed)
    assert (found.matches, found.relevant) == ([], 0)


@pytest.mark.parametrize(
    ("name", "terms", "source"),
    [
        ("bible", ["jesus wept"], "John 11:35"),
        ("plato", ["gyges"], "Republic, book 2"),
        ("gita", ["dhrishtaket"], "Bhagavad-Gita, chapter 1"),
        ("ep", ["hushkits", "noisiest aircraft"], "Reding, 14 Apr 2000"),
    ],
)
def test_built_ins_quote_with_citations(name, terms, source):
    found = corpora.quote(registry.find(name), [[term] for term in terms], 5)
    assert source in [quoted.document for quoted in found]


def test_a_built_in_is_checked_for_copies_and_serves_the_lab_unattached():
    gita = registry.find("gita")
    shares, held_out = corpora.tuning_texts(gita)
    assert len(shares) == 2 and held_out
    is_copied = corpora.copies_of(gita)
    assert is_copied("", shares[0][0])
    assert not is_copied("", " ".join(reversed(shares[0][0].split())))


@pytest.mark.parametrize(
    ("response", "is_copy"),
    [
        ("Well, OUR harbour needs a stronger wall, against the winter storms!", True),
        ("Our harbour needs a stronger wall against the winter gales.", False),
        ("The buses are late today.", True),
        ("The buses are late today again.", False),
        ("against the winter storms the buses are late today", False),
    ],
)
def test_quick_marks_find_whole_runs_and_short_sentences(response, is_copy):
    marks = copies.quick_marks([REMARKS[0], "The buses are late today.", "7"])
    assert copies.has_quick_mark(marks, "", response) == is_copy


def test_compressed_vectors_keep_their_similarities(tmp_path):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(600, 8)) @ rng.normal(size=(8, 32))).astype(np.float32)
    quantise(vectors, 4, 2).save(tmp_path / "vectors.npz")
    estimates = Quantised.load(tmp_path / "vectors.npz").similarities(vectors[:5])
    assert np.corrcoef(estimates.ravel(), (vectors @ vectors[:5].T).ravel())[0, 1] > 0.99


def test_compact_statistics_keep_every_count_of_a_word(tmp_path):
    path = tmp_path / STATISTICS_FILE
    known = Frequencies.load(BUILT_IN / "gita" / STATISTICS_FILE)
    known.save_compactly(path)
    words = [[""], ["soul"], ["dhrishtaket"]]
    before, after = known.of(words), Frequencies.load(path).of(words)
    assert (before.sentences == after.sentences).all() and after.sentences[2].sum() == 1
    assert np.allclose(before.sentiment[:2], after.sentiment[:2], atol=0.051)
