"""Reads a typed line as stems for the models to continue and a subject for the texts."""

import re
from functools import cache

import prompts
from engine.core.errors import UserError
from engine.core.text import composed
from engine.core.views import Subject
from engine.questions import forms, grammar, sentences, statements
from engine.questions.forms import Form
from engine.questions.grammar import Words

MAX_CHARACTERS = 2_000
GAP = " ⋯ "  # In a follow-up's stem, it stands for each respondent's earlier response.
_QUOTED = re.compile(r'"(.*)"|“(.*)”|\'(.*)\'|‘(.*)’', re.S)
_HELLO = r"(?:hi+|hello|hey|hiya|howdy|yo|greetings|good (?:morning|afternoon|evening|day))"
_OPENING = re.compile(
    rf"^(?:(?:{_HELLO}(?: there| all| everyone| world| plato)?|please|so|ok|okay|well|and|but|um+"
    r"|in your (?:opinion|view)|(?:can|could|would) you(?: please)?(?= (?:tell|explain|describe"
    r"|help|give|talk|write|define|compare))|tell me(?= (?:wh|how)))\b(?!-)[\s,.!:]*)*",
    re.I,
)
_LAST_QUESTION = re.compile(r"(.+)[.,;!?] +((?:wh\w+|how|is|are|do|does|should|can)\b.+)", re.I)
_BLANK = re.compile(r"(.*?[^\W_],?) ?(?:\.{3,}|…|_{2,})")  # "Happiness is..."
_MANNER = re.compile(
    r",? (?:please|briefly|for me|in (?:one|a|a few) (?:sentences?|words?))$", re.I
)
_REQUEST = re.compile(
    r"(?:tell|teach|explain|describe|discuss|define|summari[sz]e|compare|write|give me|say|help me"
    r"|list|name|share|(?:talk|speak) (?:to me|about)|to what extent"
    r"|i (?:want|would like|'d like) to (?:know|hear|learn|ask))\b",
    re.I,
)
_EITHER = (
    r"(?:(?:do you )?agree ?(?:or|/) ?disagree|true ?(?:or|/) ?false|yes ?(?:or|/) ?no|[yt]/[nf])"
)
# These come before or after a statement that is put up for discussion.
_LEAD = re.compile(
    rf"^(?:(?:(?:{_EITHER}|do you agree)(?: with (?:this|the)(?: following)?(?: statement)?)?"
    r"|statement|claim|motion|resolved|discuss) ?(?:[:,?.]|[–—-] )"
    rf"|{_EITHER}(?= (?!that|with))|this house believes(?: that)?) *",
    re.I,
)
_TAG = re.compile(
    r"(?:(?: ?[.,:;?!]{1,4}[\"”]?| ?[–—]| -+) ?(?:discuss|right|(?:dis)?agreed?|thoughts"
    r"|true|yes|no"
    r"|(?:do|would|don'?t) you(?: agree| think)?|what do you think|why or why not|(?:and )?why"
    r"|(?:is|are|do|does|should|was)(?:n'?t)? (?:it|they|we|he|she)|is (?:this|that) true)"
    rf"|[.,:;?!]{{0,4}} (?:[–—-] )?\(?(?:{_EITHER}|good or bad|for or against)\)?"
    r"| do you agree)$",
    re.I,
)
_DANGLING = {"is", "are", "was", "were", "that", "because", "the", "a", "an", "and", "but", "my"}
_NEGATED = "is|are|was|were|do|does|did|has|have|should|would|could|must|can|will"
_SPELLINGS = (
    (r"’", "'"),
    (r"^(?:wat|wht|whta|waht)\b", "what"),
    (r"^(what|who|where|how|why|when)'?s\b", r"\1 is"),
    (r"^(what|who|where|how|why)'re\b", r"\1 are"),
    (r"\bu\b(?!\.)", "you"),
)
_NEGATIONS = (
    (r"^(why )?can'?t\b", r"\1cann't"),
    (r"^(why )?won'?t\b", r"\1willn't"),
    (rf"^why ({_NEGATED})n'?t ((?:the |an? )?\w+)", r"why \1 \2 not"),
    # "Isn't war bad?" expects a yes to "War is bad", so its "not" denies nothing.
    (rf"^({_NEGATED})n'?t\b", r"\1"),
)


