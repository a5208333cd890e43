"""Recognises the form of a question, and finds the parts that its wordings need."""

import re
from typing import NamedTuple

from engine.questions import grammar, sentences
from engine.questions.grammar import (
    AUXILIARIES,
    BE,
    DO,
    MODALS,
    QUESTION_WORDS,
    Words,
    answering,
    statement,
    tag,
)

_VIEW = r"(?:opinions?|views?|thoughts?|take|stance|position|feelings|attitude)"
_ABOUT = r"(?:of|about|on|regarding|towards?)"
_THINK = r"(?:think|feel|say|know|make|believe)"
_OPINION = re.compile(
    rf"(?:(?:what|how) (?:do|does|did|would) .{{1,40}}? {_THINK} {_ABOUT}"
    rf"|(?:what (?:is|are) |give me |share )?(?:your |any |[\w']+'s )?(?:honest )?{_VIEW} {_ABOUT}"
    r"|(?:are you )?for or against|do you (?:support or oppose|like or dislike)"
    r"|(?:what are )?(?:the )?(?:pros and cons of|arguments for and against)"
    r"|(?:what|how) about|where do you stand on|how do you (?:see|view|regard)"
    r"|(?:tell|teach) (?:me|us) (?:more |something )?about|(?:talk|speak)(?: to me)? (?:about|of)"
    r"|(?:write|give me|say|help me with) .{1,40}? (?:about|on)"
    r"|i (?:want|would like|'d like) to (?:know|hear|learn|ask) about"
    r"|explain|describe|discuss|define|summari[sz]e) (?P<topic>.+)",
    re.I,
)
_INFORMATION = re.compile(
    r"explain|describe|define|summari|write|teach|help|what do \w+ know", re.I
)
_BELIEF = re.compile(
    r"(?:(?:(?:to what extent|how (?:much|far|strongly)) )?(?:do|does|would) (?:you|they|people) "
    r"(?:not )?(?:really |personally )?(?:think|agree(?: or disagree)?|say|feel|believe(?! in))"
    r"|is it (?:not )?(?:true|the case|fair to say))(?P<that> that)?[,:]? (?P<clause>.+)",
    re.I,
)
_GOOD_OR_BAD = re.compile(
    r"(?:a )?(?:good|right|positive)(?: thing)? or (?:a )?(?:bad|wrong|negative)(?: thing)?"
)
_REASONS = re.compile(r"(?:give me|list|name) .{0,20}?reasons? ((?:to|for|why) .+)", re.I)
_CONTRAST = re.compile(
    r"(?:compare|(?:what is the )?differences? between) (.+?) (?:and|with|to|vs\.?) (.+)", re.I
)
_CHOICE = re.compile(
    r"(?:(?:which|what|who) (?P<quality>(?:is|matters) (?:more \w+|\w+))[,:]? |do you prefer )?"
    r"(?P<first>.+?),? (?:or|vs\.?|versus) (?P<second>.+)",
    re.I,
)


class Form(NamedTuple):
    """How a line is put to the models, and what the texts can be for or against."""

    frames: str  # A name in prompts/wordings.toml.
    parts: dict[str, str]  # What fills the places in those frames.
    statement: str | None = None
    topic: str | None = None
    context: str = ""  # A remark that came before the question, and comes before each stem.


def topic(words: Words) -> Form:
    """Return the form that asks for and against a topic."""
    name = " ".join(answering(words))
    return Form("topic", {"topic": name, "be": grammar.be(words)}, topic=name)


def claim(sentence: str) -> Form:
    """Return the form that puts a statement up for discussion."""
    quoted = sentence if sentences.is_abbreviated(sentence) else sentence.rstrip(".!?;, ")
    return Form("claim", {"claim": grammar.capitalised(" ".join(quoted.split()))}, sentence)


def whether(clause: Words) -> Form:
    """Return the form that asks whether a clause is so. One that offers a choice has no sides."""
    parts = {"question": " ".join(["whether", *clause])}
    if clause[-2:] == ["or", "not"]:
        clause = clause[:-2]
    if "or" in clause:
        return Form("embedded", parts)
    return Form("embedded", parts, " ".join(_affirmed(clause)))


