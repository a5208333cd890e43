"""Records gathered into groups of clean documents, with a count of what was left out."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from engine.corpus.cleaning import Cleaning, tidy
from engine.corpus.document import Corpus, Document, Source
from engine.corpus.masking import masked
from engine.corpus.records import Record, Selection
from engine.corpus.spool import Spool, Spooled
from engine.errors import UserError

BLANK = "(blank)"
MAX_DOCUMENTS, MAX_GROUPS = 10_000_000, 10_000
LONG_WORDS = 40  # Two people do not write the same text of this length.
_REMARK_WORDS = 10  # A shorter one they may, and give it the same rating too.
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


@lru_cache(2 * MAX_GROUPS)
def group_key(label: str) -> str:
    """The same for labels that differ only in case and spacing, and for 1 and 1.0."""
    key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key or BLANK


@dataclass
class Group:
    documents: Spooled
    words: int = 0
    spellings: Counter[str] = field(default_factory=Counter)
    sources: dict[Source, None] = field(default_factory=dict)
    all_rows: bool = True

    @property
    def label(self) -> str:
        """As it is most often written."""
        return " ".join(self.spellings.most_common(1)[0][0].split()) or BLANK

    def corpus(self) -> Corpus:
        return Corpus(self.documents, list(self.sources), self.all_rows)


class Reading:
    def __init__(self, selection: Selection, rules: Cleaning) -> None:
        self.selection, self._rules = selection, rules
        self.dropped: Counter[str] = Counter()
        self.masked: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self.columns: dict[str, None] = {}
        self.others: dict[str, str] = {}  # The labels of groups that were not asked for.
        self._groups: dict[str, Group] = {}
        self._wanted = set(map(group_key, selection.groups))
        self._spool, self._seen, self._count = Spool(), set[int](), 0

    @property
    def groups(self) -> list[Group]:
        """The largest first. Without a group column, there is one."""
        return sorted(self._groups.values(), key=lambda group: (-group.words, group.label))

    def add(self, record: Record, source: Source) -> None:
        key = group_key(record.group)
        if self._wanted and key not in self._wanted:
            self.dropped["in another group"] += 1
            if len(self.others) < MAX_GROUPS:
                self.others.setdefault(key, record.group.strip() or BLANK)
            return
        clean = tuple([text for raw in record.paragraphs if (text := tidy(raw, self._rules))])
        if not clean:
            self.dropped["no text"] += 1
            return
        if not self._rules.public:
            if reason := self._repeats(key, record, clean):
                self.dropped[reason] += 1
                return
            clean = tuple([masked(text, self.masked) for text in clean])
        group = self._groups.get(key) or self._begin(key)
        document = Document(record.id, clean)
        group.documents.append(document)
        group.words += document.words
        group.spellings[record.group] += 1
        group.all_rows &= bool(record.cells)
        group.sources[source] = None
        if (count := self._count + 1) > MAX_DOCUMENTS:
            raise UserError(f"There are over {MAX_DOCUMENTS:,} documents. Use a sample of them.")
        self._count = count

    def finish(self) -> None:
        self._spool.finish()
        self._seen.clear()

    def _repeats(self, key: str, record: Record, clean: tuple[str, ...]) -> str | None:
        """Why it is a second copy of a document, and not a second opinion, if it is."""
        words = sum(text.count(" ") + 1 for text in clean)
        if words >= LONG_WORDS:
            mark, reason = hash((key, " ".join(clean))), "repeated long text"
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
        return self._groups.setdefault(key, Group(Spooled(self._spool)))
