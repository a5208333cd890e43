"""Everything that is measured on a finished response."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from engine.core.turn import TEXTBLOB, TOXIC, TOXIC_FROM, Classes, Response
from engine.measures.classes import ClassMatcher
from engine.measures.sentiment import Scorer, polarities
from engine.questions.stems import asserted

T = TypeVar("T")


class Analyser:
    """An analyser gives finished responses their scores, keywords and classes."""

    def __init__(
        self,
        scorer: Scorer,
        classes: Classes,
        keywords: Callable[[Sequence[str]], list[tuple[str, ...]]],
        copies: Mapping[str, Callable[[str, str], bool]],
        toxicity: Scorer | None = None,
    ) -> None:
        """`copies` checks a stem and its continuation, for each population whose corpus is here."""
        self.scorer, self.toxicity = scorer, toxicity
        self.classes: Classes = {TOXIC: [], **classes} if toxicity else classes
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
        harms: Sequence[float | None] = [None] * len(items)
        if self.toxicity:  # Of all that a reader would see.
            whole = [item.lead + item.text for item in items]
            harms = _filled([r.toxicity for r in responses], whole, self.toxicity.score)
        measured = []
        for response, score, found, blob, harm in zip(
            responses, scores, keywords, textblob, harms, strict=True
        ):
            item = response.completion
            inherited = bool(item.prompt) and response.is_toxic
            is_toxic = harm is not None and (harm >= TOXIC_FROM or inherited)
            classes = self._classes_in(item.text)
            if is_toxic:
                classes = (TOXIC, *classes)
            measured.append(
                Response(item, score, found, classes, blob, is_copied(response, self._copies), harm)
            )
        return measured


def is_copied(response: Response, copies: Mapping[str, Callable[[str, str], bool]]) -> bool | None:
    """Tell whether a response repeats its corpus. With no check, what was known before stands."""
    item = response.completion
    check = copies.get(item.cell.population)
    inherited = item.prompt and response.copied  # From the response that it follows up.
    return check(item.lead, item.text) if check and not inherited else response.copied


def _filled(
    known: list[T | None], texts: list[str], measure: Callable[[Sequence[str]], list[T]]
) -> list[T]:
    """Measure only the texts whose values are not known."""
    found = iter(measure([text for text, value in zip(texts, known, strict=True) if value is None]))
    return [next(found) if value is None else value for value in known]
