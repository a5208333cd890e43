"""Progress in words, with the time left."""

import time

from engine.core.progress import Progress
from engine.core.text import duration, printable


class Meter:
    """A meter words the progress of one task after another, and estimates the time left."""

    def __init__(self) -> None:
        self._task = ""
        self._start = (0.0, 0)

    def left(self, progress: Progress) -> float | None:
        """Return the seconds left, once there is a rate to go by."""
        now = time.monotonic()
        # The rate counts from the first report, so that resumed work does not look fast.
        if progress.task != self._task or progress.done < self._start[1]:
            self._task, self._start = progress.task, (now, progress.done)
        elapsed, gained = now - self._start[0], progress.done - self._start[1]
        if progress.total is None or elapsed <= 2 or not gained:
            return None
        return (progress.total - progress.done) * elapsed / gained

    def read(self, progress: Progress) -> str:
        left = self.left(progress)
        if progress.total is None:
            return printable(f"{progress.task}…")
        if progress.unit == "bytes":
            parts = [f"{progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB"]
        else:
            parts = [f"{progress.done:,} of {progress.total:,} {progress.unit}"]
        parts += ["" if left is None else f"{duration(left)} left", progress.detail]
        return printable(f"{progress.task}: {', '.join(filter(None, parts))}")
