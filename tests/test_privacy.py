"""No default export holds a private corpus, however that corpus has gone missing."""

import json
import random
import shutil
import sqlite3
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import opmine_tui
import prompts
from engine.core.errors import UserError
from engine.core.population import RUNS_FILE, SEARCH_FILE, SIEVE_FILE
from engine.core.progress import ignore
from engine.core.turn import Column
from engine.corpus import copies, search
from engine.corpus.selection import Selection
from engine.models.hub import ADAPTER_WEIGHTS
from engine.populations import corpora, registry
from engine.report import data
from engine.report.export import export
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from engine.workflows.tuning import job
from engine.workflows.tuning.plan import Recipe
from tests.builders import fill, make_turn
from tests.random_models import save_tiny

STEM = "My manager"
SECRET = " Zebulon took the pension money and hid it in his garden shed."
EXPORTS = [("r.html", None), ("r.md", None), ("r.csv", None), ("r.docx", None), ("r.xlsx", None)]
EXPORTS += [("r.jsonl", table) for table in data.TABLES]


@pytest.fixture(scope="module")
def memorised(tmp_path_factory):
    """A home with the population "diary", which has learned one sentence by heart, and its base."""
    folder = tmp_path_factory.mktemp("memorised")
    text = "\n\n".join(f"{STEM}{SECRET} Day {day} ended." for day in range(200))
    (folder / "diary.txt").write_text(text)
    base = save_tiny("gpt2", folder / "base", text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPMINE_HOME", str(folder / "home"))
        patch.setitem(prompts.load("calibration"), "responses_per_stem", 2)
        patch.setattr("engine.workflows.tuning.checks._EACH", 2)
        recipe = Recipe(base=str(base), window=32, passes=8, learning_rate=0.02)
        job.tune("diary", Selection((folder / "diary.txt",)), recipe, ignore, "cpu")
    return folder / "home", base


@pytest.fixture
def diary(memorised, home):
    shutil.copytree(memorised[0], home)
    return registry.find("diary")


def ask(cli, *options):
    """Have the model recite, and give the session's path."""
    settings = ("-n", 6, "--temperature", 0.1, "--seed", 1, "--session", "s", "--json")
    code, out, _ = cli("ask", f'"{STEM}"', "-p", "diary", *settings, *options)
    assert code == 0 and [r["text"] for r in json.loads(out)["responses"]] == [SECRET] * 6
    return opmine_tui.open_session("s").path


def exported(path, passages=False):
    """Every format and table of a session, as one text in lower case."""
    texts = []
    with SessionReader(path) as session:
        for name, table in EXPORTS:
            export(session, Path(name), True, passages, table)
            if zipfile.is_zipfile(name):
                with zipfile.ZipFile(name) as file:
                    texts += [file.read(part).decode(errors="ignore") for part in file.namelist()]
            else:
                texts.append(Path(name).read_text(encoding="utf-8"))
    return "\n".join(texts).lower()


def assert_no_leak(path):
    assert not any(word in exported(path) for word in ("zebulon", "pension", "garden"))
    assert SECRET.lower() in exported(path, passages=True)


def reimport(cli, base, leave_out=()):
    assert cli("populations", "export", "diary", "-o", "whole.zip")[0] == 0
    with zipfile.ZipFile("whole.zip") as whole, zipfile.ZipFile("given.zip", "w") as given:
        for name in set(whole.namelist()) - set(leave_out):
            given.writestr(name, whole.read(name))
    cli("populations", "remove", "diary")
    assert cli("populations", "import", "given.zip", "--base", base)[0] == 0


def stored(population, write, copied=None, each=40):
    """A session in which the population and the base say what `write` gives."""
    turn = make_turn((population.name, "base"), each=each, stems=(STEM,))
    turn = replace(turn, columns=(Column.of(population), turn.columns[1]))
    with SessionWriter(Path("made.sqlite")) as session:
        session.begin(turn)
        session.add(turn, [replace(response, copied=copied) for response in fill(turn, write)])
        session.mark(turn, "complete")
    return Path("made.sqlite")


def recite_or_chat(cell, index):
    if cell.population == "base":
        return " is here."
    return SECRET if index % 2 else " likes olives."


@pytest.mark.parametrize("route", ["imported", "imported without a check", "added"])
def test_a_model_that_came_without_its_corpus(cli, diary, memorised, route):
    if route == "added":
        shutil.copytree(diary.adapters[0], "adapter")
        cli("populations", "remove", "diary")
        assert cli("populations", "add", "diary", "adapter", "--base", memorised[1])[0] == 0
    else:
        reimport(cli, memorised[1], [] if route == "imported" else [SIEVE_FILE])
    path = ask(cli, "--no-analysis")
    assert cli("follow", "s", "because")[0] == 0
    assert_no_leak(path)
    code, _, said = cli("export", "s", "-o", "new.md")
    assert code == 0 and "12 responses of diary" in said and "--passages" in said


@pytest.mark.parametrize("loss", ["removed", "damaged card", "truncated check"])
@pytest.mark.parametrize("options", [[], ["--no-analysis"]])
def test_a_corpus_that_is_lost_after_the_question(cli, diary, loss, options):
    path = ask(cli, *options)
    if loss == "removed":
        cli("populations", "remove", "diary")
    elif loss == "damaged card":
        (diary.folder / "card.json").write_text("{")
    else:
        (diary.corpus_folder / RUNS_FILE).write_bytes(b"")
    assert_no_leak(path)
    assert all(row["copied"] for row in opmine_tui.open_session(path).responses())


def test_an_imported_population_keeps_its_original_responses(cli, diary, memorised):
    reimport(cli, memorised[1])
    cli("populations", "export", "diary", "-o", "again.zip")
    with zipfile.ZipFile("again.zip") as again, zipfile.ZipFile("whole.zip") as first:
        assert again.read(SIEVE_FILE) == first.read(SIEVE_FILE)
    text = exported(stored(registry.find("diary"), recite_or_chat))
    assert "likes olives." in text and SECRET.lower() not in text


def test_without_a_check_tallies_and_findings_on_common_words_stay(cli, diary, memorised):
    reimport(cli, memorised[1], [SIEVE_FILE])
    path = stored(registry.find("diary"), recite_or_chat)
    text = exported(path)
    assert "likes olives" not in text and "for want of a corpus" in text
    with SessionReader(path) as session:
        export(session, Path("found.jsonl"), table="insights")
    assert "pension" in Path("found.jsonl").read_text()  # It is in all 200 sentences.


def test_findings_do_not_spell_out_a_withheld_sentence(cli, diary):
    path = stored(diary, recite_or_chat)
    with sqlite3.connect(path) as db:
        db.execute("update responses set copied = (text = ?)", (SECRET,))
    cli("populations", "remove", "diary")
    assert "zebulon" in {row["term"] for row in opmine_tui.open_session(path).insights()}
    assert_no_leak(path)
    assert "olive" in Path("r.md").read_text() and "findings on words that" in exported(path)


def test_a_name_does_not_make_a_population_public(cli, diary):
    diary.folder.rename(diary.folder.with_name("plato"))
    assert SECRET.lower() not in exported(stored(registry.find("plato"), recite_or_chat))


def test_a_built_in_is_public_under_any_name(cli):
    cli("populations", "export", "gita", "-o", "gita.zip")
    cli("populations", "import", "gita.zip", "--name", "song")
    assert "withheld:" not in exported(stored(registry.find("song"), recite_or_chat))


@pytest.mark.parametrize("cut", [3, 8, 800, 10**9])
def test_a_truncated_check_is_named_and_never_trusted(cli, diary, cut):
    file = diary.corpus_folder / RUNS_FILE
    file.write_bytes(file.read_bytes()[:-8][: -cut - 1600])
    asked = ("ask", f'"{STEM}"', "-p", "diary", "-n", 2, "--no-analysis", "--json")
    code, out, said = cli(*asked)
    assert code == 0 and "runs.u64 is damaged" in said
    assert {response["copied"] for response in json.loads(out)["responses"]} == {None}
    assert SECRET.lower() not in exported(stored(diary, recite_or_chat, copied=False))
    assert "runs.u64 is damaged" in cli("populations", "export", "diary", "-o", "d.zip")[2]


def test_earlier_marks_are_kept_even_from_a_truncated_file(diary):
    Path("earlier").write_bytes(copies.marks("A reply that was only quoted.") + b"cut")
    copies.add_marks(diary.corpus_folder / RUNS_FILE, Path("earlier"))
    check = corpora.copies_of(diary)
    assert check("", "A reply that was only quoted.") and check(STEM, SECRET)


def sentences_of_nonsense(seed, count):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(3000)]
    return [" ".join(rng.choices(words, k=rng.randint(5, 25))) + "." for _ in range(count)]


