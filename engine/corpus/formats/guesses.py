"""Which columns hold the texts and the authors, when the user has not said."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean

from engine.corpus.authors import MIN_AUTHORS
from engine.corpus.cleaning import own_words
from engine.corpus.formats.columns import TEXT_NAME, Header, key
from engine.corpus.language import is_common_word

_PROSE_WORDS = 3  # The least mean number of words in a column of text.
_SAMPLED_CELLS, _SAMPLED_LENGTH = 200, 2_000
_LONGEST_CODE = 40
_BLANK_OR_CODE = re.compile(r"\W*|-\d+|9{2,4}")
_WORD = re.compile(r"(?<!\S)[^\w\s]*[^\W\d_][^\s\d]*(?!\S)")
_RATING = re.compile(
    r"(?:[\d\s().=:–-]|\b(?:very|somewhat|slightly|fairly|quite|extremely|moderately|strongly"
    r"|mostly|completely|not|at|all|so|neither|nor|or|(?:dis|un)?satisfied|(?:dis)?agree|neutral"
    r"|(?:un)?likely|(?:un)?important|(?:un)?happy|good|poor|bad|fair|excellent|average|always"
    r"|often|sometimes|rarely|never|yes|no|maybe|sure|applicable|easy|difficult|useful|helpful"
    r"|stars?|out|of|above|below|tend|to)\b)+",
    re.I,
)
_OPTION_BREAK = re.compile(r"[,;\n]")
_MOST_OPTIONS = 30
_PERSONAL_QUESTION = re.compile(
    r"^(?:what is|what.s|please \w+|enter)?\W*(?:your )?(?:\w+ )?"
    r"(?:name|address|e-?mail|phone number|job title|user ?agent)\W*$",
    re.I,
)
_PLAINLY_TEXT = re.compile(r".*(?:text|body|content)")
# Keys that only wrap a record. Any other, such as "retweeted_status.", holds someone else's.
_WRAPPERS = re.compile(r"^(?:(?:data|snippet|topLevelComment|attributes|fields|node|meta\w*)\.)+")

_PERSON = (
    "author|speaker|user|participant|reviewer|commenter|poster|writer|interviewee|sender|informant"
    "|contributor|creator|submitter|tweeter|narrator"
)
# A column with one of these names may hold a kind of person, such as "Part-time", and not a person.
_ROLE = (
    "customer|client|member|patient|student|employee|person|subject|panell?ist|worker|guest|from"
    "|owner|account|teacher|pupil|learner|parent|staff|staffmember|resident|citizen|voter|volunteer"
    "|candidate|applicant|caller|player|witness|rater|mp|mep|senator|deputy|legislator|politician"
    "|councill?or|delegate|representative|by|who"
)
_OF_TEXT = "(?:post|comment|review|tweet|message|msg|thread|item|from|owner|account)?"
_HANDLE = "username|screenname|handle|login|nick|nickname|pseudonym|pseudo|alias|codename"
_BARE_NAME = "(?:full|first(?:and)?last)?name"  # It may as well name a product or a place.
# The best come first. Two people may share a name but not an id, and one person may send in
# several responses, each with an id of its own.
_AUTHOR_NAMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?!parentid){_OF_TEXT}(?:{_PERSON}|{_ROLE})"
        r"(?:u?id|idstr|uuid|number|no|code|channelid(?:value)?)|prolificp?id",
        rf"{_OF_TEXT}(?:{_PERSON}|{_ROLE}|respondent|twitter|reddit)?(?:{_HANDLE})",
        rf"{_OF_TEXT}(?:{_PERSON}|respondent)s?|(?:posted|written|created|submitted|sent)by",
        rf"(?:{_PERSON}|{_ROLE}|respondent|recipient)?email(?:address)?",
        rf"{_OF_TEXT}(?:{_PERSON}|{_ROLE}|respondent)(?:full|display)?name|(?:profile|display)name"
        rf"|nameof(?:the)?(?:{_PERSON}|{_ROLE}|respondent)",
        _BARE_NAME,
        _ROLE,
        r"respondent(?:id|number|no|code)|[up]id",
        r"responseid",
    )
]
_ASKS_FOR = re.compile(r"^(?:whatis|whats|please)?(?:enter|type|give|choose)?(?:your|a(?=pseud))")
_DATE_OR_AMOUNT = re.compile(r"\d+[-/.:]\d.*")
_NOBODY = {"anonymous", "anon", "unknown", "yes", "no", "true", "false"}


@dataclass(eq=False)
class Column:
    """A column has a name, and is judged by its cells in the table's first rows."""

    at: int
    name: str
    cells: list[str]

    @cached_property
    def answers(self) -> list[str]:
        """Give its cells without blanks and the codes that stand for no answer."""
        return [cell for cell in self.cells if len(cell) > _LONGEST_CODE or not _is_code(cell)]

    @cached_property
    def _sample(self) -> list[str]:
        return [cell[:_SAMPLED_LENGTH] for cell in self.answers[:_SAMPLED_CELLS]]

    @cached_property
    def words(self) -> float:
        """Give the mean number of words in an answer. Numbers, dates and times are not words."""
        return fmean(len(_WORD.findall(cell)) for cell in self._sample or [""])

    @cached_property
    def holds_ratings(self) -> bool:
        """Say whether its answers are the points of a scale, such as "Somewhat satisfied"."""
        rated = sum(len(cell) < 60 and bool(_RATING.fullmatch(cell)) for cell in self._sample)
        return rated > 0.9 * len(self._sample)

    @cached_property
    def holds_options(self) -> bool:
        """Say whether its answers were picked from a list, one or several at a time."""
        if sum(cell.endswith((".", "!", "?")) for cell in self._sample) > len(self._sample) / 2:
            # Whole sentences are options only if there are very few different ones.
            return len(set(self._sample)) <= min(7, len(self._sample) / 5)
        options = Counter(
            option.strip() for cell in self._sample for option in _OPTION_BREAK.split(cell)
        )
        size = sum(len(option) * count for option, count in options.items())
        common = options.most_common(_MOST_OPTIONS)
        return sum(len(option) * count for option, count in common if count > 1) > 0.7 * size

    @property
    def is_open(self) -> bool:
        """Say whether it holds people's own words."""
        return (
            self.words >= _PROSE_WORDS
            and not self.holds_ratings
            and not self.holds_options
            and not _PERSONAL_QUESTION.match(self.name)
        )

    @property
    def has_text_name(self) -> bool:
        return bool(TEXT_NAME.fullmatch(key(_WRAPPERS.sub("", self.name))))


