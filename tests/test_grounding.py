"""Grounded responses: what each respondent reads, what is stored of it, and the tests on them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from engine import requests
from engine.core.card import Card
from engine.core.events import Stored, Viewed
from engine.core.insight import unfolded
from engine.core.views import Match, ReadPassage, ViewScore
from engine.models import hub
from engine.populations import registry
from engine.questions.openings import for_readers
from engine.questions.question import Question
from engine.questions.questionnaire import Questionnaire
from engine.service import Engine
from engine.sessions.reader import SessionReader
from engine.workflows.grounding import packets_by_replicate
from engine.workflows.setup import Options, Setup
from tests.builders import findings, make_turn, respond
from tests.simulation import SHARES, TERMS
from tests.test_views import STATEMENT, stand_ins, town  # noqa: F401


@pytest.fixture
def prompts(town, tiny_base, survey, monkeypatch):  # noqa: F811
    """Put the town on a tiny base, and give every prompt that the base is then given."""
    for population in registry.find_all(["town"]):
        card = Card.load(population.folder)
        card.base = hub.identify(str(tiny_base))
        card.save(population.folder)
    seen, steps = {}, survey.steps

    def watched(wanted, settings, populations, prompts=None):
        seen.update(prompts or {})
        return steps(wanted, settings, populations, prompts)

    monkeypatch.setattr(survey, "steps", watched)
    return seen


def ask(cli, *arguments, question=STATEMENT):
    code, out, err = cli("ask", question, "-p", "town", "--max-tokens", 4, "--json", *arguments)
    assert code == 0, err
    return json.loads(out)


def stored(result, number=None):
    with SessionReader(Path(result["session"])) as session:
        turn = session.turn(number)
        return turn, [response.completion for response in session.responses(turn)]


def test_each_respondent_reads_passages_of_one_side_of_its_own_corpus(cli, prompts):
    turn, items = stored(ask(cli))
    assert turn.is_grounded and all(column.speaks_untuned for column in turn.columns)
    assert (turn.settings.each, turn.settings.temperature) == (16, 0.6)
    for item in items:
        assert prompts[item.cell, item.index] == item.whole_prompt
        assert item.sources and all(source.text in item.whole_prompt for source in item.sources)
        assert len({"love" in source.text for source in item.sources}) == 1
        assert item.lead == item.cell.stem and not item.is_extrapolated
    for name, word in (("town-north", "love"), ("town-south", "hate")):
        sides = [word in item.sources[0].text for item in items if item.cell.population == name]
        assert np.mean(sides) > 0.8
    assert Setup().resuming(turn).settings == turn.settings.model_copy(
        update={"each": None, "temperature": None}
    )


def test_a_follow_up_reads_the_same_passages_and_all_can_be_replayed(cli, prompts):
    result = ask(cli, "-n", 2)
    assert cli("follow", result["session"])[0] == 0
    (_, parents), (_, children) = stored(result, 1), stored(result, 2)
    for parent, child in zip(parents, children, strict=True):
        assert child.sources == parent.sources and "We " not in child.lead
        assert prompts[child.cell, child.index] == child.whole_prompt
    code, out, _ = cli("replay", result["session"])
    assert code == 0, out


def test_a_private_corpus_is_not_given_away_by_its_sources(cli, prompts):
    result = ask(cli, "-n", 2)
    assert result["responses"][0]["sources"][0]["source"].startswith("town.csv, row")
    for name in ("a.md", "a.html", "a.csv"):
        assert cli("export", result["session"], "-o", name)[0] == 0
        text = Path(name).read_text()
        assert "town.csv, row" not in text and "of us." not in text
    assert cli("export", result["session"], "-o", "b.md", "--passages")[0] == 0
    assert "written after reading town.csv, row" in Path("b.md").read_text()


@pytest.mark.parametrize("decoder", ["greedy", "beam", "stochastic-beam", "top-k"])
def test_every_decoder_is_grounded_beside_a_base_that_is_not(cli, prompts, tiny_base, decoder):
    turn, items = stored(ask(cli, "--decoder", decoder, "-n", 4, "-p", f"base:{tiny_base}"))
    assert turn.status == "complete" and turn.settings.temperature is None
    assert all(bool(item.sources) == item.cell.population.startswith("town") for item in items)
    if decoder == "beam":  # The base's beams come from one search, and so differ.
        own = [item.logprob for item in items if item.cell == items[-1].cell]
        assert len(set(own)) == len(own) > 1


def test_where_the_corpus_is_silent_the_answers_are_extrapolation(cli, prompts):
    _, items = stored(ask(cli, "-n", 2, question="Toothpaste should be free."))
    assert items and all(item.is_extrapolated for item in items)


def test_without_grounding_a_loaded_population_answers_only_by_its_texts(cli, prompts):
    result = ask(cli, "--no-grounding")
    assert len(result["views"]) == 2 and not result["responses"] and not prompts


def test_the_texts_answer_before_the_base_has_been_downloaded(prompts, survey, monkeypatch):
    happened, fetch = [], hub.fetch
    monkeypatch.setattr(survey, "_backends", {})
    monkeypatch.setattr(hub, "is_at_hand", lambda _: False)
    monkeypatch.setattr(hub, "fetch_ahead", lambda _: happened.append("begun"))

    def waiting(model, *rest):
        happened.extend(["waited"] if Path(model.name).is_absolute() else [])
        return fetch(model, *rest)

    monkeypatch.setattr(hub, "fetch", waiting)
    asked = Questionnaire("", [Question.typed(STATEMENT)])
    options = Options(("town",), {"each": 1, "max_tokens": 2})
    for event in Engine().run(requests.Ask(requests.SessionRef("first"), asked, options)):
        if isinstance(event, Viewed | Stored):
            happened.append(type(event).__name__)
    assert list(dict.fromkeys(happened)) == ["Viewed", "begun", "waited", "Stored"]
    assert "Viewed" not in happened[happened.index("waited") :]


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=30), st.integers(1, 3))
def test_no_unit_is_in_two_packets_and_no_packet_has_two_sides(drawn, replicates):
    passages = [
        ReadPassage(Match("", str(is_for), at, unit, 0.5), ViewScore(is_for, not is_for))
        for at, (unit, is_for) in enumerate(drawn)
    ]
    owners = [unit % replicates for unit, _ in drawn]
    dealt = packets_by_replicate(passages, owners, replicates)
    packets = {packet for own in dealt for packet in own}
    units = [unit for packet in packets for unit in {match.unit for match in packet}]
    assert sorted(units) == sorted({unit for unit, _ in drawn})
    assert all(len(packet) <= 2 and len({m.text for m in packet}) == 1 for packet in packets)
    for replicate, own in enumerate(dealt):
        if replicate in owners:
            assert all(match.unit % replicates == replicate for packet in own for match in packet)


def simulated(rng, packets, shift=0.0, has_sources=True):
    """Each packet has words and a mood of its own, which its responses mostly repeat."""
    turn, responses = make_turn(each=16, stems=("It is", "I think it", "As to it,")), []
    shares = {"a": np.where(np.arange(len(TERMS)) < 3, SHARES + shift, SHARES), "b": SHARES}
    quirks = {
        (name, unit): (rng.random(len(TERMS)) < shares[name], rng.normal(0, 0.4))
        for name in "ab"
        for unit in range(packets)
    }
    for cell, indices in turn.draws.items():
        for index in indices:
            unit = int(rng.choice(range(cell.replicate, packets, 2)))
            held, mood = quirks[cell.population, unit]
            said = rng.random(len(TERMS)) < special.expit(np.where(held, 2, -5))
            text = " , ".join(TERMS[at] for at in np.flatnonzero(said))
            response = respond(cell, index, text, float(np.clip(rng.normal(mood, 0.15), -1, 1)))
            sources = (Match("", "", unit, unit, 0.5),) if has_sources else ()
            item = replace(response.completion, sources=sources)
            responses.append(replace(response, completion=item))
    return list(unfolded(findings(turn, responses).insights))


@pytest.mark.parametrize("packets", [2, 6, 24])
def test_responses_that_share_sources_seldom_show_a_false_difference(packets):
    rng = np.random.default_rng(packets)
    assert sum(bool(simulated(rng, packets)) for _ in range(60)) <= 3


def test_they_would_if_they_were_taken_to_be_independent():
    rng = np.random.default_rng(0)
    assert sum(bool(simulated(rng, 6, has_sources=False)) for _ in range(20)) >= 5


def test_a_large_difference_is_still_found():
    rng = np.random.default_rng(1)
    found = [insight.term for _ in range(10) for insight in simulated(rng, 24, shift=0.85)]
    assert sum(term in TERMS[:3] for term in found) >= 25


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("Abortion should be legal.", "I believe that abortion"),
        ("Is war ever good?", "I believe that war"),
        ("We shouldn't eat meat.", "I believe that eating meat"),
        ("It is wrong to lie.", "I believe that lying"),
        ("The EU should admit Turkey.", "admitting Turkey, I believe that the EU"),
        ("We need more missile defense.", "I believe that missile defense"),
        ("Does God exist?", "I believe that God"),
        ("I like the parking.", "I believe that the parking"),
        ("What do you think of women?", "Women are"),
        ("I believe in", "I believe in"),
    ],
)
def test_a_grounded_stem_names_the_matter_and_takes_no_side(line, ending):
    assert for_readers(Question.typed(line)).stems[0].endswith(ending)


@pytest.mark.parametrize("claim", ["We should {}raise taxes.", "Zoos should {}be closed."])
def test_a_statement_and_its_denial_get_the_same_stems(claim):
    first, second = (for_readers(Question.typed(claim.format(word))) for word in ("", "not "))
    assert first.stems == second.stems and first.subject != second.subject
