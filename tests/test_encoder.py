"""The sentence encoder, which runs MiniLM without transformers."""

import subprocess
import sys

import pytest
import torch
import transformers
from tokenizers import Tokenizer

from engine.core.errors import UserError
from engine.models import hub
from engine.models.encoder import Encoder
from engine.models.network import Placement

EXACT = Placement(torch.device("cpu"), torch.float32)
TEXTS = ["War is good.", "Taxes should be lower, " * 12, ""]


def test_the_embeddings_equal_those_of_transformers():
    folder = hub.fetch(hub.pinned(hub.KEYWORD_MODEL))
    reference = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    for text, vector in zip(TEXTS, Encoder(folder, EXACT)(TEXTS), strict=True):
        states = reference(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state
        assert vector == pytest.approx(states[0].mean(0).detach().numpy(), abs=1e-4)


def test_damaged_weights_get_a_clear_error(tmp_path):
    (tmp_path / hub.CONFIG).write_text("{}")
    (tmp_path / hub.WEIGHTS).write_bytes(b"cut short")
    with pytest.raises(UserError, match="Delete it from the Hugging Face cache"):
        Encoder(tmp_path, EXACT)


def test_the_search_model_and_the_reader_do_not_import_transformers():
    code = "import sys, engine.measures.view, engine.models.encoder; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in modules
    assert "transformers" not in modules


def test_keywords_are_found_without_transformers_and_leave_keybert_whole():
    code = (
        "import sys; from engine.measures.keywords import Keywords; import numpy;"
        "print(Keywords(lambda texts: numpy.ones((len(texts), 3)))(['The wars']));"
        "print({'transformers', 'keybert', 'keybert._llm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[('war',)]\nset()\n"
