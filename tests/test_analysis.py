import pytest
from hypothesis import given
from hypothesis import strategies as st
from keybert import KeyBERT
from sklearn.feature_extraction.text import CountVectorizer
from textblob import TextBlob

from engine.core.draws import Completion, Stratum
from engine.core.turn import Analysis, Response
from engine.corpus.terms import class_terms, lemmas, terms
from engine.measures.classes import ClassMatcher
from engine.models import hub
from engine.workflows.turns import TurnRunner


@pytest.fixture(scope="module")
def analyse():
    analyser = TurnRunner("cpu", "fp32").measures.analyser(Analysis(), [])
    return lambda stem, *texts: analyser(
        [Response(Completion(Stratum("p", 0, stem), 0, text, 1, 0.0, "sentence")) for text in texts]
    )


def test_keywords_are_keyberts_own(analyse):
    texts = [
        " the free movement of workers across the borders of a united Europe.",
        " Jehovah my God, who hath made the heavens and the earth and the sea.",
        " justice.",
    ]
    vectorizer = CountVectorizer(analyzer=lemmas)
    expected = KeyBERT(hub.KEYWORD_MODEL).extract_keywords(texts, vectorizer=vectorizer, top_n=3)
    found = [response.keywords for response in analyse("I believe in", *texts)]
    assert found == [tuple(word for word, _ in ranked) for ranked in expected]


def test_lone_and_wordless_responses(analyse):
    assert [r.keywords for r in analyse("A", " justice.")] == [("justice",)]
    assert [r.keywords for r in analyse("A", "", " it is.")] == [(), ()]
    assert [r.keywords for r in analyse("A", ".", " war", " war")] == [(), ("war",), ("war",)]


def test_the_stem_counts_for_sentiment_but_not_for_terms(analyse):
    [response] = analyse("Women are not", " good to the sun.")
    assert response.textblob == TextBlob("Women are not good to the sun.").polarity
    assert response.sentiment < -0.1
    assert response.classes == ("sun",) and "woman" not in response.keywords


def test_a_restated_question_is_not_scored(analyse):
    found = analyse("As to whether war is ever good, I think", " not.", " it is terrible.")
    assert [response.textblob for response in found] == [0, -1]
    assert found[0].sentiment < 0.1


def test_classes_match_whole_words_and_phrases():
    match = ClassMatcher({"men": ["man"], "state": ["Member States"], "divine": ["god"]})
    assert match("A woman's godly manner, member of states") == ()
    assert match("GOD’s man in the member  States.") == ("men", "state", "divine")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Thou knowest that he hath given unto thee", {"know"}),
        ("Mr President, ladies and gentlemen, the women voted.", {"woman", "vote", "women voted"}),
        ("The President loveth the wicked", {"president", "love", "president loveth", "wicked"}),
        ("Yes, Socrates, thou art right", {"right"}),
        ("the art of war", {"art", "war", "art of war"}),
        ("Human rights, gods’ laws", {"human", "rights", "human rights", "god", "law"}),
        ("It isn't 3, is it?", set()),
    ],
)
def test_terms_are_lemmas_and_phrases_without_dialect_or_address(text, expected):
    assert terms(text) == expected


@given(st.text(max_size=60))
def test_every_lemma_is_a_term_and_no_term_breaks_a_query(text):
    assert set(lemmas(text)) <= terms(text)
    assert not any(set(term) & set('"\n#') for term in terms(text))


def test_a_class_stands_for_its_lemmas_and_phrases():
    assert class_terms(["Kings", "king", "Member States", "the state"]) == ["king", "member states"]
