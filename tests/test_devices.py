import subprocess

import pytest
import torch

from engine.decoding import parity
from engine.errors import UserError
from engine.model import attention, device
from engine.model.network import Placement

CPU = Placement(torch.device("cpu"), torch.float32)
MPS = Placement(torch.device("mps"), torch.float32)


def test_parity_passes_on_rounding(gpt2):
    assert parity.disagreement(gpt2, Placement(CPU.device, torch.bfloat16)) is None


def test_parity_catches_a_faulty_kernel(gpt2, monkeypatch):
    mix = attention.SparseReads._mix

    def faulty(self, query, keys, values, scale, past):
        return mix(self, query, keys, values, scale * (1 + (query.dtype == torch.bfloat16)), past)

    monkeypatch.setattr(attention.SparseReads, "_mix", faulty)
    assert "differ" in parity.disagreement(gpt2, Placement(CPU.device, torch.bfloat16))


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a device that is absent")
def test_an_accelerator_that_fails_gives_way_to_the_cpu(tiny_base, monkeypatch):
    monkeypatch.setattr(parity, "choose_placement", lambda name, *_: CPU if name == "cpu" else MPS)
    reports = []
    assert parity.trusted_placement(tiny_base, "auto", "auto", reports.append) == CPU
    assert reports[-1].text.startswith("Using the CPU, because mps")


def test_an_accelerator_is_checked_once(tiny_base, monkeypatch):
    checks = []
    monkeypatch.setattr(parity, "choose_placement", lambda *_: MPS)
    monkeypatch.setattr(parity, "disagreement", lambda *_: checks.append(1))
    assert [parity.trusted_placement(tiny_base, "auto", "auto", print) for _ in "12"] == [MPS] * 2
    assert checks == [1]


@pytest.mark.parametrize(("build", "fix"), [(None, "CUDA build"), ("13.0", "driver")])
def test_an_unusable_nvidia_card_gets_its_fix(monkeypatch, build, fix):
    listing = subprocess.CompletedProcess([], 0, "GPU 0: NVIDIA T4")
    monkeypatch.setattr(device.shutil, "which", lambda _: "nvidia-smi")
    monkeypatch.setattr(device.subprocess, "run", lambda *_, **__: listing)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    notices = []
    assert device.choose_placement("auto", "auto", notices.append).device.type == "cpu"
    assert fix in notices[0].text
    with pytest.raises(UserError, match=fix):
        device.choose_placement("cuda", "auto", print)
