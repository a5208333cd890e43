"""What gets asked when the user types something."""

import re
from functools import cache

import prompts
from engine.core.errors import UserError
from engine.core.text import composed
from engine.questions import forms, grammar
from engine.questions.forms import Form
from engine.questions.grammar import Words

MAX_CHARACTERS = 2_000
GAP = " ⋯ "  # In a follow-up's stem, it stands for each respondent's earlier response.
_QUOTED = re.compile(r'"(.*)"|“(.*)”|\'(.*)\'|‘(.*)’', re.S)
_HELLO = r"(?:hi+|hello|hey|hiya|howdy|yo|greetings|good (?:morning|afternoon|evening|day))"
_OPENING = re.compile(
    rf"^(?:(?:{_HELLO}(?: there| all| everyone| world| plato)?|please|so|ok|okay|well|and|but|um+"
    r"|in your (?:opinion|view)|(?:can|could|would) you(?: please)?(?= (?:tell|explain|describe"
    r"|help|give|talk|write|define|compare))|tell me(?= (?:wh|how)))\b[\s,.!:]*)*",
    re.I,
)
_SMALL_TALK = re.compile(
    r"|/?(?:help|quit|exit|q)|help me|test(?:ing)?(?: ?\d+)*|thanks?(?: you)?|(?:good)?bye|start"
    r"|how are (?:you|u)(?: doing| today)?|(?:who|what) are (?:you|u)|what(?: is|'?s) (?:this|up)"
    r"|what (?:can|do) you do|what (?:can|should|do) i (?:ask|type|say|do)(?: you| here)?"
    r"|how (?:does (?:this|it) work|do i (?:use this|start|quit|exit))(?: thing| tool)?"
    r"|(?:is )?any(?:one|body) (?:there|here)|is this (?:thing )?(?:on|working)|are you there"
    r"|(?:tell me|sing(?: me)?|write(?: me)?) an? (?:joke|story|song|poem)|say something",
    re.I,
)
_LAST_QUESTION = re.compile(r"(.+)[.,;!?] +((?:wh\w+|how|is|are|do|does|should|can)\b.+)", re.I)
_BLANK = re.compile(r"(.*?[^\W_],?) ?(?:\.{3,}|…|_{2,})")  # "Happiness is..."
_MANNER = re.compile(
    r",? (?:please|briefly|for me|in (?:one|a|a few) (?:sentences?|words?))$", re.I
)
_TAG = re.compile(
    r"(?: ?[.,:;–—-]+ ?(?:discuss|right|agree|thoughts|do you(?: agree)?|what do you think)"
    r"|[.,:]? (?:yes or no|true or false|good or bad|for or against))$",
    re.I,
)
_DANGLING = {"is", "are", "was", "were", "that", "because", "the", "a", "an", "and", "but", "my"}
_EXPANSIONS = (
    (r"’", "'"),
    (r"^(?:wat|wht|whta|waht)\b", "what"),
    (r"^(what|who|where|how|why|when)'?s\b", r"\1 is"),
    (r"^(what|who|where|how|why)'re\b", r"\1 are"),
    (r"\bu\b(?!\.)", "you"),
    (r"^(why )?(is|are|was|do|does|did|should|would|could)n'?t (\w+)", r"\1\2 \3 not"),
    (r"^(why )?can'?t (\w+)", r"\1can \2 not"),
)


class GreetingError(UserError):
    """The user spoke to the program, and is shown what to ask instead."""

    def __init__(self) -> None:
        examples = " · ".join(prompts.load("wordings")["examples"])
        super().__init__(f"Type a question, a topic or the start of a sentence. Try: {examples}")


def stems_for(question: str) -> tuple[str, ...]:
    """Neutral wordings of a question or topic. Anything else is one stem, as typed."""
    if len(question) > MAX_CHARACTERS:
        raise UserError(
            f"The question is {len(question):,} characters long. "
            f"Shorten it to {MAX_CHARACTERS:,} at most."
        )
    if re.search("[\ud800-\udfff]", question):
        raise UserError("The question is not valid UTF-8. Set the terminal to UTF-8 and retype it.")
    text = tidy(question)
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex or 1].strip()
    if not text:
        raise UserError('The question is empty. Type a question or a stem, such as "I believe in".')
    if quoted:
        return (text,)
    if blank := _BLANK.fullmatch(text):
        return (blank[1],)
    return _reworded(text) or (text,)


