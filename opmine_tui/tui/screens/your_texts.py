"""The form for a user's own files: preview them, and then load, tune or compare them."""

from collections.abc import Coroutine, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from rich.text import Text, TextType
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import ContentSwitcher, DirectoryTree, Input, Label, Sparkline, Static

from engine import requests
from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.progress import Notice, Progress
from engine.core.text import printable
from engine.core.text_files import suffix
from engine.corpus.reader import READABLE, SkipNotice
from engine.corpus.selection import Selection
from engine.populations.registry import NAME_LENGTH
from engine.report.terminal import card_lines
from engine.workflows.tuning.job import free_name
from engine.workflows.tuning.plan import OPINION_WORDS, slug
from opmine_tui.meter import Meter
from opmine_tui.tui.colours import BAD
from opmine_tui.tui.request_queue import OPEN_SESSION
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.wording import for_screen
from opmine_tui.worker import Update
from opmine_tui.worker.client import JobCancelled, Worker, WorkerDied

# Each field's label, and what leaving it blank means.
_FIELDS = {
    "path": ("File or folder", "type its path, or pick it below"),
    "text-column": ("Text column", "the obvious ones; or some, with ; between them"),
    "group-column": ("Group column", "none: one population; or two to cross, with ; between them"),
    "author-column": ("Author column", "the obvious one, if any; or none"),
    "date-column": ("Date column", "none; or one, to see change over time"),
    "where": ("Filters", "none; or such as region=North; rating>=4"),
    "group": ("Groups", "all; or some, with ; between them"),
    "sheet": ("Sheet", "all that hold the table"),
    "name": ("Name", "the file's"),
    "band": ("Bands", "none; or groups of numbers, such as rating=1-2,3,4-5"),
    "date-order": ("Date order", "as the dates show; or dmy or mdy"),
    "min-words": ("Least words", f"{OPINION_WORDS:,} for a group to be tuned"),
    "base": ("Base model", "the default; it is for tuning"),
}
_KEYS = "Enter preview · F5 load · F6 tune · F7 compare · Ctrl+O browse · Esc close"
_SKIPPED_NAMED = 3

# The form closes with the populations that it has made, or with a comparison for the open session.
Outcome = list[Population] | requests.CompareTexts


class FileTree(DirectoryTree):
    """This is a tree of the folders and the files that a corpus can be read from."""

    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        visible = (path for path in paths if not path.name.startswith((".", "~$", "__")))
        return [path for path in visible if suffix(path) in READABLE or self._safe_is_dir(path)]

    def process_label(self, label: TextType) -> Text:
        return Text(printable(str(label)))


