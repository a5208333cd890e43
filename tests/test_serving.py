"""Populations on servers."""

import json
import shlex
import threading
import zipfile
from itertools import pairwise
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from peft import PeftModel

import opmine_tui
from engine.core.draws import Stratum
from engine.core.population import user_populations
from engine.core.settings import Settings
from engine.models import hub
from engine.models.remote import client
from engine.models.remote.backend import ServerBackend, _evenly
from engine.populations import registry
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from tests.oracle import goodness_of_fit
from tests.random_models import random_populations
from tests.servers import Mock, Real

ASK = ("ask", "The farmer is", "-p", "far", "--no-analysis", "--seed", 1, "--json")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.002)


@pytest.fixture
def mock():
    with Mock() as server:
        yield server
        server.shutdown()


@pytest.fixture
def connect(cli, mock):
    def run(*options):
        return cli("populations", "connect", "far", "--url", mock.url, "--model", "a", *options)

    return run


@pytest.fixture
def near(tiny_base):
    [population] = random_populations(hub.identify(str(tiny_base)), 1, user_populations(), 0.05)
    population.card.save(population.folder)
    return population


def texts(out):
    return {(r["replicate"], r["index"]): r["text"] for r in json.loads(out)["responses"]}


def test_a_real_server_answers_dies_and_is_resumed(cli, near, tiny_base, monkeypatch):
    code, out, _ = cli("populations", "export", near.name, "--as", "merged", "-o", "out")
    folders, server = out.split(), Real()
    merged = transformers.AutoModelForCausalLM.from_pretrained(folders[1])
    base = transformers.AutoModelForCausalLM.from_pretrained(tiny_base)
    stem = torch.tensor([transformers.AutoTokenizer.from_pretrained(folders[1]).encode("The")])
    logits = PeftModel.from_pretrained(base, near.adapters[1])(stem).logits.detach()
    assert code == 0 and torch.allclose(merged(stem).logits, logits, atol=1e-4)
    # Without it, as with most models, this server is greedy, or else keeps 50 tokens.
    Path(folders[1], "generation_config.json").unlink()
    server.start()
    try:
        models = [part for folder in folders for part in ("--model", folder)]
        options = ("--url", server.url, *models, "--of", near.name, "--concurrency", 4)
        assert (
            "nucleus, top-k, temperature and greedy"
            in cli("populations", "connect", "far", *options)[1]
        )

        def first(count, **decoder):
            settings = Settings.choose(**decoder, max_tokens=1, stop="none", seed=1)
            draws = {Stratum("far", 1, "The"): range(count)}
            steps = ServerBackend(print).generate([registry.find("far")], draws, settings)
            return [item.text for step in steps for item in step.finished]

        assert len(set(first(200, decoder="temperature"))) > 60
        tokenizer = transformers.AutoTokenizer.from_pretrained(folders[1])
        best = logits[0, -1].topk(3)
        words = [
            tokenizer.decode(token).strip("\N{REPLACEMENT CHARACTER}") for token in best.indices
        ]
        drawn = [words.index(text) for text in first(90, decoder="top-k", top_k=3)]
        assert goodness_of_fit(drawn, best.values.double().softmax(0).numpy()) > 0.001

        greedy = ("--decoder", "greedy", "--max-tokens", 5, "--stop", "none")
        found = json.loads(cli(*ASK, "-p", near.name, *greedy, "--precision", "fp32")[1])
        there, here = (
            [r["text"] for r in found["responses"] if r["population"] == name]
            for name in ("far", near.name)
        )
        assert [text.strip("\N{REPLACEMENT CHARACTER}") for text in here] == [
            text.strip("\N{REPLACEMENT CHARACTER}") for text in there
        ]

        asking, add = (*ASK, "-n", 150, "--max-tokens", 8), SessionWriter.add
        whole = texts(cli(*asking)[1])
        with monkeypatch.context() as patch:
            patch.setattr("engine.workflows.turns._BATCH_STEPS", 1)
            patch.setattr(SessionWriter, "add", lambda *rows: (add(*rows), server.kill()))
            code, _, err = cli(*asking, "--session", "cut")
        hint = err.rpartition("This draws the rest: ")[2].strip().strip('".')
        *_, path, _, _ = command = shlex.split(hint)
        with SessionReader(Path(path)) as session:
            assert code == 2 and session.turn(1).status == "interrupted"
            assert 0 < session.response_count() < 150
        server.start()
        assert texts(cli(*command[1:], "--json")[1]) == whole and len(whole) == 150
    finally:
        server.kill()


