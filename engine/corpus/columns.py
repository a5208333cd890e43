"""Finding a table's header, its text column and its group column, and reading its rows by them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from engine.corpus.cleaning import cell_paragraphs
from engine.corpus.records import NO_AUTHOR, File, Record, crossed
from engine.errors import UserError, did_you_mean

Row = tuple[int, list[str]]  # Its number as the user's program shows it, and its cells.

HEAD_ROWS = 200
_TITLE_ROWS = 30
_TEXT_NAME = re.compile(
    r"(?:(?:full|customer|user|review|comment|response|speech|message)?(?:text|body|content)"
    r"|(?:customer|user)?(?:review|comment|feedback|response|answer|speech|opinion|sentence)"
    r"|message|transcript|verbatim)s?"
)
_NO_VALUE = re.compile(r"#?n/?a|null|nan|#(?:name\?|ref!|value!|div/0!)", re.I)
_PROSE_WORDS = 3  # The mean number of words in a column of text.
_LISTED = 30


class NoColumnError(UserError):
    """A table lacks a column, or it is not plain which is meant."""


def key(name: str) -> str:
    """What is left of a column's name when case, spacing and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def names_text(cells: Iterable[str], file: File) -> bool:
    """Whether a row holds the name of a column that was asked for, or a usual one for text."""
    wanted = set(map(key, (*file.selection.text_columns, *file.selection.group_columns)))
    keys = (key(cell) for cell in cells if len(cell) < 1_000)
    return any(found in wanted or _TEXT_NAME.fullmatch(found) for found in keys)


