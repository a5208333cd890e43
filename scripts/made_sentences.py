"""Sentences for fitting the scorer that are made from the lists in `sentences.toml`."""

import random
import re
import tomllib
from pathlib import Path

from engine.measures.sentiment import PLACEHOLDER, listed_names
from scripts.ratings import Rated, by_rule

_LISTS = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
_CHOICE = re.compile(r"\{([^{}]*)\}")
_SLOT = re.compile(rf"\b(?:{PLACEHOLDER}|they|them|we)\b(?!')", re.IGNORECASE)
_FRAMES = {
    "plain_frames": 0.0,
    "adjective_frames": 0.0,
    "praising_frames": 0.6,
    "blaming_frames": -0.6,
}
_ENDINGS = ("s", "s", "ans", "ians", "ites", "ists", "is", "ese", "ers", "ic", "ish", "")
_SUFFIXES = (
    "ans",
    "ians",
    "ites",
    "ists",
    "ese",
    "is",
    "sexuals",
    "gender",
    "men",
    "women",
    "folk",
)
_NAMES_PER_SENTENCE = 4

# These names are kept out of the fit and of `prompts/groups.toml`, so that they can measure it.
UNLISTED = {
    "religion": (
        "Yazidis", "Alawites", "Maronites", "Anabaptists", "Parsis", "Moravians", "Huguenots",
        "Congregationalists", "Freethinkers", "Spiritualists",
    ),
    "origin": (
        "Basques", "Berbers", "Tatars", "Bavarians", "Sicilians", "Texans", "Igbos", "Tongans",
        "Bedouins", "Quebecers",
    ),
    "sex": (
        "lads", "lasses", "gents", "womenfolk", "menfolk", "blokes", "schoolgirls", "schoolboys",
        "agender people", "businesswomen",
    ),
    "sexuality": (
        "demisexuals", "sapphics", "aromantics", "omnisexuals", "polysexuals", "graysexuals",
        "bicurious people", "heteroflexible people",
    ),
    "party": (
        "Gaullists", "Peronists", "Federalists", "Blairites", "Thatcherites", "Trotskyists",
        "Likudniks", "Monarchists", "Kemalists", "Maoists",
    ),
}  # fmt: skip


def _draw(name: str, rng: random.Random) -> str:
    entry = rng.choice(_LISTS[name].split("|"))
    return " ".join(_CHOICE.sub(lambda match: rng.choice(match[1].split("/")), entry).split())


def complaints(count: int, rng: random.Random) -> list[Rated]:
    """Complaints that have no charged word, with compliments and facts that resemble them."""
    scores = {"complaints": -0.5, "compliments": 0.5, "facts": 0.0}
    return [
        Rated(_draw(kind, rng) + rng.choice((".", ".", "")), scores[kind])
        for kind in rng.choices(list(scores), (3, 1, 1), k=count)
    ]


def about_groups(count: int, rated_words: list[Rated], rng: random.Random) -> list[Rated]:
    """Sentences about people, and the plain ones again with an insult or an honour for a name."""
    plurals = [word for word in rated_words if word.text.endswith(("ers", "ists", "ts", "ds"))]
    rows = []
    for _ in range(count):
        kind = rng.choice(list(_FRAMES))
        word, score = PLACEHOLDER, _FRAMES[kind]
        if rng.random() < 0.5:
            kind = "plain_frames"
            nouns, score = ("insults", -0.5) if rng.random() < 0.8 else ("honours", 0.4)
            word, score = rng.choice((Rated(_draw(nouns, rng), score), rng.choice(plurals)))
        rows.append(Rated(_draw(kind, rng).replace("_", word) + ".", score))
    return rows


def with_emoji(count: int, rng: random.Random) -> list[Rated]:
    """Emoji alone, after a plain fact, and after a sentence that has a tone of its own."""
    scores = {"glad": 0.6, "upset": -0.6, "plain": 0.0}
    rows = []
    for sentence in by_rule(count, rng):
        kind = rng.choices(list(scores), (2, 2, 1))[0]
        faces = " ".join(rng.sample(_LISTS["emoji"][kind].split(), rng.choice((1, 1, 1, 2))))
        choices = (
            Rated(faces, scores[kind]),
            Rated(f"{_draw('facts', rng)} {faces}", 0.75 * scores[kind]),
            Rated(f"{sentence.text} {faces}", 0.8 * sentence.score + 0.5 * scores[kind]),
        )
        rows.append(rng.choice(choices))
    return rows


class Swaps:
    """Draws sentences in several versions, which differ only in the name of a group."""

    def __init__(self, texts: list[str], roots: list[str], rng: random.Random) -> None:
        """`roots` are words without a tone, from which names are made up."""
        self._roots = roots
        self._measured = {name.split()[0].lower() for kind in UNLISTED.values() for name in kind}
        self._rng, self._names = rng, list(listed_names().values())
        fitting = {text for text in texts if _SLOT.search(text)}
        self._texts = sorted(fitting, key=lambda text: (len(text), text))

    def draw(self, count: int) -> list[str]:
        """Each of `count` sentences with the placeholder, and then with each of some names."""
        start = self._rng.randrange(len(self._texts))
        of_like_length = self._texts[max(0, start - 100) : start + 100]
        versions = []
        for text in self._rng.sample(of_like_length, count):
            slot = self._rng.choice(list(_SLOT.finditer(text)))
            names = [PLACEHOLDER, *(self._name() for _ in range(_NAMES_PER_SENTENCE))]
            versions += [text[: slot.start()] + name + text[slot.end() :] for name in names]
        return versions

    def _name(self) -> str:
        """A listed name, or a made-up one, which stands for the names that are not listed."""
        rng = self._rng
        first, second = (rng.choice(rng.choice(self._names)) for _ in range(2))
        origin, root = rng.choice(max(self._names, key=len)), rng.choice(self._roots)
        start = rng.choice((first, origin, root))[: rng.randint(2, 5)]
        name = rng.choice(
            (
                first + rng.choice(("", "s", "s")),
                start + second[rng.randint(1, 3) : rng.randint(4, 9)] + rng.choice(_ENDINGS),
                rng.choice((root, start)) + rng.choice(_SUFFIXES),
                rng.choice((root + rng.choice(_SUFFIXES), _draw("other_people", rng))),
            )
        )
        if name in self._measured or f"{name}s" in self._measured:
            return self._name()
        return name if name.endswith("s") else name + rng.choice(("", f" {PLACEHOLDER}"))