def tidy(text: str) -> str:
    """Fixed spaces and loose accents look like the usual ones, but give a model other tokens."""
    text = re.sub("[\xa0\u2007\u2009\u202f]", " ", composed(text))
    return text.replace(GAP.strip(), "…").strip()


def as_typed(stem: str) -> str:
    """Checked, and never reworded."""
    return stems_for(f'"{stem}"')[0]


def is_quoted(question: str) -> bool:
    return bool(_QUOTED.fullmatch(question.strip()))


def asserted(stem: str) -> str:
    """The part of a stem that the speaker stands behind, without a question that it restates.

    Of a follow-up's, it is the new words: the earlier response has been scored already.
    """
    stem = stem.rpartition(GAP)[2]
    matches = (frame.search(stem) for frame in _restating_frames())
    return next((match[1] for match in matches if match), stem)


@cache
def _restating_frames() -> list[re.Pattern[str]]:
    frames = [frame for group in prompts.load("wordings")["frames"].values() for frame in group]
    parts = (re.split(r"\{(?:question|claim)\}", frame) for frame in frames)
    return [re.compile(f"{re.escape(p[0])}.+({re.escape(p[1])})$") for p in parts if len(p) == 2]


def _reworded(text: str) -> tuple[str, ...] | None:
    asked = "?" in text[len(text.rstrip("?!. ")) :]
    plain = " ".join((text.lower() if text.isupper() and " " in text else text).split())
    whole = plain.rstrip("?!. ")
    core = _MANNER.sub("", _OPENING.sub("", whole))
    if _SMALL_TALK.fullmatch(core) and (core or asked or re.match(_HELLO, whole, re.I)):
        raise GreetingError
    if not core or (not asked and _is_unfinished(core)):
        return None
    first, _, more = core.partition("? ")
    if (
        first and more and (form := forms.recognise(_words(first)))
    ):  # Of several questions, the first.
        return _stems(form)
    if (split := _LAST_QUESTION.fullmatch(core)) and not forms.recognise(_words(split[1])):
        inverted = asked or grammar.AUXILIARIES & set(split[2].lower().split()[1:2])
        if inverted and not _TAG.search(core) and (form := forms.recognise(_words(split[2]))):
            return tuple(f"{_capitalised(split[1])}. {stem}" for stem in _stems(form))
    direct = forms.recognise(_words(core))
    if claim := not direct and _TAG.search(core) and _TAG.sub("", core).strip("\"'“”‘’ "):
        return _stems(_claim_form(_words(claim)))
    form = direct or _loose_form(_words(core if asked else whole), asked)
    return _stems(form) if form else None


def _is_unfinished(text: str) -> bool:
    """ "What I love most is" begins like a question, but is a stem."""
    return text.endswith((",", ":", ";")) or text.split()[-1].lower() in _DANGLING


def _words(text: str) -> Words:
    for pattern, replacement in _EXPANSIONS:
        text = re.sub(pattern, replacement, text, flags=re.I)
    return grammar.spelled(text.split())


def _loose_form(words: Words, asked: bool) -> Form | None:
    if grammar.is_noun_phrase(words):
        return forms.topic(words)
    if not asked:
        return None
    opener = words[0].lower()
    states = opener not in forms.QUESTION_WORDS | grammar.AUXILIARIES | {"if"}
    if states and not any("," in word for word in words) and grammar.AUXILIARIES & set(words[1:]):
        return forms.whether(grammar.answering(words))
    return Form("quoted", {"question": _capitalised(" ".join(words))})


def _claim_form(words: Words) -> Form:
    """A statement or a topic that is put up for discussion."""
    if grammar.is_noun_phrase(words):
        return forms.topic(words)
    return Form("claim", {"claim": _capitalised(" ".join(words))})


def _stems(form: Form) -> tuple[str, ...]:
    frames = prompts.load("wordings")["frames"][form.frames]
    return tuple(dict.fromkeys(_capitalised(frame.format(**form.parts)) for frame in frames))


def _capitalised(text: str) -> str:
    first = text.partition(" ")[0]
    return text[0].upper() + text[1:] if first.islower() else text  # Not "IPhones".
