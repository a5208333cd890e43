"""A small town whose districts disagree about circuses, as fixtures for the tests of the UI."""

import csv
import shutil

import pytest

from engine.core.progress import ignore
from engine.corpus.selection import Selection
from engine.populations import corpora, registry
from engine.workflows.load import load
from engine.workflows.tuning.plan import Recipe
from tests.bag_of_words import embed

STATEMENT = "Circuses should be banned."
SIDES = {"North": (18, 2), "South": (1, 19), "East": (0, 0)}  # How many are for, and against.


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """A home in which the three districts of a town are loaded."""
    folder = tmp_path_factory.mktemp("town")
    with (folder / "answers.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["district", "text"])
        for district, (in_favour, against) in SIDES.items():
            views = ["should be banned"] * in_favour + ["should never be banned"] * against
            for number in range(40):
                said = f"Circuses {views[number]}" if number < len(views) else "The market is busy"
                rows.writerow([district, f"{said}, so say all {number} of us in {district[0]}."])
    selection = Selection((folder / "answers.csv",), ("text",), ("district",))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPMINE_HOME", str(folder / "home"))
        load("town", selection, Recipe(), embed, ignore)
    return folder / "home"


@pytest.fixture
def town(loaded, home, monkeypatch):
    """The districts, whose texts also stand in for those of three populations with models."""
    shutil.copytree(loaded, home)
    districts = {"plato": "town-north", "bible": "town-south", "ep": "town-east"}
    usual = corpora.passages_of
    monkeypatch.setattr(
        corpora, "passages_of", lambda one: usual(registry.find(districts.get(one.name, one.name)))
    )
