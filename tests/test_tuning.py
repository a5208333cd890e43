import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from engine.core.errors import UserError
from engine.core.progress import Notice, Progress
from engine.corpus.selection import Selection
from engine.models.hub import ADAPTER_WEIGHTS
from engine.populations import registry
from engine.workflows.tuning import job
from engine.workflows.tuning.plan import Recipe
from engine.workflows.tuning.trainer import windows
from tests.conftest import corpus_text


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
        assert replicate.perplexity < 0.9 * card.base_perplexity
        assert replicate.trained_tokens == pytest.approx(4 * replicate.distinct_tokens, abs=512)
    assert card.calibration.responses == 80
    assert set(card.calibration.sentiment_variance) == {"opmine-2", "textblob"}
    assert "farmer" in cli("passages", "farm", "Farmers", "harvest")[1]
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
    recipe = Recipe(base=str(tiny_base), batch=8, tokens=6 * 1024)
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


def test_built_in_populations_keep_to_their_recipe():
    total = 0
    for name in ("plato", "bible", "ep", "gita"):
        population = registry.find(name)
        assert population.card.calibration.responses == 2000
        for folder, facts in zip(population.adapters, population.card.replicates, strict=True):
            budget = min(500_000, 4 * facts.distinct_tokens)
            assert facts.trained_tokens == pytest.approx(budget, abs=512)
            tensors = load_file(folder / ADAPTER_WEIGHTS).values()
            assert {(tensor.dtype, min(tensor.shape)) for tensor in tensors} == {
                (torch.float16, 16)
            }
            total += (folder / ADAPTER_WEIGHTS).stat().st_size
    assert total < 40e6
