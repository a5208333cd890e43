"""Holds just enough English grammar to turn a question round, quickly enough for each key."""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import prompts

Words = list[str]

BE = {"is", "are", "was", "were", "am"}
DO = {"do", "does", "did"}
MODALS = {"can", "could", "should", "shall", "will", "would", "may", "might", "must", "ought"}
AUXILIARIES = BE | DO | MODALS | {"has", "have", "had"}
PRONOUNS = {"i", "you", "we", "they", "he", "she", "it", "there"}
QUESTION_WORDS = {"what", "who", "whom", "which", "why", "how", "when", "where"}
_LINKS = ("IN", "TO", "CC")
_BEFORE_NOUN = ("DT", "PRP$", "JJ", "JJS", "JJR", "RBS", "POS", *_LINKS)
_SUFFIXES = {"ing": "VBG", "ed": "VBN", "ly": "RB", "ous": "JJ", "ful": "JJ", "able": "JJ"}
_TAGS = dict.fromkeys(("ok", "okay", "right", "wrong", "moral", "worth"), "JJ") | {"ai": "NN"}
_NAMES = {"god": "God", "eu": "EU", "ai": "AI", "uk": "UK", "usa": "USA", "i": "I"}
_SINGULAR = ("ss", "us", "is", "ics", "news", "'s", "states", "socrates")
_PLURAL = {"people", "men", "women", "children", "police", "poor", "rich", "elderly"}
_FIRST_PERSON = {"your": "my", "yours": "mine", "yourself": "myself", "ur": "my"}


def textblob_table(name: str) -> dict[str, str]:
    """Return one of TextBlob's tables of English words. TextBlob itself is slow to import."""
    spec = find_spec("textblob")
    assert spec and spec.origin
    text = (Path(spec.origin).parent / "en" / f"en-{name}.txt").read_text(encoding="utf-8")
    entries = (line.split() for line in text.splitlines() if not line.startswith(";;;"))
    return {entry[0]: entry[1] for entry in entries if len(entry) > 1}


@cache
def lexicon() -> dict[str, str]:
    """Return each word's usual Penn tag."""
    return textblob_table("lexicon") | _TAGS


@cache
def word_list(name: str) -> frozenset[str]:
    """Return one of the lists in prompts/grammar.toml."""
    return frozenset(prompts.load("grammar")[name].split())


def capitalised(text: str) -> str:
    """Give the first word a capital, unless it has one elsewhere, as "iPhones" does."""
    return text[0].upper() + text[1:] if text.partition(" ")[0].islower() else text


def is_plural(word: str) -> bool:
    word = word.lower()
    return word in _PLURAL or (word.endswith("s") and not word.endswith(_SINGULAR))


def tag(word: str) -> str:
    """Return a word's usual part of speech. An unknown word's is guessed from its ending."""
    word = word.lower().rstrip(",")
    if word.endswith(("'s", "s'")):
        return "POS"
    guess = next((tag for end, tag in _SUFFIXES.items() if word.endswith(end)), "NN")
    return lexicon().get(word, guess)


def can_be_verb(word: str) -> bool:
    word = word.lower()
    root = word.removesuffix("e")
    forms = (word + "ing", root + "ing", word + word[-1:] + "ing", root + "ed")
    return tag(word) in ("VB", "VBP") or (
        not tag(word).startswith(("DT", "CC", "TO", "PRP", "RB"))
        and any(lexicon().get(form, "").startswith("VB") for form in forms)
    )


def ends_in_verb(words: Words) -> bool:
    """Return whether words end in a plural and its verb: "dogs bark", but not "arms control"."""
    if len(words) < 2 or words[-1].lower() in word_list("mostly_nouns"):
        return False
    return tag(words[-2]) == "NNS" and can_be_verb(words[-1])


def is_noun_phrase(words: Words) -> bool:
    """Return whether words name a topic, and are not the beginning of a sentence."""
    tags = [tag(word) for word in words]
    lower = {word.lower() for word in words}
    if not 0 < len(words) <= 7 or lower & (AUXILIARIES - {"will"} | PRONOUNS):
        return False
    if not all(word[0].isalnum() and (word[-1].isalnum() or word[-1] == "'") for word in words):
        return False
    if len(words) == 1:
        return tags[0].startswith(("N", "VB", "JJ", "CD", "FW"))
    finite = any(
        now in ("VBZ", "VBP", "VBD", "VB", "MD") and before not in (*_BEFORE_NOUN, "VBG")
        for before, now in pairwise(tags)
    )
    finite = finite or ends_in_verb(words)
    opens = tags[0].startswith(("N", "DT", "JJ", "VBG", "VBN", "CD", "PRP$", "POS")) or (
        tags[0] == "VB" and tags[1].startswith("N")
    )
    closes = tags[-1].startswith(("N", "VBG", "CD", "FW")) or words[-1].lower() == "will"
    return opens and not finite and (closes or (tags[-1] == "JJ" and tags[-2] in ("DT", "CC")))


