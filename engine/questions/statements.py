"""Statements, which a text can be for or against, and the checks that each must pass."""

import re

from engine.core.errors import UserError
from engine.core.views import Subject
from engine.questions import sentences
from engine.questions.grammar import capitalised

# The view reader takes 80 tokens of a statement, and these limits keep one within that.
MAX_CHARACTERS = 400
MAX_WORDS = 55
EXAMPLE = '"Zoos should be closed."'

_IN_FAVOR = re.compile(r"I am in favor of (.+)\.")
_ATTITUDE = re.compile(
    r"I (?:do not |don't )?(?:like|dislike|love|hate|enjoy|support|oppose|trust|approve of"
    r"|agree with|am (?:not )?(?:for|against|in favou?r of|(?:happy|satisfied) with)) (.{4,})\."
)


def statement_about(target: str) -> str:
    """Turn a bare target, such as "abortion" or "the parking", into the statement to read by.

    The view reader was fitted on exactly this wording.
    """
    target = target.strip().rstrip(".?!").strip()
    if not target:
        raise UserError('The topic is empty. Name one, such as "school uniforms".')
    return f"I am in favor of {target}."


def for_and_against(topic: str) -> Subject:
    """Return the subject that asks who is for a topic and who is against it."""
    check_length(topic)
    return Subject(topic, statement_about(topic), topic)


def stated(sentence: str) -> Subject:
    """Return the subject that asks who agrees with a sentence, or refuse the sentence."""
    check_length(sentence)
    check_single(sentence)
    statement = punctuated(sentence)
    if about := _IN_FAVOR.fullmatch(statement):
        return Subject(about[1], statement, about[1])
    # A search for "I like the parking" would find more praise than blame, so "I like" is left out.
    attitude = _ATTITUDE.fullmatch(statement)
    return Subject(attitude[1] if attitude else statement, statement)


def punctuated(sentence: str) -> str:
    """Give a sentence its capital and one full stop, and leave its words as they are."""
    sentence = re.sub(r"(?<!\S)i(?=\s|'|’)", "I", " ".join(sentence.split()))
    if not re.search(r"[.!?][\"”’')]$", sentence):
        sentence = sentence.rstrip(".!?;, ") + "."
    return capitalised(sentence)


def check_not_blank(text: str) -> None:
    if not text.strip():
        raise UserError(f"The statement is empty. Type one, such as {EXAMPLE}")
    if not any(map(str.isalpha, text)):
        raise UserError(f"The statement has no letters. Put it in words, such as {EXAMPLE}")


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        size, limit = f"{len(text):,} characters", MAX_CHARACTERS
    elif len(text.split()) > MAX_WORDS:
        size, limit = f"{len(text.split())} words", MAX_WORDS
    else:
        return
    raise UserError(f"The statement is {size} long. Shorten it to one claim of {limit} at most.")


def check_single(text: str) -> None:
    """Refuse several statements, since a text may be for one of them and against another."""
    claims = [part for part in sentences.parts(text) if sentences.has_verb(part) or _is_short(part)]
    if len(claims) > 1:
        first, second = (claim.rstrip(".; ") for claim in claims[:2])
        count = "two" if len(claims) == 2 else len(claims)
        raise UserError(f'That is {count} statements. Ask "{first}" and "{second}" one at a time.')


def _is_short(part: str) -> bool:
    """Return whether it is a sentence such as "Dogs bark.", whose verb could be a noun."""
    return len(part.split()) <= 4 and sentences.might_be_sentence(part)
