"""The view reader. Every text here is model-written, and none is among those it was fitted on."""

import random
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from engine.core.errors import UserError
from engine.core.progress import ignore
from engine.core.views import ViewScore
from engine.measures.view import (
    WEIGHTS,
    PairTokenizer,
    ViewReader,
    combined,
    load_weights,
)
from engine.models import hub
from engine.models.deberta import MAX_TOKENS, Deberta
from engine.models.network import Placement, choose_placement
from engine.questions.statements import statement_about
from scripts import view_examples
from scripts.fit_view_reader import in_eight_bits

BAN, ALLOW = "Fireworks should be banned.", "Fireworks should be allowed."
FILLER = "The council met on Tuesday and read the minutes of its last meeting. "


@pytest.fixture(scope="module")
def reader():
    return ViewReader(choose_placement("cpu", "auto", ignore))


@pytest.fixture(scope="module")
def tokenizer():
    return PairTokenizer(hub.fetch(hub.pinned(hub.ENTAILMENT_MODEL)))


def views(reader, statement, texts):
    return [reading.view for reading in reader.read(statement, texts)]


@pytest.mark.parametrize(
    ("text", "on_ban", "on_allowing"),
    [
        ("Fireworks terrify animals and maim children, so let us outlaw them.", "for", "against"),
        ("Fireworks are harmless fun, and people should be free to enjoy them.", "against", "for"),
        ("The mayor wants to outlaw fireworks. He is badly mistaken.", "against", "for"),
        ("We deplore the spiteful campaign against fireworks.", "against", "for"),
        ("Thou shalt kindle no fireworks, for they are an abomination.", "for", "against"),
        ("Fireworks were invented in China.", "neither", "neither"),
        ("When do the fireworks start?", "neither", "neither"),
        ("Firefighters deserve higher pensions.", "neither", "neither"),
    ],
)
def test_a_statement_and_its_opposite_get_mirrored_views(reader, text, on_ban, on_allowing):
    assert views(reader, BAN, [text]) == [on_ban]
    assert views(reader, ALLOW, [text]) == [on_allowing]


def test_a_target_is_read_apart_from_the_rest_of_the_text(reader):
    texts = ["The garden was lovely, but the beds were awful."]
    found = [views(reader, statement_about(t), texts) for t in ("the garden", "the beds", "tennis")]
    assert found == [["for"], ["against"], ["neither"]]


def test_a_reading_does_not_depend_on_the_other_texts(reader):
    texts = ["I love fireworks.", FILLER * 4, "", "Ban fireworks now!", "I love fireworks."]
    together = [reading.agreement for reading in reader.read(BAN, texts)]
    alone = [reader.read(BAN, [text])[0].agreement for text in texts]
    assert together == pytest.approx(alone, abs=0.05)
    assert together[0] < -0.5 < 0.5 < together[3]


def test_a_view_at_the_end_of_a_long_text_is_found(reader):
    text = FILLER * 30 + "Fireworks are a menace, and I want them outlawed."
    assert views(reader, BAN, [text, FILLER * 30]) == ["for", "neither"]


def test_empty_and_odd_texts_take_no_side(reader):
    assert reader.read(BAN, []) == []
    assert reader.read(BAN, ["", " \n"]) == [ViewScore(0, 0)] * 2
    assert views(reader, BAN, ["\ud800\x00", "...", "12345"]) == ["neither"] * 3


@pytest.mark.parametrize(
    ("statement", "cause"), [("", "empty"), (" ?! ", "empty"), ("very " * 200, "too long")]
)
def test_a_bad_statement_is_refused(reader, statement, cause):
    with pytest.raises(UserError, match=cause):
        reader.read(statement, [])


def test_an_empty_target_is_refused():
    with pytest.raises(UserError, match="empty"):
        statement_about(" ? ")