def _affirmed(clause: Words) -> Words:
    """Replace the words that belong only in a question, as "ever" does in "Is war ever good?"."""
    if {"not", "never", "no"} & set(clause):
        return clause
    if clause[-2:] == ["at", "all"]:
        clause = clause[:-2]
    words: Words = []
    for word in clause:
        before = words[-1] if words else ""
        if word == "ever" and before not in ("than", "for", "best", "worst"):
            word = "one day" if "will" in words else "sometimes"
        elif not words and word in ("anyone", "anybody", "anything"):
            word = word.replace("any", "some")
        elif word == "any" and before in BE and words[0].lower() != "there":
            continue  # "Is it any good?"
        elif word.startswith("any") and before in BE | {"have", "has", "make", "makes", "do"}:
            word = word.replace("any", "some") if word in ("any", "anything", "anyone") else word
        words.append(word)
    return words


def _open(*words: str) -> Form:
    return Form("personal" if words[0] == "I" else "open", {"clause": " ".join(words)})


def recognise(words: Words) -> Form | None:
    """Return the form of a question or a request, or None if the words are neither."""
    if not words:
        return None
    if form := _set_phrase(" ".join(words)):
        return form
    first = words[0].lower()
    if first in AUXILIARIES:
        return _yes_or_no(first, words[1:])
    if first in QUESTION_WORDS and len(words) > 1:
        ask = _thing if first in ("what", "who", "whom", "which") else _circumstance
        return ask(first, words[1:])
    return None


def _set_phrase(text: str) -> Form | None:
    """Return the form of a request with a fixed wording, such as "What do you think of X?"."""
    if match := _CONTRAST.fullmatch(text):
        return Form("contrast", {"first": match[1], "second": match[2]})
    match = None if _OPINION.fullmatch(text) else _CHOICE.fullmatch(text)
    if match and all(grammar.is_noun_phrase(match[side].split()) for side in ("first", "second")):
        verdict = f"the one that {match['quality']} is" if match["quality"] else "I would choose"
        sides = {"first": match["first"], "second": match["second"]}
        return Form("choice", sides | {"verdict": verdict})
    if match := _REASONS.fullmatch(text):
        return _open("one", "reason", *answering(match[1].split()), "is")
    if match := _OPINION.fullmatch(text):
        rest = match["topic"].split()
        if rest[0].lower() == "whether" and len(rest) > 1:
            return whether(answering(rest[1:]))
        if rest[0].lower() in QUESTION_WORDS:
            return recognise(rest) or Form("embedded", {"question": " ".join(answering(rest))})
        return topic(rest)._replace(topic=None) if _INFORMATION.match(text) else topic(rest)
    if match := _BELIEF.fullmatch(text):
        clause = match["clause"].strip('"“”')
        is_clause = sentences.has_verb(clause) and tag(clause.split()[0]) not in ("IN", "TO")
        if clause.strip() and (match["that"] or is_clause):
            return whether(answering(clause.split()))
    return None


def _yes_or_no(auxiliary: str, words: Words) -> Form | None:
    parts = grammar.split_subject(auxiliary, words)
    if not parts or not parts[1]:
        return None
    subject, predicate = parts
    form = whether(statement(auxiliary, subject, predicate))
    if auxiliary in BE and _GOOD_OR_BAD.fullmatch(" ".join(predicate)):
        form = form._replace(topic=topic(subject).topic)
    # "Women are" would lose the point of "Are women better than men?".
    if auxiliary in BE and subject[0].lower() not in grammar.PRONOUNS and "than" not in predicate:
        described = form.parts | topic(subject).parts | {"be": auxiliary}
        return form._replace(frames="quality", parts=described)
    return form


