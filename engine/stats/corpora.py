"""Whether the corpora's own sentences bear an insight out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.core.insight import SHARE_KINDS, CorpusCheck, Insight, Verdict
from engine.core.turn import DEFAULT, TOXIC
from engine.corpus.index import EVERY
from engine.measures.sentiment import SENTIMENT
from engine.stats.clustered import Ratio, compare_rates, compare_scores
from engine.stats.study import ERROR_RATE, Side

_PER = 1_000


def terms_of(insight: Insight) -> list[str]:
    """What to look for in a corpus: the term, a class's members, or failing those the topic."""
    if insight.term is not None:
        return insight.source.members.get(insight.term, []) if insight.is_class else [insight.term]
    coverage = insight.source.coverage
    known = [coverage[name] for name in insight.populations if name in coverage]
    return [min(known, key=lambda found: (found.sentences, found.word)).word if known else EVERY]


def _why_scores_cannot_tell(sides: Sequence[Side]) -> str | None:
    """Why the sentiment stored for two corpora cannot check a difference of scores, if so."""
    if (measure := sides[0].measure) != SENTIMENT:
        return f"The corpora were not scored for the {measure}."
    scorers = {side.column.name: side.corpus.scorer for side in sides if side.corpus}
    if len(set(scorers.values())) == 1:
        return None
    older = next(name for name, scorer in scorers.items() if scorer != DEFAULT)
    return (
        f'The corpora had different scorers. Attach the corpus of "{older}" again to compare them.'
    )


def weigh(insights: Sequence[Insight], sides: Sequence[Side]) -> list[Insight]:
    """Give each its evidence. They are all of shares, or all of sentiment."""
    checks = dict(_checks(insights, sides))
    return [replace(insight, evidence=checks.get(insight)) for insight in insights]


def _checks(
    insights: Sequence[Insight], sides: Sequence[Side]
) -> Iterator[tuple[Insight, CorpusCheck]]:
    insights = [insight for insight in insights if insight.term != TOXIC]  # No corpus is scored.
    tuned = [side for side in sides if side.column.tuned]
    corpora = {side.column.name: side.corpus for side in tuned if side.corpus}
    insights = [  # Statistics made under earlier rules cannot speak of a term that has changed.
        insight
        for insight in insights
        if all(corpus.can_count(term) for corpus in corpora.values() for term in terms_of(insight))
    ]
    for insight in insights if tuned else ():
        if len(corpora) < len(tuned) or not terms_of(insight):
            yield insight, CorpusCheck("unavailable")
    if not tuned or len(corpora) < len(tuned) or not (insights := list(filter(terms_of, insights))):
        return
    groups = [terms_of(insight) for insight in insights]
    topics = [
        (terms[0] or None) if insight.term is None else None
        for insight, terms in zip(insights, groups, strict=True)
    ]
    of_rates = len(tuned) == 1 or insights[0].kind in SHARE_KINDS
    if not of_rates and (reason := _why_scores_cannot_tell(tuned)):
        for insight in insights:
            yield insight, CorpusCheck("unavailable", "sentiment", reason=reason)
        return
    ratios = {}
    for name, corpus in corpora.items():
        found = corpus.of(groups)
        parts = (found.sentences, corpus.sizes) if of_rates else (found.sentiment, found.scored)
        ratios[name] = Ratio.of(*parts)
    values = {
        name: (ratio.value * (_PER if of_rates else 1)).tolist() for name, ratio in ratios.items()
    }
    if len(tuned) == 1:
        for at, insight in enumerate(insights):
            if groups[at] != [EVERY]:
                own = tuple(values[n][at] if n in values else None for n in insight.populations)
                yield insight, CorpusCheck("frequency", "rate", own, topics[at])
        return
    a, b = ratios.values()
    if of_rates:
        longer = _sentence_length(tuned[0]) / _sentence_length(tuned[1])
        tested = compare_rates(a, b, ERROR_RATE, longer)
    else:
        tested = compare_scores(a, b, ERROR_RATE)
    enough, differ = tested.enough, tested.p <= ERROR_RATE
    for at, insight in enumerate(insights):
        upper, lower = (values[name][at] for name in insight.populations)
        verdict: Verdict = "silent" if not differ[at] else "agree" if upper > lower else "disagree"
        shown = (upper, lower) if of_rates or enough[at] else ()
        yield insight, CorpusCheck(verdict, "rate" if of_rates else "sentiment", shown, topics[at])


def _sentence_length(side: Side) -> float:
    """The mean number of words in a sentence of its corpus."""
    provenance = side.column.provenance
    if not (side.corpus and provenance and provenance.words):
        return 1.0
    return provenance.words / float(side.corpus.sizes.sum())
