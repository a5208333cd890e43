"""Tells a whole sentence from a phrase or an unfinished stem, and finds where sentences end."""

import re

from engine.questions.grammar import (
    AUXILIARIES,
    BE,
    MODALS,
    PRONOUNS,
    QUESTION_WORDS,
    Words,
    can_be_verb,
    ends_in_verb,
    is_plural,
    tag,
    word_list,
)

_ABBREVIATION = re.compile(
    r"(?:^|[\s(\"“])(?:(?:[a-z]{1,2}\.){2,}|(?:mrs?|ms|dr|prof|st|mt|jr|sr|vs?|etc|inc|ltd|corp|co"
    r"|gov|govt|sen|rep|gen|pres|rev|dept|approx|ca|cf|vol|fig|jan|feb|aug|sept|oct|nov|dec)\."
    r"|(?-i:[A-HJ-Z])\.)$",
    re.I,
)
_BREAK = re.compile(
    r"(?<![.!?])[.!?]+[\"”’')]*\s+(?!\d+\b[.,]?$)|\s*[;\n]\s*|(?<=[a-z]{2})[.!](?=[A-Z][a-z])"
)
_SPELLED_OUT = (
    (re.compile(r"\b(?:can'?t|cannot)\b"), "can not"),
    (re.compile(r"\bwon'?t\b"), "will not"),
    (re.compile(r"\b(is|are|was|were|do|does|did|has|have|had|\w+ould|must)n'?t\b"), r"\1 not"),
    (
        re.compile(r"\b(it|that|there|he|she)'s\b|^(it)s(?= (?:a|an|the|not|too|ok|\w+ to)\b)"),
        r"\1\2 is",
    ),
    (re.compile(r"\bi'?m\b"), "i am"),
    (re.compile(r"\bshalt\b"), "shall"),
    (re.compile(r"'re\b"), " are"),
    (re.compile(r"'ve\b"), " have"),
    (re.compile(r"'(?:ll|d)\b"), " will"),
)
_SUBORDINATORS = {"if", "when", "whenever", "because", "although", "though", "unless", "while"}
_SUBORDINATORS |= {"whether", "where", "whereas"}
_RELATIVES = {"who", "which", "that"}
_SUBJECTS_ONLY = {"i", "we", "they", "he", "she"}
_ARTICLES = {"a", "an", "the", "my", "our", "your", "their", "his", "its", "every"}
_AMOUNTS = {"more", "less", "much", "most", "least"}


def parts(text: str) -> list[str]:
    """Divide a line at the ends of its sentences and at semicolons, but not at "U.S." or "Mr."."""
    found, start = [], 0
    for end in _BREAK.finditer(text):
        before, after = text[start : end.start() + 1], text[end.end() :]
        is_pause = end[0].startswith("..") or is_abbreviated(before)
        is_numbered = before.lower().endswith("no.") and after[:1].isdigit()
        is_quotation = before.count('"') % 2 or before.count("“") > before.count("”")
        if not (is_pause or is_numbered or (is_quotation and not after[:1].isupper())):
            found.append(text[start : end.end()])
            start = end.end()
    found.append(text[start:])
    return [part.strip() for part in found if any(map(str.isalpha, part))]


def is_abbreviated(text: str) -> bool:
    """Return whether the text's last full stop belongs to an abbreviation."""
    return bool(_ABBREVIATION.search(text[-20:]))


def is_closed(text: str) -> bool:
    """Return whether the text ends as a sentence does, in a full stop or an exclamation mark."""
    text = text.rstrip("\"”’') ")
    return text.endswith((".", "!")) and not text.endswith("..") and not is_abbreviated(text)


def words_of(text: str) -> Words:
    """Return the words in lower case, with contractions spelled out and commas as words."""
    text = text.lower().replace("’", "'")
    for pattern, replacement in _SPELLED_OUT:
        text = pattern.sub(replacement, text)
    return re.findall(r"\w+(?:[-./']\w+|,\d+)*|[,:]", text)