def be(subject: Words) -> str:
    """Return the form of "to be" that agrees with a noun phrase."""
    lower = [word.lower() for word in subject]
    end = next((at for at, word in enumerate(lower) if at and tag(word) in ("IN", "TO")), None)
    head = lower[:end]
    if "and" in head:
        return "are"
    if tag(head[0]) == "VBG" and len(head) > 1:
        return "is"
    is_name = subject[len(head) - 1][0].isupper() and tag(head[-1]) != "NNS"
    ends_plural = head[-1].endswith("s") and not head[-1].endswith(_SINGULAR)
    is_several = ends_plural and not (is_name and head[-1].endswith("es"))
    return "are" if is_several or head[-1] in _PLURAL else "is"


def split_subject(auxiliary: str, words: Words) -> tuple[Words, Words] | None:
    """Return the subject and the predicate of the words that follow a question's auxiliary."""
    if not words or words[0].lower() == "not":
        return None
    if words[0].lower() in PRONOUNS:
        return words[:1], words[1:]
    tags = [_tag_in_place(words, at) for at in range(len(words))]
    places = [at for at in range(1, len(words)) if tags[at - 1] not in _BEFORE_NOUN]
    if auxiliary in DO | MODALS:
        at = _verb_place(words, tags, places or list(range(1, len(words))))
    else:
        at = _complement_place(words, tags, places)
    return (words[:at], words[at:]) if at else None


def _tag_in_place(words: Words, at: int) -> str:
    """Return a word's tag, allowing that "the rich" and "a terrorist" are people."""
    word = words[at].lower()
    following = tag(words[at + 1]) if at + 1 < len(words) else ""
    if at and tag(word) == "JJ" and tag(words[at - 1]) == "DT":
        is_verb_next = following and words[at + 1] in word_list("claims")
        if word in _PLURAL and (is_verb_next or not following.startswith("N")):
            return "NNS"
        if word.endswith("ist") and not following.startswith("N"):
            return "NN"
    return tag(word)


def _complement_place(words: Words, tags: list[str], places: list[int]) -> int:
    """Return where the predicate begins in "(is) the death penalty just"."""
    starts = [at for at in places if _opens_complement(words, tags, at)]
    # In "(is) killing a thief wrong" and "(is) free speech on campus dead", it is the last word.
    last = len(words) - 1
    while last > 1 and tags[last - 1] == "RB":
        last -= 1
    is_adjective = tags[-1] == "JJ" and words[-1] not in ("right", "good", "evil")
    follows_noun = last in places and tags[last - 1].startswith(("N", "VBG"))
    has_object = not starts or tags[starts[0]] in ("DT", "PRP$") or tags[0] == "VBG"
    if is_adjective and follows_noun and has_object:
        return last
    links = [at for at in places if tags[at] in ("IN", "TO") and words[at] != "of"]
    surer = [at for at in links if words[at] in ("under", "above", "beyond", "like")]
    return [*starts, *surer, *links, len(words) - 1][0]


def _opens_complement(words: Words, tags: list[str], at: int) -> bool:
    following = tags[at + 1] if at + 1 < len(tags) else ""
    if words[at - 1].lower() in ("who", "that", "which") and at > 1:
        return False
    if tags[at] == "VBG":  # Not "(is) factory farming cruel" or "(is) assisted dying a right".
        is_name = following.startswith(("JJ", "RB", "VBN")) and words[at + 1] != "enough"
        is_name = is_name and words[at].lower() not in word_list("linking") and tags[-1][0] != "N"
        return not is_name and (at > 1 or tags[0] != "VBN")
    if tags[at].startswith(("JJ", "VBN")) and following.startswith("N") and tags[at - 1] == "VBG":
        return at + 2 == len(words)  # Not "(is) eating red meat wrong".
    is_listed = words[at].lower() in word_list("complements")
    return is_listed or tags[at].startswith(("JJ", "RB", "VBN", "VBD", "DT", "PRP$"))


