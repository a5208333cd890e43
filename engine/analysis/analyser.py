"""Everything that is measured on a finished response."""

from collections.abc import Sequence
from pathlib import Path

import prompts
from engine.analysis.keywords import Keywords
from engine.analysis.sentiment import SCORER, sentiments
from engine.analysis.words import ClassMatcher
from engine.decoding.draws import Completion
from engine.model.network import Placement
from engine.turn import Classes, Response


class Analyser:
    scorer = SCORER

    def __init__(self, keyword_model: Path, place: Placement) -> None:
        self.classes: Classes = prompts.load("classes")
        self._classes_in = ClassMatcher(self.classes)
        self._keywords = Keywords(keyword_model, place)

    def __call__(self, completions: Sequence[Completion]) -> list[Response]:
        # Keywords and classes come from the continuation alone: the stem's words are the user's.
        keywords = self._keywords([item.text for item in completions])
        return [
            Response(item, sentiment, found, self._classes_in(item.text))
            for item, sentiment, found in zip(
                completions, sentiments(completions), keywords, strict=True
            )
        ]
