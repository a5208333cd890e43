"""From a user's files to populations: pick, preview, and tune or compare."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import ContentSwitcher, DirectoryTree, Input, Label, Sparkline, Static

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.progress import Notice, Progress
from engine.core.text import printable
from engine.core.turn import Analysis
from engine.corpus.reader import SkipNotice
from engine.corpus.selection import Selection
from engine.populations.registry import NAME_LENGTH
from engine.report import export
from engine.workflows.tuning.job import free_name
from engine.workflows.tuning.plan import OPINION_WORDS, slug
from opmine_tui.meter import Meter
from opmine_tui.tui.colours import BAD
from opmine_tui.tui.screens.dialogs import Prompt
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.files import FileTree
from opmine_tui.worker.client import EngineProcess
from opmine_tui.worker.messages import Cancel, Died, Done, Job, JobKind, Reply

# Each field's label, and what leaving it blank means.
_FIELDS = {
    "path": ("File or folder", "type its path, or pick it below"),
    "text-column": ("Text column", "the obvious ones; or some, with ; between them"),
    "group-column": ("Group column", "none: one population; or two to cross, with ; between them"),
    "author-column": ("Author column", "the obvious one, if any; or none"),
    "group": ("Groups", "all; or some, with ; between them"),
    "sheet": ("Sheet", "all that hold the table"),
    "name": ("Name", "the file's"),
    "min-words": ("Least words", f"{OPINION_WORDS:,} for a group to be tuned"),
    "base": ("Base model", "gpt2"),
}
_OPTION = re.compile(rf"--({'|'.join(_FIELDS)})\b(?!-)")
_COMPARE = re.compile(r'"?(?:opmine-tui )?corpus --compare(?:", with the same files and options,)?')
_KEYS = "Enter preview · F6 tune · F7 compare · Ctrl+O browse · Esc close"


@dataclass
class JobReplied(Message):
    reply: Reply


def _for_the_screen(text: str) -> str:
    """A message that names a command's options, with this screen's fields and keys instead."""
    text = _OPTION.sub(lambda option: f'"{_FIELDS[option[1]][0]}"', text)
    return printable(_COMPARE.sub("F7", text))


class TuningScreen(ModalScreen[list[Population]]):
    AUTO_FOCUS = "#path"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave"),
        Binding("f6", "start('tune')"),
        Binding("f7", "start('compare')"),
        Binding("ctrl+s", "save"),
        Binding("ctrl+o", "browse"),
    ]

    def __init__(self, device: str, analysis: Analysis) -> None:
        super().__init__()
        self._device, self._analysis, self._meter = device, analysis, Meter()
        self.worker = EngineProcess(lambda reply: self.post_message(JobReplied(reply)))
        self.job: Job | None = None  # The one that is running.
        self.made: list[Population] = []
        self._previewed: Selection | None = None
        self._cancelling, self._field = False, "path"  # The field that had the keys.
        self._report: list[str] = []
        self._skipped: list[str] = []  # What the running job has not read.
        self._curve, self._status = Sparkline([], summary_function=fmean), Static(id="status")
        self._tree, self._result = FileTree(Path.cwd(), id="tree"), Entries(id="result")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Your own population", _KEYS
            with Vertical(id="fields"):
                for name, (label, blank) in _FIELDS.items():
                    with Horizontal(classes="field"):
                        yield from (Label(label), Input("", blank, id=name, compact=True))
            yield ContentSwitcher(self._tree, self._result, initial="tree")
            yield from (self._curve, self._status)

    def on_unmount(self) -> None:
        self.worker.stop()

    def _value(self, name: str) -> str:
        return self.query_one(f"#{name}", Input).value.strip()

    def _values(self, name: str) -> tuple[str, ...]:
        """What a field holds that takes several values, with semicolons between them."""
        return tuple(filter(None, map(str.strip, self._value(name).split(";"))))

    def _path(self) -> Path:
        return Path(self._value("path").strip("'\"")).expanduser()  # A dropped file is quoted.

    def _say(self, text: str, style: str = "") -> None:
        self._status.update(Text(_for_the_screen(text), style))

    def action_browse(self) -> None:
        if not self.job:
            self._tree.path = self._path().absolute() if self._path().is_dir() else self._tree.path
            self.query_one(ContentSwitcher).current = "tree"
            self._tree.focus()

    @on(DirectoryTree.DirectorySelected)
    @on(DirectoryTree.FileSelected)
    def _pick(self, event: DirectoryTree.FileSelected | DirectoryTree.DirectorySelected) -> None:
        self.query_one("#path", Input).value = str(event.path)
        if isinstance(event, DirectoryTree.FileSelected):
            self.action_start("preview")
        else:
            self._say("Pick a file, or press F6 to preview the whole folder.", "dim")

    @on(Input.Submitted)
    def _preview(self) -> None:
        self.action_start("preview")

    def action_start(self, kind: JobKind) -> None:
        if self.job:
            return
        if not self._value("path"):
            self._say("Name a file or a folder first.", BAD)
            return
        base = self._value("base") or None
        selection = Selection(
            (self._path(),),
            self._values("text-column"),
            self._values("group-column"),
            self._values("group"),
            self._value("sheet") or None,
            self._value("author-column") or None,
        )
        name = self._value("name") or slug(self._path().absolute().name.partition(".")[0])
        if not re.fullmatch(r"\d{0,9}", least := self._value("min-words").replace(",", "")):
            self._say("--min-words is a number, from 2,000.", BAD)
            return
        name, words = name[:NAME_LENGTH], int(least) if least else None
        job = Job(kind, selection, name, base, words, self._device, self._analysis)
        # Nothing is tuned that has not been seen.
        unseen = kind == "tune" and selection != self._previewed
        self.job = replace(job, kind="preview") if unseen else job
        self._cancelling, self._curve.data = False, []
        self._skipped = []
        self._enter(running=True)
        self._say("Starting…")
        self.worker.start(self.job, "opmine_tui.worker.corpora")

    def _enter(self, running: bool) -> None:
        if running and self.focused and self.focused.id in _FIELDS:
            self._field = self.focused.id
        self.query_one("#fields").disabled = running
        self.query_one(".dialog").border_subtitle = "Esc cancel" if running else _KEYS
        if not running:
            self.job = None
            self.remove_class("tuning")
            self.query_one(f"#{self._field}").focus()

    @on(JobReplied)
    def _receive(self, message: JobReplied) -> None:
        if not (job := self.job):
            return
        match message.reply:
            case Progress(loss=loss) as progress if not self._cancelling:
                if loss is not None:
                    self.add_class("tuning")
                    self._curve.data = losses = [*(self._curve.data or ()), loss]
                    scale = f"from {min(losses):.1f} to {max(losses):.1f}"
                    self._curve.border_title = f"Loss, {scale}; it rises as each replicate begins"
                self._say(self._meter.read(progress))
            case SkipNotice(text):
                self._skipped.append(text)
            case Notice(text):
                self.notify(_for_the_screen(text), timeout=8, markup=False)
            case Done(error=str() as error):
                self._enter(running=False)
                self._say(" ".join([error, *self._skipped[:3]]), BAD)
            case Done() as done:
                self._enter(running=False)
                self._show(job, done)
            case Died(reason):
                self._enter(running=False)
                kept = " The checkpoint is kept: F6 resumes." * (job.kind == "tune")
                self._say(("Cancelled." if self._cancelling else f"It stopped ({reason}).") + kept)

    def _show(self, job: Job, done: Done) -> None:
        self.query_one(ContentSwitcher).current = "result"
        lines = [*self._skipped, "", *done.lines] if self._skipped else done.lines
        self._result.show(Entry.of_line(_for_the_screen(line)) for line in lines)
        self._result.scroll_home(animate=False)
        if job.kind == "preview":
            self._previewed = job.selection
            suggester = SuggestFromList(map(printable, done.columns), case_sensitive=False)
            self.query_one("#group-column", Input).suggester = suggester
            self.query_one("#author-column", Input).suggester = suggester
            try:
                if not done.tunable:
                    raise UserError("There is too little to tune. F7 compares groups of any size.")
                name = free_name(job.name, bool(job.selection.grouped_by))
                self._say(f'If this is right, F6 tunes it as "{name}".', "bold")
            except UserError as error:
                self._say(str(error), BAD)
        elif job.kind == "tune":
            self.made = done.made
            self._say("Done. Esc goes back, and the next question is put to them.", "bold")
        else:
            self._previewed, self._report = None, done.report
            self._result.focus()
            self._say("These are of the real texts: no model was tuned. Ctrl+S saves a report.")

    def action_save(self) -> None:
        def save(typed: str) -> None:
            path = Path(typed.strip()).expanduser().absolute()
            export.check(path, False, [], [".md"])
            export.write(path, self._report, False)
            self._say(f"Written: {path}")

        if self._report:
            self.app.push_screen(
                Prompt("Save", "The last comparison, in Markdown.", "groups.md", "write", save)
            )

    def action_leave(self) -> None:
        if self.job:
            self._cancelling = True
            self._say("Cancelling…")
            self.worker.send(Cancel(0))
        else:
            self.dismiss(self.made)
