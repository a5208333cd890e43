"""What the corpora themselves say of an insight."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.core.card import Card, CorpusFacts
from engine.core.insight import unfolded
from engine.core.population import BUILT_IN, SEARCH_FILE, STATISTICS_FILE
from engine.core.progress import ignore
from engine.core.turn import Column
from engine.corpus import copies
from engine.corpus.document import Corpus, Document
from engine.corpus.index import Frequencies, index_corpus
from engine.measures.sentiment import polarities
from engine.populations import corpora, registry
from engine.report.evidence import Quoter
from engine.sessions.writer import SessionWriter
from tests.builders import CALIBRATION, fill, findings, make_turn

LONG = "The children don't sing of the well-being of kings when the harvest is in the barn."


def stored(home, name, write):
    """A population with no weights, of forty documents of thirty sentences."""
    rng = random.Random(name)
    documents = [
        Document(f"{name}{d}.txt", tuple(write(d, rng) for _ in range(30))) for d in range(40)
    ]
    folder = home / "populations" / name
    index_corpus(Corpus(documents, []), folder / "corpus", polarities, ignore).save(
        folder / STATISTICS_FILE
    )
    base = registry.find("base").card.base
    facts = CorpusFacts(sha256="", documents=40, words=0, sources=[])
    Card(name=name, label=name.title(), base=base, corpus=facts, calibration=CALIBRATION).save(
        folder
    )
    return Column.of(registry.find(name)).model_copy(update={"replicates": 2})


@pytest.fixture
def columns(home):
    def first(document, rng):
        if document == 0:
            return "We eat olives."  # Often, but all in one document.
        return rng.choice(["Wine is good.", "Wine is good.", "Men eat figs.", "Women walk.", LONG])

    def second(_, rng):
        return rng.choice(["Wine is bad.", *["Men eat figs."] * 6])

    return stored(home, "a", first), stored(home, "b", second)


def test_a_disagreement_is_not_folded_away(columns):
    turn = make_turn(("a", "b", "base"), stems=("Women are", "As for figs,"))
    turn = replace(turn, columns=(*columns, turn.columns[2]))
    result = findings(turn, fill(turn, lambda cell, i: "figs" * (cell.population == "a" and i % 2)))
    assert sorted(i.evidence.verdict for i in result.insights) == ["disagree", "frequency"]
    assert str(result.summaries["b"].coverage) == "woman ×0 (extrapolation)"


@pytest.mark.parametrize(
    ("entries", "verdict"), [(["thou"], "unavailable"), (["thou", "wine"], "agree")]
)
def test_class_entries_that_a_corpus_cannot_count_are_named(columns, entries, verdict):
    turn = replace(make_turn(), columns=columns, classes={"divine": entries})
    result = findings(turn, fill(turn, lambda cell, i: "god" * (cell.population == "a" and i % 2)))
    [insight] = (i for i in unfolded(result.insights) if i.is_class)
    assert insight.evidence.verdict == verdict and "<0.1" not in insight.corpus_says
    assert insight.corpus_says.endswith('Corpus figures leave out the wording "thou".')


def test_the_corpora_agree_disagree_or_are_silent(columns):
    turn = replace(make_turn(stems=("Women are",)), columns=columns)
    said = "wine , figs , olives , rockets"
    result = findings(turn, fill(turn, lambda cell, i: said * (cell.population == "a" and i % 2)))
    found = {insight.term: insight for insight in result.insights}
    verdicts = {term: insight.evidence.verdict for term, insight in found.items()}
    assert verdicts == {"wine": "agree", "fig": "disagree", "olive": "silent", "rocket": "silent"}
    assert found["olive"].evidence.values == (pytest.approx(25), 0)
    assert found["wine"].extrapolated == ["b"]
    assert 'Extrapolation: the B corpus never mentions "woman".' in found["wine"].text
    assert [s.coverage.extrapolates for s in result.summaries.values()] == [False, True]

    with SessionWriter(Path("empty.sqlite")) as session:
        quoter = Quoter(session, [turn])
    in_a, in_b = quoter.quote(turn.columns, ["olive"], 2)
    assert (set(in_a.passages), in_b.passages) == ({("a0.txt", "We eat olives.")}, [])
    on_women, _ = quoter(found["olive"], 2)  # The question is about women, and the olives are not.
    assert on_women.passages == [] and 'on "woman"' in on_women.excuse


def test_statistics_of_version_1_give_no_verdict_on_a_term_that_has_changed(home):
    new = stored(home, "a", lambda _, rng: rng.choice(["Wales has wine.", "Men eat figs."]))
    old = stored(home, "b", lambda _, rng: rng.choice(["A wale is here.", "Men eat figs."]))
    with np.load(path := home / "populations" / "b" / "terms.npz") as file:
        arrays = {name: file[name] for name in file if name != "version"}
    np.savez(path, **arrays)
    turn = replace(make_turn(stems=("Wales is",)), columns=(new, old))
    responses = fill(turn, lambda cell, i: "wales , wine" if cell.population == "a" else "")
    found = {insight.term: insight for insight in findings(turn, responses).insights}
    assert (found["wine"].evidence.verdict, found["wales"].evidence) == ("agree", None)
    assert found["wales"].extrapolated == []


def test_sentiment_is_checked_on_the_sentences_about_the_topic(columns):
    turn, rng = replace(make_turn(stems=("Wine is",)), columns=columns), random.Random(0)
    responses = fill(turn, lambda cell, _: ("", rng.gauss(0.5 * (cell.population == "b"), 0.1)))
    [insight] = findings(turn, responses).insights
    assert insight.evidence.verdict == "disagree"
    assert insight.evidence.values == pytest.approx((-0.7, 0.7), abs=0.01)


def difference_of_scores(columns, scorer):
    turn = replace(make_turn(stems=("Wine is",)), columns=columns, scorer=scorer)
    rng = random.Random(0)
    responses = fill(turn, lambda cell, _: ("", rng.gauss(0.8 * (cell.population == "b"), 0.1)))
    [insight] = findings(turn, responses).insights
    return insight


def test_sentiment_gives_no_verdict_on_another_measure(columns):
    insight = difference_of_scores(columns, "some/model:toxic")
    assert (insight.evidence.verdict, insight.evidence.values) == ("unavailable", ())
    assert insight.corpus_says == 'The corpora were not scored for the probability of "toxic".'


def test_corpora_are_compared_only_if_one_scorer_scored_both(columns, home):
    def store_as_released(name):
        path = home / "populations" / name / STATISTICS_FILE
        with np.load(path) as file:
            arrays = {key: file[key] for key in file if key != "scorer"}
        np.savez(path, **arrays)

    store_as_released("b")
    insight = difference_of_scores(columns, "opmine-2")
    assert insight.evidence.verdict == "unavailable" and 'corpus of "b"' in insight.corpus_says
    store_as_released("a")
    assert difference_of_scores(columns, "opmine-2").evidence.verdict == "disagree"


def test_against_the_base_there_is_only_a_frequency_and_without_the_population_nothing(columns):
    turn = make_turn(("a", "base"))
    responses = fill(turn, lambda cell, _: "olives" * (cell.population == "a"))
    [gone] = findings(turn, responses).insights
    assert gone.evidence.verdict == "unavailable"
    turn = replace(turn, columns=(columns[0], turn.columns[1]))
    [insight] = unfolded(findings(turn, responses).insights)
    assert "A corpus: 25 per 1,000 sentences." in insight.text


@pytest.mark.parametrize("words", [["child"], ["well-being", "KINGS"], ["don't", "sing"]])
def test_passages_are_found_in_any_form(columns, cli, words):
    assert cli("passages", "a", *words, "--limit", 1)[1].endswith(f".txt: {LONG}\n")


def test_copies_are_ten_words_in_a_row_or_a_whole_sentence(columns):
    copied = corpora.copy_checks([registry.find("a")])["a"]
    assert copied("I say", " of the well-being of kings, when the harvest is late.")
    assert not copied("I say", " of kings when the harvest is in the barn.")
    assert not copied(LONG, " Amen.") and not copied("Wine is", " good.")
    assert copies.marks("One two three four five.") == copies.marks("one two, three four five")


def test_damaged_files_name_the_remedy(columns, home, cli):
    (home / "populations/a/corpus" / SEARCH_FILE).write_text("damaged " * 99)
    assert "attach" in cli("passages", "a", "wine")[2]


def test_built_in_populations_ship_their_statistics():
    corpora = {
        name: Frequencies.load(BUILT_IN / name / STATISTICS_FILE)
        for name in ("plato", "bible", "ep", "gita")
    }
    assert corpora["plato"].count("vaccine") == 0 < corpora["plato"].count("justice")
    assert corpora["bible"].count("jehovah") > 4000 and corpora["ep"].count("member states") > 1000
    assert (
        corpora["gita"].likeness(corpora["gita"]) == 1 > 5 * corpora["gita"].likeness(corpora["ep"])
    )
