"""Matches a line against the phrasings of prompts/chat.toml, and divides a list of topics."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import prompts
from engine.questions import grammar, sentences
from engine.questions.names import CALLED, NAMED, Names

OPINION = "What do you think of {topic}?"
_KEPT = {name: f"(?P<{name}>.+?)" for name in ("topic", "rest")}
_PHRASE = re.compile(r"(?<!\?P)<([a-z]+)>")
_LIST = re.compile(
    r"[?,.]? (?:and )?(?:what|how) about | (?:versus|vs\.?) |"
    r" ?[,;] ?(?:and (?:also )?|or )?| [/+] | and (?:also |then )?| then | as well as ",
    re.I,
)
_HEADING = re.compile(r"^(?:\w+ ){1,2}(?:things|topics|issues|subjects|questions): ", re.I)
_LEAD = re.compile(r"^(?:(?:then|about|on|both) )+(?=\w)", re.I)
_MOST_WORDINGS = 12  # Every phrasing is tried on each.
_NO_TOPICS = {"it", "that", "this", "them", "these", "those", "each other", "most", "anything"}


@dataclass(frozen=True)
class Rule:
    """A rule says what some phrasings mean. The top of prompts/chat.toml explains its fields."""

    when: str
    reply: str = ""
    do: str = ""
    argument: str = ""
    means: str = ""
    quote: bool = False
    is_unclear: bool = False
    is_vague: bool = False  # Whether a cue of prompts/cues.toml that fits is to be preferred.
    continues: bool = False  # Whether it goes to those whom the line before went to.
    excludes: bool = False  # Whether those that it names are the ones to leave out.
    only_topics: bool = False  # Whether it fits only where its topics are plainly noun phrases.
    needs_a_clause: bool = False  # Whether it fits only where the rest has a verb.


class Fit(NamedTuple):
    """This is a rule that a line fits, with the line's own parts."""

    rule: Rule
    parts: dict[str, str]  # The words that were kept, by their names in the rule.
    populations: tuple[str, ...]  # Those that the line names outside these parts.
    says_they: bool


def _expanded(pattern: str) -> str:
    phrases = prompts.load("chat")["phrases"] | {"named": NAMED, "called": CALLED}
    return _PHRASE.sub(
        lambda name: _KEPT.get(name[1]) or f"(?:{_expanded(phrases[name[1]])})", pattern
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(_expanded(pattern), re.I)


@cache
def rules() -> list[tuple[Rule, re.Pattern[str]]]:
    """Return each phrasing with its rule. Compiling them takes a moment, once."""
    found = [Rule(**fields) for fields in prompts.load("chat")["rules"]]
    return [(rule, _compiled(line)) for rule in found for line in rule.when.splitlines()]


def fits(line: str, names: Names) -> Iterator[Fit]:
    """Yield the rules that a line fits, in their order."""
    marked = names.mark(spelled_out(line))
    wordings = without_courtesies(marked.text)
    for rule, pattern in rules():
        for match in filter(None, map(pattern.fullmatch, wordings)):
            kept = {name: part for name, part in match.groupdict().items() if part}
            frame = match.string
            for part in kept.values():
                frame = frame.replace(part, " ", 1)
            parts = {name: marked.restored(part).strip() for name, part in kept.items()}
            if allows(rule, parts):
                says_they = bool(_compiled(r"\b(?:<they>|their)\b(?! all)").search(frame))
                yield Fit(rule, parts, marked.populations(frame), says_they)


def allows(rule: Rule, parts: dict[str, str]) -> bool:
    topic = parts.get("topic", "")
    if topic.lower() in _NO_TOPICS:
        return False
    if rule.only_topics:
        return all(map(is_topic, topics_in(topic)))
    return not rule.needs_a_clause or sentences.has_verb(parts["rest"].strip('"“”'))


def spelled_out(line: str) -> str:
    spellings = prompts.load("chat")["spellings"]
    words = (line.lower() if line.isupper() and " " in line else line).replace("’", "'").split()
    return " ".join(word if word.isupper() else spellings.get(word.lower(), word) for word in words)


def without_courtesies(line: str) -> list[str]:
    """Return the line without its closing marks, and then with ever fewer courtesies."""
    courtesies = prompts.load("chat")["courtesies"]
    before = _compiled(rf"^(?:{courtesies['before']})(?:[,.!:]+ ?| )(?:- )?")
    after = _compiled(rf"[,.!?]* (?:{courtesies['after']})$")
    wordings = [re.sub(r"(?:[?!. ]|:-?\)|[\U0001F300-\U0001FAFF])+$", "", line) or line]
    for pattern in (after, before):
        while (shorter := pattern.sub("", wordings[-1], count=1)) and shorter != wordings[-1]:
            wordings.append(shorter)
    wordings = wordings[:_MOST_WORDINGS]
    # A courtesy at the end would otherwise be taken for part of a topic.
    return sorted(wordings, key=lambda wording: bool(after.search(wording)))


def is_courtesy(words: str) -> bool:
    """Return whether some words, such as "so, like", only lead up to what follows."""
    return "rest" in without_courtesies(f"{spelled_out(words)}, rest")


def without_slang(line: str) -> str:
    """Return a line without a "lol" or the like at its end."""
    return _compiled(rf",? (?:{prompts.load('chat')['courtesies']['slang']})(?=[?!.]*$)").sub(
        "", line
    )


def is_topic(text: str) -> bool:
    return grammar.is_noun_phrase(text.split()) and not sentences.has_verb(text)


def topics_in(text: str) -> list[str]:
    """Divide "war, slavery and wealth" into its topics. "Good and evil" stays one."""
    pairs = prompts.load("chat")["words"]["pairs"].split()
    topics: list[str] = []
    text = _HEADING.sub("", text)
    for part in filter(None, (_LEAD.sub("", part.strip()) for part in _LIST.split(text))):
        last = topics[-1].split()[-1] if topics else ""
        if f"{last}/{part}".lower() in pairs and f"{last} and {part}" in text:
            topics[-1] += f" and {part}"
        else:
            topics.append(part)
    if len(topics) < 2 or not all(map(is_topic, topics)):
        return [text]
    first, second = topics[0].split(), topics[-1].split()
    # In "the role of men and boys" and "primary and secondary schools", the two share words.
    has_link = any(grammar.tag(word) in ("IN", "TO", "POS") for word in first)
    shares_words = has_link or (grammar.tag(first[-1]) == "JJ" and len(second) > 1)
    if "," not in text and (shares_words or second[0].lower() in ("its", "their", "his", "her")):
        return [text]
    return list(dict.fromkeys(topics))
