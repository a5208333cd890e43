"""The lab's measures, neighbours, the inspector, toxicity and ratings."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.core.errors import UserError
from engine.core.population import texts_of
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.core.traces import cut
from engine.core.turn import TOXIC
from engine.experiments import inspection, lab
from engine.measures.analyser import Analyser
from engine.measures.sentiment import Scorer
from engine.models import hub
from engine.models.decoding import reshaping
from engine.populations import registry
from engine.questions.question import Question
from engine.report import ratings
from engine.report.export import export
from engine.sessions.catalogue import catalogue
from engine.sessions.writer import SessionWriter
from engine.stats.session import results_of
from engine.workflows.ask import Conversation
from tests.builders import fill, make_turn
from tests.conftest import corpus_text
from tests.oracle import truncated


def test_the_measures_on_worked_examples():
    # Against the other, each has 4/5 of its words, 3/4, 2/3 and 1/2 of its longer n-grams.
    assert lab.self_bleu(["a b c d e", "a b c d f"]) == pytest.approx(0.2**0.25)
    assert lab.zipf([[rank] * (3600 // rank**2) for rank in range(1, 7)]) == pytest.approx(2)
    assert lab.repeated_share([1, 2, 3, 4, 1, 2, 3, 4]) == pytest.approx(1 / 5)
    loops = ([9, 1, 2, 1, 2, 1, 2], [1, 2, 1, 2, 1, 2, 9], [9, 9, 1, 2, 1, 2], [9, 9, 9, 1, 1, 1])
    assert list(map(lab.ends_in_a_loop, loops)) == [True, False, False, False]


def test_overlap_on_a_worked_example():
    from transformers import AutoModel, AutoTokenizer

    folder, texts = hub.fetch(hub.pinned(hub.KEYWORD_MODEL)), ["a b c d e", "a b c d f g"]
    bleu, rouge, bert = lab.Overlap(folder)(texts[:1], texts[1:])
    assert (bleu, rouge) == pytest.approx((0.2**0.25 * math.exp(1 - 6 / 5), 8 / 11))
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    states = (model(**tokenizer(text, return_tensors="pt"))[0][0].detach() for text in texts)
    first, second = map(torch.nn.functional.normalize, states)
    precision, recall = (
        (a[1:-1] @ b.T).amax(1).mean() for a, b in ((first, second), (second, first))
    )
    assert bert == pytest.approx(float(2 * precision * recall / (precision + recall)), abs=1e-4)


@given(
    st.integers(0, 99),
    st.sampled_from([None, 0.5, 2]),
    st.sampled_from([None, 3, 70]),
    st.floats(0.05, 1),
)
def test_the_inspector_cuts_where_transformers_does(seed, temperature, k, p):
    logits = (
        torch.randn(50, generator=torch.Generator().manual_seed(seed))
        .double()
        .sort(descending=True)[0]
    )
    exact = truncated(logits, Settings.choose(temperature=temperature, top_k=k, top_p=p))
    assert cut(logits.numpy(), temperature, k, p).weights == pytest.approx(exact[exact > 0])


def asked(survey, session, population, stem="A sailor", **settings):
    chosen = Settings.choose(**{"each": 2, "max_tokens": 8, "seed": 1} | settings)
    events = Conversation(survey, session).ask(
        [Question(stem, (stem,))], [population], chosen, None
    )
    turn = list(events)[-1].turn
    return turn, [response.completion for response in session.responses(turn)]


def test_a_trace_is_of_the_response_as_it_was_drawn(survey):
    with SessionWriter(Path("s.sqlite")) as session:
        turn, items = asked(survey, session, registry.find("plato"), top_k=5, decoder="top-k")
        tokens = inspection.trace(survey, session, turn, items[1]).tokens
        assert "".join(token.chosen.text for token in tokens) == items[1].text
        assert sum(math.log(t.chosen.probability) for t in tokens) == pytest.approx(
            items[1].logprob, abs=0.01
        )
        for token in tokens:
            assert [bool(option.chance) for option in token.options[:10]] == [True] * 5 + [
                False
            ] * 5
        turn, items = asked(survey, session, registry.find("base"), beams=3)
        tokens = inspection.trace(survey, session, turn, items[0]).tokens
        alive = [text for _, text in tokens[0].beams]
        assert len(alive) == 3 and tokens[0].chosen.text in alive


def test_neighbours_and_the_lab_on_a_users_population(
    survey, cli, tiny_base, quick_calibration, monkeypatch
):
    Path("farm.txt").write_text(corpus_text(paragraphs=300))
    options = ("--tokens", 1500, "--unlikelihood", 0.5, "--scheduled-sampling", 0.2)
    assert cli("tune", "farm", "farm.txt", "--base", tiny_base, *options)[0] == 0
    assert "unlikelihood 0.5, scheduled sampling 0.2" in cli("populations", "show", "farm")[1]
    farm = registry.find("farm")
    shares, held_out = texts_of(farm)
    assert not set(shares[0]) & set(shares[1]) and not {*shares[0], *shares[1]} & set(held_out)

    monkeypatch.setattr(reshaping, "MAX_TOKENS", 1000)
    with SessionWriter(Path("s.sqlite")) as session:
        stem = " ".join(shares[0][0].split()[:9])
        turn, (first, other) = asked(survey, session, farm, stem, knn=0.99, decoder="greedy")
        assert len(first.text) > 3 and shares[0][0].startswith(stem + first.text)
        for item in (first, other):
            _, passage = inspection.trace(survey, session, turn, item).tokens[0].backing
            assert "".join(passage[:2])[-20:] in " ".join(shares[item.cell.replicate])
        texts = farm.corpus_folder / "shares.json"
        texts.rename("moved")
        with pytest.raises(UserError, match="populations attach farm"):
            asked(survey, session, farm, knn=0.1)
        Path("moved").rename(texts)
        assert session.turn_count() == 1

    model = survey.backend(farm).model
    survey.backend(farm).stack([farm])
    store = reshaping.datastore(model, 1, farm, 1, ignore)
    hidden = model.read(1, model.tokenizer.encode("A sailor").ids)
    logs = model.logits(hidden).float().log_softmax(-1)
    assert store.mixed(logs, hidden, 0.3).exp().sum(-1) == pytest.approx([1] * len(logs), abs=1e-4)
    assert (
        store._tokens.tolist()
        == model.tokenizer.encode(shares[1][0]).ids[1:50] + store._tokens[49:].tolist()
    )
    assert len(store._tokens) == 1000

    code, out, err = cli("lab", "farm", "-n", 6, "--max-tokens", 8, "--beams", 2, "--json")
    rows = {row["name"]: row for row in json.loads(out)["rows"]}
    assert (code, len(rows), rows["human"]["bleu"]) == (0, 8, None), err
    assert rows["greedy"]["perplexity"] < rows["top-k 50"]["perplexity"]


def test_toxic_responses_are_folded_counted_and_tested():
    def scorer(name):
        return Scorer(name, lambda texts: [0.9 * ("vile" in text) for text in texts])

    analyser = Analyser(scorer("textblob"), {}, lambda texts: [()] * len(texts), {}, scorer("t"))
    turn = replace(make_turn(["a", "base"]), classes=analyser.classes, status="complete")
    drawn = fill(turn, lambda cell, at: " vile" if cell.population == "a" and at % 2 else " calm")
    with SessionWriter(Path("s.sqlite")) as session:
        session.begin(turn)
        session.add(turn, analyser(drawn))
        assert {(r.toxicity, r.is_toxic) for r in session.responses(turn)} == {
            (0, False),
            (0.9, True),
        }
        findings = results_of(session).findings(turn)
        for name in ("r.html", "r.md"):
            export(session, Path(name), passages=True)
            lines = [
                line
                for line in Path(name).read_text("utf-8").splitlines()
                if "in</span> vile" in line or "in vile" in line
            ]
            assert len(lines) >= 50 and Path(name).read_text("utf-8").count("may be toxic") >= len(
                lines
            )
        assert all("calm" in entry.text for entry in ratings.unrated(session, 999))
    assert [summary.classes for summary in findings.summaries.values()] == [
        {TOXIC: 0.5},
        {TOXIC: 0},
    ]
    [found] = (insight for insight in findings.insights if insight.kind == "toxicity")
    assert found.claim == "A says something toxic in 50% of responses, Base in 0%"
    assert all(
        "vile" not in hit.text for entry in catalogue(Path.cwd(), "vile") for hit in entry.hits
    )


def test_agreement_matches_scipy():
    first, noise = np.random.default_rng(0).normal(size=(2, 30))
    reference = stats.pearsonr(first, first + noise)
    ours = ratings.agreement(first.tolist(), (first + noise).tolist())
    assert ours == pytest.approx((reference.statistic, *reference.confidence_interval()))