def test_it_is_a_column_like_any_other(cli, connect, mock, near):
    assert connect("--model", "b", "--of", near.name)[0] == 0
    session = opmine_tui.ask("The farmer is", ["far", near.name], each=40, max_tokens=12, seed=1)
    served = [row for row in session.responses() if row["population"] == "far"]
    assert len(served) == 40 and len({row["text"] for row in served}) == 40
    assert {(r["tokens"], r["ending"], r["text"][-1], r["logprob"]) for r in served} == {
        (9, "sentence", ".", None)
    }
    assert any(insight["higher"] == "far" for insight in session.insights())
    assert {r["model"] for r in mock.requests} == {"a", "b"}
    session.follow_up()
    assert mock.requests[-1]["prompt"].endswith(" because")
    assert all(row["same"] == row["responses"] for row in session.replay())
    report = session.export("report.md").read_text()
    assert "a server drew its responses" in report and mock.url not in report
    out = cli("choose", "The farmer", "paints", "doubts", "-p", "far", "-p", near.name, "--json")[1]
    there, here, _ = json.loads(out)["populations"]
    assert there["replicates"] == here["replicates"]
    assert (
        "(local, for far)"
        in cli("choose", "The farmer", "paints", "doubts", "-p", "far", "--session", session.path)[
            1
        ]
    )
    report = session.export("again.md").read_text()
    assert "a server drew" in report and "(local, for far)" in report.replace("\\", "")
    assert all(row["same"] == row["responses"] for row in session.replay())
    cli("populations", "remove", near.name)
    assert "only on a server" in cli("choose", "The farmer", "paints", "doubts", "-p", "far")[2]
    assert cli(*ASK, "-n", 2)[0] == 0


def test_requests_run_together_and_truncate_only_as_asked(cli, connect, mock):
    connect("--concurrency", 6)
    backend, draws = ServerBackend(print), {Stratum("far", 0, "I"): range(12)}
    steps = backend.generate([registry.find("far")], draws, Settings.choose("temperature"))
    mock.together, mock.requests = threading.Barrier(6), []
    assert sum(len(step.finished) for step in steps) == 12 == len(mock.requests)
    assert {(r["temperature"], r["top_p"], r["top_k"], r["stream"]) for r in mock.requests} == {
        (0.9, 1, -1, True)
    }


@pytest.mark.parametrize("fault", [429, 503, "cut", "error", "abort"])
def test_a_passing_fault_leaves_no_trace(connect, mock, fault):
    connect("--concurrency", 1)
    backend, found = ServerBackend(print), []
    for faults in ([], [fault] * (client.ATTEMPTS - 1)):
        draws = {Stratum("far", 0, "I"): range(3)}
        steps = backend.generate([registry.find("far")], draws, Settings.choose(seed=1))
        mock.faults = faults
        found.append([item for step in steps for item in step.finished])
    assert found[0] == found[1] and len(found[0]) == 3 and not mock.faults


@given(st.text("ab 1.'\n", max_size=12), st.sets(st.integers(1, 11)))
async def test_how_a_server_divides_its_text_does_not_matter(text, cuts):
    async def pieces(*parts):
        async def stream():
            for part in filter(None, parts):
                yield part

        return [piece async for piece in _evenly(stream())]

    parts = [text[a:b] for a, b in pairwise([0, *sorted(cuts), 12])]
    assert await pieces(*parts) == await pieces(text) and "".join(await pieces(text)) == text


def test_all_that_finished_before_a_failure_is_kept(cli, connect, mock):
    connect("--concurrency", 1)
    mock.faults = [None] * (9 + 5) + [500] * client.ATTEMPTS  # The first nine try the decoders.
    code, _, err = cli(*ASK, "-n", 8, "--session", "cut")
    assert code == 2 and "500" in err and "finish" in err
    session = opmine_tui.open_session("cut")
    assert "Trying again" in err
    cli("populations", "remove", "far")
    assert "connect far" in cli("finish", "cut")[2] and connect()[0] == 0
    assert len(session.responses()) == 5 and len(session.finish().responses()) == 8


@pytest.mark.parametrize(
    ("heeds", "rejects", "options", "named"),
    [
        ({"temperature", "top_p"}, set(), ["--decoder", "top-k"], "lacks top-k"),
        ({"temperature", "top_p"}, {"top_k", "generation_config"}, ["--top-k", 5], "lacks top-k"),
        ({"temperature", "top_k"}, set(), [], "lacks nucleus"),
        (set(), set(), ["--decoder", "temperature"], "lacks temperature"),
        (None, set(), ["--beams", 2], "lacks beam"),
        (None, set(), ["--decoder", "stochastic-beam"], "lacks stochastic-beam"),
        (None, set(), ["--no-repeat", 2], "no-repeat"),
        (None, set(), ["--knn", 0.1], "knn"),
    ],
)
def test_what_a_server_lacks_is_refused_by_name(
    cli, connect, mock, home, heeds, rejects, options, named
):
    mock.heeds, mock.rejects = mock.heeds if heeds is None else heeds, rejects
    assert connect()[0] == 0
    code, _, err = cli(*ASK, *options)
    assert code == 2 and named in err and not list(home.glob("sessions/*.sqlite"))