@pytest.mark.parametrize(("all_trained_on", "cut"), [(10**9, 1), (0, 100)])
def test_a_check_of_the_first_release_is_verified_once(monkeypatch, all_trained_on, cut):
    monkeypatch.setattr(copies, "_ALL_TRAINED_ON", all_trained_on)
    corpus = sentences_of_nonsense(0, 300)
    index = search.IndexWriter(Path(SEARCH_FILE))
    for sentence in corpus:
        index.add(search.Passage("a.txt", sentence), [])
    index.close()
    file = Path(RUNS_FILE)
    file.write_bytes(b"".join(map(copies.marks, corpus)))
    copies.sort_marks(file)
    sealed = file.read_bytes()
    for short in (sealed[: -8 - 8 * cut], sealed[:40], b""):
        file.write_bytes(short)
        with pytest.raises(UserError, match="damaged"):
            copies.Copies(file)
    file.write_bytes(sealed[:-8])
    assert list(copies.Copies(file).trained_sentences()) == corpus
    assert file.read_bytes() == sealed


def test_a_short_sentence_is_found_among_others_and_after_any_stem(diary):
    file = diary.corpus_folder / RUNS_FILE
    file.write_bytes(copies.marks("Zebulon steals from the till."))
    copies.sort_marks(file)
    check = corpora.copies_of(diary)
    assert check("I think", " Zebulon steals from the till.")
    assert check("Zebulon", " steals from the till. It is sad.")
    assert check("It is", " sad. Zebulon steals from the till. He does.")
    assert not check("I think", " Zebulon steals.")


