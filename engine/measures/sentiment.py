"""Sentiment scorers, and the rewording by which the default one reads emoji and ignores names."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import prompts
from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.progress import Notice, Notify, Progress
from engine.core.turn import DEFAULT, FIRST, TEXTBLOB
from engine.models import hub

if TYPE_CHECKING:
    from engine.models.network import Placement

PLACEHOLDER = "people"
_INSULT = "bastards"
_WORD = re.compile(r"[^\W\d_]+")
_SKIN_TONES = re.compile("[\U0001f3fb-\U0001f3ff]")
_REPEATED_NAME = re.compile(r"( \([^()]+\) )(?: *\1)+")


def reworded(text: str) -> str:
    """Return a text as the default scorer reads it."""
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
    """Return the names that count in any letter case, for each kind of group."""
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
    """Return a pattern with one group for each name, and the names in the same order."""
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
    """Map each word to what is read for it. A key with a capital counts only as it is written."""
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


WEIGHTS = Path(__file__).parent / "scorer"  # It has a folder for each of the two.
HEAD = "head.safetensors"
SENTIMENT = "sentiment"
VALUE_OF = "value of "  # In a scorer's name, it comes before the label of a regression head.
_SUPERSEDED = Notice(
    f"Scoring with {FIRST}, which lets a group's name move a score.",
    Remedy(
        "{} moves a session to {}.",
        Action("rescore", ("SESSION",), (Option("scorer", "default"),)),
        DEFAULT,
    ),
)


class Scorer(NamedTuple):
    """A scorer gives each text a number, which a session stores under the scorer's name."""

    name: str
    score: Callable[[Sequence[str]], list[float]]
    revision: str | None = None  # Of a classifier.

    def has_scored(self, name: str | None, versions: Mapping[str, str]) -> bool:
        """Tell whether scores that were stored under this name and these versions are its own."""
        return name == self.name and self.revision in (None, versions.get(self.name))


def measure_of(scorer: str | None) -> str:
    """Say what a scorer gives: sentiment, or as MODEL:LABEL a label's probability or value."""
    _, colon, label = Path(scorer or "").name.rpartition(":")
    if not colon:
        return SENTIMENT
    if label.startswith(VALUE_OF):
        return f'{VALUE_OF}"{label.removeprefix(VALUE_OF)}"'
    return f'probability of "{label}"'


def load_scorer(name: str, device: str | Callable[[], "Placement"], notify: Notify) -> Scorer:
    """Load the default, TextBlob, or a transformers classifier by its Hub name or folder."""
    if name.lower() == TEXTBLOB:
        return Scorer(TEXTBLOB, polarities)
    notify(Progress("Loading the scorer"))
    from engine.models.network import choose_placement

    place = choose_placement(device, "auto", notify) if isinstance(device, str) else device()
    if name.lower() in ("default", DEFAULT, FIRST):
        name = FIRST if name.lower() == FIRST else DEFAULT
        if name == FIRST:
            notify(_SUPERSEDED)
        return Scorer(name, _fitted(name, hub.fetch(hub.pinned(hub.KEYWORD_MODEL), notify), place))
    from engine.measures.classifier import Classifier

    try:
        classifier = Classifier(name, place, notify)
    except UserError as error:
        built_in = f'The built-in ones are "default" and "{TEXTBLOB}".'
        cause = f'Cannot use the scorer "{name}". {error.text} {built_in}'
        raise UserError(cause, error.remedy) from error
    return Scorer(classifier.name, classifier, classifier.revision)


def polarities(texts: Sequence[str]) -> list[float]:
    """Score texts by TextBlob's list of words."""
    from textblob.en import polarity

    return [float(polarity(text)) for text in texts]


def _fitted(name: str, base: Path, place: "Placement") -> Callable[[Sequence[str]], list[float]]:
    from safetensors.numpy import load_file

    from engine.models.adapters import load_adapter
    from engine.models.encoder import Encoder

    # The first scorer reads as it always has, so that its new scores compare with its stored ones.
    reword = with_straight_quotes if name == FIRST else reworded
    encoder = Encoder(base, place, load_adapter(WEIGHTS / name), whole=name != FIRST)
    head = load_file(WEIGHTS / name / HEAD)

    def score(texts: Sequence[str]) -> list[float]:
        texts = [reword(text) for text in texts]
        values = encoder(texts) @ head["weight"][0] + head["bias"]
        has_words = [any(map(str.isalnum, text)) for text in texts]
        return [round(value, 4) for value in (values.clip(-1, 1) * has_words).tolist()]

    return score
