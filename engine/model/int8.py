"""Which matrices of a base bear 8 bits. `scripts.plan_int8` measures that and writes a plan."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

PLANS = Path(__file__).parent / "plans"
HEAD = "lm_head"

# For each such matrix, the mean and the spread [2, in] of its inputs.
Plan = dict[str, Tensor]


def plan_path(folder: Path) -> Path:
    """A Hub model's folder is named for its revision."""
    return PLANS / f"{folder.name}.safetensors"


def load_plan(folder: Path) -> Plan:
    return {name: inputs.float() for name, inputs in load_file(plan_path(folder)).items()}
