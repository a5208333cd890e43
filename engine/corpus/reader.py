"""Reading files and folders of any format into groups of documents."""

import hashlib
import io
import os
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import IO, TextIO

from engine.core import text_files
from engine.core.card import SourceFile
from engine.core.errors import Option, Remedy, UserError, did_you_mean
from engine.core.progress import Notice, Notify, Progress, ignore
from engine.core.text_files import UnreadableError
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Corpus
from engine.corpus.formats import delimited, objects, prose
from engine.corpus.formats.columns import NoColumnError, key
from engine.corpus.formats.conditions import FILTERED, check_values
from engine.corpus.groups import Reading
from engine.corpus.selection import File, Record, Selection, group_key

_PROSE = (".txt", ".text", *prose.MARKDOWN)
_DELIMITED, _JSON = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson", ".json")
# These name modules of `formats`, which are imported only when needed: their libraries are slow
# to load. A table's module has a function `records`, and a document's has a function `text`.
_BINARY_TABLES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbooks"),
    ".parquet": "parquet",
}
_DOCUMENTS = {
    ".docx": "word",
    ".pdf": "pdf",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "web"),
    **dict.fromkeys((".vtt", ".srt"), "captions"),
}
READABLE = (*_PROSE, *_DELIMITED, *_JSON, *_BINARY_TABLES, *_DOCUMENTS)
_UNREADABLE = (".xml", ".rtf", ".doc", ".odt", ".pages", ".pptx", ".sav", ".dta", ".zip", ".tar")
_FORMATS = "text, Markdown, docx, PDF, HTML, VTT, SRT, CSV, TSV, Excel, JSON or Parquet"
_SHORT_FILE = 300  # Bytes. Two such files may hold the same words, and be two people's.
_REPORT_EVERY, _LONG_READ = 2_000, 5_000_000  # Rows; bytes.
_NAMED_FILES = 100  # The most that are named for one reason.


class SkipNotice(Notice):
    """This notice names files, or parts of one, that were not read."""


class _Skipped:
    """This lists the files that gave no text. Their names go to the user, but into no report."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._names: dict[str, list[str]] = {}
        self.details: list[str] = []

    def add(self, name: str, reason: str, counted: bool = True) -> None:
        self._names.setdefault(reason, []).append(_plain(name))
        if counted:
            self._reading.dropped[reason] += 1

    def tell(self, notify: Notify) -> None:
        for reason, names in self._names.items():
            shown = ", ".join(names[:_NAMED_FILES])
            if len(names) > _NAMED_FILES:
                shown += f" and {len(names) - _NAMED_FILES:,} more"
            notify(SkipNotice(f"Skipped ({reason}): {shown}."))
        for detail in self.details[:_NAMED_FILES]:
            notify(SkipNotice(_plain(detail)))


def read_corpus(selection: Selection, rules: Cleaning, notify: Notify = ignore) -> Corpus:
    """Read files that hold one corpus: all of their text, or the one group that is chosen."""
    reading = read(selection, rules, notify)
    report_notes(reading, notify)
    groups = reading.groups
    if len(groups) > 1:
        raise UserError(
            f"These files hold {len(groups)} groups.", Remedy("Name one with {}.", Option("group"))
        )
    return groups[0].corpus()


def report_notes(reading: Reading, notify: Notify) -> None:
    """Say how the files were read, for work that shows no preview."""
    for note in reading.notes:
        notify(note)


def read(selection: Selection, rules: Cleaning, notify: Notify = ignore) -> Reading:
    """Read files into groups of clean documents, and name each skipped file in a notice."""
    if selection.groups and not selection.group_columns:
        raise UserError(
            "Groups were chosen, but no column of groups was named.",
            Remedy("{} needs {}.", Option("group"), Option("group_column")),
        )
    reading = Reading(selection, rules)
    skipped = _Skipped(reading)
    notify(Progress("Reading the files"))
    measured = _measured(selection, reading, skipped)
    done, total = 0, sum(size for *_, size in measured)
    faults = []
    for file, source, size in measured:

        def tell(at: int, done: int = done, size: int = size) -> None:
            progress = Progress("Reading the files", done + min(at, size), total, "bytes")
            notify(progress if total > _LONG_READ else Progress(progress.task))

        has_text = False
        try:
            for record in _records(file, rules, tell):
                has_text = has_text or any(record.paragraphs)
                reading.add(record, source, file.twin)
        except (NoColumnError, UnreadableError) as fault:
            if has_text or not _may_skip(file, fault):
                raise
            faults.append(fault)
            if isinstance(fault, NoColumnError):
                skipped.add(file.name, "file without the column")
            else:
                skipped.add(file.name, "unreadable file")
                skipped.details.append(str(fault))
        else:
            if not has_text:
                skipped.add(file.name, "file with no text", counted=False)
            reading.notes |= dict.fromkeys(file.notes)
            reading.columns |= dict.fromkeys(file.columns)
            skipped.details += file.skipped
        done += size
    reading.finish()
    if len(measured) > 1 or reading.groups:
        skipped.tell(notify)
    if faults and not reading.groups and not reading.others:
        raise faults[0]
    check_values([file for file, *_ in measured], notify)
    _check(reading)
    return reading


def _may_skip(file: File, fault: UserError) -> bool:
    """A folder's README or scan is no reason to refuse the rest, but a table in doubt is."""
    if file.path in file.selection.paths or file.data is not None:
        return False
    kind = text_files.suffix(file.path)
    if kind in (*_PROSE, *_DOCUMENTS, ".json"):
        return True
    return kind in _BINARY_TABLES and isinstance(fault, UnreadableError)


