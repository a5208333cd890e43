"""From a table with groups to a comparison, or to populations that are shared and removed."""

import csv
import json
import random
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from engine.core.comparison import TextComparison
from engine.core.population import user_populations
from engine.core.progress import Progress, ignore
from engine.core.turn import Analysis, Pin
from engine.corpus.cleaning import Cleaning
from engine.corpus.reader import read
from engine.corpus.selection import Selection
from engine.measures.sentiment import Scorer, polarities
from engine.populations import registry
from engine.populations.corpora import frequencies_of
from engine.report.export import export
from engine.sessions.writer import SessionWriter
from engine.stats.groups import compare_groups
from engine.workflows.tuning import job
from engine.workflows.tuning.plan import Recipe, group_names
from tests.builders import fill, findings, make_turn, when
from tests.conftest import corpus_text

SECRET = "Zebulon sang of his quinces and then he went home to bed."


def write_table(groups, name="reviews.csv"):
    rows = [(label, text) for label, texts in groups.items() for text in texts]
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "segment", "text"), *((n, *r) for n, r in enumerate(rows))]
        )
    return Selection((Path(name),), group_columns=("segment",))


def compared(reading):
    return compare_groups(reading, Analysis(), Scorer("textblob", polarities), 7, ignore)


def reviews(rng, count, happy=0.5, dish="soup"):
    """Sorted by mood, as exports often are. A writer repeats herself, so sentences cluster."""
    moods = sorted("great" if rng.random() < happy else "awful" for _ in range(count))
    things = [dish, "bread", "wine", "staff", "table", "music", "garden", "price"]
    return [f"The {rng.choice(things)} was {mood}. " * rng.randint(1, 4) for mood in moods]


def test_compare_finds_what_differs_and_quotes_only_on_request(cli, tmp_path):
    rng = random.Random(0)
    write_table({"<b>A|": reviews(rng, 300, 0.8, "pizza"), "B": reviews(rng, 300), "C": ["Hm."]})
    command = ("corpus", tmp_path / "reviews.csv", "--group-column", "segment", "--compare")
    code, out, err = cli(*command, "--scorer", "textblob", "--json", "-o", "r.md")
    found = {insight["term"]: insight for insight in json.loads(out)["insights"]}
    assert code == 0 and "not tested: C" in err and not {"bread", "wine"} & set(found)
    assert found[None]["populations"] == found["pizza"]["populations"] == ["<b>A|", "B"]
    assert found[None]["interval"][0] < 0.54 < found[None]["interval"][1]
    report = Path("r.md").read_text()
    assert "The pizza was" not in report and str(tmp_path) not in report and "<b>" not in report
    assert "--force" in cli(*command, "-o", "r.md")[2]
    assert cli(*command, "--scorer", "textblob", "-o", "r.md", "--force", "--passages")[0] == 0
    assert "The pizza was" in Path("r.md").read_text()


def test_a_comparison_is_stored_and_pinned_as_a_turn():
    rng = random.Random(0)
    selection = write_table({"A": reviews(rng, 300, 0.8, "pizza"), "B": reviews(rng, 300)})
    comparison, adapter = compared(read(selection, Cleaning())), TypeAdapter(TextComparison)
    assert adapter.validate_json(adapter.dump_json(comparison)) == comparison
    pizza = next(insight for insight in comparison.insights if insight.term == "pizza")
    assert ["pizza" in passage.text for passage in pizza.quotations] == [True, True]
    assert (pizza.source.of, pizza.source.question) == ("texts", None)
    assert Pin.of_insight(pizza).turn == 7 and pizza.text.startswith('A mentions "pizza" in')


def test_alike_groups_seldom_differ():
    alarms = 0
    for seed in range(30):
        rng = random.Random(seed)
        selection = write_table({label: reviews(rng, 80) for label in "ABC"})
        groups = read(selection, Cleaning())
        alarms += bool(compared(groups).insights)
    assert alarms <= 3


@pytest.mark.parametrize("count", [12, 25, 80])
def test_a_small_group_keeps_its_sentences_and_its_rows_whole(count):
    said = "On the way home from work last Friday we had a great meal. We will be back"
    texts = {"few": count, "many": 300}
    selection = write_table({k: [f"{said} in {n} days." for n in range(texts[k])] for k in texts})
    found = compared(read(selection, Cleaning()))
    many, few = found.groups
    assert (few.sentences, found.insights) == (2 * count, ())
    assert str(few.score) == str(many.score)


def test_group_names_are_safe_and_unique():
    labels = ["GUE/NGL", "gue ngl", "../é", "語", "文", "x" * 50, "x" * 51]
    names = group_names("ep", labels)
    assert names[:5] == ["ep-gue-ngl", "ep-gue-ngl-2", "ep-e", "ep-group", "ep-group-2"]
    assert len(set(map(registry.check_name, names))) == len(labels)


@pytest.fixture
def table(quick_calibration):
    def texts(seed, count):
        return corpus_text(seed, count).split("\n\n")

    private = [SECRET, "Write to jo@example.com now."]
    return write_table(
        {"Big Farms": texts(1, 300) + private, "small": texts(2, 110), "Tiny": texts(3, 9)}
    )


