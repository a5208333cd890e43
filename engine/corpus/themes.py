"""Finding the themes of some texts. A theme is a set of words on one subject.

The texts are pooled, so nothing here depends on who wrote which. Nouns that mean much the same and
are used in like sentences are merged. Then rarer nouns, adjectives and verbs join the nearest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

import prompts
from engine.corpus.document import clauses, sentences
from engine.corpus.language import is_common_word
from engine.corpus.meaning import Embed, embed_passages
from engine.corpus.old_words import modernised
from engine.corpus.terms import lemma

MOST_THEMES = 30
_LEAST_USERS = 4  # The authors or documents that must use a word, for it to begin a theme,
_LEAST_JOINING = 3  # and for it to join one. Reports list the words, so none may be rare.
_LEAST_RAISING = 8  # Those that must raise a theme.
_MOST_HEADS, _MOST_WORDS, _MOST_TOPICS = 300, 2_500, 60
_SYNONYMS = 0.6  # Of two topics that are so alike, only one is tried.
_CONTEXTS = 30  # So many of the sentences that hold a word stand for them all.
_CONTEXT = 0.5  # The part of two words' likeness that comes from the sentences they are used in.
_MERGED, _JOINED = 0.30, 0.40  # The likeness that two groups of nouns need, and that a word needs.
_JOINS_KNOWN = 0.6  # The likeness by which a whole group of nouns joins a known theme.
_RELATED, _MOST_RELATED = 0.35, 2  # A theme is also tested with so many others that are so alike.
_LEAST_FOCUS = 0.6  # A word's sentences must be alike, by this share of what is usual.
_STEM = 4  # Letters. A word that holds so many of another's first adds nothing to a name.
_PHRASE_SHARE = 0.3  # A pair is a phrase if it holds this share of the uses of one of its words.
_TURN = re.compile(
    r"(?<=\S)[,;]? (?=(?:but|though|although|whereas)\b|and the \w+ (?:is|was|are|were)\b)", re.I
)
_TOKEN = re.compile(r"\[\w+\]|[^\W\d_]+(?:['’-][^\W\d_]+)*|\S")


def remarks(passage: str) -> list[tuple[str, bool]]:
    """Cut a passage into parts that each judge one thing, and say if each is a whole sentence."""
    found = []
    for sentence in sentences(passage):
        parts = [clause for part in _TURN.split(sentence) for clause in clauses(part) if clause]
        found += [(part, len(parts) == 1) for part in parts]
    return found


class Vocabulary(NamedTuple):
    """The words of some themes, by which any text can be coded."""

    themes: list[tuple[str, tuple[str, ...]]]  # The name of each, and its words, commonest first.
    theme_of: dict[str, int]  # By the key of a word or a phrase.
    phrases: frozenset[str]
    topics: Sequence[str] = ()  # Nouns that are narrow enough to be for or against, the best first.
    related: Sequence[tuple[int, ...]] = ()  # The numbers of themes that may be one subject.

    def themes_in(self, text: str) -> Counter[int]:
        """Count a text's words of each theme that it raises."""
        keys = _with_phrases(_keys(text), self.phrases)
        return Counter(self.theme_of[key] for key in keys if key in self.theme_of)


class _Usage:
    """This counts how each word and phrase is used in some texts."""

    def __init__(self, texts: Sequence[str], units: Sequence[int]) -> None:
        keyed = list(map(_keys, texts))
        self._capitals: Counter[str] = Counter()
        self._inside: Counter[str] = Counter()  # Uses that do not begin a sentence.
        self._after_the: Counter[str] = Counter()
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for text, keys in zip(texts, keyed, strict=True):
            self._count(_TOKEN.findall(text), keys)
        self.phrases = self._phrases(keyed)
        self.texts: dict[str, list[int]] = defaultdict(list)  # Those that hold each key.
        for number, keys in enumerate(keyed):
            for key in set(_with_phrases(keys, self.phrases)):
                self.texts[key].append(number)
        self.users = {key: {units[at] for at in found} for key, found in self.texts.items()}

    def _count(self, tokens: list[str], keys: list[str]) -> None:
        for (before, token), (key_before, key) in zip(
            pairwise([".", *tokens]), pairwise(["", *keys]), strict=True
        ):
            if not key:
                continue
            self.spellings[key][token if token.isupper() else token.lower()] += 1
            if key_before:
                self.spellings[f"{key_before} {key}"][f"{before} {token}".lower()] += 1
            self._after_the[key] += before.lower() == "the"
            if before[0].isalpha() or before == ",":
                self._inside[key] += 1
                self._capitals[key] += token.istitle()

    def _phrases(self, keyed: list[list[str]]) -> frozenset[str]:
        """Find the pairs that name one thing, such as "battery life" and "hard drive"."""
        pairs = Counter(pair for keys in keyed for pair in pairwise(keys) if all(pair))
        found = set()
        for (first, second), count in pairs.items():
            if count < _LEAST_USERS or not self.is_noun(second) or first in _listed("verdicts"):
                continue
            uses = [self.spellings[word].total() for word in (first, second)]
            if (self.is_noun(first) and count >= _PHRASE_SHARE * min(uses)) or (
                _tag(first) == "JJ" and count >= _PHRASE_SHARE * uses[1]
            ):
                found.add(f"{first} {second}")
        return frozenset(found)

    def is_noun(self, key: str) -> bool:
        """A verb is a noun too if it often follows "the", as "pay" and "wait" may."""
        word = key.rpartition(" ")[2]
        tag = _tag(word)
        if tag in ("VB", "VBP", "VBG"):
            return self._after_the[word] >= 0.15 * self.spellings[word].total()
        return tag in ("NN", "NNS")

    def is_name(self, key: str) -> bool:
        """Say whether it names a person, a place or the like, or is written as if it did."""
        return any(
            _tag(word) == "NNP" or self._capitals[word] > 0.6 * max(1, self._inside[word])
            for word in key.split()
        )

    def spelling(self, key: str) -> str:
        return self.spellings[key].most_common(1)[0][0]


