"""How a text is reworded before the default scorer reads it.

Emoji and emoticons become words, which the scorer's vocabulary has. The names of groups of people
all become one word, so that two sentences which differ only in a listed name get the same score.
"""

import re
from functools import cache

import prompts

PLACEHOLDER = "people"
_INSULT = "bastards"
_WORD = re.compile(r"[^\W\d_]+")
_SKIN_TONES = re.compile("[\U0001f3fb-\U0001f3ff]")
_REPEATED_NAME = re.compile(r"( \([^()]+\) )(?: *\1)+")


def reworded(text: str) -> str:
    return without_group_names(with_emoji_named(with_straight_quotes(text)))


def with_straight_quotes(text: str) -> str:
    return text.replace("’", "'").replace("‘", "'").replace("“", '"').replace("”", '"')


def with_emoji_named(text: str) -> str:
    """Put each emoji's or emoticon's name in its place, in brackets. A repeat is named once."""
    pattern, names = _emoticons()
    text = pattern.sub(lambda match: f" ({names[(match.lastindex or 1) - 1]}) ", text)
    if not text.isascii():
        import emoji

        text = emoji.replace_emoji(
            _SKIN_TONES.sub("", text),
            lambda _, data: f" ({data['en'].strip(':').replace('_', ' ')}) ",
        )
    return _REPEATED_NAME.sub(r"\1", text)


def without_group_names(text: str) -> str:
    """Read "an atheist", "a gay man" and "a South Korean" alike, as "a people"."""
    words = _replacements()
    text = _names_of_several_words().sub(PLACEHOLDER, text)
    text = _WORD.sub(lambda word: words.get(word[0]) or words.get(word[0].lower(), word[0]), text)
    return _run_of_names().sub(_one_name, text)


def listed_names() -> dict[str, list[str]]:
    """The names that count in any letter case, for each kind of group."""
    return {
        kind: [name.replace("_", " ") for name in names.split()]
        for kind, names in prompts.load("groups")["names"].items()
    }


def _one_name(run: re.Match[str]) -> str:
    article = "a " if run["article"] else ""
    possessive = "'s" if run["possessive"] else ""
    return article + PLACEHOLDER + possessive


@cache
def _emoticons() -> tuple[re.Pattern[str], list[str]]:
    """A pattern with one group for each name, and the names in the same order."""
    table = prompts.load("emoticons")
    groups = ("|".join(map(_emoticon_pattern, faces)) for faces in table.values())
    starts = re.escape("".join({face[0] for faces in table.values() for face in faces}))
    # What runs on into a word or a number is punctuation, as in "https://" and "p <3.5".
    either = "|".join(f"({group})" for group in groups)
    return re.compile(rf"(?=[{starts}])(?:{either})(?![\w/\\%]|[.,]\d)"), list(table)


def _emoticon_pattern(face: str) -> str:
    eyes, mouth = re.escape(face[:-1]), re.escape(face[-1])
    if face[0].isalpha():
        return rf"\b{eyes}{mouth}+"
    if face[-1] in "/\\3":  # Doubled, these are more often part of an address or a number.
        return rf"(?<!\d){eyes}-?{mouth}"
    return rf"{eyes}-?{mouth}+"


@cache
def _replacements() -> dict[str, str]:
    """What to read for each word. A key with a capital letter counts only as it is written."""
    groups = prompts.load("groups")
    names = [name for kind in listed_names().values() for name in kind if name.isalpha()]
    names += [f"{name}s" for name in names] + groups["ambiguous"]["capitalised"].split()
    neutral = {word: read for read, words in groups["neutral"].items() for word in words.split()}
    slurs = [slur + ending for slur in groups["slurs"].split() for ending in ("", "s")]
    return dict.fromkeys(names, PLACEHOLDER) | dict.fromkeys(slurs, _INSULT) | neutral


@cache
def _names_of_several_words() -> re.Pattern[str]:
    names = [name for kind in listed_names().values() for name in kind if not name.isalpha()]
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"\b(?:{either})s?\b", re.IGNORECASE)


@cache
def _run_of_names() -> re.Pattern[str]:
    before = "|".join(prompts.load("groups")["ambiguous"]["before"].split())
    return re.compile(
        rf"\b(?P<article>an? )?(?:(?:{before})[ -]){{0,2}}{PLACEHOLDER}\b(?:[ -]{PLACEHOLDER}\b)*"
        r"(?P<possessive>'s\b|'(?= ))?",
        re.IGNORECASE,
    )
