"""How many rows run at once, whatever the number of responses."""

import torch

from engine.model.attention import Pool
from engine.model.shared import SharedModel

_CPU_SLOTS, _CPU_BYTES = 384, 700 * 2**20
_ACCELERATOR_SLOTS, _SHARE_OF_FREE = 2048, 0.6
_BYTES_A_LOGIT = 20  # It is held as logit, probability and weight, and copied for a redraw.


def slot_count(model: SharedModel, length: int, lead: int) -> int:
    """For rows that each write `length` cells, after reading a stem's `lead`."""
    cell, device = Pool.cell_bytes(model.config, model.place), model.place.device
    if device.type == "cpu":
        return min(_CPU_SLOTS, _CPU_BYTES // (cell * length))
    gathered = 2 * (lead + length) * cell // model.config.num_hidden_layers
    row = cell * length + gathered + _BYTES_A_LOGIT * model.logits.outputs
    fit = max(1, int(_SHARE_OF_FREE * free_bytes(device) / row))
    # A power of two, so that the batches, and with them the rounding, seldom differ between runs.
    return min(_ACCELERATOR_SLOTS, 1 << fit.bit_length() - 1)


def free_bytes(device: torch.device) -> int:
    """With what torch has reserved and is not using."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle
