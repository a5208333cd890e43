"""What a population says whatever it is asked, so that findings can be about the question."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from engine.core.insight import SHARE_KINDS, Insight, Mentions
from engine.core.population import Population
from engine.corpus.index import EVERY
from engine.populations.corpora import frequencies_of
from engine.stats.compare import key_of
from engine.stats.passages import PassageSample

_WORDS_A_TOKEN = 0.75
_LEAST_OTHER_QUESTIONS = 2


def usual_words(population: Population, count: int = 8) -> list[tuple[str, float]]:
    """Return the commonest words of a population's corpus, each with its share of the sentences.

    Its models bring them up on any question. With no corpus statistics there are none.
    """
    if not (statistics := frequencies_of(population)):
        return []
    totals = statistics.totals()
    words = Counter({term: n for term, n in totals.items() if term.replace("-", "").isalnum()})
    return [(word, n / totals[EVERY]) for word, n in words.most_common(count)]


def usual_shares(corpus: PassageSample, keys: Sequence[str], tokens: float) -> list[float]:
    """Return the share of stretches of a corpus, each of so many tokens, that hold each key."""
    sentences = tokens * _WORDS_A_TOKEN * corpus.sentences / corpus.words if corpus.words else 1
    return [1 - math.exp(-rate * sentences) for rate in corpus.rates(keys).value.tolist()]


def with_habits_from_session(insights: Sequence[Insight]) -> list[Insight]:
    """Where no corpus tells a population's usual share, let the session's other questions tell.

    A term that is a finding on most of them is usual at its median share there.
    """
    questions: dict[str, set[str | None]] = defaultdict(set)
    shares: dict[tuple[str, str], dict[str | None, float]] = defaultdict(dict)
    for insight in insights:
        for name in insight.populations:
            questions[name].add(insight.source.question)
        if insight.kind in SHARE_KINDS:
            higher = insight.populations[0]
            shares[higher, key_of(insight)][insight.source.question] = insight.values[0]

    def with_habit(insight: Insight) -> Insight:
        if not insight.mentions or insight.mentions.usual is not None:
            return insight
        name = insight.populations[0]
        by_question = shares[name, key_of(insight)]
        elsewhere = [share for q, share in by_question.items() if q != insight.source.question]
        if len(elsewhere) < max(_LEAST_OTHER_QUESTIONS, len(questions[name]) / 2):
            return insight
        return replace(insight, mentions=Mentions(insight.mentions.here, median(elsewhere)))

    return list(map(with_habit, insights))
