"""A device or a precision must agree with fp32 on the CPU once before it is trusted."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

import prompts
from engine.core import paths
from engine.core.progress import Notice, Notify, Progress
from engine.core.settings import Settings
from engine.models.decoding.sampling import candidates
from engine.models.int8.layout import layout_of
from engine.models.memory import release_freed_memory
from engine.models.network import Placement, choose_placement
from engine.models.shared_model import SharedModel, text_rows

EXACT = Placement(torch.device("cpu"), torch.float32)
MAX_KL = 0.002  # Past this, a precision distorts a survey, and is not the default.
_FAULTY_KL = 0.02  # Past this, the cause is not rounding.
_TOKENS = 128
# These revisions are well within the limit in 8 bits, so their first use need not wait for a check.
_MEASURED = {
    "607a30d783dfa663caf39e06633721c8d4cfcd7e": "GPT-2",
    "93efa2f097d58c2a74874c7e644dbc9b0cee75a2": "SmolLM2-135M",
    "f8027fd0eaeea54caa13c31d31b9fdc459c38b49": "SmolLM2-360M",
}


def trusted_placement(folder: Path, device: str, precision: str, notify: Notify) -> Placement:
    """Return the fastest placement that agrees with fp32 on the CPU.

    One that fails is tried again without CUDA graphs or 8 bits, then in fp32, and then on the CPU.
    """
    place, is_free = choose_placement(device, precision, notify), precision == "auto"
    if place.device.type == "cuda":
        place = replace(place, graphs=os.environ.get("OPMINE_CUDA_GRAPHS") == "1")
    if place.int8 and folder.name in _MEASURED:
        return place
    place = replace(place, int8=place.int8 and layout_of(folder) is not None)
    while place.device.type != "cpu" or (is_free and place != EXACT):
        if not (fault := _checked(folder, place, MAX_KL if is_free else _FAULTY_KL, notify)):
            break
        failed = f"because {place} failed its check: {fault}."
        if place.graphs:
            notify(Notice(f"Using no CUDA graphs, {failed}"))
            place = replace(place, graphs=False)
        elif place.int8:
            place = replace(place, int8=False)
        elif is_free and place.dtype != torch.float32:
            place = replace(place, dtype=torch.float32)
        else:
            notify(Notice(f"Using the CPU, {failed}"))
            return trusted_placement(folder, "cpu", precision, notify)
    return place


def _checked(folder: Path, place: Placement, limit: float, notify: Notify) -> str | None:
    """Say what is wrong with a placement, if anything.

    A measured divergence is remembered. An error may pass, so it is not.
    """
    card = torch.cuda.get_device_name(place.device) if place.device.type == "cuda" else ""
    setup = (
        f"{place} {card} {torch.__version__} {folder} {(folder / 'config.json').stat().st_mtime}"
    )
    record = paths.home() / "parity" / f"{hashlib.sha256(setup.encode()).hexdigest()[:16]}.json"
    try:
        found = float(json.loads(record.read_bytes())["divergence"])
    except (OSError, ValueError, KeyError, TypeError):
        notify(Progress(f"Checking {place} against fp32 on the CPU", stage="loading"))
        try:
            found = disagreement(folder, place)
        except (RuntimeError, TypeError) as error:
            return str(error).partition("\n")[0]
        finally:
            release_freed_memory()
        with suppress(OSError):  # Then the check merely runs again next time.
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(json.dumps({"setup": setup, "divergence": found}), encoding="utf-8")
    return None if found <= limit else f"its probabilities differ by {found:.3g} nats"


def disagreement(folder: Path, place: Placement) -> float:
    """Measure a placement's divergence from `EXACT`. A sampler that differs raises RuntimeError."""
    expected = _logits(folder, EXACT)
    if not torch.equal(_drawn(expected), _drawn(expected.to(place.device))):
        raise RuntimeError("it draws other tokens from the same probabilities")
    return divergence(expected, _logits(folder, place))


def divergence(true: Tensor, found: Tensor) -> float:
    """Return the mean KL divergence, in nats, between two sets of logits [row, token]."""
    words = int(true[0].isfinite().sum())  # The rest is padding.
    wanted, got = (logits[:, :words].float().cpu().log_softmax(-1) for logits in (true, found))
    return float((wanted - got).mul_(wanted.exp()).sum(-1).mean())


@torch.inference_mode()
def _logits(folder: Path, place: Placement) -> Tensor:
    """Return the logits of two random adapters and the base, on texts of unequal length."""
    model = SharedModel(folder, place)
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return 0.01 * torch.randn(shape, generator=generator)

    model.stack(
        [
            {name: (noise(4, ins), noise(outs, 4)) for name, (outs, ins) in model.shapes.items()}
            for _ in range(2)
        ]
    )
    most = min(_TOKENS, model.config.max_position_embeddings)
    tokens = model.tokenizer.encode(prompts.load("precision")["text"]).ids[:most]
    with model.turn_pool(3 * len(tokens)) as pool:
        texts = [text_rows(lane, tokens[len(tokens) * lane // 5 :], pool.free) for lane in range(3)]
        steps = ([row for rows in texts for row in rows[at : at + 16]] for at in range(0, most, 16))
        return model.logits(torch.cat([model.feed(rows, pool) for rows in steps if rows]))


@torch.inference_mode()
def _drawn(logits: Tensor) -> Tensor:
    """Return the tokens that two decoders draw from some logits at fixed seeds."""
    logits = logits[:32]
    numbers = torch.arange(len(logits), device=logits.device)
    settings = (Settings.choose("nucleus"), Settings.choose("top-k", temperature=0.9))
    return torch.cat([candidates(logits, numbers, numbers, [0], s)[0].cpu() for s in settings])
