import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from engine.core.errors import Option, Remedy, UserError
from engine.models import attention, kernels, network, parity
from engine.models.network import Placement
from opmine_tui import wording

CPU = Placement(torch.device("cpu"), torch.float32)
BF16 = Placement(CPU.device, torch.bfloat16)
MPS = Placement(torch.device("mps"), torch.float32)


def test_parity_passes_on_rounding(default_base):
    assert parity.disagreement(default_base, BF16) < parity.MAX_KL


def test_parity_catches_a_faulty_kernel(tiny_base, monkeypatch):
    mix = attention.SparseReads._mix

    def faulty(self, query, keys, values, scale, past):
        return mix(self, query, keys, values, scale * (1 + 9 * (query.dtype != CPU.dtype)), past)

    monkeypatch.setattr(attention.SparseReads, "_mix", faulty)
    assert parity.disagreement(tiny_base, BF16) > parity.MAX_KL


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a device that is absent")
def test_an_accelerator_that_fails_gives_way_to_the_cpu(tiny_base, monkeypatch):
    monkeypatch.setattr(parity, "choose_placement", lambda name, *_: CPU if name == "cpu" else MPS)
    reports = []
    assert parity.trusted_placement(tiny_base, "auto", "auto", reports.append) == CPU
    assert reports[-1].text.startswith("Using the CPU, because mps")


def test_an_accelerator_is_checked_once(tiny_base, monkeypatch):
    checks = []
    monkeypatch.setattr(parity, "choose_placement", lambda *_: MPS)
    monkeypatch.setattr(parity, "disagreement", lambda *_: checks.append(1) or 0.0)
    assert [parity.trusted_placement(tiny_base, "auto", "auto", print) for _ in "12"] == [MPS] * 2
    assert checks == [1]


@pytest.mark.parametrize(
    ("precision", "figures", "chosen"),
    [
        ("auto", {}, "cuda fp16+graphs"),
        ("auto", {"cuda fp16+graphs": 1}, "cuda fp16"),
        ("auto", {"cuda fp16+graphs": 0.003, "cuda fp16": float("nan")}, "cuda fp32"),
        ("fp16", {"cuda fp16+graphs": 0.003}, "cuda fp16+graphs"),
        ("auto", {"cuda fp16+graphs": 1, "cuda fp16": 1, "cuda fp32": 1}, "cpu bf16"),
        (
            "auto",
            dict.fromkeys(["cuda fp16+graphs", "cuda fp16", "cuda fp32", "cpu bf16"], 1),
            "cpu fp32",
        ),
    ],
)
def test_what_fails_gives_way_by_degrees(tiny_base, monkeypatch, precision, figures, chosen):
    card = Placement(torch.device("cuda"), torch.float16)
    monkeypatch.setenv("OPMINE_CUDA_GRAPHS", "1")
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "T4")
    monkeypatch.setattr(parity, "choose_placement", lambda n, *_: BF16 if n == "cpu" else card)
    monkeypatch.setattr(parity, "disagreement", lambda _, place: figures.get(str(place), 0.0))
    for _ in ("measured", "remembered"):
        assert str(parity.trusted_placement(tiny_base, "auto", precision, print)) == chosen


@pytest.mark.parametrize(
    ("generation", "decoding", "tuning"),
    [(6, "cuda fp32", "fp32"), (7, "cuda fp16", "fp32"), (8, "cuda bf16", "bf16")],
)
def test_a_card_gets_its_own_precision_and_no_graphs(monkeypatch, generation, decoding, tuning):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    monkeypatch.setattr(network, "_card_fault", lambda _: None)
    monkeypatch.setattr(parity, "_checked", lambda *_: None)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert str(parity.trusted_placement(Path(), "auto", "auto", print)) == decoding
    assert network.tuning_precision("auto") == tuning
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("build", "fix"), [(None, "CUDA build"), ("13.0", "driver")])
def test_an_unusable_nvidia_card_gets_its_fix(monkeypatch, build, fix):
    listing = subprocess.CompletedProcess([], 0, "GPU 0: NVIDIA T4")
    monkeypatch.setattr(network.shutil, "which", lambda _: "nvidia-smi")
    monkeypatch.setattr(network.subprocess, "run", lambda *_, **__: listing)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    notices = []
    assert network.choose_placement("auto", "auto", notices.append).device.type == "cpu"
    assert fix in notices[0].text
    with pytest.raises(UserError, match=fix):
        network.choose_placement("cuda", "auto", print)


