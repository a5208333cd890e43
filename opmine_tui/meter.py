"""Progress in words, with the time left."""

import time

from engine.progress import Progress
from engine.text import duration, printable


class Meter:
    def __init__(self) -> None:
        self._task = ""
        self._start = (0.0, 0)

    def read(self, progress: Progress) -> str:
        now = time.monotonic()
        # The rate counts from the first report, so that resumed work does not look fast.
        if progress.task != self._task or progress.done < self._start[1]:
            self._task, self._start = progress.task, (now, progress.done)
        if progress.total is None:
            return printable(f"{progress.task}…")
        if progress.unit == "bytes":
            parts = [f"{progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB"]
        else:
            parts = [f"{progress.done:,} of {progress.total:,} {progress.unit}"]
        elapsed, gained = now - self._start[0], progress.done - self._start[1]
        if elapsed > 2 and gained:
            parts.append(f"{duration((progress.total - progress.done) * elapsed / gained)} left")
        return printable(f"{progress.task}: {', '.join(filter(None, [*parts, progress.detail]))}")
