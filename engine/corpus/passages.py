"""Cutting a corpus into passages that can be understood alone, each with its citation and unit."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.core.views import Unit
from engine.corpus.document import Corpus, Document, sentences
from engine.corpus.splitting import BOOK_WORDS, MAX_CLUSTERS, deal_authors, is_cut_into_runs

# All of these are numbers of words.
LONGEST = 60  # Sentences are joined up to this length, and a document as short stays whole.
SECTION_WORDS = 400
_WHOLE_PARAGRAPH = 50  # A paragraph up to this length, such as a verse, is not cut.
_LONGEST_SENTENCE = 80  # A longer one is cut at its punctuation.
_SHORT = 14  # A passage under this length takes in the next sentence of its paragraph.
_FRAGMENT = 8  # A sentence under this length, such as "Very true.", never stands alone.

_LEANS_ON_THE_LAST = re.compile(
    r"\W*(?:this|that|these|those|such|it|its|they|their|them|he|she|his|her|but|yet|so|and|or|nor"
    r"|thus|hence|then|therefore|otherwise|instead|because|which|yes|no|neither|both|why)\b",
    re.IGNORECASE,
)
_PAUSES = (re.compile(r"(?<=[;:]) "), re.compile(r"(?<=[,–—]) "), re.compile(" "))
# After a stray quotation mark, the sentence splitter takes all that follows for one quotation.
_PLAIN_END = re.compile(r"(?:(?<=[a-z]{3}[.?!])|(?<=[a-z]{3}[.?!][\"”])) (?=[A-Z])")
_SMALL_WORD = 4  # Letters. A heading may leave words this short in lower case.
# Text that was copied from a web page may have lost the breaks after its headings and paragraphs.
_LOST_BREAK = re.compile(
    r"(?<=[A-Z]{4})(?=[A-Z][a-z]{2}|(?:We|In|It|As|At|To|On)\b)"
    r"|(?<=[a-z]{3}[.?!])(?=[A-Z][a-z]+ [a-zA-Z]|[A-Z]{4}|[AI] )"
    r"|(?<=[a-z]{4})(?=(?:We|Our|The|This|These|That|There|In|It|As|At|To|For|When|A) [a-zA-Z])"
)


class CitedPassage(NamedTuple):
    """A passage is a sentence or a few, with what leads back to its place in the corpus."""

    source: str  # Its citation.
    text: str
    document: int  # The number of its document, within which its context lies.
    unit: int  # An author's number is positive. A document's or a section's is negative.
    date: str = ""  # That of its document, where it is known.


class Authorship(NamedTuple):
    """Corpora that were read together share this, since their authors have the same numbers."""

    name: str  # It is empty if no author is known.
    clusters: Mapping[int, int]  # The cluster of each author.
    corpus_number: int  # It keeps one corpus's unsigned documents apart from another's.


def authorships(corpora: Sequence[Corpus]) -> list[Authorship]:
    """Give the authorship of each of some corpora that were read together."""
    clusters = deal_authors(corpora)
    digest = hashlib.sha256(repr(sorted(clusters.items())).encode())
    for corpus in corpora:
        digest.update(corpus.sha256.encode())
    return [
        Authorship(digest.hexdigest()[:16] if corpus.authors else "", clusters, number)
        for number, corpus in enumerate(corpora)
    ]


def cut(paragraphs: Sequence[str]) -> list[tuple[int, str]]:
    """Cut a document into passages, each with the number of the paragraph in which it begins.

    It is cut only at spaces, and nothing is left out.
    """
    if sum(map(length, paragraphs)) <= LONGEST:
        return [(0, " ".join(paragraphs))] if paragraphs else []
    found: list[tuple[int, str]] = []
    for number, paragraph in enumerate(paragraphs):
        for at, part in enumerate(_parts(paragraph)):
            if found and _belong_together(found[-1][1], part, in_one_paragraph=at > 0):
                found[-1] = (found[-1][0], f"{found[-1][1]} {part}")
            else:
                found.append((number, part))
    return found


def length(text: str) -> int:
    """Count the words of a tidy text."""
    return text.count(" ") + 1


def _belong_together(passage: str, part: str, in_one_paragraph: bool) -> bool:
    total = length(passage) + length(part)
    if _is_heading(part):  # It belongs with what follows, which may be on another subject.
        return _is_heading(passage) and total <= _SHORT
    if _is_heading(passage):
        return True
    if min(length(passage), length(part)) < _FRAGMENT:
        return total <= _LONGEST_SENTENCE and (length(part) < _FRAGMENT or total <= LONGEST + 10)
    if total > LONGEST:
        return False
    if passage.endswith((":", ";", ",")):
        return True
    if not in_one_paragraph:
        return False
    return length(passage) < _SHORT or passage.endswith("?") or bool(_LEANS_ON_THE_LAST.match(part))


def _is_heading(text: str) -> bool:
    """Say whether a text is a few words in title case, such as "Our Right to Bear Arms"."""
    words = text.split()
    if not 1 < len(words) < _SHORT or not words[0][0].isupper() or not words[-1][0].isupper():
        return False
    is_titled = all(word[0].isupper() or len(word) <= _SMALL_WORD for word in words)
    capitals = sum(word[0].isupper() for word in words)
    return is_titled and (words[-1][-1].isalnum() or capitals > 3)


def _parts(paragraph: str) -> Iterator[str]:
    """Give a short paragraph whole, and a longer one a sentence at a time."""
    if length(paragraph) <= _WHOLE_PARAGRAPH:
        yield paragraph
        return
    start = end = 0
    for sentence in sentences(paragraph):
        end = max(end, paragraph.find(sentence, end) + len(sentence))
        if paragraph[end : end + 1] == " " and end > start:
            yield from _sentence_parts(paragraph[start:end])
            start = end + 1
    if start < len(paragraph):
        yield from _sentence_parts(paragraph[start:])


def _sentence_parts(sentence: str) -> Iterator[str]:
    """Give a sentence whole. A very long one is cut, first where it plainly holds several."""
    for part in _PLAIN_END.split(sentence) if length(sentence) > _LONGEST_SENTENCE else [sentence]:
        yield from _shortened(part, _PAUSES)


def _shortened(sentence: str, pauses: Sequence[re.Pattern[str]]) -> Iterator[str]:
    """Cut a very long sentence into parts of like length, at the strongest pauses that it has."""
    words = length(sentence)
    if words <= _LONGEST_SENTENCE:
        yield sentence
        return
    wanted = words / math.ceil(words / LONGEST)
    parts: list[str] = []
    for piece in pauses[0].split(sentence):
        if parts and length(parts[-1]) + length(piece) / 2 <= wanted:
            parts[-1] += f" {piece}"
        else:
            parts.append(piece)
    for part in parts:
        yield from _shortened(part, pauses[1:])


def unit_of(corpus: Corpus) -> Unit:
    """Say what counts as independent in most of a corpus."""
    if corpus.authors:
        return "author"
    if is_cut_into_runs(corpus):
        return "section"
    in_books = sum(document.words for document in corpus.documents if document.words > BOOK_WORDS)
    return "section" if 2 * in_books > corpus.words else "document"


def passages_in(corpus: Corpus, authorship: Authorship) -> Iterator[CitedPassage]:
    """Give all the passages of a corpus, in order."""
    unit = -(authorship.corpus_number << 32)
    for number, document in enumerate(corpus.documents):
        has_sections = is_cut_into_runs(corpus) or document.words > BOOK_WORDS
        author = document.author if corpus.authors else 0
        unit, section_words = unit - 1, 0
        for source, text in _cited(document):
            if has_sections and section_words >= SECTION_WORDS:
                unit, section_words = unit - 1, 0
            section_words += length(text)
            yield CitedPassage(source, text, number, author or unit, document.date)


def _cited(document: Document) -> Iterator[tuple[str, str]]:
    mended = [
        (number, part)
        for number, paragraph in enumerate(document.paragraphs)
        for part in _LOST_BREAK.split(paragraph)
    ]
    for at, text in cut([part for _, part in mended]):
        yield document.cite(mended[at][0]), text


def clusters_of_units(
    units: Iterable[int], of_authors: Mapping[int, int] | None = None, unordered: bool = False
) -> np.ndarray:
    """Given each passage's unit, give its cluster. A cluster is made of whole units.

    With `of_authors`, authors keep the clusters that it gives, and other units fill the smallest.
    Otherwise neighbouring units share a cluster, unless they are the `unordered` rows of a table.
    """
    listed = list(units)
    sizes = Counter(listed)
    cluster_of: dict[int, int] = {}
    if of_authors:
        loads = np.zeros(MAX_CLUSTERS)
        for unit in sorted(sizes, key=lambda unit: unit not in of_authors):
            cluster_of[unit] = of_authors[unit] if unit in of_authors else int(loads.argmin())
            loads[cluster_of[unit]] += sizes[unit]
    else:
        count = min(MAX_CLUSTERS, len(sizes))
        for rank, unit in enumerate(sizes):
            cluster_of[unit] = rank % count if unordered else rank * count // len(sizes)
    return np.array([cluster_of[unit] for unit in listed], np.uint8)
