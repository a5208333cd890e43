"""Records gathered into groups of clean documents, with a count of what was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import PurePath

from engine.core.card import SourceFile
from engine.core.errors import UserError
from engine.core.progress import Notice
from engine.core.text import counted
from engine.corpus.authors import NAME_MARK, UNKNOWN, Authors, names_author
from engine.corpus.cleaning import Cleaning, mended, own_words, tidy
from engine.corpus.document import Corpus, Document, Spool, Spooled
from engine.corpus.formats.columns import key as column_key
from engine.corpus.language import foreign_language
from engine.corpus.masking import MASKED_KINDS, masked, masked_contacts, masked_labels
from engine.corpus.selection import BLANK, Record, Selection, group_key

MAX_DOCUMENTS, MAX_GROUPS = 10_000_000, 10_000
LONG_WORDS = 40  # Two people do not write the same text of this length.
_REMARK_WORDS = 10  # A shorter one they may, and give it the same rating too.
_SHORT_NAME = 20  # Characters. A longer column name is a question, and would not read as a title.


def _title(label: str, columns: Sequence[str]) -> str:
    """Put its column's name before each part of a label that is only a number or a date."""
    parts = label.split(" / ") if len(columns) > 1 else [label]
    if len(parts) != len(columns):
        return label
    titled = []
    for column, part in zip(columns, parts, strict=True):
        if any(map(str.isalpha, part)):
            titled.append(part)
        else:
            titled.append(f"{column if len(column) <= _SHORT_NAME else 'group'} {part}")
    return " / ".join(titled)


@dataclass
class Group:
    """A group holds the documents that share a label, with their counts."""

    documents: Spooled
    label: str = ""  # It is safe to show, and is set when reading ends.
    title: str = ""  # The label as a sentence gives it: "wave 2" where the label is only "2".
    words: int = 0
    spellings: Counter[str] = field(default_factory=Counter)
    sources: dict[SourceFile, None] = field(default_factory=dict)
    all_rows: bool = True
    words_by_author: Counter[int] = field(default_factory=Counter)  # Of the known authors.
    unsigned: int = 0  # Documents whose author is not known.
    foreign_documents: int = 0  # They are set aside, and are not among `documents`.
    foreign_words: Counter[str] = field(default_factory=Counter)  # By language.

    @property
    def spelling(self) -> str:
        """Give its label as it is most often written."""
        return " ".join(self.spellings.most_common(1)[0][0].split()) or BLANK

    @property
    def authors(self) -> int:
        """Count its authors, if any are known. Each unsigned document counts as one more."""
        return len(self.words_by_author) + self.unsigned if self.words_by_author else 0

    @property
    def is_mostly_foreign(self) -> bool:
        more_documents = self.foreign_documents > len(self.documents)
        return more_documents or self.foreign_words.total() > self.words

    def corpus(self) -> Corpus:
        # The texts of a single author can only be told apart by document.
        authors = self.authors if self.authors > 1 else 0
        return Corpus(self.documents, list(self.sources), self.all_rows, authors)


class _FileNames:
    """This names files for display. One that is called after its author gets a number."""

    def __init__(self) -> None:
        self._hidden: dict[str, str] = {}
        self._masked: dict[str, str] = {}

    def hide(self, name: str) -> None:
        number = len(self._hidden) + 1
        self._hidden.setdefault(name, f"{NAME_MARK} {number}{PurePath(name).suffix}")

    def shown(self, name: str) -> str:
        if name not in self._masked:
            self._masked[name] = masked_contacts(name, Counter())
        return self._hidden.get(name, self._masked[name])


