"""An accelerator must agree with the CPU once before it is trusted."""

import hashlib
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from engine import paths
from engine.decoding.sampling import candidates
from engine.decoding.settings import Settings
from engine.model.attention import Pool
from engine.model.device import choose_placement
from engine.model.folder import CONFIG, read_json
from engine.model.network import Placement
from engine.model.shared import SharedModel, text_rows
from engine.progress import Notice, Progress, Report

_TEXT = "I believe that a good life is one in which people are free to ask questions of each other."
_MAX_KL = 0.005  # Rounding stays well under this on so short a text, and faults go far over.


def faithful_precision(folder: Path, wanted: str) -> str:
    """For decoding. bf16 takes GPT-Neo's probabilities over 0.002 nats from fp32's."""
    is_fragile = read_json(folder / CONFIG).get("model_type") == "gpt_neo"
    return "fp32" if wanted == "auto" and is_fragile else wanted


def trusted_placement(folder: Path, device: str, precision: str, report: Report) -> Placement:
    place = choose_placement(device, precision, report)
    if place.device.type == "cpu":
        return place
    card = torch.cuda.get_device_name(place.device) if place.device.type == "cuda" else ""
    setup = f"{place} {card} {torch.__version__} {folder}"
    passed = paths.home() / "parity" / hashlib.sha256(setup.encode()).hexdigest()[:16]
    if not passed.exists():
        report(Progress(f"Checking {place} against the CPU"))
        if fault := disagreement(folder, place):
            report(Notice(f"Using the CPU, because {place} failed its check: {fault}."))
            return choose_placement("cpu", "auto", report)
        with suppress(OSError):  # Then the check merely runs again next time.
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.write_text(setup, encoding="utf-8")
    return place


def disagreement(folder: Path, place: Placement) -> str | None:
    """How a placement differs from fp32 on the CPU, in the model or the sampler, if it does."""
    expected = _logits(folder, Placement(torch.device("cpu"), torch.float32))
    try:
        found = _logits(folder, place).float().cpu()
        same_draws = torch.equal(_drawn(expected), _drawn(expected.to(place.device)))
    except (RuntimeError, TypeError) as error:
        return str(error).partition("\n")[0]
    real = expected[0].isfinite()
    wanted, got = expected[:, real].log_softmax(-1), found[:, real].log_softmax(-1)
    divergence = float((wanted.exp() * (wanted - got)).sum(-1).mean())
    if not divergence <= _MAX_KL:
        return f"its probabilities differ by {divergence:.3g} nats"
    return None if same_draws else "it draws other tokens from the same probabilities"


@torch.inference_mode()
def _logits(folder: Path, place: Placement) -> Tensor:
    """Two random adapters and the base, on texts of unequal length."""
    model = SharedModel(folder, place)
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return 0.02 * torch.randn(shape, generator=generator)

    model.stack(
        [
            {name: (noise(4, ins), noise(outs, 4)) for name, (outs, ins) in model.shapes.items()}
            for _ in range(2)
        ]
    )
    tokens = model.tokenizer.encode(_TEXT).ids
    pool = Pool(model.config, place, 3 * len(tokens))
    rows = [row for lane in range(3) for row in text_rows(lane, tokens[lane:], pool)]
    return model.logits(model.feed(rows, pool))


@torch.inference_mode()
def _drawn(logits: Tensor) -> Tensor:
    numbers = torch.arange(len(logits), device=logits.device)
    settings = (Settings.choose("nucleus"), Settings.choose("top-k", temperature=0.9))
    return torch.cat([candidates(logits, numbers, numbers, 0, s)[0].cpu() for s in settings])