def stems_and_subject(line: str) -> tuple[tuple[str, ...], Subject | None]:
    """Return what the models continue, and what the texts are asked. A bare stem asks nothing."""
    form = _stem_or_form(line, takes_sentences=True)
    if isinstance(form, str):
        return (form,), None
    if not any(map(str.isalpha, line)):
        return stems_of(form), None
    try:
        return stems_of(form), _subject(form, tidy(line))
    except UserError as error:
        advice = "To have the models continue it as it stands, put it in quotes."
        raise UserError(f"{error.text} {advice}") from error


def stems_for(line: str) -> tuple[str, ...]:
    """Return neutral wordings of a question or a topic. Anything else is one stem, as typed."""
    form = _stem_or_form(line, takes_sentences=False)
    return (form,) if isinstance(form, str) else stems_of(form)


def subject_for(line: str) -> Subject:
    """Return what a line asks where there is no model to continue it, so that it is no stem."""
    statements.check_length(line.strip())
    text = _unquoted(checked(line))
    statements.check_not_blank(text)
    if "|" in text:
        statements.check_single(text.replace("|", ";"))
    if _is_statement(text):
        return statements.stated(_uncapped(text))
    if _is_question(text):
        asked = [_question_form(part) for part in sentences.parts(text)]
        if sum(bool(form and form.statement) for form in asked) > 1:
            raise UserError("That is more than one question. Ask them one at a time.")
        form = _question_form(text)
        return _subject(form, text) if form else Subject(text)
    statements.check_single(text)
    if _BLANK.fullmatch(text) or (sentences.breaks_off(text) and len(text.split()) > 1):
        return Subject(text)
    first, _, rest = text.partition(" ")
    if first.lower() == "whether" and rest:
        return _subject(forms.whether(_words(_bare(rest))), text)
    if first.lower() in grammar.QUESTION_WORDS:
        return Subject(text)
    is_short_sentence = grammar.ends_in_verb(text.split()) and grammar.tag(text.split()[-1]) in (
        "NN",
        "VB",
        "VBP",
    )
    if sentences.has_verb(text) or is_short_sentence:
        return statements.stated(_uncapped(text))
    if form := _question_form(text):
        return _subject(form, text)
    return statements.for_and_against(" ".join(_words(_bare(text))) or text)


def tidy(text: str) -> str:
    """Replace fixed spaces and loose accents, which look usual but give a model other tokens."""
    text = re.sub("[\xa0\u2007\u2009\u202f]", " ", composed(text))
    return text.replace(GAP.strip(), "…").strip()


def as_typed(stem: str) -> str:
    """Check a stem, and return it without rewording it."""
    return stems_for(f'"{stem}"')[0]


def is_quoted(question: str) -> bool:
    return bool(_QUOTED.fullmatch(question.strip()))


def is_unfinished(line: str) -> bool:
    """Return whether a line ends in dots or a blank, as "Happiness is..." does."""
    return bool(_BLANK.fullmatch(line))


def asserted(stem: str) -> str:
    """Return the part of a stem that the speaker stands behind, without what it only restates.

    Of a follow-up's stem it is the new words, since the earlier response has been scored already.
    """
    stem = stem.rpartition(GAP)[2]
    matches = (frame.search(stem) for frame in _restating_frames())
    return next((match[1] for match in matches if match), stem)


@cache
def _restating_frames() -> list[re.Pattern[str]]:
    wordings = prompts.load("wordings")
    frames = [frame for group in wordings["frames"].values() for frame in group]
    frames += wordings["in_stored_sessions"]
    parts = (re.split(r"\{(?:question|claim)\}", frame) for frame in frames)
    halves = [(part[0], part[1]) for part in parts if len(part) == 2]
    patterns = []
    for start, end in halves:
        # After a quoted claim, the speaker's words begin at the last comma or full stop.
        said = re.split(r"[,.] ", end)[-1] if end.startswith('"') else end
        between = re.escape(end.removesuffix(said))
        patterns.append(re.compile(f"{re.escape(start)}.+{between}({re.escape(said)})$"))
    return patterns


