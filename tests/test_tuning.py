import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from engine.core.card import DEFAULT_MODEL
from engine.core.draws import after_passages
from engine.core.errors import UserError
from engine.core.population import BUILT_IN, OWNERS_FILE
from engine.core.progress import Notice, Progress
from engine.core.turn import DEFAULT
from engine.core.views import ViewScore
from engine.corpus.selection import Selection
from engine.corpus.splitting import load_owners
from engine.models.adapters import load_adapter
from engine.models.hub import ADAPTER_WEIGHTS
from engine.populations import corpora, registry
from engine.workflows.tuning import job, trainer
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import Recipe, load_recipe
from engine.workflows.tuning.practice import practise
from engine.workflows.tuning.rewriting import Rewriting, rewritings
from engine.workflows.tuning.trainer import windows
from tests.bag_of_words import embed
from tests.conftest import corpus_text
from tests.oracle import FP32


@pytest.fixture
def corpus(quick_calibration):
    Path("corpus.txt").write_text(corpus_text())
    return Path("corpus.txt")


def test_windows_begin_at_sentences(tiny_base):
    tokenizer = Tokenizer.from_file(str(tiny_base / "tokenizer.json"))
    rows, _ = windows([tuple(corpus_text(paragraphs=9).split("\n\n"))], tokenizer, 0, 32, 10**6)
    starts = {tokenizer.decode(row).split(" ")[0] for row in rows.tolist()}
    assert starts == {"The", "My", "A", "Our"}


def test_tune_makes_a_population_that_can_be_asked(cli, corpus, tiny_base, home):
    code, out, err = cli("tune", "Farm", corpus, "--base", tiny_base)
    assert code == 0 and "opmine-tui -p farm" in out and "Tuning: " in err
    card = registry.find("farm").card
    assert len({replicate.sha256 for replicate in card.replicates}) == 2
    for replicate in card.replicates:
        assert replicate.perplexity < 0.95 * card.base_perplexity
        assert replicate.trained_tokens == pytest.approx(2 * replicate.distinct_tokens, abs=512)
    assert card.calibration.responses == 80
    assert set(card.calibration.sentiment_variance) == {"opmine-2", "textblob"}
    assert "farmer" in cli("passages", "farm", "Farmers", "harvest")[1]
    farm = registry.find("farm")
    passages = corpora.passages_of(farm).context(0, 10_000)
    assert len(load_owners(farm.folder / OWNERS_FILE)) == len(passages)
    assert not list((home / "tuning").rglob("*.safetensors"))

    # Beside a population on another base model.
    code, out, _ = cli("ask", "The farmer is", "-p", "farm", "-p", "base", "-n", 4, "--json")
    assert [r["population"] for r in json.loads(out)["responses"]] == ["farm"] * 4 + ["base"] * 4
    assert [r["copied"] is None for r in json.loads(out)["responses"]] == [False] * 4 + [True] * 4
    assert "already" in cli("tune", "farm", corpus)[2]


def tune_until(step, name, corpus, recipe):
    """Tune, and stop dead at the given step. Gives the reports."""
    reports = []

    def report(event):
        reports.append(event)
        if isinstance(event, Progress) and event.task == "Tuning" and event.done == step * 1024:
            raise KeyboardInterrupt

    if step:
        with pytest.raises(KeyboardInterrupt):
            job.tune(name, Selection((corpus,)), recipe, report, "cpu")
    else:
        job.tune(name, Selection((corpus,)), recipe, report, "cpu")
    return reports