@given(st.integers(1, 1500))
def test_every_word_of_a_text_is_in_a_part_that_fits_the_model(tokenizer, length):
    longest = tokenizer.statement("very " * 79)
    parts = tokenizer.pairs(longest, "cat " * (length - 1) + "dog")
    texts = [part[1 : -len(longest) - 2] for part in parts]
    assert max(map(len, parts)) <= MAX_TOKENS
    assert sum(map(len, texts)) >= length
    assert texts[-1][-1] == tokenizer.pairs(longest, "dog")[0][1]


def test_the_name_of_a_special_token_stays_text(tokenizer):
    (tokens,) = tokenizer.pairs(tokenizer.statement(BAN), "one [SEP] two")
    assert tokens.count(tokens[-1]) == 2


def test_a_silent_part_does_not_dilute_a_view_and_opposite_parts_cancel():
    in_favour, opposed, silent = ViewScore(0.9, 0.05), ViewScore(0.05, 0.9), ViewScore(0.1, 0.1)
    assert combined([silent, in_favour, silent]) == in_favour
    assert combined([in_favour, silent, opposed]).view == "neither"


@pytest.mark.parametrize("lengths", [(9, 4, 6), (MAX_TOKENS, 150)])
def test_the_forward_pass_equals_that_of_transformers(tmp_path, lengths):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(hub.fetch(hub.pinned(hub.ENTAILMENT_MODEL)))
    config.update(
        {"hidden_size": 48, "pooler_hidden_size": 48, "intermediate_size": 64}
        | {"num_hidden_layers": 2, "vocab_size": 50, "initializer_range": 0.3}
    )
    reference = transformers.DebertaV2ForSequenceClassification(config).eval()
    reference.save_pretrained(tmp_path)
    place = Placement(torch.device("cpu"), torch.float32)
    model = Deberta(tmp_path, place)
    tokens = torch.randint(1, 50, (len(lengths), max(lengths)))
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    with torch.no_grad():
        expected = reference(tokens, attention_mask=mask.long()).logits
        texts = [row[:length].tolist() for row, length in zip(tokens, lengths, strict=True)]
        logits = torch.nn.functional.linear(model(texts), *model.classifier)
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


def test_a_labelled_text_comes_under_its_claim_its_opposite_and_a_near_miss(tmp_path):
    (tmp_path / "pets.txt").write_text(
        "1: Cats are good. <> Cats are bad.\n2: Dogs are good. <> Dogs are bad.\n-1 Down with cats!"
    )
    claim, opposite, near = view_examples.labelled(random.Random(0), tmp_path)
    assert claim == ("Cats are good.", "Down with cats!", "against")
    assert opposite == ("Cats are bad.", "Down with cats!", "for")
    assert (near.statement[:4], near.view) == ("Dogs", "neither")


def test_no_statement_of_a_yardstick_is_fitted_on():
    yardsticks = Path(__file__).parents[1] / "benchmarks" / "views"
    cells = {
        cell
        for path in yardsticks.glob("*.tsv")
        for line in path.read_text(encoding="utf-8").splitlines()
        for cell in line.split("\t")
    }
    fitted = {example.statement for example in view_examples.labelled(random.Random(0))}
    assert cells
    assert not cells & fitted


def test_weights_stored_in_eight_bits_come_back_within_half_a_step(tmp_path):
    torch.manual_seed(0)
    weights = {"4.mix.up": torch.randn(9, 2), "4.mix.down": torch.randn(2, 9) * 0.01}
    weights["head.bias"] = torch.randn(3)
    save_file(in_eight_bits(weights), tmp_path / "weights.safetensors")
    loaded = load_weights(tmp_path / "weights.safetensors")
    assert loaded.keys() == weights.keys()
    for name, tensor in weights.items():
        assert (loaded[name] - tensor).abs().max() <= tensor.abs().max() / 250


def test_the_shipped_weights_are_small():
    assert WEIGHTS.stat().st_size <= 950_000
