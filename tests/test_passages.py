"""Cutting documents into passages, and giving each its unit and cluster."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.corpus.document import Corpus, Document
from engine.corpus.old_words import modernised
from engine.corpus.passages import authorships, clusters_of_units, cut, length, passages_in, unit_of

HARBOUR = "The council should rebuild the old harbour wall before the storms of next winter arrive."
SCHOOLS = "Our village schools have needed many more teachers and books for a very long time now."
WORDS = st.sampled_from(
    ["war", "It", "is", "good.", "Yes.", "but,", "why?", "so;", "Mr.", '"No."', "é"]
)
PARAGRAPHS = st.lists(st.lists(WORDS, min_size=1, max_size=250).map(" ".join), max_size=4)


def passages(*documents):
    corpus = Corpus(list(documents), [])
    return list(passages_in(corpus, authorships([corpus])[0]))


@given(PARAGRAPHS)
def test_passages_keep_every_word_and_none_is_very_long(paragraphs):
    texts = [text for _, text in cut(paragraphs)]
    assert " ".join(texts) == " ".join(paragraphs)
    assert all(length(text) <= 80 for text in texts)


def test_a_short_answer_stays_whole():
    assert cut([f"{HARBOUR} {SCHOOLS}", HARBOUR]) == [(0, f"{HARBOUR} {SCHOOLS} {HARBOUR}")]


def test_a_sentence_that_leans_on_its_neighbour_is_joined_to_it():
    leaning = "That would cost far less than the repairs that we pay for every year."
    found = cut([f"{SCHOOLS} {HARBOUR} {leaning} {SCHOOLS}", "Very true.", HARBOUR])
    assert found == [
        (0, SCHOOLS),
        (0, f"{HARBOUR} {leaning}"),
        (0, f"{SCHOOLS} Very true."),
        (2, HARBOUR),
    ]


def test_run_together_headings_are_mended_and_names_are_not():
    text = "PLATFORMThis is ours.Good SchoolsWe thank McDonald, YouTube and the NGOs."
    [passage] = passages(Document("a.txt", (text,)))
    assert (
        passage.text
        == "PLATFORM This is ours. Good Schools We thank McDonald, YouTube and the NGOs."
    )


@pytest.mark.parametrize(("count", "unit", "units"), [(4, "section", 12), (5, "document", 5)])
def test_a_corpus_of_few_documents_is_counted_in_sections(count, unit, units):
    documents = [Document(f"{number}.txt", (HARBOUR,) * 70) for number in range(count)]
    assert unit_of(Corpus(documents, [])) == unit
    assert len({passage.unit for passage in passages(*documents)}) == units


def test_unsigned_documents_of_two_groups_are_not_one_author():
    corpora = [
        Corpus([Document("a", (HARBOUR,), 1), Document("b", (text,))], [], authors=2)
        for text in (HARBOUR, SCHOOLS)
    ]
    first, second = (
        [passage.unit for passage in passages_in(*pair)]
        for pair in zip(corpora, authorships(corpora), strict=True)
    )
    assert set(first) & set(second) == {1}


@given(st.lists(st.integers(-200, 200), min_size=1), st.booleans())
def test_a_cluster_is_made_of_whole_units(units, unordered):
    clusters = clusters_of_units(units, unordered=unordered).tolist()
    assert len(set(zip(units, clusters, strict=True))) == len(set(units))
    assert set(clusters) == set(range(min(64, len(set(units)))))


def test_old_words_are_modernised_and_modern_ones_are_left():
    old = "Thou knowest that he that smiteth a bondman hath sinned."
    assert modernised(old) == "You know that he that strikes a slave has sinned."
    modern = "Kenneth lost his twentieth set of teeth in the highest forest, though art lives."
    assert modernised(modern) == modern
