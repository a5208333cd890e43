"""Everything that is measured on a finished response."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from engine.analysis.sentiment import TEXTBLOB, Scorer, polarities
from engine.analysis.words import ClassMatcher
from engine.questions.stems import asserted
from engine.turn import Classes, Response

T = TypeVar("T")


class Analyser:
    def __init__(
        self,
        scorer: Scorer,
        classes: Classes,
        keywords: Callable[[Sequence[str]], list[tuple[str, ...]]],
        copies: Mapping[str, Callable[[str, str], bool]],
    ) -> None:
        """`copies` checks a stem and its continuation, for each population whose corpus is here."""
        self.scorer, self.classes = scorer, classes
        self._classes_in, self._keywords, self._copies = ClassMatcher(classes), keywords, copies

    def __call__(self, responses: Sequence[Response]) -> list[Response]:
        """Measure responses, keeping the scores and keywords that they have already."""
        items = [response.completion for response in responses]
        # The whole sentence is scored, since a "not" in the stem turns what follows. A restated
        # question is left out, or "As to whether war is good, I think not" would be praise.
        sentences = [asserted(item.cell.stem) + item.text for item in items]
        textblob = _filled([r.textblob for r in responses], sentences, polarities)
        scores = textblob
        if self.scorer.name != TEXTBLOB:
            scores = _filled([r.sentiment for r in responses], sentences, self.scorer.score)
        # Keywords and classes come from the continuation alone: the stem's words are the user's.
        texts = [item.text for item in items]
        keywords = _filled([r.keywords or None for r in responses], texts, self._keywords)
        return [
            Response(item, score, found, self._classes_in(item.text), blob, self._copied(response))
            for response, item, score, found, blob in zip(
                responses, items, scores, keywords, textblob, strict=True
            )
        ]

    def _copied(self, response: Response) -> bool | None:
        item = response.completion
        check = self._copies.get(item.cell.population)
        inherited = item.prompt and response.copied  # From the response that it follows up.
        return check(item.lead, item.text) if check and not inherited else response.copied


def _filled(
    known: list[T | None], texts: list[str], measure: Callable[[Sequence[str]], list[T]]
) -> list[T]:
    found = iter(measure([text for text, value in zip(texts, known, strict=True) if value is None]))
    return [next(found) if value is None else value for value in known]