@lru_cache(10_000)
def _is_code(cell: str) -> bool:
    """Say whether a short cell stands for no answer, as "N/A", "-99" and "[deleted]" do."""
    return bool(_BLANK_OR_CODE.fullmatch(cell)) or not own_words(cell, Counter(), is_alone=True)


def texts(header: Header, columns: Sequence[Column]) -> list[Column]:
    """Give the columns that are plainly the texts, or none if the user has to say."""
    open_columns = [column for column in columns if column.is_open]
    if header.second_names:
        return [c for c in open_columns if not _PERSONAL_QUESTION.match(header.second_names[c.at])]
    named = _named_as_text(columns, open_columns)
    fullest = max((len(column.answers) for column in open_columns), default=0)
    questions = _questions(columns, open_columns)
    if questions and not any(_PLAINLY_TEXT.fullmatch(key(column.name)) for column in named):
        remarks = [c for c in named if c.is_open and len(c.answers) >= fullest / 4]
        return [column for column in open_columns if column in questions or column in remarks]
    if named:
        is_plain = len(named) == 1 and len(named[0].answers) >= fullest / 10
        return named if is_plain else []
    if not _looks_like_header(columns):
        return []
    longest = max((column.words for column in open_columns), default=0)
    long = [column for column in open_columns if column.words >= longest / 3]
    if len(long) == 1 and (len(long[0].name.split()) <= 3 or long[0].name.endswith(("?", ":"))):
        return long
    return []