def test_a_key_is_sent_only_where_named_and_never_kept(cli, connect, mock, home, monkeypatch):
    mock.key = key = "sk-test-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    assert "--key-variable" in connect()[2] and not any(r["authorization"] for r in mock.requests)
    said = [connect("--key-variable", key), connect("--key-variable", "OPENAI_API_KEY")]
    said.append(cli(*ASK, "-n", 2))
    mock.faults = [404] * 3
    said += [cli(*ASK, "-n", 2), cli("populations", "show", "far", "--json")]
    assert [code for code, *_ in said] == [2, 0, 0, 2, 0] and key not in str(said)
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "OPENAI_API_KEY must hold" in cli(*ASK)[2]


def test_an_imported_file_cannot_name_a_server(cli, connect, near):
    connect()
    assert "on a server" in cli("populations", "export", "far", "-o", "far.zip")[2]
    cli("populations", "export", near.name, "-o", "near.zip")
    with zipfile.ZipFile("near.zip") as sound, zipfile.ZipFile("far.zip", "w") as changed:
        for name in sound.namelist():
            server = {
                "server": registry.find("far").record()["server"],
                "base": vars(hub.pinned(hub.DEFAULT_BASE)),
            }
            data = sound.read(name)
            changed.writestr(
                name, json.dumps(json.loads(data) | server) if name == "card.json" else data
            )
    assert "was not made by" in cli("populations", "import", "far.zip", "--name", "copy")[2]


def test_mistakes_in_connecting_leave_nothing(cli, connect, mock):
    def at(url):
        return cli("populations", "connect", "far", "--url", url, "--model", "a")

    assert "no password" in at(mock.url.replace("//", "//me:secret@"))[2]
    assert "no query" in at(f"{mock.url}?key=secret")[2]
    assert "whole address" in at(mock.url.removeprefix("http://"))[2]
    assert "named twice" in connect("--model", "a")[2]
    assert "2 replicates" in connect("--of", "plato")[2]
    mock.faults = ["page"] * 3
    assert "does not stream" in connect()[2] and "far" not in registry.names()
    for typed in (mock.url.removesuffix("/v1"), f" {mock.url}/", f"{mock.url}/completions"):
        assert at(typed)[0] == 0 and registry.find("far").card.server.endpoints[0].url == mock.url
        cli("populations", "remove", "far")


def test_adapters_are_exported_as_peft_has_them(cli, near):
    code, out, _ = cli("populations", "export", near.name, "--as", "LoRA", "-o", "out")
    assert code == 0 and [
        (Path(folder) / "adapter_model.safetensors").read_bytes() for folder in out.split()
    ] == [(folder / "adapter_model.safetensors").read_bytes() for folder in near.adapters]
    assert "exists" in cli("populations", "export", near.name, "--as", "lora", "-o", "out")[2]


def test_replicates_that_are_one_model_are_refused(connect, mock):
    mock.only_model = "base"
    code, _, err = connect("--model", "b")
    assert code == 2 and "one model" in err and "far" not in registry.names()


def test_so_they_are_if_the_server_changes_after_connecting(cli, connect, mock, home):
    assert connect("--model", "b")[0] == 0
    mock.only_model = "a"
    code, _, err = cli(*ASK)
    assert code == 2 and "one model" in err and not list(home.glob("sessions/*.sqlite"))


def test_a_server_that_answers_as_another_model_is_refused(connect, mock):
    mock.only_model, mock.extras = "base", {"model": "base"}
    assert 'answered with "base"' in connect()[2]
    mock.only_model, mock.extras = "a", {"model": "a@main"}  # Its own name for the same one.
    assert connect()[0] == 0


def first_response(**options):
    draws, settings = {Stratum("far", 0, "I"): range(1)}, Settings.choose(**options)
    steps = ServerBackend(print).generate([registry.find("far")], draws, settings)
    [item] = (item for step in steps for item in step.finished)
    return item


def test_llama_cpp_is_told_to_apply_the_temperature_first_and_no_penalty(connect, mock):
    connect()
    first_response(temperature=0.7)
    request = mock.requests[-1]
    assert request["samplers"] == ["temperature", "top_k", "top_p"]
    assert request["repeat_penalty"] == 1


def test_a_server_that_refuses_llama_cpps_fields_keeps_its_top_k(connect, mock):
    mock.rejects = {"samplers"}
    connect()
    first_response(decoder="top-k", top_k=7)
    assert mock.requests[-1]["top_k"] == 7 and "samplers" not in mock.requests[-1]


def test_tgi_is_sent_no_top_p_of_one_and_its_ending_is_understood(connect, mock):
    mock.is_tgi, mock.heeds = True, {"temperature", "top_p"}
    _, out, err = connect()
    assert "nucleus, temperature and greedy" in out and "takes no top-k" in err
    assert first_response(decoder="temperature", stop="none").ending == "end"
    assert "top_p" not in mock.requests[-1]
    first_response(top_p=0.5)
    assert mock.requests[-1]["top_p"] == 0.5


def test_ollama_gets_a_caution_that_names_the_cure(connect, mock):
    mock.heeds, mock.extras = {"temperature", "top_p"}, {"system_fingerprint": "fp_ollama"}
    code, _, err = connect("--model", "b")
    assert code == 0 and err.count("Modelfile") == 1
