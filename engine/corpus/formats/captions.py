"""WebVTT and SubRip captions as a transcript: a paragraph for each turn, as "Speaker: words"."""

import html
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

from engine.core.text_files import UnreadableError, as_text, read_whole
from engine.corpus.selection import File

MAX_BYTES = 100_000_000
_TIMES = re.compile(r"\s*\d[\d:.,]+\s*--?>\s*\d[\d:.,]+")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s+([^<>]+)>")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}")
_SOUND = re.compile(r"\[[^\[\]]*\]|^\([^()]*\)$|[♪♫]")
_NEW_SPEAKER = re.compile(r">>+\s*|[-–]\s+|[-–](?=[A-Z])")
_NAME = re.compile(r"([^\W\d_][^:?!]{0,49}):(?:\s+|$)")
_NAME_WORDS = 5
_LONGEST_OVERLAP = 100  # Words.


class _Line(NamedTuple):
    cue: int
    speaker: str | None  # None if the last speaker goes on; empty for a new one with no name.
    words: str


def text(stream: IO[bytes], file: File) -> str:
    data = read_whole(stream, file.path, MAX_BYTES, "Split it.")
    with as_text(io.BytesIO(data), file.path) as decoded:
        content = decoded.read()
    lines = list(_lines(content))
    if not lines and content.strip() and "-->" not in content:
        raise UnreadableError(
            f"{file.path} has no captions: no line gives times such as 00:01.000 --> 00:04.000. "
            "If it is plain text, rename it to end in .txt."
        )
    turns: list[tuple[str, list[str]]] = []
    for line in _without_repeats(_with_names(lines)):
        if not turns or line.speaker == "" or line.speaker not in (None, turns[-1][0]):
            turns.append((line.speaker or "", []))
        turns[-1][1].extend(line.words.split())
    return "\n\n".join(
        f"{_capitalised(speaker)}: {' '.join(words)}" if speaker else " ".join(words)
        for speaker, words in turns
        if words
    )


def _capitalised(name: str) -> str:
    """A transcript's speakers are known by their capitals, which "jo's phone" lacks."""
    return " ".join(word[0].upper() + word[1:] for word in name.split())


def _lines(content: str) -> Iterator[_Line]:
    """Give the lines of the cues, which run from a line of times to an empty line."""
    cue, inside, after_blank = 0, False, False
    for line, following in pairwise([*content.split("\n"), ""]):
        if _TIMES.match(line):
            cue, inside, after_blank = cue + 1, True, False
        elif not line.strip():
            after_blank = True
        elif _TIMES.match(following) and (after_blank or line.strip().isdigit()):
            continue  # It is the next cue's number or name.
        elif after_blank and line.startswith(("NOTE", "STYLE", "REGION", "WEBVTT")):
            inside = False
        elif inside:
            after_blank = False
            before, *voiced = _VOICE.split(line)
            words = _plain(before)
            if mark := _NEW_SPEAKER.match(words):
                yield _Line(cue, "", words[mark.end() :])
            elif words:
                yield _Line(cue, None, words)
            for speaker, said in zip(voiced[::2], voiced[1::2], strict=True):
                yield _Line(cue, html.unescape(speaker).strip(), _plain(said))


def _plain(line: str) -> str:
    return _SOUND.sub("", html.unescape(_MARKUP.sub("", line)).strip()).strip()


def _with_names(lines: list[_Line]) -> list[_Line]:
    """Take "Name:" at the start of a line for its speaker, unless it is part of a sentence."""
    matches = [None if line.speaker else _NAME.match(line.words) for line in lines]
    counts = Counter(match[1] for match in matches if match)
    # Zoom names the speaker of every cue, and people there may call themselves anything.
    all_named = bool(lines) and counts.total() > 0.8 * lines[-1].cue
    named: list[_Line] = []
    last_cue = 0
    for line, match in zip(lines, matches, strict=True):
        if match and len(parts := match[1].split()) <= _NAME_WORDS:
            is_capitalised = not any(part[0].islower() for part in parts)
            is_likely = counts[match[1]] > 1 or len(parts) > 1 or match[1].isupper() or not named
            if (all_named and line.cue != last_cue) or (is_capitalised and is_likely):
                line = _Line(line.cue, match[1].strip(), line.words[match.end() :])
        named.append(line)
        last_cue = line.cue
    return named


def _without_repeats(lines: list[_Line]) -> Iterator[_Line]:
    """Rolling captions begin each cue with the end of the one before, which is dropped here."""
    cues: dict[int, list[str]] = {}
    for line in lines:
        cues.setdefault(line.cue, []).extend(line.words.split())
    repeated = {cue: _overlap(cues[last], cues[cue]) for last, cue in pairwise(cues)}
    # In other captions, a word that ends one cue and begins the next was really said twice.
    if sum(count > 1 for count in repeated.values()) <= len(repeated) / 4:
        repeated = {}
    for line in lines:
        words = line.words.split()
        count = min(repeated.get(line.cue, 0), len(words))
        if not count:
            yield line
            continue
        repeated[line.cue] -= count
        if words[count:]:
            yield _Line(line.cue, line.speaker or None, " ".join(words[count:]))


def _overlap(earlier: list[str], later: list[str]) -> int:
    """Count the words that both end the earlier cue and begin the later one."""
    most = min(len(earlier), len(later), _LONGEST_OVERLAP)
    return next((count for count in range(most, 0, -1) if earlier[-count:] == later[:count]), 0)