class Reading:
    """A reading holds the groups that some files gave, and an account of what was left out."""

    def __init__(self, selection: Selection, rules: Cleaning) -> None:
        self.selection, self._rules = selection, rules
        self.dropped: Counter[str] = Counter()
        self.masked: Counter[str] = Counter()
        self.notes: dict[Notice, None] = {}  # On how the files were read, each said once.
        self.columns: dict[str, None] = {}
        self.others: dict[str, str] = {}  # The labels of groups that were not asked for.
        self.groups: list[Group] = []  # The largest first. Without a group column, there is one.
        self.refused: dict[str, str] = {}  # Why each group that is not in English is left out.
        self._groups: dict[str, Group] = {}
        self._wanted = set(map(group_key, selection.groups))
        self._authors = Authors()
        author_column = column_key(selection.author_column or "")
        self._by_author = author_column in map(column_key, selection.group_columns)
        self._author_is_file = author_column == "file"
        self._file_names = _FileNames()
        self._spool, self._seen, self._count = Spool(), set[int](), 0

    def add(self, record: Record, source: SourceFile, twin: str = "") -> None:
        """Records with the same `twin` are from identical files, and so by one author."""
        if twin:
            record = record._replace(author=twin)
        self._authors.hide(record.aliases)
        key = group_key(record.group)
        if self._wanted and key not in self._wanted and (record.paragraphs or not record.dropped):
            self.dropped["in another group"] += 1
            if len(self.others) < MAX_GROUPS:
                self.others.setdefault(key, record.group.strip() or BLANK)
            return
        if record.dropped:
            self.dropped.update(record.dropped)
        # A paragraph that is left out stays as an empty text for now, so that pages line up.
        if not any(clean := self._cleaned(record)):
            return
        group = self._groups.get(key) or self._begin(key)
        group.spellings[record.group] += 1
        if not self._rules.public:
            if not any(clean := self._in_english(clean, group)):
                return
            if not twin and (reason := self._repeats(key, record, clean)):
                self.dropped[reason] += 1
                return
            clean = [masked(text, self.masked) for text in clean]
        document = Document(
            record.id,
            tuple(filter(None, clean)),
            self._author(record, source),
            "" if record.is_cited_by_place else source.name,
            record.place,
            tuple(compress(record.pages, clean)),
            record.date,
        )
        group.documents.append(document)
        words = document.words
        group.words += words
        if document.author == UNKNOWN:
            group.unsigned += 1
        else:
            group.words_by_author[document.author] += words
        group.all_rows &= bool(record.cells)
        group.sources[source] = None
        self._count += 1
        if self._count > MAX_DOCUMENTS:
            raise UserError(f"There are over {MAX_DOCUMENTS:,} documents. Use a sample of them.")

    def finish(self) -> None:
        """Label and sort the groups, and refuse those that are not in English."""
        self._spool.finish()
        self._seen.clear()
        groups = sorted(self._groups.values(), key=lambda group: (-group.words, group.spelling))
        # The groups that were not asked for are numbered too, so that no label depends on that.
        labels = masked_labels([*(group.spelling for group in groups), *self.others.values()])
        for group, label in zip(groups, labels, strict=False):
            group.label, group.title = label, _title(label, self.selection.group_columns)
            group.sources = dict.fromkeys(map(self._safely_named, group.sources))
            if group.is_mostly_foreign:
                self._refuse(group)
            elif group.documents:
                self.groups.append(group)
        if self.refused and (not self.groups or self._wanted):
            raise UserError(" ".join([*self.refusals(), "Translate it first."]))
        self.notes |= dict.fromkeys(map(Notice, self.refusals()))
        if self.authors:
            unit = f"Tests count the {counted(self.authors, 'author')}, not their documents."
            self.notes[Notice(unit)] = None

    @property
    def authors(self) -> int:
        """Count the authors of all the groups, in the way that one group's are counted."""
        if not self._authors.count:
            return 0
        return self._authors.count + sum(group.unsigned for group in self.groups)

    def remarks(self) -> list[Notice]:
        """Say how the files were read, and then what was dropped and what was masked."""
        dropped = [f"{count:,} × {reason}" for reason, count in self.dropped.most_common()]
        hidden = [f"{count:,} × {MASKED_KINDS[kind]}" for kind, count in self.masked.items()]
        names = " Authors' names are masked too, uncounted." if self.authors else ""
        return [
            *self.notes,
            Notice(f"Dropped: {', '.join(dropped) or 'nothing'}."),
            Notice(f"Masked: {', '.join(hidden) or 'nothing'}.{names}"),
        ]

    def refusals(self) -> list[str]:
        """Give a sentence for each group that is left out because it is not in English."""
        if not self.selection.grouped_by:
            return [f"The text {why}." for why in self.refused.values()]
        return [f'The group "{label}" {why}.' for label, why in self.refused.items()]

    def _refuse(self, group: Group) -> None:
        """Leave out a foreign group, since what little English it has would not stand for it."""
        [(language, _)] = group.foreign_words.most_common(1)
        self.refused[group.label] = f"is mostly in {language}, and only English can be read"
        if group.documents:
            self.dropped["in a group that is mostly not English"] += len(group.documents)

    def _cleaned(self, record: Record) -> list[str]:
        """Give its writer's own words, tidied. If none are left, the reason is counted once."""
        clean, is_explained = [], False
        for raw in record.paragraphs:
            text = own_words(mended(raw), self.dropped, len(record.paragraphs) == 1)
            clean.append(tidy(text, self._rules))
            if not clean[-1] and text != raw.strip():
                is_explained = True
        if not any(clean) and not is_explained and not record.dropped:
            self.dropped["no text"] += 1
        return clean

    def _in_english(self, paragraphs: list[str], group: Group) -> list[str]:
        english, foreign = [], []
        for text in paragraphs:
            if language := foreign_language(text):
                foreign.append(language)
                english.append("")
                # Some scripts have no spaces, so their words are reckoned from their length.
                group.foreign_words[language] += max(text.count(" ") + 1, len(text) // 6)
            else:
                english.append(text)
        if foreign and any(english):
            self.dropped.update(f"paragraph in {language}" for language in foreign)
        elif foreign:
            group.foreign_documents += 1
            self.dropped[f"text in {Counter(foreign).most_common(1)[0][0]}"] += 1
        return english

    def _author(self, record: Record, source: SourceFile) -> int:
        if not record.author:
            return UNKNOWN
        # Where each group is one person, people are compared, and their documents are the unit.
        # That the author 2 answered in the wave 2 is only chance.
        if record.author == record.group and (self._by_author or not record.group.isdigit()):
            return UNKNOWN
        if (not record.cells or self._author_is_file) and names_author(source.name, record.author):
            self._file_names.hide(source.name)
        return self._authors.number(record.author)

    def _safely_named(self, source: SourceFile) -> SourceFile:
        """A file's name goes on cards and in reports, and must not give a person away."""
        if self._rules.public:
            return source
        return SourceFile(self._file_names.shown(source.name), source.sha256)

    def _repeats(self, key: str, record: Record, clean: list[str]) -> str | None:
        """Say why a record is a second copy of a document and not a second opinion, if it is."""
        text = " ".join(filter(None, clean))
        words = text.count(" ") + 1
        if words >= LONG_WORDS:
            mark, reason = hash((key, text)), "repeated long text"
        elif record.cells and (record.identified or words >= _REMARK_WORDS):
            mark, reason = hash((key, record.cells)), "repeated row"
        else:
            return None
        if mark in self._seen:
            return reason
        self._seen.add(mark)
        return None

    def _begin(self, key: str) -> Group:
        if len(self._groups) == MAX_GROUPS:
            raise UserError(
                f'The column "{self.selection.grouped_by}" has over {MAX_GROUPS:,} different '
                "values. Name one that sorts the rows into a few groups."
            )
        if self._rules.public:
            documents = Spooled(self._spool)
        else:
            documents = Spooled(self._spool, self._authors.masked, self._file_names.shown)
        return self._groups.setdefault(key, Group(documents))