def _check(reading: Reading) -> None:
    found = {group_key(group.spelling) for group in reading.groups}
    for wanted in reading.selection.groups:
        if group_key(wanted) not in found:
            labels = [*(group.label for group in reading.groups), *reading.others.values()]
            raise UserError(
                f'No text is in a group "{wanted}".{did_you_mean(wanted, map(str.lower, labels))} '
                f"The groups are {', '.join(labels[:30])}."
            )
    if not found and reading.dropped[FILTERED]:
        filters = " and ".join(reading.selection.filters)
        raise UserError(f"No row with a text has {filters}. Ask for less.")
    if not found:
        names = ", ".join(map(str, reading.selection.paths[:3])) or "the table"
        raise UserError(f"There is no text in {names}: it is empty, or holds no words. Check it.")


def _measured(
    selection: Selection, reading: Reading, skipped: _Skipped
) -> list[tuple[File, SourceFile, int]]:
    """List each file once, with its hash and size. Too much text is refused before parsing."""
    measured: list[tuple[File, SourceFile, int]] = []
    firsts: dict[object, File] = {}
    room = text_files.MAX_BYTES
    for file in _listed(selection, reading, skipped):
        if file.data is None:
            digest, size = text_files.measure(file.path, room)
        else:
            digest, size = hashlib.sha256(file.data).hexdigest(), len(file.data)
        room -= size
        group = tuple(file.implied().get(key(name)) for name in selection.group_columns)
        same = (digest if size > _SHORT_FILE else file.path.resolve(), group)
        first = firsts.setdefault(same, file)
        if first is not file and not _are_in_one_series(first, file):
            skipped.add(file.name, "repeated file")
            continue
        if first is not file:
            first.twin = file.twin = digest
            reading.notes[Notice("Numbered files that are identical count as one author.")] = None
        measured.append((file, SourceFile(name=_plain(file.name), sha256=digest), size))
    return measured


def _are_in_one_series(first: File, second: File) -> bool:
    """Documents such as P2.docx and P3.docx were saved as two, and neither is a stray copy."""
    patterns = {re.sub(r"\d+", "0", file.name) for file in (first, second)}
    is_document = text_files.suffix(first.path) in (*_PROSE, *_DOCUMENTS)
    return is_document and first.name != second.name and len(patterns) == 1


def _plain(name: str) -> str:
    return name.encode(errors="replace").decode()


def _listed(selection: Selection, reading: Reading, skipped: _Skipped) -> Iterator[File]:
    for path in selection.paths:
        if not path.is_dir():
            if text_files.suffix(path) in _UNREADABLE:
                raise UserError(f"{path} is in a format that is not read. Save it as {_FORMATS}.")
            yield File(path, path.name, selection)
            continue
        names = sorted(_visible(path))
        if not any(text_files.suffix(Path(name)) in READABLE for name in names):
            raise UserError(f"{path} holds no file of {_FORMATS}. Name a folder that does.")
        for name in names:
            if text_files.suffix(Path(name)) not in READABLE:
                skipped.add(name, "file of another format")
                continue
            if "/" in name:
                reading.columns["folder"] = None
            yield File(path / name, name, selection)
    for number, data in enumerate(selection.tables, 1):
        name = f"table {number}"
        yield File(Path(name), name, selection, data=data)


def _visible(root: Path) -> Iterator[str]:
    """List a folder's files, except hidden ones and those with which Excel locks a workbook."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found = (Path(folder, name) for name in names if not name.startswith((".", "~$")))
        yield from (path.relative_to(root).as_posix() for path in found if path.is_file())


def _records(file: File, rules: Cleaning, tell: Callable[[int], None]) -> Iterator[Record]:
    tell(0)
    if file.data is not None:
        yield from objects.records(io.TextIOWrapper(io.BytesIO(file.data), "utf-8"), file)
        return
    kind = text_files.suffix(file.path)
    with text_files.open_bytes(file.path) as stream:
        if kind in _BINARY_TABLES:
            module = import_module(f"engine.corpus.formats.{_BINARY_TABLES[kind]}")
            yield from module.records(stream, file)
        elif kind in _DOCUMENTS:
            module = import_module(f"engine.corpus.formats.{_DOCUMENTS[kind]}")
            yield from _prose_records(io.StringIO(module.text(stream, file)), file, rules)
        else:
            yield from _text_records(stream, file, rules, tell)


def _text_records(
    stream: IO[bytes], file: File, rules: Cleaning, tell: Callable[[int], None]
) -> Iterator[Record]:
    kind = text_files.suffix(file.path)
    with text_files.as_text(stream, file.path) as text:
        if not text.encoding.lower().startswith("utf"):
            file.notes.append(Notice(f"The text is not UTF-8, and is read as {text.encoding}."))
        if kind in _JSON:
            found = objects.records(text, file)
        elif kind in _DELIMITED or delimited.is_table(text, file):
            found = delimited.records(text, file)
        else:
            found = _prose_records(text, file, rules)
        for number, record in enumerate(found):
            yield record
            if not record.cells or number % _REPORT_EVERY == 0:
                tell(stream.tell())


def _prose_records(text: TextIO, file: File, rules: Cleaning) -> Iterator[Record]:
    if wanted := file.selection.text_columns:
        raise NoColumnError(
            f'{file.path} has no column "{wanted[0]}".',
            Remedy("Leave out {}.", Option("text_column")),
        )
    if file.selection.date_column or file.selection.filters or file.selection.bands:
        raise NoColumnError(f"{file.path} is not a table. Dates, filters and bands need one.")
    return prose.records(text, file, rules)
