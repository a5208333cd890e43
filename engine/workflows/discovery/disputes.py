"""Trying many statements on some corpora, to find those on which they disagree or agree.

Reading is slow, so it goes to the statement that looks most like a dispute so far. One that is
dropped on the way still counts as a test that found nothing, and one that is kept has been read
just as if the user had asked it. So stopping early can lose a finding, and cannot make one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.views import CorpusSample, CorpusView, Standing, Subject
from engine.stats.views import compare_views, standing_of
from engine.workflows.measure import MeasuringModels
from engine.workflows.views import CorpusReading, index_of

_RANK, _LEAST_NEARNESS = 4, 0.36  # So many of a corpus's passages must be so near to a statement.
_LEAST_RELEVANT = 5  # Passages, in each of two corpora.
# A statement is read further if its difference is so many standard errors, after each round.
_PROMISING = (0.9, 1.6, 1.8)
_LEAST_WEIGHT = 0.5
_OVERLAP = 0.5  # Two statements are one if they share so many of the passages that take a side.
_MOST = 0.6  # In an agreement, each corpus's interval lies wholly beyond this share.
_AGREEMENTS, _OF_ONE_POPULATION = 5, 10


class Trial:
    """A trial is the reading of all the corpora on one statement."""

    def __init__(
        self, subject: Subject, populations: Sequence[Population], measures: MeasuringModels
    ) -> None:
        self.subject, self.rounds = subject, 0
        self._readings = [CorpusReading(one, subject, measures) for one in populations]
        self.standings: list[Standing] = []

    @property
    def samples(self) -> list[CorpusSample]:
        return [reading.sample for reading in self._readings]

    @property
    def is_over(self) -> bool:
        return all(reading.is_over for reading in self._readings)

    @property
    def read(self) -> int:
        return sum(len(sample.passages) for sample in self.samples)

    def read_more(self) -> None:
        for reading in self._readings:
            if not reading.is_over:
                reading.read_more()
        self.rounds += 1
        self.standings = list(map(standing_of, self.samples))

    @property
    def difference(self) -> float:
        """The largest difference between two corpora so far, in standard errors."""
        sided = [standing for standing in self.standings if standing.weight >= _LEAST_WEIGHT]
        return max((_difference(a, b) for a, b in combinations(sided, 2)), default=0.0)

    @property
    def is_promising(self) -> bool:
        """The more pairs of corpora there are, the more some pair differs by chance."""
        by_chance = math.sqrt(math.log(max(1, math.comb(len(self._readings), 2)))) / 2
        return self.difference >= _PROMISING[min(self.rounds, len(_PROMISING)) - 1] + by_chance

    @property
    def accord(self) -> float:
        """The lead of one side in the corpus where it is least, for each passage read."""
        leads = [
            (2 * standing.share - 1) * standing.weight / sum(standing.passages)
            for standing in self.standings
            if standing.share is not None and standing.units.taken > 1
        ]
        if len(leads) < min(2, len(self.standings)):
            return 0.0
        return max(0.0, min(leads), -max(leads))

    @property
    def is_agreed(self) -> bool:
        """It takes more than a verdict, since this is the best of many that were tried."""
        speaking = [standing for standing in self.standings if standing.verdict != "silent"]
        if len(speaking) < min(2, len(self.standings)) or len({s.verdict for s in speaking}) > 1:
            return False
        return all(
            min(standing.interval or (0, 1)) >= _MOST
            or max(standing.interval or (0, 1)) <= 1 - _MOST
            for standing in speaking
        )

    def repeats(self, other: "Trial") -> bool:
        """Say whether most of the passages that take a side here do so in the other too."""
        here, there = self._sided(), other._sided()
        return bool(here) and len(here & there) > _OVERLAP * len(here)

    def _sided(self) -> set[tuple[str, int]]:
        return {
            (sample.population, passage.match.position)
            for sample in self.samples
            for passage in sample.passages
            if passage.view != "neither"
        }

    def views(self, number: int) -> list[CorpusView]:
        """Return what has been read, as the views of a turn with this number."""
        return [
            CorpusView(
                number, self.subject.title, self.subject, sample.population, sample, standing
            )
            for sample, standing in zip(self.samples, self.standings, strict=True)
        ]


def _difference(a: Standing, b: Standing) -> float:
    first, second = a.share or 0, b.share or 0
    # Half a unit on each side keeps a few passages from looking certain.
    share = (first * a.weight + second * b.weight + 0.5) / (a.weight + b.weight + 1)
    return abs(first - second) / math.sqrt(share * (1 - share) * (1 / a.weight + 1 / b.weight))


def spoken_of(
    subjects: Sequence[Subject], populations: Sequence[Population], measures: MeasuringModels
) -> dict[Subject, float]:
    """Keep the subjects that two corpora come near to, each with how near the second comes.

    Nothing has been read yet, so this knows nothing of who is on which side.
    """
    if not subjects:
        return {}
    queries = measures.embed([subject.query for subject in subjects])
    indexes = map(index_of, populations)
    cosines = [index.nearness(queries, _RANK, measures.embed, measures.notify) for index in indexes]
    nearness = np.sort(cosines, axis=0)[-min(2, len(populations))].tolist()
    pairs = zip(subjects, nearness, strict=True)
    return {subject: near for subject, near in pairs if near >= _LEAST_NEARNESS}


def trials_of(
    chosen: Sequence[Subject],
    populations: Sequence[Population],
    measures: MeasuringModels,
    cancelled: Callable[[], bool],
) -> list[Trial]:
    """Search for each subject's passages, and keep those of which two corpora have enough."""
    needed = min(2, len(populations))
    trials = []
    for number, subject in enumerate(chosen):
        if cancelled():
            break
        measures.notify(Progress("Choosing statements to try", number, len(chosen), "statements"))
        trial = Trial(subject, populations, measures)
        if sum(sample.relevant >= _LEAST_RELEVANT for sample in trial.samples) >= needed:
            trials.append(trial)
    return trials