def find_themes(
    texts: Sequence[str],
    units: Sequence[int],
    own_names: Collection[str],
    embed: Embed,
    are_appraisals: bool,
) -> Vocabulary:
    """Find the themes of some sentences, given the author or the document of each.

    No word of `own_names`, which are the populations' labels, is part of a theme.
    """
    usage = _Usage(texts, units)
    known = _known_themes() if are_appraisals else {}
    keys = _candidates(usage, own_names, known)
    if len(keys) < 2:
        return Vocabulary([], {}, usage.phrases)
    vectors, focus = _vectors(keys, usage, texts, embed)
    uses = np.array([len(usage.texts[key]) for key in keys])
    usual = float(np.median(focus[:_MOST_HEADS]))
    free = [
        at for at, key in enumerate(keys) if key not in known and focus[at] >= _LEAST_FOCUS * usual
    ]
    nouns = [
        at for at in free if usage.is_noun(keys[at]) and len(usage.users[keys[at]]) >= _LEAST_USERS
    ]
    spellings = list(map(usage.spelling, keys))
    groups: dict[str, list[int]] = defaultdict(list)
    for at, key in enumerate(keys):
        if key in known:
            groups[known[key]].append(at)
    weighted = np.sqrt(uses)[:, None] * vectors
    _add_nouns(groups, _merged(nouns[:_MOST_HEADS], vectors), spellings, weighted)
    _add_words(groups, sorted(set(free) - set(nouns[:_MOST_HEADS])), vectors, weighted)

    def is_common(name: str) -> bool:
        return len(set().union(*(usage.users[keys[at]] for at in groups[name]))) >= _LEAST_RAISING

    def merit(name: str) -> float:
        """A theme counts for less if the sentences that raise it have little else in common."""
        return float(uses[groups[name]] @ focus[groups[name]].clip(usual / 2, 2 * usual))

    def title(name: str) -> str:
        """Add a second noun, if the first is too small a part of the theme to stand for it."""
        members = sorted(set(groups[name]).intersection(nouns))
        if name in known.values() or 2 * uses[members[0]] >= uses[members].sum():
            return name
        others = (spellings[at] for at in members if name[:_STEM] not in spellings[at])
        return " and ".join([name, *islice(others, 1)])

    names = sorted(filter(is_common, groups), key=merit, reverse=True)[:MOST_THEMES]
    topics = sorted(nouns, key=lambda at: -focus[at] * np.log(uses[at]))
    return Vocabulary(
        [(title(name), tuple(spellings[at] for at in sorted(groups[name]))) for name in names],
        {keys[at]: number for number, name in enumerate(names) for at in groups[name]},
        usage.phrases,
        [spellings[at] for at in _unlike(topics, vectors)],
        _related([_centre(weighted, groups[name]) for name in names]) if are_appraisals else (),
    )


def _candidates(usage: _Usage, own_names: Collection[str], known: Collection[str]) -> list[str]:
    """List the words and phrases that could be part of a theme, the commonest first."""
    barred = _listed("vague") | _listed("artefacts") | _listed("verdicts")
    own = {word.lower() for name in own_names for word in _TOKEN.findall(name) if word.isalpha()}
    own |= set(map(_key, own))
    stems = tuple(word for word in own if len(word) > 5)  # "Democratic" goes with "Democrat".

    def is_fit(key: str) -> bool:
        words = key.split()
        if any(word in own or word.startswith(stems) for word in words):
            return False
        if key in known:
            return True
        if len(usage.users[key]) < _LEAST_JOINING or usage.is_name(key):
            return False
        return not barred.issuperset(words) and _tag(words[-1])[:2] in ("NN", "JJ", "VB")

    fit = sorted(filter(is_fit, usage.texts), key=lambda key: (-len(usage.texts[key]), key))
    return fit[:_MOST_WORDS]


