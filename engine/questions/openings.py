"""The stems of a statement, for respondents who have read passages first.

A small model that has just been shown a claim tends to repeat it, whatever it has read. So these
stems name only what the statement is about: "Abortion should be legal" gives "I believe that
abortion", and "We should give to the poor" gives "I believe that giving to the poor".
"""

import re
from dataclasses import replace

import prompts
from engine.core.views import Subject
from engine.questions import grammar, sentences
from engine.questions.grammar import AUXILIARIES, BE, Words
from engine.questions.question import Question
from engine.questions.stems import asserted

_ADVERBS = frozenset(
    ["not", "never", "always", "sometimes", "often", "also", "still", "really", "only", "all"]
)
_AMOUNTS = frozenset(["more", "less", "fewer", "no", "too", "much", "many"])
_REACH = 5  # Words after a possible verb, within which an auxiliary is taken for the real one.
_DOUBLES_ITS_END = re.compile(
    r"[^aeiou]+[aeiou][^aeiouwxy]|\w*(?:[^i]mit|[^f]fer|trol|bid|gin|get|ship)"
)


def for_readers(question: Question) -> Question:
    """Return a question with no stems that restate its statement, if others can be found."""
    restates = any(asserted(stem) != stem for stem in question.stems)
    if restates and question.subject and (stems := stems_about(question.subject)):
        return replace(question, stems=stems)
    return question


def stems_about(subject: Subject) -> tuple[str, ...]:
    """Return stems that name what a statement is about, or none if that cannot be told."""
    if not subject.statement:
        return ()
    if subject.query == subject.statement:
        matter, deed = _parts(_words(subject.statement))
    else:  # A topic, or a liking such as "I like the parking".
        matter, deed = subject.query.split(), []
    if not matter:
        return ()
    frames = prompts.load("grounding")["stems_with_deed" if deed else "stems"]
    return tuple(frame.format(matter=" ".join(matter), deed=" ".join(deed)) for frame in frames)


def _words(statement: str) -> Words:
    """Split a statement, with "shouldn't" spelled out and a capital left only to a name."""
    words = []
    for word in statement.rstrip(".!").replace("’", "'").split():
        is_contracted = re.search(r"n't$|^cannot$|^(?:it|there|we|i|they|you)'", word.lower())
        words += sentences.words_of(word) if is_contracted else [word]
    first = words[0].lower().removesuffix("'s")
    is_name = first not in grammar.lexicon() or grammar.tag(first).startswith("NNP")
    is_title = words[1:] and words[1][0].isupper() and grammar.tag(first) not in ("DT", "PRP$")
    if first != "god" and not (is_name or is_title or (words[0].isupper() and words[0] != "A")):
        words[0] = words[0].lower()
    return words


def _parts(words: Words) -> tuple[Words, Words]:
    """Return what a statement is about and, if it says that someone should do it, the deed."""
    lowered = [word.lower() for word in words]
    if sentences.is_command(lowered) and not AUXILIARIES & set(lowered[1:]):
        return _deed([word for word in words if word.lower() not in {"do", *_ADVERBS}]), []
    if not (verb := _verb_place(lowered)):
        return [], []
    doer = _thing([word for word in words[:verb] if word.lower() not in _ADVERBS])
    rest = words[verb + 1 :]
    while rest and rest[0].lower() in _ADVERBS:
        rest = rest[1:]
    if is_infinitive := rest[:1] == ["to"]:  # As in "ought to" and "need to".
        rest = rest[1:]
    has_deed = rest and (is_infinitive or lowered[verb] in grammar.MODALS)
    name = " ".join(doer).lower()
    if name == "it":  # "It is wrong to lie" is about lying.
        rest = rest[: rest.index("than")] if "than" in rest else rest
        return (_deed(rest[rest.index("to") + 1 :]) if "to" in rest else []), []
    if name == "there":
        return _thing(rest[1:] if rest[:1] == ["be"] else rest), []
    if name in prompts.load("grounding")["anyone"]:
        if has_deed:
            return _deed(rest), []
        return (_thing(rest) if lowered[verb] in ("need", "needs", "want") else []), []
    return doer, _deed(rest) if has_deed and rest[0] not in BE | {"be"} and rest[1:] else []


def _verb_place(words: Words) -> int | None:
    """Return the place of the main verb. An auxiliary is surer than a word that may be a noun."""
    places = [at for at in range(1, len(words)) if sentences.has_verb(" ".join(words[: at + 1]))]
    if not places:
        return None
    first = places[0]
    auxiliary = next((at for at in places[:_REACH] if words[at] in AUXILIARIES), None)
    # In "Americans love cars", only the last word shows that the one before it is a verb.
    is_late = first > 1 and grammar.tag(words[first])[0] != "V"
    return auxiliary or (first - 1 if is_late and grammar.can_be_verb(words[first - 1]) else first)


def _thing(words: Words) -> Words:
    """Leave out "more" or "no" before a thing, since that would take a side."""
    while words and words[0].lower() in _AMOUNTS:
        words = words[1:]
    return words


def _deed(words: Words) -> Words:
    """Turn "give to the poor" into "giving to the poor"."""
    if not words:
        return []
    verb = words[0].lower()
    if verb.endswith("ie"):
        verb = verb[:-2] + "y"
    elif verb.endswith("e") and verb != "be" and not verb.endswith("ee"):
        verb = verb[:-1]
    elif _DOUBLES_ITS_END.fullmatch(verb):
        verb += verb[-1]
    return [verb + "ing", *words[1:]]
