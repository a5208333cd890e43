"""What a whole command costs, start-up and printing included."""

import os
import subprocess
import sys
import time


def cost(module: str, *arguments: object) -> str:
    started, command = time.perf_counter(), [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1e3:,.0f} MB"
