"""What the benchmarks share."""

import os
import platform
from importlib.metadata import version

import torch

BUILT_IN = ("plato", "bible", "ep", "gita")


def machine(*packages: str) -> str:
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    versions = ", ".join(f"{p} {version(p)}" for p in ("torch", "transformers", *packages))
    return f"{name}, {os.cpu_count()} cores; {versions}"
