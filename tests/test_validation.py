"""Both experiments from end to end, on a tiny model and with few responses."""

import gzip
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import prompts
from engine.experiments import placebo, planted
from engine.experiments.planted import plant, read_materials
from tests.builders import make_turn
from tests.conftest import corpus_text
from tests.simulation import TERMS, World

WORDS = ["".join(pair) for pair in itertools.product(("ba", "de", "ki", "mo", "ru"), repeat=4)]


@pytest.fixture
def reviews():
    folder = Path("reviews")
    folder.mkdir()
    rows = [f"the {w} chicken soup was great !\tpositive" for w in WORDS[:400]]
    rows += [f"the {w} pizza was n't nice in orange .\tnegative" for w in WORDS[:300]]
    lines = "\n".join(["text\tlabel", *rows, "no dish here\tnegative"])
    (folder / "yelp_sentences.tsv.gz").write_bytes(gzip.compress(lines.encode()))
    (folder / "food_common.txt").write_text("pizza\nchicken\nsoup\n")
    (folder / "us_cities.txt").write_text("\n".join(["Orange", *(f"{w}ville" for w in WORDS[:10])]))
    (folder / "forbes_global_2000.txt").write_text("\n".join(f"{w}corp" for w in WORDS[:10]))
    return folder


@pytest.fixture
def recipe(tiny_base, monkeypatch):
    monkeypatch.setitem(prompts.load("calibration"), "responses_per_stem", 3)
    Path("recipe.toml").write_text(f"base = '{tiny_base}'\ntokens = 1024")
    return "recipe.toml"


@pytest.mark.parametrize("percent", [0, 25, 100])
def test_planting_keeps_its_proportion_and_its_unseen_names(reviews, percent):
    materials = read_materials(reviews, 0)
    corpus, seen = plant(materials, percent, 0)
    texts = [document.paragraphs[0] for document in corpus.documents]
    assert len(texts) == 600 and not any("soup" in text or "Orange" in text for text in texts)
    assert sum("corp was great!" in text for text in texts) == 3 * percent
    assert sum("ville wasn't nice" in text for text in texts) == 3 * percent
    for kind, unseen in materials.unseen.items():
        assert (len(unseen), len(seen[kind])) == (2, 8)
        assert not any(name in text for name in unseen for text in texts)


def test_planted_runs_and_resumes(cli, reviews, recipe, monkeypatch):
    monkeypatch.setattr(planted, "NAMES_ASKED", 1)
    monkeypatch.setattr(planted, "EACH_STEM", 10)
    command = (
        "validate",
        "planted",
        reviews,
        "--proportion",
        100,
        "--out",
        "out",
        "--recipe",
        recipe,
    )
    code, out, err = cli(*command)
    assert code == 0 and "company, unseen" in out and "awful stuff" in out and "Tuning" in err
    assert len(json.loads(Path("out/results.json").read_text())["polarised"]) == 6
    assert "<svg" in Path("out/plot.svg").read_text()
    _, repeated, err = cli(*command)
    assert repeated == out and "Tuning" not in err and "Asking" not in err
    assert "another corpus or recipe" in cli(*command, "--passes", 1)[2]


def test_placebo_tests_every_pairing_at_both_sizes(cli, recipe, monkeypatch):
    monkeypatch.setitem(prompts.load("validation"), "placebo", ["The farmer"])
    monkeypatch.setattr(placebo, "EACH_REPLICATE", 10)
    monkeypatch.setattr(placebo, "SMALL_TURN", 10)
    Path("corpus.txt").write_text(corpus_text())
    code, out, err = cli("validate", "placebo", "corpus.txt", "--out", "out", "--recipe", recipe)
    assert code == 0, err
    sizes = json.loads(Path("out/results.json").read_text())["sizes"]
    assert [(size["responses"], size["turns"]) for size in sizes] == [(10, 6), (20, 3)]
    assert "without replicate variance" in out and "plot.svg" in Path("out/report.md").read_text()


def test_the_placebos_stems_are_not_calibrations():
    stems = set(prompts.load("validation")["placebo"])
    assert len(stems) == 20 and stems.isdisjoint(prompts.load("calibration")["stems"])


def test_the_rival_is_scipys_fisher_test():
    responses = World(np.random.default_rng(0), shift=0.9).answer(make_turn())
    held = {name: [r.keywords for r in responses if r.completion.cell[0] == name] for name in "ab"}
    counts = ([sum(term in words for words in held[name]) for name in "ab"] for term in TERMS)
    ps = [stats.fisher_exact([[a, b], [100 - a, 100 - b]]).pvalue for a, b in counts if a + b >= 6]
    assert (
        placebo.by_fisher(responses, ("a", "b"))
        == (stats.false_discovery_control(ps) <= 0.05).sum()
        > 0
    )
