"""What a whole command costs, start-up and printing included."""

import os
import subprocess
import sys
import time


def run(module: str, *arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    started, command = time.perf_counter(), [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def cost(module: str, *arguments: object) -> str:
    return "{:.1f} s, {:,.0f} MB".format(*run(module, *arguments))
