"""A table's layout, which says where its texts, groups and authors are, and reading rows by it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from engine.core.errors import Option, Remedy, UserError
from engine.core.progress import Notice
from engine.corpus.cleaning import cell_paragraphs
from engine.corpus.formats import columns, guesses, respondents, transcripts
from engine.corpus.formats.columns import LISTED, Header, NoColumnError, Row, key, listing, missing
from engine.corpus.formats.conditions import FILTERED, Bands, Filter, filters_of
from engine.corpus.formats.guesses import Column
from engine.corpus.formats.respondents import Exclusion, Roles
from engine.corpus.formats.values import DateReader
from engine.corpus.selection import NO_AUTHOR, File, Record, crossed

HEAD_ROWS = 1_000  # The layout is worked out from these.
_IDENTIFYING_ROWS = 200
_QUESTION = "question"
_CITED_HEADING = 50  # Characters.

Value = int | str  # The place of the column that holds it, or the value itself for every row.


@dataclass(frozen=True)
class Text:
    """This is a column of texts, with what its answers are grouped by."""

    at: int
    question: str
    groups: list[Value | Bands]
    holds_interviews: bool  # Whether a cell is a whole transcript, with an interviewer's turns.

    @cached_property
    def heading(self) -> str:
        """Give its question, cut short enough for a citation."""
        if len(self.question) <= _CITED_HEADING:
            return self.question
        return f"{self.question[:_CITED_HEADING].rstrip()}…"

    def label(self, cells: list[str], place: str) -> str:
        labels = [
            group(cells, place) if isinstance(group, Bands) else _value(group, cells)
            for group in self.groups
        ]
        return labels[0] if len(labels) == 1 else crossed(labels)


def _value(value: Value, cells: list[str]) -> str:
    return value if isinstance(value, str) else cells[value]


@dataclass
class Layout:
    """A layout says which of a table's columns hold its texts, its groups and its authors."""

    names: list[str]
    texts: list[Text]
    author: Value
    identified: bool  # Whether a column, such as an id or a date, tells the rows apart.
    by_name: bool  # Whether the texts were known by their columns' names.
    groupable: list[str]  # The columns whose values recur.
    notes: list[Notice]
    exclusions: list[Exclusion]
    roles: Roles | None  # It is set where the authors are given as roles, such as "Participant".
    aliases: list[int]  # The other columns that name people.
    filters: list[Filter]
    dates: tuple[int, DateReader] | None  # The place of the column of dates, and what reads it.
    header_rows: list[list[str]] = field(default_factory=list)

    def announce(self, file: File) -> None:
        file.columns += self.groupable
        file.notes += self.notes

    def records(
        self, rows: Iterable[Row], name: str, place_of: Callable[[int], str] = "row {}".format
    ) -> Iterator[Record]:
        """Give a record for each answer. `place_of` words a row's number for its citation."""
        width, several = len(self.names), len(self.texts) > 1
        header_rows = [_padded(cells, width) for cells in self.header_rows]
        for number, cells in rows:
            if len(cells) != width:
                cells = _padded(cells, width)
            if cells in header_rows:
                continue  # Exports that were joined end to end repeat their header.
            row_id, place = f"{name}#{number}", place_of(number)
            author = _value(self.author, cells)
            if self.roles:
                author = self.roles.person(author, name, cells)
            aliases = tuple(cells[at] for at in self.aliases)
            if reason := self._left_out(cells, place):
                # It has no label, since a row that is filtered out may hold anything.
                yield Record(row_id, [], dropped={reason: 1}, aliases=(author, *aliases))
                continue
            date = ""
            if self.dates and any(cells[text.at] for text in self.texts):  # Not a row of totals.
                date = self.dates[1](cells[self.dates[0]], place)
            for text in self.texts:
                group = text.label(cells, place)
                cell, dropped = cells[text.at], None
                if text.holds_interviews:
                    cell, dropped = transcripts.without_interviewers(cell)
                paragraphs = cell_paragraphs(cell)
                id_, whole, who, where = row_id, tuple(cells), author, place
                if several:
                    # One person gave all of a row's answers, and none is a repeat of another.
                    id_, whole = f"{row_id}#{text.question}", (*cells, text.question)
                    who, where = author or row_id, f'{place}, column "{text.heading}"'
                facts = (whole, self.identified, who, dropped, where)
                yield Record(id_, paragraphs, group, *facts, date=date, aliases=aliases)

    def _left_out(self, cells: list[str], place: str) -> str | None:
        """Say why a row is left out, if it is."""
        if reason := respondents.excluded(cells, self.exclusions):
            return reason
        return None if all(passes(cells, place) for passes in self.filters) else FILTERED


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def find_layout(
    head: Sequence[Row], file: File, sheet: str | None = None
) -> tuple[Layout, list[Row]]:
    """Find the header among a table's first rows. Give its layout, and the rows below it."""
    header, body = columns.split(head, file)
    layout = lay_out(header, body, file, sheet)
    layout.header_rows = columns.repeated_rows(head, body, header)
    return layout, body


