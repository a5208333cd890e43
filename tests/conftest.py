import random
import shutil

import pytest
from hypothesis import settings

from engine.model import hub

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own OPMINE_HOME and working directory."""
    monkeypatch.setenv("OPMINE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def gpt2():
    return hub.fetch(hub.pinned(hub.DEFAULT_BASE))


@pytest.fixture(scope="session")
def survey():
    from engine.survey import Survey

    return Survey("cpu")


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A small random GPT-2 whose tokenizer knows the words of `corpus_text`."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import GPT2Config, GPT2LMHeadModel

    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([corpus_text()], 400, special_tokens=["<|endoftext|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=tokenizer.get_vocab_size(),
        n_embd=32,
        n_layer=2,
        n_head=2,
        n_positions=256,
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.1,
    )
    GPT2LMHeadModel(config).save_pretrained(folder)
    yield folder
    shutil.rmtree(folder)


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
