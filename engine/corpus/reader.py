"""Reading files and folders of any format into groups of documents."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from engine.corpus import delimited, files, jsonlines, prose
from engine.corpus.cleaning import Cleaning
from engine.corpus.columns import NoColumnError, key
from engine.corpus.document import Corpus, Source
from engine.corpus.reading import Reading, group_key
from engine.corpus.records import File, Record, Selection
from engine.errors import UserError, did_you_mean
from engine.progress import Progress, Report, ignore

_PROSE = (".txt", ".text", *prose.MARKDOWN)
_DELIMITED, _JSON_LINES = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
READABLE = (*_PROSE, *_DELIMITED, *_JSON_LINES, *_WORKBOOKS)
_UNREADABLE = (".xml", ".html", ".htm", ".rtf", ".pdf", ".doc", ".docx", ".xls", ".zip", ".tar")
_FORMATS = "text, Markdown, CSV, TSV, xlsx or JSON Lines"
_SHORT_FILE = 300  # Bytes. Two such files may hold the same words, and be two people's.
_REPORT_EVERY, _LONG_READ = 2_000, 5_000_000  # Rows; bytes.


def read_corpus(selection: Selection, rules: Cleaning, report: Report = ignore) -> Corpus:
    """The only group, or without a group column, everything."""
    groups = read(selection, rules, report).groups
    if len(groups) > 1:
        raise UserError(f"These files hold {len(groups)} groups. Name one with --group.")
    return groups[0].corpus()


def read(selection: Selection, rules: Cleaning, report: Report = ignore) -> Reading:
    if selection.groups and not selection.group_columns:
        raise UserError("--group needs --group-column, to say where the groups are named.")
    reading = Reading(selection, rules)
    report(Progress("Reading the files"))
    measured = _measured(selection, reading)
    done, total = 0, sum(size for *_, size in measured)
    faults = []
    for file, source, size in measured:

        def tell(at: int, done: int = done, size: int = size) -> None:
            progress = Progress("Reading the files", done + min(at, size), total, "bytes")
            report(progress if total > _LONG_READ else Progress(progress.task))

        try:
            for record in _records(file, rules, tell):
                reading.add(record, source)
        except NoColumnError as fault:
            # A folder's README is no reason to refuse the tables beside it.
            if file.path in selection.paths or files.suffix(file.path) not in _PROSE:
                raise
            reading.dropped["file without the column"] += 1
            faults.append(fault)
        reading.notes |= dict.fromkeys(file.notes)
        reading.columns |= dict.fromkeys(file.columns)
        done += size
    reading.finish()
    if faults and not reading.groups and not reading.others:
        raise faults[0]
    _check(reading)
    return reading


def _check(reading: Reading) -> None:
    found = {group_key(group.spelling) for group in reading.groups}
    for wanted in reading.selection.groups:
        if group_key(wanted) not in found:
            labels = [*(group.label for group in reading.groups), *reading.others.values()]
            raise UserError(
                f'No text is in a group "{wanted}".{did_you_mean(wanted, map(str.lower, labels))} '
                f"The groups are {', '.join(labels[:30])}."
            )
    if not found:
        names = ", ".join(map(str, reading.selection.paths[:3]))
        raise UserError(f"There is no text in {names}: it is empty, or holds no words. Check it.")


def _measured(selection: Selection, reading: Reading) -> list[tuple[File, Source, int]]:
    """Each file once. Too much text is refused here, before any of it is parsed."""
    measured: dict[object, tuple[File, Source, int]] = {}
    room = files.MAX_BYTES
    for file in _listed(selection, reading):
        digest, size = files.measure(file.path, room)
        room -= size
        group = tuple(file.implied().get(key(name)) for name in selection.group_columns)
        same = (digest if size > _SHORT_FILE else file.path.resolve(), group)
        if same in measured:
            reading.dropped["repeated file"] += 1
        else:
            measured[same] = (file, Source(name=_plain(file.name), sha256=digest), size)
    return list(measured.values())


def _plain(name: str) -> str:
    return name.encode(errors="replace").decode()


def _listed(selection: Selection, reading: Reading) -> Iterator[File]:
    for path in selection.paths:
        if not path.is_dir():
            if files.suffix(path) in _UNREADABLE:
                raise UserError(f"{path} is in a format that is not read. Save it as {_FORMATS}.")
            yield File(path, path.name, selection)
            continue
        names = sorted(_visible(path))
        readable = [name for name in names if files.suffix(Path(name)) in READABLE]
        if not readable:
            raise UserError(f"{path} holds no file of {_FORMATS}. Name a folder that does.")
        if others := len(names) - len(readable):
            reading.dropped["file of another format"] += others
        reading.columns |= {"folder": None} if any("/" in name for name in readable) else {}
        yield from (File(path / name, name, selection) for name in readable)


def _visible(root: Path) -> Iterator[str]:
    """Without hidden files, and those with which Excel locks a workbook."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found = (Path(folder, name) for name in names if not name.startswith((".", "~$")))
        yield from (path.relative_to(root).as_posix() for path in found if path.is_file())


def _records(file: File, rules: Cleaning, tell: Callable[[int], None]) -> Iterator[Record]:
    kind = files.suffix(file.path)
    tell(0)
    with files.open_bytes(file.path) as stream:
        if kind in _WORKBOOKS:
            from engine.corpus import workbooks

            yield from workbooks.records(stream, file)
            return
        with files.as_text(stream, file.path) as text:
            if text.encoding == "cp1252":
                file.notes.append("The text is not UTF-8, and is read as Windows-1252.")
            if kind in (*_JSON_LINES, ".json"):
                found = jsonlines.records(text, file)
            elif kind in _DELIMITED or delimited.is_table(text, file):
                found = delimited.records(text, file)
            elif wanted := file.selection.text_columns:
                raise NoColumnError(
                    f'{file.path} has no column "{wanted[0]}". Leave out --text-column.'
                )
            else:
                found = prose.records(text, file, rules)
            for number, record in enumerate(found):
                yield record
                if not record.cells or number % _REPORT_EVERY == 0:
                    tell(stream.tell())
