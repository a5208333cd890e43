"""Choosing where, and at what precision, a model runs."""

import shutil
import subprocess

import torch

from engine.errors import UserError
from engine.model.kernels import cpu_has_bf16
from engine.model.network import DTYPES, Placement
from engine.progress import Notice, Report, ignore


def choose_placement(device: str, precision: str, report: Report) -> Placement:
    """`device` is auto, cpu, mps, cuda or cuda:N; `precision` is auto, fp32, bf16 or fp16."""
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if device == "auto":
        device = next(kind for kind, present in available.items() if present)
        if device == "cpu" and (fix := _nvidia_fix()):
            report(Notice(f"Using the CPU. {fix}"))
    chosen = torch.device(device)
    if not available[chosen.type]:
        fix = _nvidia_fix() if chosen.type == "cuda" else None
        raise UserError(f"torch finds no {device} device. {fix or 'Leave out --device.'}")
    if chosen.type == "cuda" and (chosen.index or 0) >= (count := torch.cuda.device_count()):
        raise UserError(f"There is no {device}. The cards are cuda:0 to cuda:{count - 1}.")
    return Placement(chosen, DTYPES.get(precision) or _fastest_dtype(chosen))


def tuning_precision(device: str) -> str:
    """Never fp16, in which small gradients vanish."""
    return "bf16" if choose_placement(device, "auto", ignore).dtype == torch.bfloat16 else "fp32"


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        if generation == 7:  # Volta and Turing. Before them, fp16 is slow.
            return torch.float16
        return torch.bfloat16 if generation > 7 else torch.float32
    return torch.bfloat16 if device.type == "cpu" and cpu_has_bf16() else torch.float32


def _nvidia_fix() -> str | None:
    """What to do if there is an NVIDIA card, given that torch cannot use it."""
    if not (tool := shutil.which("nvidia-smi")):
        return None
    try:
        listing = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if "GPU" not in listing:
        return None
    if torch.version.cuda is None:
        return (
            "There is an NVIDIA card, but this torch was built without CUDA. Install a CUDA build "
            "in this environment, as https://pytorch.org/get-started/locally/ shows."
        )
    return (
        f"There is an NVIDIA card, but torch cannot use it. Update the NVIDIA driver to one for "
        f"CUDA {torch.version.cuda}, and check that CUDA_VISIBLE_DEVICES does not hide the card."
    )