def _vectors(
    keys: list[str], usage: _Usage, texts: Sequence[str], embed: Embed
) -> tuple[np.ndarray, np.ndarray]:
    """Give each word a unit vector, of its own meaning and of the sentences that hold it.

    Give its focus too, which is the mean cosine between those sentences. A vague word has little.
    """
    meanings = embed([modernised(usage.spelling(key)) for key in keys])
    rows = [row for row, key in enumerate(keys) for _ in usage.texts[key][:_CONTEXTS]]
    holders = [at for key in keys for at in usage.texts[key][:_CONTEXTS]]
    needed, columns = np.unique(holders, return_inverse=True)
    whole = embed_passages([texts[at] for at in needed], embed)
    holding = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(keys), len(needed)))
    contexts, uses = holding @ _unit(whole - whole.mean(0)), holding.sum(1)
    focus = ((contexts**2).sum(1) - uses) / np.maximum(uses * (uses - 1), 1)
    parts = [(1 - _CONTEXT, meanings - meanings.mean(0)), (_CONTEXT, contexts)]
    return np.hstack([np.sqrt(share) * _unit(part) for share, part in parts]), focus


def _centre(weighted: np.ndarray, group: list[int]) -> np.ndarray:
    return _unit(weighted[group].sum(0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def _merged(heads: list[int], vectors: np.ndarray) -> list[list[int]]:
    """Group the nouns whose mean likeness is high. The commonest of each group comes first."""
    if len(heads) < 2:
        return [[head] for head in heads]
    tree = hierarchy.linkage(vectors[heads], "average", "sqeuclidean")  # Twice 1 - cosine.
    groups = defaultdict(list)
    labels = hierarchy.fcluster(tree, 2 * (1 - _MERGED), "distance")
    for head, label in zip(heads, labels, strict=True):
        groups[label].append(head)
    return list(groups.values())


def _add_nouns(
    groups: dict[str, list[int]],
    merged: list[list[int]],
    spellings: list[str],
    weighted: np.ndarray,
) -> None:
    """Make a theme of each group of nouns, unless it is very like one of those already there."""
    known = {name: _centre(weighted, group) for name, group in groups.items()}
    for group in merged:
        centre = _centre(weighted, group)
        likeness, name = max(
            ((other @ centre, name) for name, other in known.items()), default=(0, "")
        )
        groups[name if likeness >= _JOINS_KNOWN else spellings[group[0]]] += group


def _add_words(
    groups: dict[str, list[int]], words: list[int], vectors: np.ndarray, weighted: np.ndarray
) -> None:
    """Add each word to the theme that it is most like, if it is enough like any."""
    if members := list(groups.values()):
        likeness = vectors @ np.stack([_centre(weighted, group) for group in members]).T
        for at in words:
            if likeness[at].max() >= _JOINED:
                members[likeness[at].argmax()].append(at)


def _related(centres: Sequence[np.ndarray]) -> list[tuple[int, ...]]:
    """Put each theme with its nearest neighbours. A set that lies within another is left out."""
    sets = set()
    for at, centre in enumerate(centres):
        likeness = np.stack(centres) @ centre
        nearest = np.argsort(-likeness)[: 1 + _MOST_RELATED].tolist()
        sets.add(frozenset([at, *(other for other in nearest if likeness[other] >= _RELATED)]))
    widest = (one for one in sets if len(one) > 1 and not any(one < other for other in sets))
    return sorted(tuple(sorted(one)) for one in widest)


def _unlike(words: list[int], vectors: np.ndarray) -> list[int]:
    """Keep the first words of which none is a near-synonym of one before it."""
    kept: list[int] = []
    for at in words:
        if len(kept) < _MOST_TOPICS and not (vectors[kept] @ vectors[at] >= _SYNONYMS).any():
            kept.append(at)
    return kept


def _keys(text: str) -> list[str]:
    """Give a key for each token. That of a function word or a mark is empty."""
    return list(map(_key, _TOKEN.findall(text)))


@lru_cache(200_000)
def _key(token: str) -> str:
    """Only a plural is folded into its lemma, since "parking" is not a "park"."""
    word = token.lower().replace("’", "'").removesuffix("'s")
    if not (word[:1].isalpha() and (form := lemma(word))):
        return ""
    return form if word.endswith("s") or _tag(word) == "NNS" else word


def _with_phrases(keys: list[str], phrases: frozenset[str]) -> Iterator[str]:
    """Yield the keys, with a phrase in place of its two words."""
    at = 0
    while at < len(keys):
        pair = " ".join(keys[at : at + 2])
        if keys[at]:
            yield pair if pair in phrases else keys[at]
        at += 2 if pair in phrases else 1


@lru_cache(200_000)
def _tag(word: str) -> str:
    """Give a word's usual part of speech, by Brill's lexicon. A word that it lacks is a noun."""
    from textblob.en import lexicon

    if tag := lexicon.get(word):
        return str(tag)
    if lexicon.get(word.title()) and not is_common_word(word):
        return "NNP"
    return "JJ" if word.endswith(("y", "ed", "ful", "less", "ish", "ous", "ive", "able")) else "NN"


@cache
def _known_themes() -> dict[str, str]:
    """Give the name of the theme that each of some common words of appraisal belongs to."""
    lists = prompts.load("themes")["known"]
    return {_key(word): name for name, words in lists.items() for word in words.split()}


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(prompts.load("themes")[name].split())