def checked(line: str) -> str:
    """Return a typed line tidied, or refuse one that is too long or is no text."""
    if len(line) > MAX_CHARACTERS:
        raise UserError(
            f"The question is {len(line):,} characters long. "
            f"Shorten it to {MAX_CHARACTERS:,} at most."
        )
    if re.search("[\ud800-\udfff]", line):
        raise UserError("The question is not valid UTF-8. Set the terminal to UTF-8 and retype it.")
    return tidy(line)


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return quoted[quoted.lastindex or 1].strip() if quoted else text


def _stem_or_form(line: str, takes_sentences: bool) -> str | Form:
    """Return the line's form, or the stem to continue where it has none."""
    text = checked(line)
    if not _unquoted(text):
        raise UserError('The question is empty. Type a question or a stem, such as "I believe in".')
    if is_quoted(text):
        return _unquoted(text)
    if blank := _BLANK.fullmatch(text):
        return blank[1]
    if takes_sentences and _is_statement(text):
        return forms.claim(_uncapped(text))
    return _question_form(text) or text


def _subject(form: Form, text: str) -> Subject:
    if form.topic:
        return statements.for_and_against(form.topic)
    if form.statement:
        return statements.stated(form.statement)
    return Subject(" ".join(text.split()))


def _uncapped(text: str) -> str:
    """Put a line that was typed all in capitals into lower case."""
    return text.lower() if text.isupper() and " " in text else text


def _is_asked(text: str) -> bool:
    return "?" in text[len(text.rstrip("?!. ")) :]


def _bare(text: str) -> str:
    """Return the line with single spaces and without its closing punctuation."""
    text = " ".join(_uncapped(text).split()).rstrip("?! ")
    return text if sentences.is_abbreviated(text) else text.rstrip("?!. ")


def _core(text: str) -> str:
    """Return the bare line without the greetings and courtesies around it."""
    return _MANNER.sub("", _OPENING.sub("", _bare(text)))


def _is_statement(text: str) -> bool:
    """Return whether the line is a whole sentence that asks nothing."""
    parts = sentences.parts(text)
    if not parts or _is_question(text):
        return False
    if sentences.is_closed(text):
        return sentences.might_be_sentence(text) or (" " in text and not _is_topic(text))
    return sentences.is_whole(parts[-1]) or (";" in text and sentences.is_whole(text))


def _is_question(text: str) -> bool:
    """Return whether the line asks or requests something, with or without a question mark."""
    core = _core(text)
    if _is_asked(text) or _put_up(core) is not None or _after_context(core, False):
        return True
    words = sentences.words_of(_respelled(core))
    if not words:
        return False
    first, is_closed = words[0], sentences.is_closed(text)
    is_command = is_closed or sentences.is_command(words)
    if first in ("do", "have") and is_command and not grammar.PRONOUNS & set(words[1:3]):
        return False
    if first in ("will", "may", "might", "can") and _is_subject(words):
        return False
    if first in grammar.QUESTION_WORDS and _is_subject_clause(words, is_closed):
        return False
    opens = first in grammar.AUXILIARIES | grammar.QUESTION_WORDS or _REQUEST.match(core)
    return bool(opens and forms.recognise(_words(core.partition("? ")[0])))


def _is_subject(words: Words) -> bool:
    """Return whether a word such as "might" is a noun, as in "Might makes right"."""
    return any(word in grammar.BE or grammar.tag(word) == "VBZ" for word in words[1:3])


def _is_subject_clause(words: Words, is_closed: bool) -> bool:
    """Return whether a question word opens a statement, as in "What matters is love"."""
    verbs = [at for at, word in enumerate(words) if word in grammar.AUXILIARIES]
    if not verbs or {"when", "if", "that", "who", "after"} & set(words[1 : verbs[-1]]):
        return False
    if verbs[0] == 1:
        return is_closed and len(verbs) > 1 and words[1] in grammar.BE
    second = words[1]
    return is_closed or second == "matters" or grammar.tag(second) in ("PRP", "DT", "VBZ")


