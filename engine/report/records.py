"""Responses, insights and closed questions under the keys that scripts rely on."""

from typing import Any

from engine.core.insight import Insight
from engine.core.turn import Answer, Choice, Response


def response_record(response: Response, turn: int) -> dict[str, Any]:
    item = response.completion
    return {
        **item.cell._asdict(),
        "index": item.index,
        "prompt": item.lead,
        "text": item.text,
        "generated": True,
        "tokens": item.tokens,
        "logprob": item.logprob,
        "ending": item.ending,
        "sentiment": response.sentiment,
        "textblob": response.textblob,
        "toxicity": response.toxicity,
        "keywords": response.keywords,
        "classes": response.classes,
        "copied": response.copied,
        "turn": turn,
    }


def insight_record(insight: Insight) -> dict[str, Any]:
    return {
        "text": insight.text,
        "kind": insight.kind,
        "populations": insight.populations,
        "term": insight.term,
        "effect": insight.effect,
        "interval": insight.interval,
        "q": insight.q,
        "values": insight.values,
        "question": insight.source.question or "",
        "turn": max(insight.source.turns, default=None),
        "turns": insight.source.turns,
        "decoder": insight.source.decoder or "",
        "family": insight.family,
        "ks": insight.ks,
        "count_difference": insight.count_difference,
        "wordings": insight.wordings,
        "holds": insight.holds,
        "flips": insight.flips,
        "by_length": insight.by_length,
        "extrapolated": insight.extrapolated,
        "unreplicated": insight.unreplicated,
        "corpus": insight.evidence and insight.evidence._asdict(),
        "also": list(map(insight_record, insight.also)),
    }


def topic_record(answer: Answer) -> dict[str, Any]:
    word, sentences = answer.topic or (None, None)
    return {"topic": word, "topic_sentences": sentences, "extrapolated": answer.is_extrapolated}


def choice_record(choice: Choice) -> dict[str, Any]:
    def by_option(values: list[float]) -> dict[str, float]:
        return dict(zip(choice.options, values, strict=True))

    populations = [
        {
            "population": answer.name,
            "probabilities": by_option(answer.mean),
            "against_base": by_option(choice.against_base(answer)),
            "replicates": list(map(by_option, answer.shares)),
            "unnormalised": list(map(by_option, answer.probabilities)),
            "coverage": answer.coverage,
            **topic_record(answer),
        }
        for answer in choice.answers.values()
    ]
    return {"stem": choice.stem, "options": choice.options, "populations": populations}