def test_on_windows_the_fix_is_a_command(monkeypatch):
    listing = subprocess.CompletedProcess([], 0, "GPU 0: NVIDIA T4")
    monkeypatch.setattr(network.shutil, "which", lambda _: "nvidia-smi")
    monkeypatch.setattr(network.subprocess, "run", lambda *_, **__: listing)
    monkeypatch.setattr(network.platform, "system", lambda: "Windows")
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch, "__version__", "2.13.0+cpu")
    monkeypatch.setattr(sys, "executable", r"C:\My files\python.exe")
    assert r'"C:\My files\python.exe" -m pip install torch==2.13.0+cu' in network._nvidia_fix()


def test_a_card_without_kernels_is_given_to_no_model(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(network, "_card_fault", network._card_fault.__wrapped__)
    notices = []
    assert network.choose_placement("auto", "fp32", notices.append) == CPU
    assert "no kernels for the card" in notices[0].text
    with pytest.raises(UserError, match="no kernels for the card"):
        network.choose_placement("cuda", "auto", print)


def missing(*_):
    raise AttributeError("no such operator")


@pytest.mark.parametrize("changed", [missing, lambda x, *_: x.new_zeros(len(x), 16)])
def test_a_private_operator_that_has_changed_gives_way_to_a_public_one(monkeypatch, changed):
    monkeypatch.setattr(kernels, "_works", kernels._works.__wrapped__)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", changed, raising=False)
    weight, x = torch.arange(12.0).view(3, 4), torch.ones(2, 4)
    assert torch.equal(kernels.Matrix(weight)(x), x @ weight.T)
    assert not kernels.cpu_has_bf16() and not kernels.cpu_has_int8()


@pytest.mark.skipif(not kernels._cpu_has("avx512_vnni", "avx_vnni"), reason="needs VNNI")
def test_int8_is_used_just_while_its_operators_work(monkeypatch):
    monkeypatch.setattr(kernels, "_works", kernels._works.__wrapped__)
    assert kernels.cpu_has_int8()
    monkeypatch.setattr(torch.ops.onednn, "qlinear_prepack", missing)
    assert not kernels.cpu_has_int8() and kernels._can_pack()


def test_a_torch_that_cannot_name_the_processors_features_uses_fp32(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    assert network.choose_placement("cpu", "auto", print) == CPU


@pytest.mark.skipif(os.name == "nt", reason="signals a process group")
def test_the_launcher_lets_its_child_finish_after_ctrl_c():
    child = (
        "import sys, time\ntry:\n print(flush=True); time.sleep(60)\n"
        "except KeyboardInterrupt:\n time.sleep(0.5); sys.exit(7)"
    )
    launcher = f"import sys, run; sys.exit(run.wait_for([sys.executable, '-c', {child!r}]))"
    with subprocess.Popen(
        [sys.executable, "-c", launcher],
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 7


@pytest.mark.parametrize(("system", "quoted"), [("linux", "'my runs'"), ("win32", '"my runs"')])
def test_a_hint_is_quoted_for_the_users_shell(monkeypatch, system, quoted):
    monkeypatch.setattr(wording, "sys", SimpleNamespace(platform=system))
    error = UserError("No.", Remedy("Use {}.", Option("out", "my runs")))
    assert wording.for_command(error) == f"No. Use --out {quoted}."