def _clause(words: Words) -> Words | None:
    """Turn "do people suffer" into "people suffer"."""
    auxiliary = words[0].lower()
    if auxiliary not in AUXILIARIES or len(words) < 2:
        return None
    if auxiliary in BE and grammar.is_noun_phrase(words[1:]) and tag(words[-1]).startswith("N"):
        parts = grammar.split_subject(auxiliary, words[1:])
        if not parts or len(parts[1]) == 1 or tag(parts[1][0]) == "IN":
            return [*answering(words[1:]), auxiliary]
    parts = grammar.split_subject(auxiliary, words[1:])
    return statement(auxiliary, *parts) if parts else None


def _thing(asks: str, words: Words) -> Form | None:
    """Return the form of a question that begins with what, who or which."""
    words = _without_hedge(words)
    first, rest = words[0].lower(), words[1:]
    head = ["what"] if asks in ("what", "which") else ["the", "one", "who"]
    if first in BE and rest:
        return _identity(head, first, rest)
    asks_subject = first not in AUXILIARIES or not rest or tag(rest[0]) in ("VB", "VBN", "RB")
    if first in MODALS and len(rest) == 1:
        asks_subject = True
    if not asks_subject and (clause := _clause(words)):
        if tag(clause[-1]) in ("IN", "TO") or clause[-1] in ("mean", "means"):
            return _open(*clause)
        return _open(*head, *clause, "is")
    verb = next((at for at, word in enumerate(words) if _is_finite(word)), None)
    if verb == 0 or (verb is None and first.endswith("s") and grammar.can_be_verb(first[:-1])):
        return _open(*head, *answering(words), "is")
    if verb and grammar.is_noun_phrase(noun := words[:verb]) and tag(first) not in ("DT", "PRP$"):
        inverted = words[verb] in DO | MODALS and tag(words[min(verb + 1, len(words) - 1)]) != "VB"
        clause = (_clause(words[verb:]) if inverted else None) or answering(words[verb:])
        return _open("the", *noun, "that", *clause, grammar.be(noun))
    return None


def _without_hedge(words: Words) -> Words:
    """Drop "do you think", since "What do you think is best?" asks "What is best?"."""
    hedged = [word.lower() for word in words[:3]] in (
        ["do", "you", "think"],
        ["would", "you", "say"],
    )
    return words[3:] if hedged and len(words) > 3 and _is_finite(words[3]) else words


def _is_finite(word: str) -> bool:
    return word.lower() in AUXILIARIES or tag(word) in ("VBZ", "VBD", "VBP")


def _identity(head: Words, verb: str, rest: Words) -> Form:
    rest = answering(rest)
    tags = [tag(word) for word in rest]
    if rest[0].lower() in ("it", "i", "we"):
        return _open(*head, rest[0], "am" if rest[0] == "I" else verb, *rest[1:], "is")
    if tags[-1] in ("IN", "TO") and len(rest) > 1:
        gap = -2 if len(rest) > 2 and tags[-2] in ("VBN", "JJ") else -1
        return _open(*rest[:gap], verb, *rest[gap:])
    describes = tags[0].startswith(("RB", "IN", "VBN")) or (
        len(rest) > 1 and tags[0].startswith(("JJ", "VBG")) and tags[1] in ("IN", "TO", "DT")
    )
    return _open(*head, verb, *rest, "is") if describes else _open(*rest, verb)


def _circumstance(asks: str, words: Words) -> Form | None:
    """Return the form of a question that begins with why, how, when or where."""
    if asks == "how" and words[0] == "to":
        return _open("the", "way", *answering(words), "is")
    if clause := _clause(words):
        if asks == "why":
            return _open(*clause, "because")
        if asks == "when" and words[0].lower() not in ("will", "did", "was"):
            return _open(*clause, "when")
        if asks == "where" and tag(clause[-1]) in ("IN", "TO"):
            return _open(*clause)
        if asks == "how" and clause[-1] not in BE:
            return _open("the", "way", *clause, "is")
        return Form("embedded", {"question": " ".join([asks, *clause])})
    verb = next((at for at, word in enumerate(words[:4]) if word.lower() in AUXILIARIES), None)
    if asks == "how" and verb and tag(words[0]).startswith(("JJ", "RB")):
        clause = _clause(words[verb:]) or words[verb:]
        return Form("embedded", {"question": " ".join([asks, *words[:verb], *clause])})
    return None
