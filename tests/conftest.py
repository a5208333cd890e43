import os
import random
import sys

import pytest
from hypothesis import settings

from engine.models import hub

if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):  # They share the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // int(workers))))

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own OPMINE_HOME and working directory."""
    monkeypatch.setenv("OPMINE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    if api := sys.modules.get("opmine_tui.api"):
        api._engine.cache_clear()
    return tmp_path / "home"


@pytest.fixture(scope="session")
def default_base():
    return hub.fetch(hub.pinned(hub.DEFAULT_BASE))


@pytest.fixture(scope="session")
def survey():
    from engine.workflows.turns import TurnRunner

    return TurnRunner("cpu")


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """A small random model of each architecture, which knows the words of `corpus_text`."""
    from tests.random_models import CONFIGS, save_tiny

    return {kind: save_tiny(kind, tmp_path_factory.mktemp(kind), corpus_text()) for kind in CONFIGS}


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    from tests.random_models import save_tiny

    return save_tiny("gpt2", tmp_path_factory.mktemp("tiny"), corpus_text())


@pytest.fixture
def quick_calibration(monkeypatch):
    import prompts

    monkeypatch.setitem(prompts.load("calibration"), "responses_per_stem", 8)
    monkeypatch.setattr("engine.workflows.tuning.checks._EACH", 2)


@pytest.fixture
def scripted(monkeypatch):
    """Give the UI scripted models, in threads of this process."""
    from tests.ui_driver import InThread, ScriptedRunner

    monkeypatch.setattr("opmine_tui.worker.client.ChildProcess", InThread)
    monkeypatch.setattr(ScriptedRunner, "pause", 0.0)
    ScriptedRunner.may_read.set()
    return ScriptedRunner


def corpus_text(seed=0, paragraphs=200):
    rng = random.Random(seed)
    parts = (
        ["The farmer", "My neighbour", "A sailor", "Our teacher"],
        ["praises", "doubts", "paints", "remembers"],
        ["the good harvest.", "a terrible storm.", "the quiet river.", "every happy child."],
    )
    return "\n\n".join(
        " ".join(" ".join(map(rng.choice, parts)) for _ in range(4)) for _ in range(paragraphs)
    )


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the real entry point in this process, and gives its exit code, output and messages."""
    from opmine_tui.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["opmine-tui", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run