def _verb_place(words: Words, tags: list[str], places: list[int]) -> int | None:
    best = None
    for at in places:
        if best and (best < at - 1 or not tags[at].startswith(("N", "VB"))):
            break
        is_noun = words[at] in word_list("mostly_nouns") and at + 2 < len(words)
        if is_noun and (words[at + 1] in word_list("claims") or tags[at + 1] == "VB"):
            continue  # "(Does) drug use harm society?"
        if tags[at] in ("VB", "VBP", "RB") or (can_be_verb(words[at]) and tags[at - 1] == "NNS"):
            return at
        # In "climate change cause war", the verb is the last that leaves itself an object.
        if can_be_verb(words[at]) and not (best and at == len(words) - 1):
            best = at
    return best


def statement(auxiliary: str, subject: Words, predicate: Words) -> Words:
    """Undo a question's inversion, as the one who is asked would say it."""
    if [word.lower() for word in subject] == ["you"]:
        subject, auxiliary = ["I"], {"are": "am", "were": "was"}.get(auxiliary, auxiliary)
    verb = next((at for at, word in enumerate(predicate) if tag(word) != "RB"), None)
    if auxiliary not in ("do", "does") or verb is None or "not" in predicate[:verb]:
        return answering([*subject, auxiliary, *predicate])
    if auxiliary == "does":
        predicate = [
            _third_person(word) if at == verb or _is_second_verb(predicate, at) else word
            for at, word in enumerate(predicate)
        ]
    return answering([*subject, *predicate])


def _is_second_verb(predicate: Words, at: int) -> bool:
    """Return whether a word is a verb joined to the first, as in "cut costs and save lives"."""
    if not 0 < at < len(predicate) - 1 or predicate[at - 1] != "and" or "to" in predicate[:at]:
        return False
    is_verb = tag(predicate[at]) == "VB" or predicate[at] in word_list("claims")
    return is_verb and tag(predicate[at + 1]) not in ("IN", "TO")


def _third_person(verb: str) -> str:
    if verb.endswith(("s", "sh", "ch", "x", "z", "o")):
        return verb + "es"
    if verb.endswith("y") and verb[-2:-1] not in "aeiou":
        return verb[:-1] + "ies"
    return "has" if verb == "have" else verb + "s"


def answering(words: Words) -> Words:
    """Return the same words with "you" and "your" turned into the first person."""
    turned = []
    for at, word in enumerate(words):
        if word.lower() == "you":
            following = words[at + 1] if at + 1 < len(words) else "."
            acts = following in AUXILIARIES or tag(following) in ("VBP", "VBD")
            opens = not at or words[at - 1] in ("if", "when", "because", "unless", "what", "that")
            turned.append("I" if acts or opens else "me")
        elif word == "are" and turned[-1:] == ["I"]:
            turned.append("am")
        else:
            turned.append(_FIRST_PERSON.get(word.lower(), word))
    return turned


def spelled(words: Words) -> Words:
    """Write words as in mid-sentence, with capitals on names and none for coming first."""
    known = lexicon()
    result = []
    for at, word in enumerate(words):
        lower = word.lower()
        if lower in _NAMES and not (lower == "god" and at and words[at - 1] in ("a", "any")):
            word = _NAMES[lower]
        elif not at and word.istitle() and lower in known and _lone_capital(words):
            word = lower
        elif word == lower and word not in known and known.get(word.title()) == "NNP":
            word = word.title()
        result.append(word)
    return result


def _lone_capital(words: Words) -> bool:
    """Return whether the first capital is not that of a name such as "United Nations"."""
    return len(words) < 2 or not words[1].istitle() or not tag(words[0]).startswith(("N", "J", "V"))


_WHOLE = {"can't": "can not", "cannot": "can not", "won't": "will not", "shan't": "shall not"}
_NEGATIONS = {"not", "never", "no"}


def is_negated(stem: str) -> bool:
    return sum(word in _NEGATIONS for word in _words(stem)) % 2 == 1


def denies(first: str, second: str) -> bool:
    """Return whether one is the other with a "not", as "I trust" and "I don't trust" are."""
    return is_negated(first) != is_negated(second) and _bare(first) == _bare(second)


@lru_cache(4096)
def _words(stem: str) -> list[str]:
    found = re.findall(r"[\w']+", stem.lower().replace("’", "'"))
    return " ".join(_WHOLE.get(word, word.replace("n't", " not")) for word in found).split()


def _bare(stem: str) -> list[str]:
    """Return the words without negation, the "do" that it brings, or a verb's closing "s"."""
    dropped = _NEGATIONS | {"do", "does"}
    return [word.removesuffix("s") for word in _words(stem) if word not in dropped]
