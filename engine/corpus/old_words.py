"""Putting old words into today's English, since the search model knows little of the old."""

import re
from functools import cache, lru_cache

import prompts

_THOU = re.compile(r"\bthou\b", re.IGNORECASE)
_OLD_VERB = re.compile(r"([a-z]{2,}?)(eth|e?st)")


def modernised(text: str) -> str:
    """Give "He that strikes a slave" for "He that smiteth a bondman". Modern text is unchanged."""
    has_thou = bool(_THOU.search(text))
    return _words_and_phrases().sub(lambda found: _modern(found[0], has_thou), text)


@cache
def _words_and_phrases() -> re.Pattern[str]:
    phrases = "|".join(prompts.load("old_words")["phrases"])
    return re.compile(rf"\b(?:{phrases}|[a-z]+)\b", re.IGNORECASE)


@lru_cache(100_000)
def _modern(written: str, has_thou: bool) -> str:
    glossary, word = prompts.load("old_words"), written.lower()
    modern = glossary["phrases"].get(word) or glossary["words"].get(word)
    if not modern and written.islower() and (verb := _modern_verb(word, has_thou)):
        modern = glossary["words"].get(verb, verb)
    if not modern:
        return written
    return modern[0].upper() + modern[1:] if written[0].isupper() else modern


def _modern_verb(word: str, has_thou: bool) -> str | None:
    """Give "gives" for "giveth" and, in a text that has "thou", "give" for "givest"."""
    old = _OLD_VERB.fullmatch(word)
    if not old or not (old[2] == "eth" or has_thou):
        return None
    import simplemma

    stem = old[1]
    if old[2] == "eth":
        if word.endswith(("teeth", "tieth")):
            return None
        forms = [f"{stem}es", f"{stem}s", f"{stem[:-1]}s"]
    elif simplemma.is_known(word, "en"):
        return None
    else:
        forms = [f"{stem}e", stem, stem[:-1]]
    return next((form for form in forms if simplemma.is_known(form, "en")), None)