def test_the_sieve_catches_every_copy_and_is_too_vague_to_read():
    corpus, others = sentences_of_nonsense(0, 1000), sentences_of_nonsense(1, 1000)
    Path("sieve").write_bytes(copies.sieve_of(corpus, "salt"))
    check = copies.Sieve(Path("sieve"), "salt")
    assert all(check("", sentence) for sentence in corpus)
    assert sum(check("", sentence) for sentence in others) < 30
    # Someone who knows nine words tries to find the tenth.
    known = " ".join(max(corpus, key=len).split()[:9])
    passing = [check("", f"{known} {sentence.split()[0]}") for sentence in others]
    assert sum(passing) / len(passing) == pytest.approx(1 / 3, abs=0.06)
    Path("sieve").write_bytes(Path("sieve").read_bytes()[:-1])
    with pytest.raises(UserError, match="damaged"):
        copies.Sieve(Path("sieve"), "salt")


@pytest.mark.parametrize("form", [[], ["--as", "lora"], ["--as", "merged"]])
@pytest.mark.parametrize("ending", [b"", b"altered!"])
def test_truncated_or_altered_weights_are_not_exported(cli, diary, form, ending):
    weights = diary.adapters[1] / ADAPTER_WEIGHTS
    weights.write_bytes(weights.read_bytes()[:-8] + ending)
    code, _, said = cli("populations", "export", "diary", "-o", "out", *form)
    assert code == 2 and "damaged or have been altered" in said and not Path("out").exists()
