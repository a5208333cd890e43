"""Where a response ends."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Generic, TypeVar

import sentencex

from engine.core.draws import Ending
from engine.core.settings import Settings

T = TypeVar("T", int, str)  # A token: its id, or from a server a word.

_MARK = re.compile(r"[.?!\n]")
_CLOSERS = "\"')]”’"
_FINAL_MARK = re.compile(rf"[.?!][{re.escape(_CLOSERS)}]*$")
# After a digit or a lone letter ("3.", "U.", "e."), only what follows a full stop can tell.
_OPEN_STOP = re.compile(r"(\d|(?<![\w'’])[^\W\dI]|www)\.$")
# The splitter ignores case, and would take "me." for Maine and "ill." for Illinois.
_PLAIN_WORD = re.compile(r"(?<![\w.])(?!(?:vs|viz|cf|etc)\.)[a-z]{2,}(?=\.)")
_LINE_END = re.compile(r"\S([^\S\n]*\n)")


def sentence_end(stem: str, text: str, start: int = 0) -> int | None:
    """Return where the first sentence of `text` from `start` on ends, if that is certain yet."""
    line = _LINE_END.search(text, max(0, start - 1))
    lead = "" if _FINAL_MARK.search(stem) else stem.rpartition(" ")[2]
    probe = lead + text[: line.start(1) if line else None].replace("\n", " ")
    if _FINAL_MARK.search(probe) and not _OPEN_STOP.search(probe):
        probe += " Smith"  # Would a name begin a new sentence here? Not after "Mr."
    probe = _PLAIN_WORD.sub(lambda word: "z" * len(word[0]), probe).replace(".)", ". ")
    reached = -len(lead)
    for sentence in sentencex.segment("en", probe)[:-1]:
        end = reached + len(sentence.rstrip())
        if end >= max(start, 1):
            return len(text) - len(text[end:].lstrip(_CLOSERS))
        reached += len(sentence)
    return line.start(1) if line else None


class Stopper(Generic[T]):
    """A stopper decides after each token whether a response has ended, and trims its text."""

    def __init__(
        self, decode: Callable[[Sequence[T]], str], end_tokens: Collection[T], settings: Settings
    ) -> None:
        self._decode: Callable[[Sequence[T]], str] = decode
        self._end_tokens: Collection[T] = end_tokens
        self._settings = settings
        self._texts = [stop for stop in settings.stops if stop not in ("none", "sentence")]
        self._at_sentence = "sentence" in settings.stops
        self._marks: dict[T, bool] = {}

    def check(self, stem: str, tokens: tuple[T, ...]) -> tuple[Ending, int | None] | None:
        """Return why these tokens end a response and where to cut its text, or else None."""
        settings = self._settings
        if tokens[-1] in self._end_tokens:
            return "end", None
        ends: list[tuple[Ending, int]] = []
        if self._texts and len(tokens) >= settings.min_tokens:
            text, start = self._decode(tokens), self._protected(tokens)
            cuts = (text.find(stop, start) for stop in self._texts)
            ends += (("stop", cut) for cut in cuts if cut >= 0)
        if (
            self._at_sentence
            and len(tokens) >= settings.min_tokens
            and any(map(self._has_mark, tokens[-2:]))
        ):
            end = sentence_end(stem, self._decode(tokens), self._protected(tokens))
            if end is not None:
                ends.append(("sentence", end))
        if ends:
            return min(ends, key=lambda found: found[1])
        return ("length", None) if len(tokens) >= settings.max_tokens else None

    def trim(self, tokens: tuple[T, ...], cut: int | None) -> tuple[str, int]:
        """Return a response's text and its count of tokens. Any later ones only showed its end."""
        count = len(tokens) - 1 if tokens[-1] in self._end_tokens else len(tokens)
        text = self._decode(tokens[:count])[:cut]
        while cut is not None and count and self._decode(tokens[: count - 1]).startswith(text):
            count -= 1
        return text, count

    def _protected(self, tokens: tuple[T, ...]) -> int:
        """Return how many characters of the text `min_tokens` guarantees."""
        least = self._settings.min_tokens
        return len(self._decode(tokens[:least]).rstrip()) if least else 0

    def _has_mark(self, token: T) -> bool:
        if token not in self._marks:
            self._marks[token] = bool(_MARK.search(self._decode([token])))
        return self._marks[token]
