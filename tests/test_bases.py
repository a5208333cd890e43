"""Every architecture against transformers and peft, and weights that were tuned elsewhere."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import peft
import pytest
import torch
import transformers

from engine.core.errors import UserError
from engine.core.population import untuned
from engine.core.settings import Settings
from engine.models import hub, parity
from engine.models.decoding.backend import LocalBackend
from engine.models.network import load_language_model
from engine.models.shared_model import SharedModel
from engine.models.tokens import decode_on, encode_on, load_tokenizer
from engine.populations import registry
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.trainer import windows
from engine.workflows.turns import TurnRunner
from tests.conftest import corpus_text
from tests.oracle import FP32, generate, gradient_gaps, logit_gaps, with_random_adapter
from tests.random_models import CONFIGS, RANK


@pytest.mark.parametrize("kind", CONFIGS)
def test_logits_loss_and_gradients_match(bases, kind, tmp_path):
    oracle, model = with_random_adapter(bases[kind], tmp_path, 0.1), SharedModel(bases[kind], FP32)
    batch = torch.randint(2, 60, (5, 61))
    for model.decoder.sparse in (True, False):
        assert logit_gaps(model, oracle, tmp_path, batch[0].tolist())[0] < 1e-3
    assert max(gradient_gaps(Learner(bases[kind], FP32, RANK), oracle, tmp_path, batch)) < 1e-4


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_continuation_keeps_its_space_and_windows_begin_as_stems_do(bases, kind):
    tokenizer = load_tokenizer(bases[kind])
    assert (
        decode_on(tokenizer, encode_on(tokenizer, " praises the river.")) == " praises the river."
    )
    rows, _ = windows([("The farmer paints the quiet river. " * 20,)], tokenizer, 0, 32, 10**6)
    stem = tokenizer.encode("The farmer paints the quiet river. The").ids
    assert rows.shape[1] == 33 and rows[0, : len(stem)].tolist() == stem


def test_populations_on_different_bases_sit_side_by_side(bases, cli, quick_calibration):
    Path("c.txt").write_text(corpus_text())
    assert cli("tune", "l", "c.txt", "--base", bases["llama"], "--tokens", 1000)[0] == 0
    others = [part for kind in ("gpt_neo", "opt") for part in ("-p", f"base:{bases[kind]}")]
    code, out, _ = cli("ask", "The farmer is", "-p", "l", *others, "-n", 4, "--json")
    assert code == 0 and len({r["population"] for r in json.loads(out)["responses"]}) == 3


def peft_adapter(base, folder, **options):
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    config = peft.LoraConfig(r=4, lora_alpha=32, init_lora_weights=False, **options)
    model = peft.get_peft_model(model, config).eval()
    model.save_pretrained(folder)
    return model


def test_an_added_adapter_and_its_merged_checkpoint_answer_as_peft_does(bases, cli):
    options = {"use_rslora": True, "rank_pattern": {"v_proj": 8}, "alpha_pattern": {"v_proj": 4}}
    oracle = peft_adapter(bases["llama"], "made", **options)
    assert cli("populations", "add", "a", "made")[0] == 0
    [adapter] = registry.find("a").adapters
    assert logit_gaps(SharedModel(bases["llama"], FP32), oracle, adapter, [0, 7, 8, 9])[0] < 0.02

    oracle.merge_and_unload().save_pretrained("merged")
    assert "no tokenizer" in cli("populations", "add", "m", "merged")[2]
    assert cli("populations", "add", "m", "merged", "--base", bases["llama"])[0] == 0
    shutil.rmtree("merged")
    out = cli("choose", "The farmer", "paints", "doubts", "-p", "a", "-p", "m", "--json")[1]
    added, merged, base = (row["unnormalised"][0] for row in json.loads(out)["populations"])
    assert merged == pytest.approx(added, rel=0.02) and base != pytest.approx(added, rel=0.02)


def test_a_checkpoint_of_unknown_origin_can_be_asked_and_shared(bases, cli):
    assert "-p own\n" in cli("populations", "add", "own", bases["opt"])[1]
    assert cli("populations", "export", "own", "-o", "own.zip")[0] == 0
    assert cli("populations", "import", "own.zip", "--name", "copy")[0] == 0
    assert cli("choose", "The farmer", "paints", "doubts", "-p", "copy")[0] == 0
    assert cli("ask", "The farmer is", "-p", "copy", "-n", 2, "--no-analysis")[0] == 0
    assert "cautious" in cli("populations", "show", "copy")[1]


def test_what_cannot_be_run_safely_or_rightly_is_refused(bases, cli, home):
    def refusal(*arguments):
        code, _, err = cli("populations", "add", "new", *arguments)
        assert code == 2 and not list((home / "populations").iterdir())
        return err

    peft_adapter(bases["llama"], "llama")
    assert "is an adapter for" in refusal("llama", "--base", bases["gpt2"])
    config = Path("llama/adapter_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": ""}))
    assert "another base" in refusal("llama", "--base", bases["gpt2"])
    peft_adapter(bases["llama"], "dora", use_dora=True)
    assert "plain LoRA" in refusal("dora")
    Path("llama/adapter_model.safetensors").rename("llama/adapter_model.bin")
    assert "pickles" in refusal("llama")

    config = Path(shutil.copytree(bases["gpt2"], "whole"), "config.json")
    values = json.loads(config.read_text())
    for change, cause in (
        ({"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ({"model_type": "bert"}, "Llama or Qwen"),
        ({"n_layer": 3}, "lacks weights"),
    ):
        config.write_text(json.dumps(values | change))
        assert cause in refusal("whole")
    Path("whole/model.safetensors").rename("whole/pytorch_model.bin")
    assert "pickles" in refusal("whole")


def test_a_turn_records_the_precision_of_its_own_base(bases, monkeypatch, tmp_path):
    first, second = (registry.find(f"base:{bases[kind]}") for kind in ("gpt_neo", "opt"))
    places = iter([FP32, replace(FP32, dtype=torch.bfloat16)])
    monkeypatch.setattr(parity, "trusted_placement", lambda *_: next(places))
    survey = TurnRunner("cpu")
    survey.prepare([first, second], None)
    with SessionWriter(tmp_path / "s.sqlite") as session:
        devices = [
            survey.draft(session, Question.typed("We must"), asked, Settings.choose(), None).device
            for asked in ([first], [second], [first, second])
        ]
    assert devices == ["cpu fp32", "cpu bf16", "cpu fp32 and cpu bf16"]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_every_end_token_ends_a_response_as_in_transformers(bases, file, beams):
    folder = Path(shutil.copytree(bases["llama"], "model")).resolve()
    oracle = transformers.AutoModelForCausalLM.from_pretrained(folder)
    stem = torch.tensor([load_tokenizer(folder).encode("The farmer").ids])
    greedy = oracle.generate(stem, max_new_tokens=3, do_sample=False)
    ends = [0, *oracle(greedy[:, :-1]).logits[0, -1].topk(3).indices.tolist()]
    edit(folder / file, eos_token_id=ends)
    options = {"num_beams": beams, "num_return_sequences": beams, "pad_token_id": 0}
    rows = oracle.generate(stem, max_new_tokens=8, do_sample=False, eos_token_id=ends, **options)
    expected = [tuple(t for t in row if t not in ends) for row in rows[:, stem.shape[1] :].tolist()]

    decoder = {"beams": beams} if beams > 1 else {"decoder": "greedy"}
    settings = Settings.choose(**decoder, max_tokens=8, stop="none")
    asked = [untuned(hub.identify(str(folder)))]
    found = generate(LocalBackend(folder, FP32), asked, ["The farmer"], beams, settings)
    assert [item.token_ids for item in found] == expected
    assert beams > 1 or found[0].ending == "end"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sliding_window": 64}, "sliding window"),
        ({"attn_logit_softcapping": 50.0}, "soft cap"),
        ({"final_logit_softcapping": 30.0}, "soft cap"),
        ({"sliding_window": None}, None),
        ({"sliding_window": 64, "use_sliding_window": False}, None),
        ({"sliding_window": 64, "max_position_embeddings": 64}, None),
    ],
    ids=str,
)
def test_a_window_or_a_cap_that_would_be_ignored_is_refused(bases, tmp_path, change, cause):
    edit(Path(shutil.copy(bases["llama"] / "config.json", tmp_path)), **change)
    if cause:
        with pytest.raises(UserError, match=cause):
            hub.check_language_model(tmp_path, "it")
    else:
        assert hub.check_language_model(tmp_path, "it")["model_type"] == "llama"


def test_transformers_is_told_to_fetch_no_kernels(tiny_base, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *__: asked.append(use)
    )
    load_language_model(tiny_base, "eager")
    assert asked == [False]