def has_verb(text: str) -> bool:
    """Return whether the text has a main verb, so that it is more than a phrase."""
    return _main_verb(words_of(text)) is not None


def might_be_sentence(text: str) -> bool:
    """Return whether any word could be the main verb, as "bark" could in "Dogs bark"."""
    words = words_of(text)
    if _main_verb(words) is not None or len(words) > 3:
        return True
    commands = len(words) > 1 and can_be_verb(words[0]) and tag(words[0]) in ("VB", "VBP")
    return commands or any(_agrees(words, at) for at in range(1, len(words)))


def is_whole(text: str) -> bool:
    """Return whether a text with no closing full stop is nevertheless a whole sentence."""
    return not text.endswith((",", ":", ";", "-", "—", "(")) and _is_whole(words_of(text))


def breaks_off(text: str) -> bool:
    """Return whether the text plainly stops short, as "Women are" and "I love" do."""
    words = words_of(text)
    if not words or _is_whole(words):
        return False
    while len(words) > 1 and _is_adverb(words[-1]):
        words = words[:-1]
    has_subject = _main_verb(words) is not None or ends_in_verb(words)
    if not has_subject and tag(words[-1]) == "JJ":  # "schools for the deaf"
        return False
    return (has_subject and _base(words[-1]) in word_list("need_object")) or _dangles(words)


def is_command(words: Words) -> bool:
    """Return whether the words demand something, as "Ban zoos" and "Do not trust them" do."""
    if words[:2] == ["do", "not"] or words[:1] == ["never"]:
        rest = words[1:] if words[0] == "never" else words[2:]
        return len(rest) > 1 and rest[0] not in PRONOUNS and tag(rest[0]) in ("VB", "VBP", "NN")
    if words[:2] == ["have", "no"]:
        return len(words) > 2
    if len(words) < 2 or words[1] in AUXILIARIES or tag(words[1]) in ("IN", "TO", "CC"):
        return False
    first = words[0]
    if first in word_list("demands"):
        return True
    if first in AUXILIARIES | word_list("no_demands") or _has_plain_verb(words):
        return False
    is_verb = tag(first) == "VB" or re.fullmatch(r"\w{3,}(?:ize|alise)", first)
    if is_verb and len(words) > 2 and tag(words[1]) != "NN":  # Not "stem cell research".
        return True
    is_plain = tag(first) in ("NN", "VB", "VBP") or first in word_list("demands_or_nouns")
    return is_plain and words[1] in _ARTICLES | {"all"} and can_be_verb(first)


def _has_plain_verb(words: Words) -> bool:
    return any(word in AUXILIARIES or tag(word) == "VBZ" for word in words[1:4])


def _is_whole(words: Words) -> bool:
    if not words:
        return False
    if words[0] in _SUBORDINATORS | QUESTION_WORDS - {"what"}:
        return _is_whole(_after_opening_clause(words))
    verb = _main_verb(words)
    if verb is None:
        return False
    if inner := _inner_clause(words, verb):
        return _is_whole(inner)
    end = len(words)
    while end > verb + 1 and _is_adverb(words[end - 1]):
        end -= 1
    adverbs, predicate = words[end:], words[verb:end]
    rest = [w for w in predicate if w not in AUXILIARIES | {"be", "been"} and not _is_adverb(w)]
    if not rest:  # "War is always" is a stem, and "The war is just" is a sentence.
        describes = bool(adverbs) and adverbs[-1] in word_list("adverbs_that_describe")
        return describes and predicate[-1] in BE | {"be"} and words[verb - 1] not in PRONOUNS
    if end == verb + 2 and predicate[-1] in ("up", "down", "out", "over"):  # "Prices went up"
        return _base(predicate[0]) not in word_list("need_object")
    if _dangles(words[:end]):
        return _is_stranded(words)
    last = _base(predicate[-1])
    if predicate[-1] in ("will", "might") or _is_had(predicate):
        return True
    if len(rest) == 1 and not (BE | {"be", "been"}) & set(predicate):
        is_qualified = bool(adverbs) and last not in word_list("need_object")
        is_past = predicate[-1] in word_list("past_with_no_object")
        return is_qualified or is_past or last in word_list("need_no_object")
    lacks_object = predicate[-2:-1] == ["to"] and last in word_list("need_object")
    return not lacks_object or words[-3] in ("nothing", "something")  # "It is nothing to fear"


