"""Populations that are loaded with no tuning."""

import csv
import random

import pytest

from engine.core.errors import UserError
from engine.core.progress import Notice, ignore
from engine.core.turn import Column
from engine.corpus.selection import Selection
from engine.populations import corpora, registry
from engine.report.terminal import card_lines
from engine.workflows.load import load
from engine.workflows.tuning import job
from engine.workflows.tuning.plan import Recipe
from tests.bag_of_words import embed

SUBJECTS = ["harvest", "storm", "river", "school", "market", "bridge"]


@pytest.fixture
def table(tmp_path):
    """Forty people each answer in two waves, and one of them in a third."""
    rng, path = random.Random(0), tmp_path / "answers.csv"
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["wave", "author", "text"])
        for number in range(800):
            subject, feeling = rng.choice(SUBJECTS), rng.choice(["good", "bad", "odd"])
            text = f"The {subject} was {feeling} for all {number} of us."
            rows.writerow([["early", "late"][number // 400], f"p{number % 40}", text])
        rows.writerow(["last", "p1", "The bridge is gone."])
    return Selection((path,), ("text",), ("wave",))


def test_groups_are_loaded_without_a_voice_and_a_tiny_one_is_left_out(table):
    events = []
    made = load("town", table, Recipe(), embed, events.append)
    assert [population.name for population in made] == ["town-early", "town-late"]
    assert registry.find_all(["town"]) == made and made[0].hash != made[1].hash
    assert not made[0].has_voice and made[0].card.replicates == []
    assert any("last (4 words)" in event.text for event in events if isinstance(event, Notice))
    assert "texts alone" in "\n".join(card_lines(made[0]))
    assert registry.remove("town") == ["town-early", "town-late"]


def test_a_search_cites_rows_and_lines_authors_up_across_groups(table):
    made = load("town", table, Recipe(), embed, ignore)
    early, late = (corpora.passages_of(one).search("storm", embed, 500) for one in made)
    assert early.matches and all("storm" in match.text for match in early.matches)
    assert early.relevant == len(early.matches) == sum(count for count, _ in early.clusters)
    assert early.unit == "author" and early.authorship == late.authorship != ""
    assert [size for _, size in early.clusters] == [size for _, size in late.clusters]
    for match in early.matches + late.matches:
        number = int(match.text.split()[-3])
        assert (match.source, match.unit) == (f"answers.csv, row {number + 2}", number % 40 + 1)


def test_a_name_is_not_loaded_twice(table):
    load("town", table, Recipe(), embed, ignore)
    for name in ("town", "town-early", "plato"):
        with pytest.raises(UserError, match="already"):
            load(name, table, Recipe(), embed, ignore)


def test_an_interrupted_load_leaves_no_group(table):
    def stop(event):
        if "late" in getattr(event, "task", ""):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load("town", table, Recipe(), embed, stop)
    assert registry.groups_of("town") == []


def test_loaded_groups_are_tuned_in_place_without_their_files(table, tiny_base, quick_calibration):
    loaded = load("town", table, Recipe(), embed, ignore)[0]
    before = corpora.passages_of(loaded).search("storm", embed, 5)
    table.paths[0].unlink()
    recipe = Recipe(base=str(tiny_base), tokens=600)
    tuned = job.tune("town", None, recipe, ignore, "cpu", min_words=2000)
    assert [(one.name, one.has_voice) for one in tuned] == [
        ("town-early", True),
        ("town-late", True),
    ]
    assert corpora.population_of(Column.of(loaded)) == tuned[0]
    assert corpora.passages_of(tuned[0]).search("storm", embed, 5) == before
    assert corpora.frequencies_of(tuned[0]).of([["storm"]]).scored.sum() > 0
    with pytest.raises(UserError, match="has a model already"):
        job.tune("town", None, recipe, ignore, "cpu")
