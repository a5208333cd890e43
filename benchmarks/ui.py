"""The real UI in a pseudo-terminal: first frame, key latency and peak memory, with five columns."""

import atexit
import fcntl
import itertools
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import psutil

COLUMNS = [word for name in ("plato", "bible", "ep", "gita", "base") for word in ("-p", name)]
# Letters that nothing else puts on the screen, so that their echo can be timed.
KEYS = itertools.cycle("ƀƁƂƃƄƅƆƇƈƉƊƋ")


class Terminal:
    """This runs the program in a terminal of 160 by 45, types into it and reads it."""

    def __init__(self, *arguments: object) -> None:
        self._screen, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 45, 160, 0, 0))
        command = [Path(sys.executable).with_name("opmine-tui"), *map(str, arguments)]
        self.started = time.perf_counter()
        self.process = subprocess.Popen(command, stdin=child, stdout=child, stderr=child)
        atexit.register(self.process.kill)
        self._seen = bytearray()

    def read(self, seconds: float) -> None:
        if select.select([self._screen], [], [], seconds)[0]:
            self._seen.extend(os.read(self._screen, 1 << 16))

    def wait_for(self, text: str, since: int = 0, patience: float = 60) -> float:
        deadline = time.perf_counter() + patience
        while self._seen.find(text.encode(), since) < 0:
            assert time.perf_counter() < deadline, f"never saw {text!r}"
            since = max(since, len(self._seen) - 100)
            self.read(0.1)
        return time.perf_counter()

    def answer(self, keys: str, text: str, patience: float = 60) -> float:
        """Return the seconds from these keys until the screen shows this text anew."""
        self.rest()
        self._seen, start = bytearray(), time.perf_counter()
        self.type(keys)
        return self.wait_for(text, 0, patience) - start

    def rest(self) -> None:
        rested = time.perf_counter() + 0.2
        while time.perf_counter() < rested:
            self.read(0.01)

    def type(self, text: str) -> None:
        os.write(self._screen, text.encode())

    def latencies_until(self, text: str) -> list[float]:
        """Type and rub out a letter, again and again, until the screen shows `text`."""
        self._seen, found = bytearray(), []
        while text.encode() not in self._seen:
            key, since, start = next(KEYS), len(self._seen), time.perf_counter()
            self.type(key)
            found.append(self.wait_for(key, since) - start)
            self.type("\x7f")
            self.rest()
        return found

    def cpu_seconds(self) -> float:
        """Return the CPU time that the UI's own process has used so far."""
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def peak_bytes(self) -> int:
        """Return the sum of each process's high-water mark."""
        parent = psutil.Process(self.process.pid)
        statuses = [Path(f"/proc/{p.pid}/status").read_text() for p in (parent, *parent.children())]
        return sum(1024 * int(status.split("VmHWM:")[1].split()[0]) for status in statuses)

    def quit(self) -> None:
        self.type("\x11")
        while self.process.poll() is None:
            self.read(0.05)


def describe(name: str, seconds: list[float]) -> None:
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    slow = sum(second > 0.1 for second in seconds)
    tail = f", {slow} over 100 ms" if name.startswith("A key") else ""
    print(f"{name}: median {median:,.0f} ms, worst {worst:,.0f} ms of {len(seconds)}{tail}")


def main() -> None:
    frames, busy, ready, loading, generating, turns, peaks = [], [], [], [], [], [], []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            terminal = Terminal(*COLUMNS, "--sessions", folder)
            frames.append(terminal.wait_for("Start here") - terminal.started)
            busy.append(terminal.cpu_seconds())
            loading += terminal.latencies_until(" · ready")
            ready.append(time.perf_counter() - terminal.started)
            start = time.perf_counter()
            terminal.type("What do you think of women?\r")
            terminal.wait_for("▸")
            generating += terminal.latencies_until("ready · saved")
            turns.append(time.perf_counter() - start)
            peaks.append(terminal.peak_bytes())
            terminal.quit()
    describe("First frame", frames)
    describe("The UI's CPU time until then", busy)
    describe("Models ready", ready)
    describe("A key while models load", loading)
    describe("A key while they generate", generating)
    describe("A turn of 1,500 responses, while typing", turns)
    print(f"Peak memory of UI and engine: {max(peaks) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