def _is_stranded(words: Words) -> bool:
    """Return whether a closing preposition needs no object, as in "It is worth dying for"."""
    if len(words) < 5 or words[-1] not in ("for", "in", "with", "about", "at", "on"):
        return False
    return words[-3] == "worth" or (words[-3] == "to" and tag(words[-4]) == "NN")


def _is_had(predicate: Words) -> bool:
    """Return whether the last word is the object of "have", as in "Animals have rights"."""
    is_after_have = len(predicate) > 1 and predicate[-2] in ("have", "has", "had")
    return is_after_have and tag(predicate[-1]).startswith("N")


def _after_opening_clause(words: Words) -> Words:
    """Return "you win" of "if you try, you win", or nothing where no second clause begins."""
    for at in range(3, len(words)):
        if words[at] in (",", "then"):
            return words[at + 1 :]
        if words[at] in PRONOUNS - {"it", "there"} and words[0] in _SUBORDINATORS:
            return words[at:]
    return []


def _inner_clause(words: Words, verb: int) -> Words:
    """Return the clause that must be whole too, such as "war" of "I think that war"."""
    for at in range(verb, len(words) - 1):
        word, following = words[at], words[at + 1]
        is_subject = following in PRONOUNS or tag(following).startswith(("N", "DT", "PRP$"))
        reports = _base(word) in word_list("reports") and (at == verb or words[at - 1] == "not")
        if word == "that" and at > verb:
            before = words[at - 1]
            if before in BE or _base(before) in word_list("reports") or tag(before) == "JJ":
                return words[at + 1 :]
        if is_subject and following != "that" and (reports or word in _SUBORDINATORS):
            return words[at + 1 :]
        if word in ("and", "but", "so") and following in _SUBJECTS_ONLY:
            return words[at + 1 :]
    return []


def _is_adverb(word: str) -> bool:
    return word in _AMOUNTS or (tag(word) == "RB" and word not in word_list("also_nouns"))


def _dangles(words: Words) -> bool:
    """Return whether the last word calls for another after it."""
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in ("will", "might"):
        return before not in _ARTICLES | {"free"}
    if last == "all":
        return tag(before) not in ("IN", "TO", "PRP")
    if last in AUXILIARIES | _SUBJECTS_ONLY | word_list("call_for_more") or last in ",:":
        return True
    if tag(last).startswith("JJ") and last not in word_list("also_nouns"):
        start = len(words) - 1
        while start and tag(words[start - 1]).startswith(("JJ", "RB")):
            start -= 1
        return start > 0 and words[start - 1] in _ARTICLES  # "Happiness is a very warm"
    is_possessive = last.endswith("'s")
    return is_possessive or tag(last).startswith(("DT", "IN", "TO", "CC", "PRP$", "W"))


def _main_verb(words: Words) -> int | None:
    """Return the place of the main clause's verb, which is 0 in a command."""
    if is_command(words):
        return 0
    verbs = [at for at in range(1, len(words)) if _is_finite(words, at)]
    if not verbs:
        return None
    # The first verb of "people who steal are" and of "what we need is" is not the main one.
    first = verbs[0]
    follows_pronoun = first > 1 and words[first - 1] in _SUBJECTS_ONLY
    is_relative = follows_pronoun and words[first - 2] != "," and tag(words[first - 2])[0] == "N"
    is_relative = is_relative and tag(words[0]) != "IN"  # Not "At work we are ignored".
    is_inner = _SUBORDINATORS & set(words[max(first - 3, 1) : first])
    if is_inner and tag(words[first - 1]).startswith(("N", "PRP")):  # "lying when times are hard"
        is_relative = True
    if is_relative or words[0] == "what" or _RELATIVES & set(words[1:first]):
        if words[first - 1] not in _RELATIVES and words[first] in AUXILIARIES and not is_relative:
            return first
        return next((at for at in verbs[1:] if words[at - 1] not in AUXILIARIES), None)
    # In "the benefits increase is small", an auxiliary is surer than a word that may be a noun.
    later = next((at for at in verbs if words[at] in AUXILIARIES), first)
    is_plain = all(tag(word).startswith("N") for word in words[first + 1 : later])
    return later if is_plain and _base(words[first]) not in word_list("reports") else first


