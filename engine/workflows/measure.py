"""The models that measure texts, each loaded once and only when it is needed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from engine.core.population import Population
from engine.core.progress import Notify, Progress
from engine.core.turn import DEFAULT, TOXICITY_SCORER, Analysis, Classes, Response, Turn, now
from engine.core.views import ViewScore
from engine.measures.analyser import Analyser
from engine.measures.classes import choose_analysis
from engine.measures.sentiment import Scorer, load_scorer
from engine.models import hub
from engine.sessions.writer import SessionWriter
from engine.workflows.follow import inheriting, parents_of

if TYPE_CHECKING:
    import numpy as np

    from engine.measures.keywords import Keywords
    from engine.measures.view import ViewReader
    from engine.models.encoder import Embedder
    from engine.models.network import Placement

T = TypeVar("T")
_BATCH = 512


class MeasuringModels:
    """Holds the scorers, the keyword and search model, and the view reader."""

    def __init__(self, place: Callable[[], "Placement"], notify: Notify) -> None:
        self._place, self.notify = place, notify
        self._scorers: dict[str, Scorer] = {}

    def scorer(self, name: str) -> Scorer:
        name = DEFAULT if name == "default" else name
        if name not in self._scorers:
            self._scorers[name] = load_scorer(name, self._place, self.notify)
        return self._scorers[name]

    @cached_property
    def keywords(self) -> "Keywords":
        encoder = self._embedder.encoder
        self.notify(Progress("Loading the keyword model", stage="loading"))
        from engine.measures.keywords import Keywords

        return Keywords(encoder)

    @cached_property
    def _embedder(self) -> "Embedder":
        from engine.models.encoder import Embedder

        return Embedder.load(self._place, self.notify)

    def embed(self, texts: Sequence[str]) -> "np.ndarray":
        """Return a unit vector for each text. The model is loaded at the first call."""
        return self._embedder(texts)

    @cached_property
    def view_reader(self) -> "ViewReader":
        from engine.measures.view import ViewReader

        return ViewReader(self._place(), self.notify)

    def score_texts(self, texts: Sequence[str], scorer: str) -> list[float]:
        return self._by_batch("Scoring", texts, self.scorer(scorer).score)

    def read_views(self, texts: Sequence[str], statement: str) -> list[ViewScore]:
        """Read each text's view. A code such as "N/A" is no answer, and takes no side."""
        from engine.corpus.cleaning import is_missing_value

        answers = ["" if is_missing_value(text) else text for text in texts]
        return self._by_batch("Reading", answers, partial(self.view_reader.read, statement))

    def _by_batch(
        self, task: str, texts: Sequence[str], measure: Callable[[Sequence[str]], list[T]]
    ) -> list[T]:
        results: list[T] = []
        for start in range(0, len(texts), _BATCH):
            results += measure(texts[start : start + _BATCH])
            self.notify(Progress(task, len(results), len(texts), "lines"))
        return results

    def analyser(self, analysis: Analysis, populations: Iterable[Population | None]) -> Analyser:
        from engine.populations.corpora import copy_checks

        return Analyser(
            self.scorer(analysis.scorer),
            analysis.classes,
            lambda texts: self.keywords(texts) if texts else [],
            copy_checks(populations, self.notify),
            self.scorer(TOXICITY_SCORER) if analysis.toxicity else None,
        )

    def rescore(
        self,
        session: SessionWriter,
        turns: Sequence[Turn],
        scorer: str | None,
        classes: Classes | None,
        toxicity: bool | None = None,
    ) -> None:
        """Measure these turns' responses again. What is None stays as each turn has it."""
        from engine.populations.corpora import population_of

        done, total = 0, sum(map(session.response_count, turns))

        def measured(turn: Turn, analyser: Analyser, same_scorer: bool) -> Iterator[Response]:
            nonlocal done
            parents = parents_of(session, turn)
            responses = (inheriting(response, parents) for response in session.responses(turn))
            while batch := list(islice(responses, _BATCH)):
                if not same_scorer:
                    batch = [replace(response, sentiment=None) for response in batch]
                yield from analyser(batch)
                done += len(batch)
                self.notify(Progress("Measuring", done, total, "responses"))

        for old in turns:
            analysis = choose_analysis(scorer, classes, old.analysis, toxicity)
            analyser = self.analyser(analysis, map(population_of, old.columns))
            name, versions = analyser.scorer.name, old.versions | versions_of(analyser)
            turn = replace(old, scorer=name, classes=analyser.classes, versions=versions)
            if old.scorer and (old.scorer, old.classes) != (turn.scorer, turn.classes):
                turn = replace(turn, remeasured_at=now())
            same_scorer = analyser.scorer.revision in (None, old.versions.get(name))
            session.revise(turn, measured(turn, analyser, same_scorer))


def versions_of(analyser: Analyser) -> dict[str, str]:
    versions = {package: version(package) for package in ("textblob", "keybert", "simplemma")}
    versions[hub.KEYWORD_MODEL] = hub.pinned(hub.KEYWORD_MODEL).revision
    scorers = filter(None, (analyser.scorer, analyser.toxicity))
    return versions | {name: revision for name, _, revision in scorers if revision}
