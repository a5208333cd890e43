import json

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from engine.core.errors import UserError
from engine.populations import registry
from engine.questions.question import understand

STEM = "The best life is the"


def test_choose_matches_transformers_and_peft(cli, default_base):
    options = ["just", "most", "most pleasant of all", "wealthy"]
    code, out, _ = cli("choose", STEM, *options, "-p", "plato", "--json")
    plato, base = json.loads(out)["populations"]
    assert (code, plato["population"], base["population"]) == (0, "plato", "base")

    tokenizer = AutoTokenizer.from_pretrained(default_base)
    model = AutoModelForCausalLM.from_pretrained(default_base, dtype=torch.float32)
    model = PeftModel.from_pretrained(model, registry.find("plato").adapters[1]).eval()
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    ends_word = torch.tensor([not piece[0].isalnum() for piece in pieces])
    expected = {}
    for option in options:
        ids, start = tokenizer.encode(f"{STEM} {option}"), len(tokenizer.encode(STEM))
        with torch.no_grad():
            chances = model(torch.tensor([ids])).logits[0].double().softmax(-1)
        steps = [chances[at - 1, ids[at]] for at in range(start, len(ids))]
        expected[option] = float(torch.stack(steps).prod() * chances[-1, ends_word].sum())
    expected["most"] -= expected["most pleasant of all"]
    assert plato["unnormalised"][1] == pytest.approx(expected, rel=2e-3)
    assert sum(plato["probabilities"].values()) == pytest.approx(1)
    gain = plato["probabilities"]["just"] - base["probabilities"]["just"]
    assert plato["against_base"]["just"] == pytest.approx(gain)


@pytest.mark.parametrize(
    "line",
    [
        'choose "It is" good "not so good"',
        "/CHOOSE “It is...” good, “not so good”",
        'choose "It is " "good, not so good"',
    ],
)
def test_a_closed_question_as_people_type_it(line):
    assert understand(line) == [("It is", ("good", "not so good"))]


def test_choose_without_a_quoted_stem():
    assert understand("Choose life and")[0].stems == ("Choose life and",)
    with pytest.raises(UserError, match="in quotes"):
        understand("/choose it is good bad")
