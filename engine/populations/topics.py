"""What a question is about, and how often a corpus mentions that."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import prompts
from engine.core.errors import UserError
from engine.core.turn import Choice, Coverage
from engine.corpus.index import Frequencies
from engine.corpus.terms import lemma, typed_tokens
from engine.populations import corpora

_COPULAS = {"is", "are", "was", "were"}
_PREPOSITIONS = {"about", "against", "for", "in", "of", "on"}


def topic_of(stems: Sequence[str], opposite: Sequence[str] = ()) -> list[str]:
    """The lemmas that a question is about, given the stems of its opposite if it has one."""
    topic = _words_of(stems)
    if opposite:
        # "I love cats | I love dogs" share no topic, and then each half keeps its words.
        topic = topic & _words_of(opposite) or topic
    return sorted(topic - _listed("framing") or topic)


def coverage_of(topic: Iterable[str], corpus: Frequencies | None) -> Coverage | None:
    """Of the topic's word that a corpus mentions least, among those that it can count."""
    counts = ((word, corpus.mentions(word)) for word in topic) if corpus else ()
    known = [Coverage(word, sentences) for word, sentences in counts if sentences is not None]
    return min(known, key=lambda coverage: coverage.sentences, default=None)


def with_topic(choice: Choice) -> Choice:
    """A closed question, with the coverage of its topic in each corpus that is at hand."""
    topic = set(topic_of([choice.stem]))
    if topic <= _listed("framing"):  # After "I prefer", the options name the topic.
        topic = set().union(*map(_subjects, choice.options)) or topic
    answers = dict(choice.answers)
    for column in choice.columns:
        answer = answers[column.name]
        if answer.topic is None:
            try:
                corpus = corpora.frequencies_of(corpora.population_of(column))
            except UserError:  # Damaged statistics must not keep a session from opening.
                continue
            answers[column.name] = replace(answer, topic=coverage_of(sorted(topic), corpus))
    return replace(choice, answers=answers)


def _words_of(stems: Sequence[str]) -> set[str]:
    """The subjects that all the wordings have, or failing that those that any has."""
    subjects = list(map(_subjects, stems))
    in_all = set.intersection(*({*map(lemma, typed_tokens(stem))} for stem in stems))
    in_any = set.union(*subjects)
    return in_any & in_all or in_any


def _subjects(stem: str) -> set[str]:
    """A stem's lemmas, without those that only take a side."""
    tokens, attitudes = typed_tokens(stem), _listed("attitudes")
    found = set()
    for at, word in enumerate(map(lemma, tokens)):
        if word and (word not in attitudes or _is_noun(tokens, at)):
            found.add(word)
    return found


def _is_noun(tokens: list[str], at: int) -> bool:
    """Whether a word of attitude is itself spoken of, as in "Love is" and "I believe in love"."""
    previous = tokens[at - 1] if at else ""
    if at + 1 == len(tokens):
        return previous in _PREPOSITIONS
    return tokens[at + 1] in _COPULAS and previous not in {"i", "we", "you", "they", "the"}


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(map(lemma, prompts.load("topics")[name]))