def _is_finite(words: Words, at: int) -> bool:
    word, before = words[at], _before(words, at)
    following = words[at + 1] if at + 1 < len(words) else ""
    if before in _ARTICLES | {"to"} or (word == "will" and before == "free"):
        return False
    if at == 1 and before in MODALS:  # "Might makes right"
        return tag(word) == "VBZ"
    if word in AUXILIARIES:
        return word not in MODALS or tag(before) != "IN"
    if before in _SUBJECTS_ONLY or (before in ("you", "it") and at <= 2):
        return tag(word).startswith(("VB", "N")) or word == "like" or can_be_verb(_base(word))
    is_subject = tag(before).startswith(("N", "VBG", "PRP", "WP", "WDT", "CD", "DT"))
    if not is_subject and before not in _RELATIVES | word_list("also_nouns"):
        return False
    takes_object = following in _ARTICLES or tag(following) == "PRP"
    if tag(word) in ("VBD", "VBN"):
        if takes_object or word in word_list("past"):
            return True
        if not following:
            return tag(word) == "VBD" or word in word_list("past_with_no_object")
        if word in word_list("describing") or not tag(following).startswith(("N", "JJ", "RB")):
            return False
        is_claim = bool({word[:-1], word[:-2]} & word_list("claims"))  # Not "home schooled kids".
        return is_claim or is_plural(before) or words[0] in _ARTICLES
    if takes_object and following in _ARTICLES and tag(word) in ("NN", "NNS") and at < 5:
        return is_plural(word) != is_plural(before) or _agrees(words, at)
    if not _agrees(words, at):
        return False
    if tag(word) in ("VBZ", "VBP", "VB") and (following or word.endswith("s")):
        return True
    if not following:
        return _base(word) in ("matter", "exist", "suck", "corrupt", "lie") or (
            word == "work" and is_plural(before)
        )
    is_claim = _base(word) in word_list("claims") and tag(following) != "CC"
    is_noun = following in ("of", "for", "in", "on") and _base(word) not in word_list(
        "need_no_object"
    )
    return takes_object or following in ("too", "more", "less") or (is_claim and not is_noun)


def _before(words: Words, at: int) -> str:
    """Return the word before a place, passing over adverbs."""
    while at > 1 and _is_adverb(words[at - 1]):
        at -= 1
    return words[at - 1]


def _agrees(words: Words, at: int) -> bool:
    """Return whether a word, as a verb in the present tense, would agree with what is before it."""
    word, before = words[at], _before(words, at)
    if tag(word) in ("VBG", "IN", "CC") and word != "like":
        return False
    if tag(before).startswith(("JJ", "IN", "TO", "CC")) and before not in word_list("also_nouns"):
        return before in _RELATIVES
    if before in _ARTICLES or not (tag(word) == "VBZ" or can_be_verb(_base(word))):
        return False
    if _base(word) != word:
        return not is_plural(before) or any(tag(w) in ("IN", "VBG") for w in words[:at])
    return any(map(is_plural, words[:at])) or "and" in words[:at] or before in _RELATIVES


def _base(word: str) -> str:
    """Return a verb without the "s" of the third person."""
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "shes", "ches", "xes", "oes")):
        return word[:-2]
    return word if word.endswith(("ss", "us", "is", "bias")) else word.removesuffix("s")
