"""What the benchmarks share."""

import os
import platform
from collections.abc import Sequence
from importlib.metadata import version

import torch

from engine.core.draws import Completion, plan
from engine.core.population import Population
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.models import hub
from engine.models.decoding.backend import LocalBackend
from engine.models.parity import trusted_placement

BUILT_IN = ("plato", "bible", "ep", "gita")


def machine(*packages: str) -> str:
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    versions = ", ".join(f"{p} {version(p)}" for p in ("torch", "transformers", *packages))
    return f"{name}, {os.cpu_count()} cores; {versions}"


def load_backend(precision: str = "auto", device: str = "cpu") -> LocalBackend:
    folder = hub.fetch(hub.pinned(hub.DEFAULT_BASE))
    return LocalBackend(folder, trusted_placement(folder, device, precision, ignore))


def generate(
    backend: LocalBackend,
    populations: Sequence[Population],
    stems: Sequence[str],
    each: int,
    settings: Settings,
) -> list[Completion]:
    steps = backend.generate(populations, plan(populations, stems, each, settings, {}), settings)
    finished = [completion for step in steps for completion in step.finished]
    return sorted(finished, key=lambda completion: (completion.cell, completion.index))