class YourTextsScreen(ModalScreen[Outcome]):
    """The form has a worker to itself, so that a turn can go on behind it."""

    AUTO_FOCUS = "#path"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave"),
        Binding("f5", "load"),
        Binding("f6", "tune"),
        Binding("f7", "compare"),
        Binding("ctrl+o", "browse"),
    ]

    def __init__(self, worker: Worker, typed: dict[str, str], asked: Sequence[Population]) -> None:
        """The fields are filled from `typed`, and kept in it. `asked` are the present columns."""
        super().__init__()
        self.worker, self._typed = worker, typed
        self.is_working = self._is_cancelling = False
        loaded = (p.card.family or p.name for p in asked if not p.has_voice)
        self._loaded = next(loaded, "")  # F6 tunes it, if no file and no other name is given.
        self._made: list[Population] = []
        self._previewed: Selection | None = None
        self._field = "path"  # The field that last had the keys.
        self._skipped: list[str] = []  # What the running job has not read.
        self._meter = Meter()
        self._curve, self._status = Sparkline([], summary_function=fmean), Static(id="status")
        self._tree, self._result = FileTree(Path.cwd(), id="tree"), Entries(id="result")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Your own texts", _KEYS
            with VerticalScroll(id="fields", can_focus=False):
                for name, (label, blank) in _FIELDS.items():
                    with Horizontal(classes="field"):
                        yield Label(label)
                        yield Input(self._typed.get(name, ""), blank, id=name, compact=True)
            yield ContentSwitcher(self._tree, self._result, initial="tree")
            yield from (self._curve, self._status)

    def on_mount(self) -> None:
        if self._typed.get("path"):
            self._say("Enter previews it. Then F5 loads it, with no tuning.", "dim")
        elif name := self._typed.get("name") or self._loaded:
            self._say(f'F6 tunes "{name}", with no files named. Or name other files to load.')
        else:
            self._say("Name your files, and F5 loads them as columns, with no tuning.", "dim")

    def on_unmount(self) -> None:
        self.worker.stop()

    # What the fields say.

    def _value(self, name: str) -> str:
        return self.query_one(f"#{name}", Input).value.strip()

    def _values(self, name: str) -> tuple[str, ...]:
        """Return the values of a field that takes several, with semicolons between them."""
        return tuple(filter(None, map(str.strip, self._value(name).split(";"))))

    def _path(self) -> Path:
        return Path(self._value("path").strip("'\"")).expanduser()  # A dropped file is quoted.

    def _selection(self) -> Selection:
        if not self._value("path"):
            raise UserError("Name a file or a folder first.")
        return Selection(
            (self._path(),),
            self._values("text-column"),
            self._values("group-column"),
            self._values("group"),
            self._value("sheet") or None,
            self._value("author-column") or None,
            date_column=self._value("date-column") or None,
            date_order=self._value("date-order") or None,
            filters=self._values("where"),
            bands=self._values("band"),
        )

    def _population_name(self) -> str:
        name = self._value("name") or slug(self._path().absolute().name.partition(".")[0])
        return name[:NAME_LENGTH]

    def _recipe(self) -> requests.RecipeOptions:
        return requests.RecipeOptions(values={"base": self._value("base") or None})

    def _min_words(self) -> int | None:
        least = self._value("min-words").replace(",", "")
        if least and not (least.isdecimal() and len(least) < 10):
            raise UserError('"Least words" is a number, from 2,000.')
        return int(least) if least else None

    # What the keys do.

    def action_browse(self) -> None:
        if not self.is_working:
            self._tree.path = self._path().absolute() if self._path().is_dir() else self._tree.path
            self.query_one(ContentSwitcher).current = "tree"
            self._tree.focus()

    @on(DirectoryTree.DirectorySelected)
    @on(DirectoryTree.FileSelected)
    def _pick(self, event: DirectoryTree.FileSelected | DirectoryTree.DirectorySelected) -> None:
        self.query_one("#path", Input).value = str(event.path)
        if isinstance(event, DirectoryTree.FileSelected):
            self.action_preview()
        else:
            self._say("Pick a file, or press F5 to preview the whole folder.", "dim")

    @on(Input.Submitted)
    def action_preview(self) -> None:
        self._start(self._preview())

    def action_load(self) -> None:
        self._start(self._load())

    def action_tune(self) -> None:
        self._start(self._tune())

    def action_compare(self) -> None:
        self._start(self._compare())

    def action_leave(self) -> None:
        """Cancel the job that is running. If there is none, or it will not stop, close."""
        if self.is_working and not self._is_cancelling:
            self._is_cancelling = True
            self._say("Cancelling…")
            self.worker.cancel()
        else:
            self._close(self._made)

    def _close(self, outcome: Outcome) -> None:
        """Close the form. What is typed is kept for the next time, unless it has been used up."""
        self._typed.clear()
        if not (outcome and isinstance(outcome, list)):
            self._typed.update({name: self._value(name) for name in _FIELDS})
        self.dismiss(outcome)

    # The jobs. Nothing is loaded or tuned that has not been seen in a preview.

    async def _preview(self) -> None:
        selection = self._selection()
        request = requests.PreviewCorpus(selection, self._recipe(), self._min_words())
        preview = await self.worker.run(request, self._listen)
        self._show(preview.lines(for_screen))
        self._previewed = selection
        suggester = SuggestFromList(map(printable, preview.columns), case_sensitive=False)
        for field in ("#group-column", "#author-column", "#date-column"):
            self.query_one(field, Input).suggester = suggester
        name = free_name(self._population_name(), bool(selection.grouped_by))
        can_be_tuned = preview.record["tuning_seconds"] > 0
        tuning = "F6 tunes it too." if can_be_tuned else "It is too little to tune."
        self._say(f'If this is right, F5 loads it as "{name}". {tuning}', "bold")

    async def _load(self) -> None:
        if (selection := self._selection()) != self._previewed:
            return await self._preview()
        request = requests.Load(self._population_name(), selection, self._recipe())
        self._close(await self.worker.run(request, self._listen))

    async def _tune(self) -> None:
        name, selection = self._value("name") or self._loaded, None
        if self._value("path") or not name:
            name, selection = self._population_name(), self._selection()
            if selection != self._previewed:
                return await self._preview()
        request = requests.Tune(name, selection, self._recipe(), min_words=self._min_words())
        try:
            self._made = await self.worker.run(request, self._listen)
        except (JobCancelled, WorkerDied) as error:
            raise UserError(f"{error.text} The checkpoint is kept: F6 resumes.") from error
        self._show(line for made in self._made for line in (*card_lines(made), ""))
        self._say("Done. Esc goes back, and the next question is put to them.", "bold")

    async def _compare(self) -> None:
        if not (selection := self._selection()).grouped_by:
            raise UserError("Name the group column whose groups are to be compared.")
        if selection != self._previewed:  # A mistake is found while the form is still open.
            await self.worker.run(requests.PreviewCorpus(selection, self._recipe()), self._listen)
        self._close(requests.CompareTexts(OPEN_SESSION, selection, recipe=self._recipe()))

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await job
            except UserError as error:
                self._say(" ".join([for_screen(error), *self._skipped[:_SKIPPED_NAMED]]), BAD)
            if self.is_attached:
                self._set_working(False)

        if self.is_working:
            job.close()
            return
        self._is_cancelling, self._skipped, self._curve.data = False, [], []
        self._set_working(True)
        self._say("Starting…")
        self.run_worker(guarded())

    def _set_working(self, is_working: bool) -> None:
        if is_working and self.focused and self.focused.id in _FIELDS:
            self._field = self.focused.id
        self.is_working = self.query_one("#fields").disabled = is_working
        self.query_one(".dialog").border_subtitle = "Esc cancel" if is_working else _KEYS
        if not is_working:
            self.remove_class("tuning")
            self.query_one(f"#{self._field}").focus()

    def _listen(self, update: Update) -> None:
        if isinstance(update, SkipNotice):
            self._skipped.append(for_screen(update))
        elif isinstance(update, Notice):
            self.notify(printable(for_screen(update)), timeout=8, markup=False)
        elif isinstance(update, Progress) and not self._is_cancelling:
            if update.loss is not None:
                self.add_class("tuning")
                self._curve.data = losses = [*(self._curve.data or ()), update.loss]
                scale = f"from {min(losses):.1f} to {max(losses):.1f}"
                self._curve.border_title = f"Loss, {scale}; it rises as each replicate begins"
            self._say(self._meter.read(update))

    def _say(self, text: str, style: str = "") -> None:
        self._status.update(Text(printable(text), style))

    def _show(self, lines: Iterable[str]) -> None:
        self.query_one(ContentSwitcher).current = "result"
        skipped = [*self._skipped, ""] if self._skipped else []
        self._result.show(map(Entry.of_line, [*skipped, *lines]))
        self._result.scroll_home(animate=False)