def test_groups_are_tuned_alike_resumed_shared_and_removed(cli, table, tiny_base, home, tmp_path):
    command = ("tune", "Farm", "reviews.csv", "--group-column", "SEGMENT", "--base", tiny_base)
    code, _, err = cli(*command)
    assert code == 2 and "needs 25,000 words" in err and "opmine-tui load" in err

    def stop(event):
        if isinstance(event, Progress) and event.task == "small · Tuning":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job.tune("farm", table, Recipe(base=str(tiny_base)), stop, "cpu", min_words=2000)
    assert "not fully tuned" in cli("ask", "I am", "-p", "farm")[2]
    code, out, err = cli(*command, "--min-words", 2000)
    assert code == 0 and "Left out: Tiny" in err and "Big Farms · Tuning" not in err
    assert out.endswith("opmine-tui -p farm\n")
    big, small = registry.find_all(["farm"])
    assert (big.name, big.card.label, small.name) == ("farm-big-farms", "Big Farms", "farm-small")
    [trained] = {facts.trained_tokens for made in (big, small) for facts in made.card.replicates}
    assert trained <= 4 * min(facts.distinct_tokens for facts in small.card.replicates) + 256
    assert "already" in cli(*command, "--min-words", 2000)[2]

    points = big.card.replicates[0].diagnostics
    assert [len(points), points[0].tokens, points[-1].tokens] == [5, 0, trained]
    assert len({(point.distinct_tokens, point.sentiment_spread) for point in points}) == 5
    assert all(word in cli("populations", "show", "farm")[1] for word in ("5-grams", "reviews.csv"))
    assert not any(b"jo@example" in f.read_bytes() for f in home.rglob("*") if f.is_file())

    assert cli("populations", "export", big.name, "-o", "big.zip")[0] == 0
    with zipfile.ZipFile("big.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Zebulon" not in content and str(tiny_base.parent).encode() not in content
    assert "--base" in cli("populations", "import", "big.zip", "--name", "copy")[2]
    assert cli("populations", "import", "big.zip", "--name", "copy", "--base", tiny_base)[0] == 0
    copy = registry.find("copy")
    assert copy.hash == big.hash
    assert [frequencies_of(made).count("zebulon") for made in (big, copy)] == [1, 0]
    cli("populations", "export", big.name, "-o", "big.zip", "--force", "--with-corpus")
    cli("populations", "import", "big.zip", "--name", "whole", "--base", tiny_base)
    assert SECRET in cli("passages", "whole", "quince")[1]

    assert [cli("populations", "remove", name)[0] for name in ("farm", "whole", "plato")] == [
        0,
        0,
        2,
    ]
    assert not any(b"Zebulon" in f.read_bytes() for f in home.rglob("*") if f.is_file())
    assert [path.name for path in user_populations().iterdir()] == ["copy"]


def test_removing_an_unfinished_population_takes_its_checkpoints_and_draft(cli, home):
    for folder in ("tuning/farm/farm-a/0123", "populations/.farm-a.draft/corpus"):
        (home / folder).mkdir(parents=True)
    assert cli("populations", "remove", "farm")[0] == 0
    assert not [path for path in home.glob("*/*") if path.is_dir()]


def test_a_full_disk_is_refused_before_tuning(cli, table, tiny_base, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
    code, _, err = cli("tune", "farm", "reviews.csv", "--base", tiny_base)
    assert code == 2 and "Free some space" in err and "Tuning:" not in err


@pytest.mark.parametrize("name", ["../out.txt", "/out.txt", "corpus/../../out.txt", "model/run.py"])
def test_an_archive_may_hold_only_a_populations_files(cli, home, name):
    cli("populations", "export", "gita", "-o", "g.zip")
    with zipfile.ZipFile("g.zip", "a") as archive:
        archive.writestr(name, "text")
    assert (
        "outside" in cli("populations", "import", "g.zip", "--name", "g")[2] and not home.exists()
    )


def test_a_damaged_archive_leaves_nothing(cli):
    cli("populations", "export", "gita", "-o", "g.zip")
    assert "already" in cli("populations", "import", "g.zip")[2]
    with zipfile.ZipFile("g.zip") as whole, zipfile.ZipFile("part.zip", "w") as part:
        part.writestr("card.json", whole.read("card.json"))
    assert "damaged" in cli("populations", "import", "part.zip", "--name", "g")[2]
    assert not list(user_populations().iterdir())


def test_a_transcript_withholds_copies_of_a_users_corpus():
    turn = make_turn(("mine", "plato"), each=2)
    copies = [replace(r, copied=True) for r in fill(turn, lambda cell, _: f" of {cell.population}")]
    with SessionWriter(Path("s.sqlite")) as session:
        session.begin(turn)
        session.add(turn, copies)
        export(session, Path("usual.md"))
        export(session, Path("asked.md"), passages=True)
    usual, asked = (Path(name).read_text(encoding="utf-8") for name in ("usual.md", "asked.md"))
    assert "of plato" in usual and "of mine" not in usual and "of mine" in asked


def test_an_unreplicated_population_is_tested_cautiously_and_says_so():
    def insight(replicates):
        turn = make_turn(("a", "base"), each=400)
        if replicates == 1:
            lone = turn.columns[0].model_copy(update={"replicates": 1, "calibration": None})
            draws = {cell: range(400) for cell in turn.draws if not cell.replicate}
            turn = replace(turn, columns=(lone, turn.columns[1]), draws=draws)
        said = fill(turn, lambda cell, i: when(cell.population == "a" and i % 2, "figs"))
        return findings(turn, said).insights[0]

    lone, pair = insight(1), insight(2)
    assert "A is unreplicated" in lone.text and "unreplicated" not in pair.text
    assert lone.interval[0] < pair.interval[0] - 0.05
