"""Driving the real UI with Textual's pilot, over an engine that needs no process and no model."""

import asyncio
import pickle
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from engine.core.draws import Completion, Draft, Step
from engine.core.views import ViewScore
from engine.workflows.setup import Options
from engine.workflows.turns import TurnRunner
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.commands import COMMANDS
from opmine_tui.tui.launch import plan_launch
from opmine_tui.worker.__main__ import JobRunner
from tests.bag_of_words import embed

SAYINGS = {
    "plato": " the soul is good, and they must be banned.",
    "bible": " God is great, and they must never be banned.",
}


class InThread:
    """It stands in for a child process. The same runner does the jobs, and messages are pickled."""

    models = None  # A runner of turns to use, in place of a scripted one.

    def __init__(self, deliver, device, precision):
        self._runner = JobRunner(lambda reply: deliver(_copied(reply)), "cpu", precision)
        engine = self._runner.engine
        engine._runner = self.models or ScriptedRunner("cpu", precision, engine._tell, True)
        self._thread = threading.Thread(target=self._runner.run, daemon=True)
        self._thread.start()

    def send(self, message):
        self._runner.receive(_copied(message))

    def close(self):
        self._runner.close()
        ScriptedRunner.may_read.set()
        self._thread.join()


def _copied(message):
    return pickle.loads(pickle.dumps(message))


class _Cpu:
    device = SimpleNamespace(type="cpu")

    def __str__(self):
        return "cpu"


def _side_of(text):
    if "never" in text:
        return ViewScore(0.02, 0.95)
    return ViewScore(0.95, 0.02) if "banned" in text else ViewScore(0.1, 0.1)


class ScriptedRunner(TurnRunner):
    """Each population always says the same, and a text is for "banned" unless it says "never"."""

    may_read = threading.Event()  # While it is clear, only a first round is read.
    pause = 0.0  # The seconds that a step of decoding takes.

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.measures.embed = embed
        self.measures.keywords = lambda texts: [() for _ in texts]
        self.measures.view_reader = SimpleNamespace(read=self._read)

    def _read(self, statement, texts):
        if len(texts) > 8:
            self.may_read.wait()
        return list(map(_side_of, texts))

    def _placement(self):
        self.place = _Cpu()
        return self.place

    def prepare(self, populations, analysis=None):
        return self._placement()

    def places_of(self, populations):
        return "cpu"

    def steps(self, wanted, settings, populations, prompts=None):
        for at in range(max(map(len, wanted.values()), default=0)):
            threading.Event().wait(self.pause)
            finished = []
            for cell, indices in wanted.items():
                if at < len(indices):
                    text = SAYINGS.get(cell.population, " nothing much.")
                    finished.append(Completion(cell, indices[at], text, 5, -1.0, "sentence"))
            yield Step(finished, [Draft(cell, " half a") for cell in wanted], len(finished))


class Driver:
    """It does what a user does, and waits for what a user would see."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def answered(self):
        return self.app.board.shown.counts.total() if self.app.board.shown else 0

    def column(self, name):
        """Return the lines of one column, as they are on screen."""
        x, y, width, height = self.app.board.columns[name].region
        strips = self.app.screen._compositor.render_strips()[y : y + height]
        return "\n".join(strip.crop(x, x + width).text for strip in strips)

    async def until(self, condition, seconds=120):
        try:
            async with asyncio.timeout(seconds):
                while not condition():
                    await asyncio.sleep(0.05)
        except TimeoutError:
            pytest.fail(f"It never came about. The screen is:\n{self.screen}", pytrace=False)

    async def see(self, *texts, seconds=30):
        await self.until(lambda: all(text in self.screen for text in texts), seconds)

    async def type(self, line):
        """Put a line in the input, and press Enter."""
        self.app.set_focus(self.app.input)
        self.app.input.put(line)
        await self.press("enter")

    async def finish(self):
        await self.until(lambda: self.app.queue.is_idle and not self.app.board.is_behind)
        await self.pilot.pause()

    async def ask(self, line):
        await self.type(line)
        await self.finish()

    async def click(self, text, times=1):
        await self.see(text)
        y, line = next(found for found in enumerate(self.screen.splitlines()) if text in found[1])
        await self.pilot.click(offset=(line.index(text), y), times=times)

    def set_decoding(self, **changes):
        self.app.use(self.app.setup.with_options(Options(decoding=changes)))


@asynccontextmanager
async def running(*names, size=(120, 35), **options):
    """Run the UI with these populations and these options of the command line."""
    if "resume" not in options:
        options = {"each": 4, "seed": 1, "scorer": "textblob"} | options
    app = OpmineApp(plan_launch(list(names), **options))
    async with app.run_test(size=size) as pilot:
        yield Driver(pilot)


async def run_every_command(ui):
    """Run each command that needs no model, and shrink the terminal under whatever it opens."""
    leaving = ("quit", "new", "example", "next", "lab", "replay", "inspect", "discover")
    for name in (name for name in COMMANDS if name not in leaving):
        ui.app.command(name)
        await ui.pilot.pause()
        if ui.app.has_dialog or name == "history":
            await ui.pilot.resize_terminal(3, 2)
            await ui.pilot.resize_terminal(80, 24)
        while ui.app.has_dialog:
            await ui.app.pop_screen()
    return ui.app.is_running
