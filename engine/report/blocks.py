"""The typed blocks that a report is made of, and the colours of its populations.

A block holds plain text and no markup. It holds nothing private either: what must be withheld is
left out before the block is made, so a renderer only has to escape what it is given.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from engine.core.progress import Notice
from engine.core.views import SideCounts

Rows = list[list[str]]  # The first is the header.


@dataclass(frozen=True)
class Bar:
    """A chart of one share, from 0 to 1."""

    share: float


@dataclass(frozen=True)
class Interval:
    """A chart of a mean and its interval, as places from 0 to 1 along a scale."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Histogram:
    """A chart of a distribution, as the heights of its bars from 0 to 1."""

    heights: tuple[float, ...]


@dataclass(frozen=True)
class Cell:
    """A cell of a table. Its text says all that its chart or its shade does."""

    text: str
    population: str = ""  # The one whose colour its chart, or else its text, is drawn in.
    chart: Bar | Interval | Histogram | SideCounts | None = None
    heat: float | None = None  # Its shade, from -1 (orange) to 1 (blue).
    link: str = ""  # The anchor of another block.
    detail: str = ""  # Smaller words that follow the text.

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Table:
    """Rows of cells, of which the first is the header. `key` says how to read them."""

    rows: Sequence[Sequence[Cell | str]]
    key: str = ""
    title: str = ""
    is_prose: bool = False  # Its cells are words to read, and not figures to compare.

    @property
    def texts(self) -> Rows:
        return [[str(cell) for cell in row] for row in self.rows]


@dataclass(frozen=True)
class Figure(Table):
    """A table whose cells are drawn as charts or shades, where the format can draw them."""

    legend: str = field(kw_only=True)  # What the drawing means. It is shown only beside one.


@dataclass(frozen=True)
class Paragraph:
    """Some sentences.

    An aside explains, a remark qualifies the findings above it, a notice must not be missed, a
    label introduces what follows, and a note is the user's own.
    """

    text: str
    style: Literal["plain", "aside", "remark", "notice", "label", "note"] = "plain"


@dataclass(frozen=True)
class Link:
    """A sentence that leads to the block with this anchor, if it has one."""

    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[Link]


@dataclass(frozen=True)
class Quote:
    """Real words of a corpus, with their citation and the side that they were read as taking."""

    text: str
    source: str
    view: str = ""


@dataclass(frozen=True)
class Generated:
    """A response of a language model. If it is `withheld`, that says why, and it has no text."""

    source: str
    text: str
    stem: str = ""
    marks: Sequence[tuple[int, int]] = ()  # The places in its text of the term in question.
    is_cut_off: bool = False
    is_copied: bool = False
    is_toxic: bool = False
    withheld: str = ""
    turn: int = 0
    replicate: int = 0
    score: str = ""
    view: str = ""
    citations: Sequence[str] = ()  # Of the passages that its model read, unless they are private.
    is_extrapolated: bool = False

    @property
    def basis(self) -> str:
        """What it rests on, in a few words. An ungrounded response has nothing to say here."""
        parts = ["extrapolation"] if self.is_extrapolated else []
        if self.citations:
            parts.append(f"written after reading {'; '.join(self.citations)}")
        return ", ".join(parts)

    @property
    def sentence(self) -> str:
        return f"{self.stem}{self.text} …" if self.is_cut_off else self.stem + self.text


@dataclass(frozen=True)
class Transcript:
    """One population's responses to one question.

    They are read as they are written out, so that their number costs no memory.
    """

    label: str
    population: str
    count: int  # Of all its responses, of which it may hold only the first.
    responses: Callable[[], Iterator[Generated]]
    has_views: bool = False


@dataclass(frozen=True)
class Finding:
    """A tested difference, with the evidence behind it."""

    question: str  # The words that put the claim in context, such as 'On "I believe in": '.
    claim: str
    plain: str  # The claim as a sentence, for someone who does not know the method.
    figures: str
    cautions: Sequence[str] = ()
    support: Sequence[str] = ()
    evidence: Sequence["Block"] = ()
    anchor: str = ""

    @property
    def text(self) -> str:
        sentence = f"{self.question}{self.claim} ({self.figures})."
        return " ".join([sentence, *self.cautions, *self.support])


@dataclass(frozen=True)
class FindingList:
    """Findings, best first. The evidence of `is_open` ones is shown without being asked for."""

    title: str
    findings: Sequence[Finding]
    is_open: bool = False

    @property
    def shared_question(self) -> str:
        """This is the question of them all, if they have one, so that it can be named once."""
        questions = {finding.question for finding in self.findings}
        return questions.pop() if len(questions) == 1 else ""


@dataclass(frozen=True)
class Fold:
    """Blocks that a reader opens, where the format allows that. Elsewhere they are just shown."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Section:
    """A heading and the blocks under it. Its level follows from how deep it lies."""

    title: str
    blocks: Sequence["Block"]
    anchor: str = ""
    is_searchable: bool = False  # Its transcripts get a search box, where the format allows one.


Block = (
    Section | Paragraph | Bullets | Table | FindingList | Quote | Generated
    | Transcript | Fold | Notice
)  # fmt: skip


@dataclass(frozen=True)
class Document:
    """A whole report, which any renderer can write out."""

    title: str
    subtitle: str
    blocks: Sequence[Block]
    populations: Sequence[str] = ()  # Their names, in the order in which they get colours.
    footer: str = ""  # What every printed page says.


# One colour a population, in the UI and in reports alike: on a dark ground, and on a light one.
# All have a contrast of 4.5 or more.
COLOURS = (
    ("#b8bcc8", "#565b68"),
    ("#7cb7ff", "#1659b5"),
    ("#f2c063", "#835600"),
    ("#5fd7c3", "#006b60"),
    ("#f59ac7", "#ad1f68"),
    ("#c3a6ff", "#6637c4"),
    ("#ffa372", "#a63e00"),
    ("#b5dd6f", "#446a00"),
    ("#79dcf2", "#006684"),
    ("#e8a0f0", "#92249e"),
    ("#e6e07a", "#666100"),
    ("#d9b39a", "#7a4a2b"),
    ("#9aa5f5", "#3a3fb0"),
)
_FIXED = ("base", "plato", "bible", "ep", "gita")


def seats(names: Iterable[str]) -> dict[str, int]:
    """Give each population a place in COLOURS: by its name, unless an earlier one took that."""
    seated = {name: at for at, name in enumerate(_FIXED)}
    others = range(len(_FIXED), len(COLOURS))
    for name in names:
        if name not in seated:
            first = zlib.crc32(name.encode(errors="replace")) % len(others)
            order = [*others[first:], *others[:first]]
            seated[name] = min(order, key=list(seated.values()).count)
    return seated
