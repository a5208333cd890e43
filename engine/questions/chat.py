"""What a line of conversation means: questions to ask, a command to run, or only a reply."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import prompts
from engine.core.errors import UserError
from engine.core.text import listed
from engine.questions import cues, grammar, phrasings, sentences, spelling
from engine.questions.names import Names
from engine.questions.phrasings import OPINION, Fit, is_topic, topics_in
from engine.questions.question import Asked, Question, following, for_the_texts, understand
from engine.questions.stems import checked, is_quoted, is_unfinished

MAX_TOPICS = 12
_LONGEST = 400  # No phrasing is tried on a longer line.
_DEEPEST = 3  # A line is reworded at most so many times.
_REFERS_BACK = {"it", "one", "that", "this", "they", "them", "so", "why"}
_WHO = r"(?P<who>[\w. ]{2,60}?)"
_TO_A_STRANGER = [
    re.compile(rf"{frame} (?P<topic>.+?)[?.!]*", re.I)
    for frame in (
        rf"(?:what|how) (?:does|do|did|would) {_WHO} (?:think|say|feel|teach) (?:of|about|on)",
        rf"(?:ask|compare) {_WHO} (?:on|about)",
        rf"(?:does|did|would) {_WHO} (?:think|believe|say)(?: that)?",
        r"(?P<who>[^\W\d]+)[,:](?= (?:what|who|why|how|is|are|should|do)\b)",
        rf"(?:what (?:is|are) |what's )?{_WHO}'s (?:views?|opinion|take) (?:of|about|on)",
    )
]
_ASKS = re.compile(r"how (?:many|much|often|long)\b|which\b|why\b|what (?:kind|sort|type)", re.I)
_THEN = re.compile(
    r"(.+?)[,.?]? (?:and then|then|and) ((?:save|export|sum|make|write|give)\w*\b.*)", re.I
)
_REMARK = re.compile(r"(.+?)(?:[,.;!?]+| [-–—]) (?!.*[,.;!?] )(.+)")
_OPENS_A_STEM = ("IN", "TO", "DT", "PRP", "W", "RB", "EX", "CC", "VBN", "VBG", "MD")


class Doubt(NamedTuple):
    """This is a reason to think that another line was meant, and that line."""

    reason: str
    line: str

    def __str__(self) -> str:
        return f'{self.reason} Did you mean "{self.line}"?'


@dataclass(frozen=True)
class Order:
    """The line tells the program to do something, such as "export" or "discover"."""

    command: str
    argument: str = ""
    populations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Asking:
    """The line asks questions, each in a turn of its own."""

    questions: list[Asked]
    populations: tuple[str, ...] = ()  # With none, it goes to those who are usually asked.
    doubt: Doubt | None = None
    then: Order | None = None  # What is to be done once they have answered.


@dataclass(frozen=True)
class Reply:
    """The line needs only an answer from the program."""

    text: str
    is_understood: bool = True


Meaning = Asking | Order | Reply


@dataclass(frozen=True)
class Listener:
    """A listener knows the populations, and whom the conversation has been with."""

    names: Names
    addressed: tuple[str, ...] = ()  # Those whom the last question named.
    is_used: Callable[[str], bool] = lambda word: False  # Whether a corpus has a rare word.

    def hear(self, line: str) -> Meaning:
        """Return what a whole line means, allowing for slips of the keys."""
        line = checked(line)
        meaning = self.glance(line)
        if not isinstance(meaning, Asking) or is_quoted(line) or is_unfinished(line):
            return meaning
        if self._is_foreign(line):
            return self._puzzled("not_english")
        if doubt := self._stranger(line):
            return replace(meaning, doubt=doubt)
        changes = spelling.corrections(line, self.names.words, self.is_used)
        if changes and not self._is_random(spelling.corrected(line, changes)):
            return self._respelled(line, meaning, changes)
        if not self._makes_sense(line, meaning):
            return self._puzzled()
        return meaning

    def glance(self, line: str, depth: int = 0) -> Meaning:
        """Return what a line means as it is spelled. It is quick enough for every key."""
        line = checked(line)
        if following(line):
            return Order("follow", line)
        is_verbatim = is_quoted(line) or "|" in line or line.startswith("/")
        if not is_verbatim and len(line) <= _LONGEST and depth < _DEEPEST:
            if meaning := self._with_an_order_after(line, depth):
                return meaning
            if fit := self._fit(line):
                return self._meaning(line, fit, depth)
            if rest := self._after_a_remark(line):
                return self.glance(rest, depth + 1)
        return Asking(
            understand(line) if is_verbatim else _questions(phrasings.without_slang(line))
        )

    def _fit(self, line: str) -> Fit | None:
        """Return the first rule or cue that a line fits. "I want more..." is a stem, no command."""
        fits = phrasings.fits(line, self.names)
        fit = next((fit for fit in fits if not (fit.rule.do and is_unfinished(line))), None)
        is_vague = not fit or fit.rule.is_unclear or fit.rule.is_vague
        if is_vague and not is_unfinished(line):
            return cues.fit(line, self.names) or fit
        return fit

    def _with_an_order_after(self, line: str, depth: int) -> Asking | None:
        """Understand a line such as "ask Plato about war, and then save the report"."""
        parts = _THEN.fullmatch(line)
        if not (parts and (fit := self._fit(parts[2])) and fit.rule.do in ("export", "summary")):
            return None
        first, then = self.glance(parts[1], depth + 1), self._meaning(parts[2], fit, depth)
        if isinstance(first, Asking) and isinstance(then, Order):
            return replace(first, then=then)
        return None

    def _after_a_remark(self, line: str) -> str | None:
        """Return the last part of a line, if what comes before it is only a remark."""
        if not (parts := _REMARK.fullmatch(line)):
            return None
        first = parts[2].partition(" ")[0].lower()
        if first in grammar.AUXILIARIES | grammar.QUESTION_WORDS and phrasings.is_courtesy(
            parts[1]
        ):
            return parts[2]
        remark, rest = self._fit(parts[1]), self._fit(parts[2])
        if remark and (remark.rule.reply or remark.rule.do in ("help", "decoder")):
            return parts[2]
        # "Zoos should be closed. Why?" and "War is bad, is that true?" are one question each.
        is_its_own = rest and (rest.parts or rest.rule.do not in ("", "follow", "more", "help"))
        # Nor is "war, peace" a remark before "and taxes", or a question before anything.
        goes_on = first in ("and", "or") or line[parts.end(1)] == "?"
        return parts[2] if is_its_own and " " in parts[2] and not goes_on else None

    def _meaning(self, line: str, fit: Fit, depth: int) -> Meaning:
        rule, populations = fit.rule, fit.populations
        if rule.reply:
            return self._reply(rule.reply)
        if rule.is_unclear:
            return self._puzzled()
        if not populations and (rule.continues or (fit.says_they and self.addressed[1:])):
            populations = self.addressed
        if rule.excludes:
            populations = tuple(name for name in self.names.usual if name not in populations)
            if not populations:
                raise UserError("That leaves nobody to ask. Name those whom you do want.")
        if rule.do:
            argument = fit.parts.get("argument") or rule.argument.format(**fit.parts)
            return Order(rule.do, argument, populations)
        if "topic" in fit.parts:
            wording = None if rule.quote else rule.means
            return Asking(_on_topics(line, fit.parts["topic"], wording), populations)
        reworded = rule.means.format(**fit.parts)
        if rule.means == "{rest}" and line.rstrip("?!.… ").endswith(reworded):
            reworded = line[line.rindex(reworded) :]  # Its closing mark says what kind it is.
        meaning = self.glance(reworded, depth + 1)
        if isinstance(meaning, Reply):
            return meaning
        return replace(meaning, populations=populations or meaning.populations)

    def _reply(self, wording: str, is_understood: bool = True) -> Reply:
        asked = self.names.asked or self.names.labels
        pair = dict(zip(("first", "second"), asked, strict=False))
        examples = [
            example.format(**pair)
            for example in prompts.load("wordings")["examples"]
            if len(pair) == 2 or "{" not in example
        ]
        places = {"examples": " · ".join(examples), "populations": listed(asked)}
        return Reply(wording.format(**places), is_understood)

    def _puzzled(self, why: str = "not_understood") -> Reply:
        return self._reply(prompts.load("chat")["replies"][why], is_understood=False)

    def _respelled(self, line: str, typed: Asking, changes: dict[str, str]) -> Meaning:
        """Mend a slip outright, unless it is in what would be asked: that gets a suggestion."""
        mended = spelling.corrected(line, changes)
        try:
            meaning = self.glance(mended)
        except UserError:
            return typed
        if isinstance(meaning, Order) and meaning.command in ("quit", "new"):
            return self._puzzled()  # Neither is done on a guess.
        if not isinstance(meaning, Asking):
            return meaning
        subjects = [q.subject for q in meaning.questions if isinstance(q, Question) and q.subject]
        if not subjects:
            return typed if self._makes_sense(line, typed) else self._puzzled()
        asked = set(spelling.words_in(" ".join(subject.title for subject in subjects).lower()))
        doubted = [f'"{word}"' for word, better in changes.items() if better.lower() in asked]
        if not doubted:
            return meaning
        return replace(typed, doubt=Doubt(f"{listed(doubted)} may be misspelt.", mended))

    def _unknown(self, line: str) -> list[str]:
        """Return the words that neither the dictionary nor a population has."""
        words = [word for word in spelling.words_in(line) if word.lower() not in self.names.words]
        return [word for word in words if not (spelling.is_english(word) or self.is_used(word))]

    def _is_foreign(self, line: str) -> bool:
        words = [word for word in spelling.words_in(line) if len(word) > 2 or not word.isascii()]
        unknown = self._unknown(line)
        if unknown and not any(letter.isascii() for letter in "".join(words)):
            return True
        common = prompts.load("chat")["words"]["foreign"].split()
        signs = {*unknown, *(word for word in spelling.words_in(line) if word.lower() in common)}
        has_common = any(word.lower() in common for word in signs)
        return has_common and 2 * len(signs) >= len(words) and (len(signs) > 1 or len(words) == 1)

    def _is_random(self, line: str) -> bool:
        """Return whether the line has no letters, or mostly words that are random or made up."""
        if not any(map(str.isalpha, line)) or (len(line) == 1 and line not in "IA"):
            return True
        unknown = [word for word in self._unknown(line) if not (word.isupper() and len(word) < 6)]
        words = [word for word in re.findall(r"[^\W\d_]+", line) if len(word) > 2]
        known = grammar.lexicon()
        is_rare = all(word.islower() and not {word, word.title()} & known.keys() for word in words)
        if unknown and is_rare and len(words) > 2:
            return True
        return bool(unknown) and 2 * sum(map(spelling.is_random, unknown)) >= len(words)

    def _makes_sense(self, line: str, meaning: Asking) -> bool:
        """Return whether the line is words, and either asks something or begins a sentence."""
        if self._is_random(line):
            return False
        first = meaning.questions[0]
        if not isinstance(first, Question) or first.subject or meaning.questions[1:]:
            return True
        return is_quoted(line) or first.stems[0] not in line or _begins_a_sentence(first.stems[0])

    def _stranger(self, line: str) -> Doubt | None:
        """Return a doubt if the line asks someone by name who is no population."""
        if not (match := next(filter(None, (p.fullmatch(line) for p in _TO_A_STRANGER)), None)):
            return None
        marked = self.names.mark(match["who"])
        names = filter(_is_proper, spelling.words_in(marked.text))
        # One that is a slip for a population's name is mended with the other misspellings.
        known = self.names.words
        strangers = [
            name for name in names if (spelling.nearest(name, known) or "").lower() not in known
        ]
        if not strangers:
            return None
        reason = f'"{" ".join(strangers)}" is none of the populations, {listed(self.names.labels)}.'
        asked = match["topic"]
        return Doubt(reason, f"What do they think of {asked}?" if is_topic(asked) else asked)


def _is_proper(word: str) -> bool:
    """Return whether a word is a name, as "Aristotle" and "quran" are, and "nurses" is not."""
    known = grammar.lexicon()
    is_plural = word.islower() and word.endswith("s") and word.title() not in known
    return word.lower() not in known and not is_plural


def _begins_a_sentence(text: str) -> bool:
    """Return whether words that ask nothing break off, or open as a sentence would."""
    words = sentences.words_of(text)
    opens = len(words) > 1 and grammar.tag(words[0]).startswith(_OPENS_A_STEM)
    return opens or text[0].isupper() or sentences.breaks_off(text) or sentences.has_verb(text)


def _on_topics(line: str, text: str, wording: str | None) -> list[Asked]:
    """Return a question on each topic of a list. With no wording, only the texts are asked."""
    topics = topics_in(text.strip('"“”'))
    if len(topics) > MAX_TOPICS:
        raise UserError(
            f"That is {len(topics)} topics. Give {MAX_TOPICS} at most, or use a questionnaire."
        )
    questions: list[Asked] = []
    for topic in topics:
        if not wording:
            question = for_the_texts(topic)
        elif sentences.is_whole(topic) and not is_topic(topic):
            question = Question.typed(topic)
        else:
            question = Question.typed(wording.format(topic=topic))
        questions.append(replace(question, text=topic if topics[1:] else line))
    return questions


def _questions(line: str) -> list[Asked]:
    """Return what a line asks that fits no phrasing. It may hold several questions or topics."""
    parts = sentences.parts(line)
    if 1 < len(parts) <= MAX_TOPICS and all(map(_stands_alone, parts)):
        return [Question.typed(part.rstrip("; ")) for part in parts]
    bare = line.rstrip("?!. ")
    topics = topics_in(bare) if re.search("[,;]| [/+] ", bare) and not is_unfinished(line) else []
    # Two long parts are rather a stem: "Compared with last year, the service".
    if topics[2:] or (topics[1:] and len(topics[0].split()) < 3):
        return _on_topics(line, bare, OPINION)
    asked = understand(line)
    if _lacks_its_question_mark(asked[0]):
        asked = [replace(Question.typed(f"{line}?"), text=line)]
    subject = asked[0].subject if isinstance(asked[0], Question) else None
    topic = subject.topic if subject else None
    # Typed alone, "marriage and divorce" names one topic.
    if topic and topic.lower() != bare.lower() and len(topics_in(topic)) > 1:
        return _on_topics(line, topic, OPINION)
    return asked


def _lacks_its_question_mark(asked: Asked) -> bool:
    """Return whether what was taken for a stem is rather a question, as "how many agree" is."""
    if not isinstance(asked, Question) or asked.subject or asked.stems != (asked.text,):
        return False
    return bool(_ASKS.match(asked.text)) and not sentences.breaks_off(asked.text)


def _stands_alone(part: str) -> bool:
    """Return whether one of a line's sentences asks something without the others."""
    words = sentences.words_of(part)
    if len(words) < 3 or _REFERS_BACK & set(words):
        return False
    try:
        subject = Question.typed(part.rstrip("; ")).subject
    except UserError:
        return False
    return bool(subject) and words[0] not in ("and", "i", "my") and words[-1] != "disagree"