def lay_out(header: Header, rows: Sequence[Row], file: File, sheet: str | None = None) -> Layout:
    where = f'The sheet "{sheet}" of {file.path}' if sheet else str(file.path)
    if not rows:
        raise NoColumnError(f"{where} has no rows under its header. Name a file with texts.")
    columns = [
        Column(at, name, [cells[at] if at < len(cells) else "" for _, cells in rows])
        for at, name in enumerate(header.names)
    ]

    def locate(wanted: str, option: str, implied: dict[str, str]) -> Value:
        if (at := header.find(wanted, where)) is not None:
            return at
        if key(wanted) in implied:
            return implied[key(wanted)]
        raise missing(wanted, header.names, where, option)

    def column_named(wanted: str, option: str) -> Column:
        return columns[int(locate(wanted, option, {}))]

    selection, implied = file.selection, file.implied(sheet)
    banded = [
        Bands(column_named(name, "band"), listing)
        for name, listing in selection.bands_by_column.items()
    ]
    bands: dict[Value, Bands] = {band.at: band for band in banded}
    if selection.text_columns:
        chosen = list(dict.fromkeys(column_named(n, "text_column") for n in selection.text_columns))
    else:
        chosen = _guess_texts(header, columns, file, where)
    texts = []
    for column, question in zip(chosen, _questions(chosen), strict=True):
        known = implied | {_QUESTION: question}
        groups = [locate(name, "group_column", known) for name in selection.group_columns]
        holds_interviews = any(map(transcripts.is_interview, column.cells[:_IDENTIFYING_ROWS]))
        labels = [bands.get(group, group) for group in dict.fromkeys(groups)]
        texts.append(Text(column.at, question, labels, holds_interviews))
    notes = _notes_on_texts(header, columns, chosen, guessed=not selection.text_columns)
    grouping = [at for at in (*texts[0].groups, *bands) if isinstance(at, int)]
    taken = {*grouping, *(text.at for text in texts)}

    author: Value = ""
    is_anonymous = key(selection.author_column or "") == NO_AUTHOR
    people = [] if is_anonymous else guesses.people(header, columns, taken)
    if not selection.author_column:
        if guess := guesses.author(people):
            author = guess.at
            remedy = Remedy(
                "If that is wrong, set {} to another, or to {}.", Option("author_column"), NO_AUTHOR
            )
            notes.append(Notice(f'The author is the column "{guess.name}".', remedy))
        else:
            remedy = Remedy("If some wrote several, say who with {}.", Option("author_column"))
            notes.append(
                Notice("No author column was found, so each row counts as one person.", remedy)
            )
    elif not is_anonymous:
        author = locate(selection.author_column, "author_column", implied)
    for column in chosen:
        if column.at in grouping or column.at == author:
            option = Option("author_column" if column.at == author else "group_column")
            raise UserError(
                f'"{column.name}" is the text column.', Remedy("Name another with {}.", option)
            )

    groupable = [c.name for c in columns if c.name and c not in chosen and _recurs(c)]
    if len(texts) > 1:
        groupable.insert(0, _QUESTION)
    authors = columns[author] if isinstance(author, int) else None
    others = [column for column in columns if column not in chosen]
    if roles := respondents.find_roles(authors, others):
        notes.append(roles.note)
    dates = None
    if selection.date_column:
        dated = column_named(selection.date_column, "date_column")
        dates = (dated.at, DateReader(dated.name, dated.cells, selection.date_order))
    return Layout(
        names=header.names,
        texts=texts,
        author=author,
        identified=any(_identifies(column) for column in columns if column.at not in taken),
        by_name=bool(selection.text_columns) or any(column.has_text_name for column in chosen),
        groupable=groupable,
        notes=notes,
        exclusions=respondents.find_exclusions(header, others, authors, selection),
        roles=roles,
        aliases=list({column.at for column in people if column.at != author}),
        filters=filters_of(file, column_named),
        dates=dates,
    )


def _guess_texts(header: Header, columns: list[Column], file: File, where: str) -> list[Column]:
    chosen = guesses.texts(header, columns)
    if len(chosen) > 1:
        grouping = {header.find(name, where) for name in file.selection.group_columns}
        chosen = [column for column in chosen if column.at not in grouping]
    if not chosen:
        raise NoColumnError(
            f"{where} has no column that is plainly the text. Its columns are "
            f"{listing(header.names)}.",
            Remedy(
                "Name one or more with {}, or if those are not names, add a header row.",
                Option("text_column"),
            ),
        )
    return chosen


def _questions(chosen: list[Column]) -> list[str]:
    """Make a name for each column of texts. A form may ask "Why?" more than once."""
    names = [" ".join(column.name.split()) for column in chosen]
    return [
        name if name and names.count(name) == 1 else f"{name} (column {column.at + 1})".strip()
        for name, column in zip(names, chosen, strict=True)
    ]


def _notes_on_texts(
    header: Header, columns: list[Column], chosen: list[Column], guessed: bool
) -> list[Notice]:
    def described(some: list[Column]) -> str:
        names = []
        for column in some:
            wording = header.second_names[column.at] if header.second_names else ""
            names.append(column.name if wording in column.name else f"{column.name}: {wording}")
        return listing(" ".join(name.split()) for name in names)

    if len(chosen) == 1:
        notes = [Notice(f"The text is the column {described(chosen)}.")]
    else:
        notes = [
            Notice(f"The texts are the columns {described(chosen)}. Each answer is a document.")
        ]
    if guessed:
        others = [column for column in columns if column not in chosen]
        if unread := guesses.passed_over(header, others):
            remedy = Remedy("To read them, name them with {}.", Option("text_column"))
            notes.append(Notice(f"Not read: {described(unread)}.", remedy))
    return notes


def _recurs(column: Column) -> bool:
    """Say whether the rows could be grouped by it. In a very small table, any column will do."""
    filled = list(filter(None, column.cells))
    return len(set(filled)) < len(filled) or len(column.cells) <= LISTED


def _identifies(column: Column) -> bool:
    cells = column.cells[:_IDENTIFYING_ROWS]
    return len(set(cells) - {""}) > len(cells) / 2
