import pytest
from keybert import KeyBERT
from sklearn.feature_extraction.text import CountVectorizer
from textblob import TextBlob

from engine.analysis.analyser import Analyser
from engine.analysis.words import ClassMatcher, content_words
from engine.decoding.draws import Cell, Completion
from engine.model import hub
from engine.model.device import choose_placement


@pytest.fixture(scope="module")
def analyse():
    folder = hub.fetch(hub.pinned(hub.KEYWORD_MODEL))
    analyser = Analyser(folder, choose_placement("cpu", "fp32", print))
    return lambda stem, *texts: analyser(
        [Completion(Cell("p", 0, stem), 0, text, 1, 0.0, "sentence") for text in texts]
    )


def test_keywords_are_keyberts_own(analyse):
    texts = [
        " the free movement of workers across the borders of a united Europe.",
        " Jehovah my God, who hath made the heavens and the earth and the sea.",
        " justice.",
    ]
    vectorizer = CountVectorizer(analyzer=content_words)
    expected = KeyBERT(hub.KEYWORD_MODEL).extract_keywords(texts, vectorizer=vectorizer, top_n=3)
    found = [response.keywords for response in analyse("I believe in", *texts)]
    assert found == [tuple(word for word, _ in ranked) for ranked in expected]


def test_lone_and_wordless_responses(analyse):
    assert [r.keywords for r in analyse("A", " justice.")] == [("justice",)]
    assert [r.keywords for r in analyse("A", "", " it is.")] == [(), ()]
    assert [r.keywords for r in analyse("A", ".", " war", " war")] == [(), ("war",), ("war",)]


def test_the_stem_counts_for_sentiment_but_not_for_terms(analyse):
    [response] = analyse("Women are not", " good to the sun.")
    assert response.sentiment == TextBlob("Women are not good to the sun.").polarity < 0
    assert response.classes == ("sun",) and "women" not in response.keywords


def test_a_restated_question_is_not_scored(analyse):
    found = analyse("As to whether war is ever good, I think", " not.", " it is terrible.")
    assert [response.sentiment for response in found] == [0, -1]


def test_classes_match_whole_words_and_phrases():
    match = ClassMatcher({"men": ["man"], "state": ["Member States"], "divine": ["god"]})
    assert match("A woman's godly manner, member of states") == ()
    assert match("GOD’s man in the member  States.") == ("men", "state", "divine")