def test_a_resumed_run_ends_where_an_unbroken_one_does(corpus, tiny_base):
    recipe = Recipe(base=str(tiny_base), batch=8, tokens=6 * 1024, passes=4)
    tune_until(0, "whole", corpus, recipe)
    tune_until(8, "broken", corpus, recipe)
    assert "broken" not in registry.names()
    reports = tune_until(0, "broken", corpus, recipe)
    steps = [r.done // 1024 for r in reports if isinstance(r, Progress) and r.task == "Tuning"]
    assert steps == [9, 10, 11, 12]
    assert registry.find("broken").card.replicates == registry.find("whole").card.replicates


def test_a_changed_corpus_starts_afresh(corpus, tiny_base):
    recipe = Recipe(base=str(tiny_base), batch=8, tokens=6 * 1024)
    tune_until(3, "farm", corpus, recipe)
    corpus.write_text(corpus_text(seed=1))
    reports = tune_until(1, "farm", corpus, recipe)
    assert any(isinstance(r, Notice) and "afresh" in r.text for r in reports)


def test_two_runs_cannot_share_a_name(corpus, tiny_base):
    recipe = Recipe(base=str(tiny_base), batch=8, tokens=1024)
    refusals = []

    def report(event):
        if isinstance(event, Progress) and event.task == "Tuning":
            with pytest.raises(UserError, match="being tuned") as refusal:
                job.tune("farm", Selection((corpus,)), recipe, lambda _: None, "cpu")
            refusals.append(refusal)

    assert (
        len(job.tune("farm", Selection((corpus,)), recipe, report, "cpu")[0].card.replicates) == 2
    )
    assert refusals


def test_tuning_stops_once_held_out_text_is_predicted_worse(tiny_base, tmp_path):
    recipe = Recipe(window=16, learning_rate=0.03)
    learner = Learner(tiny_base, FP32, recipe.rank)
    generator = torch.Generator().manual_seed(0)
    noise, other_noise = torch.randint(1, 200, (2, 4, 17), generator=generator)
    run = trainer.Run(tmp_path, 0, 80)
    steps = [step for step, _ in trainer.train(learner, noise, other_noise, recipe, run)]
    assert run.is_overfitting and steps[-1] < 80 and run.kept[-1] < steps[-1]
    learner.load(load_adapter(run.snapshot(run.kept[-1])))
    assert learner.perplexity(other_noise) == pytest.approx(min(run.perplexities), rel=0.01)


def test_a_sentence_is_taught_after_related_passages_from_other_documents():
    things = ["bridge", "market", "library", "harbour"]
    praise = ["pleases visitors each summer", "seems rather fine today", "gives everyone much joy"]
    share = [(f"Our old {thing} really {words}, friends.",) for thing in things for words in praise]
    examples = rewritings(share, 8, embed, seed=0)
    assert len(examples) == 8
    for passages, (sentence, *_), text in examples:
        assert sentence not in passages and text.startswith(after_passages(passages, ""))
        assert len(passages) == 2 and sentence[4:] in text
    assert rewritings(share[:1], 8, embed, seed=0) == []


@pytest.mark.parametrize("agrees", [True, False])
def test_practice_learns_only_from_answers_on_their_sources_side(tiny_base, agrees, monkeypatch):
    learner, recipe = Learner(tiny_base, FP32, 4), Recipe(practice=2)
    learner.reset(0)
    monkeypatch.setattr("engine.workflows.tuning.practice.sentence_end", lambda *_: 12)
    example = Rewriting(["The farmer doubts the river."] * 2, ["The river is quiet."], "")
    score = ViewScore(0.9, 0) if agrees else ViewScore(0, 0.9)
    learnt = list(practise(learner, [example], recipe, lambda _, texts: [score] * len(texts)))
    assert learnt == [agrees] * 2
    assert any(up.any() for _, up in learner.adapter.values()) == agrees


@pytest.mark.parametrize("name", ["plato", "bible", "ep", "gita"])
def test_built_in_populations_keep_to_their_recipe(name):
    population = registry.find(name)
    card, recipe = population.card, load_recipe(BUILT_IN.with_name("recipes") / f"{name}.toml")
    assert (card.base, card.recipe) == (DEFAULT_MODEL, recipe.on_card())
    assert card.calibration.responses >= 500 and DEFAULT in card.calibration.sentiment_variance
    for folder, facts in zip(population.adapters, card.replicates, strict=True):
        assert facts.perplexity < card.base_perplexity
        tensors = load_file(folder / ADAPTER_WEIGHTS).values()
        assert {(tensor.dtype, min(tensor.shape)) for tensor in tensors} == {(torch.float16, 4)}
    owners = load_owners(population.folder / OWNERS_FILE)
    assert len(owners) == len(corpora.passages_of(population)) and 0.4 < owners.mean() < 0.6


def test_the_built_in_populations_and_their_texts_are_small():
    assert sum(path.stat().st_size for path in BUILT_IN.rglob("*") if path.is_file()) < 30e6
