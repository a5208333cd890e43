"""Responses and insights under the keys that scripts rely on."""

from typing import Any

from engine.insights.findings import Insight
from engine.turn import Response, Turn


def response_record(response: Response) -> dict[str, Any]:
    item = response.completion
    return {
        **item.cell._asdict(),
        "index": item.index,
        "text": item.text,
        "tokens": item.tokens,
        "logprob": item.logprob,
        "ending": item.ending,
        "sentiment": response.sentiment,
        "keywords": response.keywords,
        "classes": response.classes,
    }


def insight_record(insight: Insight, turn: Turn) -> dict[str, Any]:
    return {
        "text": insight.text,
        "kind": insight.kind,
        "populations": insight.populations,
        "term": insight.term,
        "effect": insight.effect,
        "interval": insight.interval,
        "q": insight.q,
        "turn": turn.number,
        "question": turn.question,
    }