class Search:
    """It shares out the reading among some trials, and picks those that are worth showing."""

    def __init__(
        self,
        trials: Sequence[Trial],
        budget: int,
        measures: MeasuringModels,
        cancelled: Callable[[], bool],
    ) -> None:
        """`budget` is the number of passages after which no further statement is taken up."""
        self._trials, self._budget, self._notify = trials, budget, measures.notify
        self._cancelled = cancelled
        self._shown: list[Trial] = []
        self._finished: list[Trial] = []  # Read to the end, and not shown.

    @property
    def is_spent(self) -> bool:
        return sum(trial.read for trial in self._trials) >= self._budget

    def disputes(self) -> Iterator[Trial]:
        """Yield each dispute as soon as it is significant among all the statements."""
        for number, trial in enumerate(self._trials):
            if self._cancelled():
                return
            self._tell("Taking a first look", number, len(self._trials))
            trial.read_more()
        waiting = [trial for trial in self._trials if trial.is_promising]
        total = len(waiting)
        while waiting and not self._cancelled() and not self.is_spent:
            self._tell("Reading likely disputes", total - len(waiting), total)
            # A statement goes before a bare topic, and so is the one shown if they say the same.
            trial = max(waiting, key=lambda trial: (not trial.subject.topic, trial.difference))
            waiting.remove(trial)
            if self._finish(trial, lambda trial: trial.is_promising):
                self._finished.append(trial)
                yield from self._newly_significant()

    def agreements(self) -> Iterator[Trial]:
        """Yield the statements on which all who speak are most clearly on the same side."""
        others = [trial for trial in self._trials if trial.accord and trial not in self._shown]
        is_alone = bool(others) and len(others[0].samples) == 1
        wanted = _OF_ONE_POPULATION if is_alone else _AGREEMENTS
        if not is_alone:  # That everyone is in favour of "education" is no news.
            others = [trial for trial in others if not trial.subject.topic]
        found = 0
        for trial in sorted(others, key=lambda trial: -trial.accord)[: 2 * wanted]:
            self._tell("Reading likely agreements", found, wanted)
            if self._finish(trial, lambda trial: trial.accord > 0) and trial.is_agreed:
                self._shown.append(trial)
                yield trial
                if (found := found + 1) == wanted:
                    return

    def _tell(self, task: str, done: int, total: int) -> None:
        self._notify(Progress(task, done, total, "statements"))

    def _finish(self, trial: Trial, is_worth_it: Callable[[Trial], bool]) -> bool:
        """Read a trial to its end, unless it ceases to be worth it or repeats one that is shown."""
        while not self._cancelled() and not any(map(trial.repeats, self._shown)):
            if trial.is_over:
                return True
            if not is_worth_it(trial):
                break
            trial.read_more()
        return False

    def _newly_significant(self) -> Iterator[Trial]:
        """Test those that are finished, as the session will once only the shown are stored."""
        new = [trial for trial in self._finished if not any(map(trial.repeats, self._shown))]
        while new and not (held := self._significant([*self._shown, *new])).issuperset(new):
            new = [trial for trial in new if trial in held]
        for trial in new:
            self._finished.remove(trial)
            self._shown.append(trial)
            yield trial

    def _significant(self, trials: list[Trial]) -> set[Trial]:
        views = [view for number, trial in enumerate(trials) for view in trial.views(number)]
        unshown = (len(self._trials) - len(trials)) * math.comb(len(trials[0].samples), 2)
        found = compare_views(views, unshown)
        return {trials[insight.source.turns[0]] for insight in found if insight.kind == "view"}