def _named_as_text(columns: Sequence[Column], open_columns: list[Column]) -> list[Column]:
    """Give the columns with a usual name for text, but no rating that is headed "Review"."""
    named = [column for column in columns if column.has_text_name]
    if all(column.words <= 1 for column in columns):
        return [c for c in named if not (c.holds_ratings and c.holds_options and c.words)]
    named = [column for column in named if column.words > 1 and not column.holds_ratings]
    if open_columns:
        return [c for c in named if not c.holds_options or _PLAINLY_TEXT.fullmatch(key(c.name))]
    return named


def _questions(columns: Sequence[Column], open_columns: list[Column]) -> list[Column]:
    """Find a form's open questions. Google's and Microsoft's exports begin with the time."""
    if not _looks_like_header(columns):
        return []
    is_form = any(key(column.name) in ("timestamp", "completiontime") for column in columns[:3])
    if is_form and any("?" in column.name or len(column.name.split()) > 3 for column in columns):
        return [column for column in open_columns if not column.has_text_name]
    return [column for column in open_columns if "?" in column.name]


def passed_over(header: Header, columns: Sequence[Column]) -> list[Column]:
    """Give the unread columns in which the user might still expect texts."""

    def has_short_answers(column: Column) -> bool:
        wording = header.second_names[column.at] if header.second_names else ""
        is_asked = column.has_text_name or "?" in column.name + wording
        return is_asked and column.words > 1 and not (column.holds_ratings or column.holds_options)

    return [c for c in columns if c.name and (c.is_open or has_short_answers(c))]


def _looks_like_header(columns: Sequence[Column]) -> bool:
    """Say whether the names differ from the cells below them, as a first row of data would not."""
    return not any(c.name.isdigit() or (c.name and c.name in c.cells) for c in columns)


def people(header: Header, columns: Sequence[Column], taken: Collection[int]) -> list[Column]:
    """Find the columns that seem to name people, those with the best of the usual names first.

    The columns in `taken` hold the texts or the groups. Where each group is one person, it is
    that person's documents that are compared.
    """
    free = [column for column in columns if column.at not in taken]
    keys = [
        [key(_WRAPPERS.sub("", column.name)), _ASKS_FOR.sub("", header.keys_at(column.at)[-1])]
        for column in free
    ]
    return [
        column
        for pattern in _AUTHOR_NAMES
        for column, found in zip(free, keys, strict=True)
        if any(map(pattern.fullmatch, found))
        and not (pattern.pattern == _ROLE and _holds_kinds(column))
        and not (pattern.pattern == _BARE_NAME and not _holds_people(column))
        and not (column.words > 5 or (column.words and column.holds_ratings))
    ]


def author(named: Sequence[Column]) -> Column | None:
    """Choose the first of the columns of people that names most rows' authors."""
    known = [sum(cell.casefold() not in _NOBODY for cell in column.answers) for column in named]
    for column, count in zip(named, known, strict=True):
        if count and count >= 0.8 * max(known):
            return column
    return None


def _holds_people(column: Column) -> bool:
    """Say whether a column that is only called "Name" holds the names of people.

    Those are many, of up to four words, and seldom have a word such as "kettle" or "the" in them.
    """
    names = [re.findall(r"[^\W_]+", value.lower()) for value in set(column.answers)]
    personal = sum(
        0 < len(words) <= 4 and all(map(str.isalpha, words)) and not any(map(is_common_word, words))
        for words in names
    )
    return len(names) >= MIN_AUTHORS and personal >= len(names) / 3


def _holds_kinds(column: Column) -> bool:
    """Say whether a column such as "Student" holds dates, or a few kinds such as "Part-time"."""
    values = set(column.answers)
    if all(map(_DATE_OR_AMOUNT.fullmatch, values)) or values <= {"0", "1", "2"}:
        return True
    if len(values) >= MIN_AUTHORS:
        return False
    words = [word for value in values for word in re.findall(r"[^\W_]+", value)]
    return all(len(word) > 1 and is_common_word(word) for word in words)