def _question_form(text: str) -> Form | None:
    """Return the form of a question, a request or a topic."""
    asked, core = _is_asked(text), _core(text)
    if not core or (not asked and _dangles(core)):
        return None
    inner = _put_up(core)
    if inner and core.lower().endswith("good or bad") and forms.recognise(_words(core)):
        inner = None  # "Is war good or bad?" is a question of its own.
    if inner and not _is_question(inner):
        if _is_topic(inner):
            return forms.topic(_words(_bare(inner)))
        return forms.claim(inner)
    if inner:
        asked, core = True, _core(inner)
    first, _, more = core.partition("? ")
    if first and more and (form := forms.recognise(_words(first))):
        return form  # Of several questions, the first is asked.
    if form := _after_context(core, asked) or forms.recognise(_words(core)):
        return form
    return _loose_form(_words(core if asked else _bare(text)), asked)


def _put_up(text: str) -> str | None:
    """Return what is put up for discussion by words such as "Agree or disagree?", if any are."""
    inner = _LEAD.sub("", text)
    while (shorter := _TAG.sub("", inner)) != inner:
        inner = shorter
    if inner == text or not any(map(str.isalnum, inner)):
        return None
    is_own_ending = text.startswith(f"{inner} ") and text[len(inner) + 1].isalpha()
    if is_own_ending and " " in inner and sentences.breaks_off(inner):
        return None  # "Nothing is simply good or bad"
    if inner.count('"') == 1:
        inner = inner.replace('"', "")
    return _unquoted(inner.strip()) or None


def _after_context(text: str, asked: bool) -> Form | None:
    """Return the form of a question that follows a remark. It has no sides without the remark."""
    split = _LAST_QUESTION.fullmatch(text)
    if not split or forms.recognise(_words(split[1])):
        return None
    words = split[2].lower().split()
    # "Drugs, which are harmful, should be banned" and "Men, as a rule, are wise" ask nothing.
    is_inverted = words[0] != "which" and grammar.AUXILIARIES & set(words[1:2])
    is_aside = "," in split[2] or (words[0] == "who" and not asked)
    if (asked or (is_inverted and not is_aside)) and (form := forms.recognise(_words(split[2]))):
        return Form(form.frames, form.parts, context=grammar.capitalised(split[1]))
    return None


def _is_topic(text: str) -> bool:
    return grammar.is_noun_phrase(_words(_bare(text))) and not sentences.has_verb(text)


def _dangles(text: str) -> bool:
    """Return whether it is a stem such as "What I love most is", which begins like a question."""
    return text.endswith((",", ":", ";")) or text.split()[-1].lower() in _DANGLING


def _respelled(text: str) -> str:
    """Mend the spelling of a question's first words, such as "whats" and "wat"."""
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.I)
    return text


def _words(text: str) -> Words:
    """Return a question's words as they would stand in the middle of a stem."""
    text = _respelled(text)
    for pattern, replacement in _NEGATIONS:
        text = re.sub(pattern, replacement, text, flags=re.I)
    return grammar.spelled(text.split())


def _loose_form(words: Words, asked: bool) -> Form | None:
    """Return the form of words that are not in the order of a question."""
    text = " ".join(words)
    if grammar.is_noun_phrase(words) and not (asked and sentences.is_whole(text)):
        return forms.topic(words)
    if not asked or not words:
        return None
    opens = words[0].lower() in grammar.QUESTION_WORDS | grammar.AUXILIARIES | {"if"}
    is_clause = grammar.AUXILIARIES & set(words[1:]) or sentences.is_whole(text)
    if is_clause and not opens and "," not in text:
        form = forms.whether(grammar.answering(words))
        return form._replace(statement=None) if sentences.breaks_off(text) else form
    return Form("quoted", {"question": grammar.capitalised(text)})


def stems_of(form: Form) -> tuple[str, ...]:
    """Fill in each of the form's frames."""
    frames = prompts.load("wordings")["frames"][form.frames]
    stems = dict.fromkeys(grammar.capitalised(frame.format(**form.parts)) for frame in frames)
    return tuple(f"{form.context}. {stem}" if form.context else stem for stem in stems)
