"""Understands a line by its telling words, those of prompts/cues.toml, in whatever order."""

import re
from functools import cache
from typing import NamedTuple

import prompts
from engine.questions import phrasings
from engine.questions.names import CALLED, Marked, Names
from engine.questions.phrasings import Fit, Rule

_BEFORE_A_TOPIC = re.compile(
    r" (?:about|on to|on|onto|regarding|concerning|towards?|of|(?<=attitudes )to) ",
    re.I,
)
# Here "of" is part of a request, which it is not in "the words of Jesus" or "the future of Europe".
_BEFORE_OF = re.compile(
    r"\b(?:thinks?|make|views?|opinions?|treatments?|ideas?|question|subject|topic|issue|matter)$"
)
# "The Bible is about love" and "can the EU do anything about it" ask for no topic.
_CLAIMS = re.compile(
    r"^(?:@|they|everyone|something) (?!s |v |vs |and |@)|\bdo (?:any|some)thing"
    r"|^(?:we|i|you) (?:talk|think|focus|move|do not)\b"
)
_ON_A_TOPIC = Rule("", means=phrasings.OPINION, only_topics=True)
_QUOTING = Rule("", quote=True, only_topics=True)


class _Cue(NamedTuple):
    rule: Rule
    pattern: re.Pattern[str]
    allowed: frozenset[str]  # The words that may stand beside it.


def _any_of(lines: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{'|'.join(lines.splitlines())})(?!\S)")


@cache
def _cues() -> list[_Cue]:
    table, found = prompts.load("cues"), []
    for fields in table["cues"]:
        rule = Rule(**{name: value for name, value in fields.items() if name != "also"})
        allowed = frozenset(f"{table['plain']} {fields.get('also', '')}".split())
        found.append(_Cue(rule, _any_of(rule.when), allowed))
    return found


def _bare(text: str) -> str:
    """Return a marked line as the cues are written: "Plato's 3, please!" is "@ s # please"."""
    text = re.sub(r"(?<=did)nt\b|n't\b", " not", text.lower().replace("can't", "can not"))
    text = re.sub(r"\d+", "#", re.sub(CALLED, " @ ", re.sub("[@#]", " ", text)))
    return " ".join(re.findall(r"[\w@#]+", text))


def fit(line: str, names: Names) -> Fit | None:
    """Return what a line asks for, if all its words but a topic are those of a request."""
    marked = names.mark(phrasings.spelled_out(line))
    return _on_a_topic(marked) or _to_the_program(marked)


def _to_the_program(marked: Marked) -> Fit | None:
    words = _bare(marked.text)
    if any(re.search(sign, words) for sign in prompts.load("cues")["own_sentence"].splitlines()):
        return None
    for rule, pattern, allowed in _cues():
        rest, count = pattern.subn(" ", words)
        if count and allowed.issuperset(rest.split()):
            return Fit(rule, {}, marked.populations(marked.text), says_they=False)
    return None


def _on_a_topic(marked: Marked) -> Fit | None:
    line = phrasings.without_courtesies(marked.text)[0]
    for link in reversed(list(_BEFORE_A_TOPIC.finditer(line))):
        request, topic = line[: link.start()], line[link.end() :]
        words = _bare(request)
        if re.search(CALLED, topic) or (link[0] == " of " and not _BEFORE_OF.search(words)):
            continue
        if (rule := _requested(words)) and phrasings.allows(rule, {"topic": topic}):
            says_they = bool({"they", "their"} & set(words.split()))
            return Fit(rule, {"topic": topic}, marked.populations(request), says_they)
    return None


def _requested(words: str) -> Rule | None:
    """Return what the words before a topic ask for, if they do nothing else."""
    table = prompts.load("cues")
    topics = table["topics"]
    if start := _any_of(topics["begins"]).search(words):
        words = words[start.start() :]
    rest, quotes = _any_of(topics["quotes"]).subn(" ", words)
    rest, asks = _any_of(topics["asks"]).subn(" ", rest)
    allowed = {*table["plain"].split(), *topics["also"].split()}
    if not (quotes or asks) or _CLAIMS.search(words) or not allowed.issuperset(rest.split()):
        return None
    return _QUOTING if quotes else _ON_A_TOPIC