def header_at(head: Sequence[Row], file: File) -> int:
    """The place of the header among a table's first rows, none of which is empty."""
    filled = [sum(map(bool, cells)) for _, cells in head]
    usual = sorted(filled)[len(filled) // 2]
    top = range(min(len(head), _TITLE_ROWS))
    # A title is narrower than the table. A header may leave a column of row numbers unnamed.
    named = (
        at
        for at in top
        if filled[at] >= max(min(usual, 2), usual - 1) and names_text(head[at][1], file)
    )
    return next(named, next((at for at in top if filled[at] >= usual), 0))


@dataclass(frozen=True)
class Layout:
    names: list[str]
    text: int
    group: int | str  # A column's place, or the label of every row.
    identified: bool
    groupable: list[str]  # The columns whose values recur.
    by_name: bool  # Whether the text column was known by its name.

    def records(self, rows: Iterable[Row], place: str) -> Iterator[Record]:
        width, header = len(self.names), self.names[self.text]
        for number, cells in rows:
            cells += [""] * (width - len(cells))
            if cells[self.text] == header and cells[:width] == self.names:
                continue  # Exports that were joined end to end repeat their header.
            yield Record(
                f"{place}#{number}",
                [] if _NO_VALUE.fullmatch(cells[self.text]) else cell_paragraphs(cells[self.text]),
                self.group if isinstance(self.group, str) else cells[self.group],
                tuple(cells),
                self.identified,
            )


def lay_out(names: list[str], rows: Sequence[Row], file: File, sheet: str | None = None) -> Layout:
    where = f'The sheet "{sheet}" of {file.path}' if sheet else str(file.path)
    if not rows:
        raise NoColumnError(f"{where} has no rows under its header. Name a file with texts.")
    columns = [
        [cell for _, row in rows for cell in row[at : at + 1] if cell] for at in range(len(names))
    ]
    words = [fmean(len(cell.split()) for cell in cells or [""]) for cells in columns]
    wanted, by_name = next(iter(file.selection.text_columns), None), True
    if wanted:
        text = _place(wanted, names, where, "--text-column")
    else:
        # A rating headed "Review" or a "Response" number is no text.
        known = [
            at
            for at, name in enumerate(names)
            if _TEXT_NAME.fullmatch(key(name)) and (words[at] > 1 or max(words) <= 1)
        ]
        found = known or _prose_columns(names, columns, words)
        if len(found) != 1:
            raise NoColumnError(
                f"{where} has no single column that is plainly the text. {_listing(names)} Name "
                "one with --text-column, or if those are not names, add a header row."
            )
        text, by_name = found[0], bool(known)
    group: int | str = ""
    if wanted := file.selection.grouped_by:
        implied = file.implied(sheet).get(key(wanted))
        is_real = key(wanted) in map(key, names)
        group = (
            implied if implied and not is_real else _place(wanted, names, where, "--group-column")
        )
    if group == text:
        raise UserError(f'"{names[text]}" is the text column. Name another with --group-column.')
    others = [cells for at, cells in enumerate(columns) if at not in (text, group)]
    identified = any(len(set(cells)) > len(rows) / 2 for cells in others)
    groupable = [
        name
        for at, (name, cells) in enumerate(zip(names, columns, strict=True))
        if name and at != text and (len(set(cells)) < len(cells) or len(rows) <= _LISTED)
    ]
    return Layout(names, text, group, identified, groupable, by_name)


def document_label(file: File, tags: Mapping[str, str]) -> str:
    """The group of a document that is no row of a table.

    `tags` holds the columns that its format adds to `file` and `folder`, such as a speech's
    `affiliation`. A column that this document lacks is there with an empty value.
    """
    wanted = file.selection.group_columns
    return crossed([_tag(name, file, tags, "--group-column") for name in wanted])


def document_author(file: File, tags: Mapping[str, str], unasked: str = "") -> str:
    """The author of such a document. `unasked` is the answer if the user named no column."""
    wanted = file.selection.author_column
    if not wanted:
        return unasked
    if key(wanted) == NO_AUTHOR:
        return ""
    return _tag(wanted, file, tags, "--author-column")


def _tag(wanted: str, file: File, tags: Mapping[str, str], option: str) -> str:
    known = {**file.implied(), **tags}
    if key(wanted) not in known:
        raise missing(wanted, list(known), str(file.path), option)
    return known[key(wanted)]


def announce(layout: Layout, file: File) -> None:
    file.columns += layout.groupable
    file.notes.append(f'The text is the column "{layout.names[layout.text]}".')


def _prose_columns(names: list[str], columns: list[list[str]], words: list[float]) -> list[int]:
    """Those with texts far longer than the rest, if the row above them looks like a header."""
    if any(name.isdigit() or name in cells for name, cells in zip(names, columns, strict=True)):
        return []
    least = max(_PROSE_WORDS, max(words) / 3)
    found = [at for at, mean in enumerate(words) if mean >= least]
    is_name = (len(names[at].split()) <= 3 or names[at].endswith(("?", ":")) for at in found)
    return found if all(is_name) else []


def _place(wanted: str, names: list[str], where: str, option: str) -> int:
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if key(name) == key(wanted)]
    if len(found) > 1:
        raise UserError(f'{where} has {len(found)} columns called "{wanted}". Rename all but one.')
    if not found:
        raise missing(wanted, names, where, option)
    return found[0]


def missing(wanted: str, names: list[str], where: str, option: str) -> NoColumnError:
    nearest = did_you_mean(wanted, map(str.lower, names))
    return NoColumnError(
        f'{where} has no column "{wanted}".{nearest} {_listing(names)} Name one with {option}.'
    )


def _listing(names: list[str]) -> str:
    shown = [f'"{name[:60]}"' for name in Counter(filter(None, names))]
    more = f" and {len(shown) - _LISTED:,} more" * (len(shown) > _LISTED)
    return f"Its columns are {', '.join(shown[:_LISTED])}{more}."


def as_cell(value: object) -> str:
    """A value of a workbook or of JSON, as it would stand in a CSV file."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return "\n".join(map(as_cell, value))
    if isinstance(value, float):
        return "" if value != value else f"{value:.15g}"
    return "" if value is None else str(value)
