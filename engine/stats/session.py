"""All of a session's findings: on the texts' views, on the models' responses, and of comparisons.

They are worked out from what the session stores, so a live turn and a stored one give the same.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from engine.core.errors import Option, Remedy, UserError
from engine.core.insight import Findings, Insight, unfolded
from engine.core.turn import EXTRAPOLATION, Response, Status, Turn
from engine.core.views import CorpusView, SideCounts
from engine.sessions.reader import SessionReader
from engine.stats.memory import Memory
from engine.stats.ranking import above_the_base
from engine.stats.results import ResponseResults, Reviewed
from engine.stats.views import compare_views, corpus_view, note_on

_NOTHING = Findings({}, [], [], "")


class SessionFindings:
    """Works out the findings of a session that is open, as they are asked for."""

    def __init__(self, session: SessionReader) -> None:
        self._session, self._turns = session, list(session.turns())
        generated = list(filter(None, (turn.generated for turn in self._turns)))
        self._discoveries = {
            turn.number: session.discovery(turn) for turn in self._turns if turn.kind == "discovery"
        }
        self.responses = ResponseResults(generated, session.responses, Memory(session))

    def live(self, turn: Turn) -> "LiveFindings":
        return LiveFindings(self, turn)

    def findings(self, turn: Turn) -> Findings:
        """Return one turn's findings, as they stood when it ended."""
        if turn.kind == "comparison":
            return self._comparison(turn)
        if turn.kind == "discovery":
            return self._discovery(turn)
        findings = self.responses.findings(turn.generated) if turn.generated else _NOTHING
        pooled, views = self.turns_numbered(findings.turns) or [turn], self.views([turn])
        return self.joined(findings, pooled, views, self.compared(views))

    def overall(self, turns: Sequence[Turn] | None = None) -> Findings:
        """Return the findings of these turns or of all, with false discoveries controlled."""
        return self.review(turns)[0]

    def review(self, turns: Sequence[Turn] | None = None) -> tuple[Findings, list[Reviewed]]:
        """Return the overall findings, and each question's tallies with its part of them."""
        chosen = list(turns or self._turns)
        generated = list(filter(None, (turn.generated for turn in chosen)))
        overall, parts = self.responses.review(generated) if generated else (_NOTHING, [])
        parts += [Reviewed([turn], _NOTHING) for turn in chosen if not turn.speakers]
        parts.sort(key=lambda part: part.turns[0].number)
        asked = [[self._turns[turn.number - 1] for turn in part.turns] for part in parts]
        views = [self.views(group) for group in asked]
        every_view = tuple(view for found in views for view in found)
        on_texts = self.compared(every_view)
        reviewed, compared, notes = [], [], []
        for group, found, (_, findings) in zip(asked, views, parts, strict=True):
            last = group[-1]
            if last.kind == "comparison":
                findings = self._comparison(last)
                compared += findings.insights
                note = findings.note
            elif last.kind == "discovery":  # Its disputes are among the findings of their turns.
                discovery = self._discoveries[last.number]
                findings = Findings({}, list(discovery.insights), [], note := discovery.note)
                compared += findings.insights
            else:
                numbers = {turn.number for turn in group}
                here = [insight for insight in on_texts if insight.source.turns[0] in numbers]
                findings = self.joined(findings, group, found, here)
                note = note_on(found, here)
            reviewed.append(Reviewed(group, findings))
            if note:
                notes.append(f'On "{last.question}": {note}')
        overall = replace(
            overall,
            insights=[*on_texts, *compared, *_reconciled(overall.insights, every_view)],
            note="\n".join(filter(None, [*notes, overall.note])),
            views=every_view,
        )
        return overall, reviewed

    def descriptions(self, turn: Turn | None = None) -> list[Insight]:
        """Return what describes one population's responses, to one turn's question or to all."""
        if turn and not turn.generated:
            return []
        return self.responses.descriptions(turn and turn.generated)

    def listing(
        self,
        turn: Turn | None = None,
        describe: bool = False,
        threshold: int | None = None,
        unfold: bool = False,
    ) -> tuple[dict[str, list[Insight]], str]:
        """Return lists of one turn's or the session's insights by their titles, and a note.

        `describe` gives those on one population instead. `threshold` keeps only the terms that are
        in so many more responses than the base's. `unfold` lists near-duplicates apart.
        """
        if describe and threshold is not None:
            remedy = Remedy("Leave out {} or {}.", Option("threshold"), Option("describe"))
            raise UserError("A threshold is for differences, and a description has none.", remedy)
        if describe:
            lists = {"Descriptions": self.descriptions(turn)}
            why = "It takes 10 analysed samples to each stem."
        else:
            findings = self.findings(turn) if turn else self.overall()
            lists = {"Differences": findings.insights, "Stance": findings.stance}
            why = "No significant difference from a population's own base reaches the threshold."
        if threshold is not None:
            lists = {"Above the base": above_the_base(lists["Differences"], threshold)}
        elif unfold:
            lists = {title: list(unfolded(found)) for title, found in lists.items()}
        if describe or threshold is not None:
            return lists, "" if any(lists.values()) else f"Nothing to list. {why}"
        return lists, findings.note

    def views(self, turns: Iterable[Turn]) -> list[CorpusView]:
        """Return what these turns read of each corpus. A repeat replaces what came before."""
        latest = {
            (turn.subject, sample.population): corpus_view(turn, sample)
            for turn in turns
            for sample in self._session.passages(turn)
        }
        return list(latest.values())

    def compared(self, views: Sequence[CorpusView]) -> list[Insight]:
        """Test some views. One that a discovery picked is tested with all that it tried."""
        numbers = {view.turn for view in views}
        related = [d for d in self._discoveries.values() if numbers.intersection(d.turns)]
        picked = {number for discovery in related for number in discovery.turns} - numbers
        others = self.views(turn for turn in self._turns if turn.number in picked)
        # A discovery that was run twice made the same tests twice.
        unshown = {(*d.labels, *d.statements): d.unshown_tests for d in related}
        found = compare_views([*others, *views], sum(unshown.values()))
        return [insight for insight in found if insight.source.turns[0] in numbers]

    def joined(
        self,
        of_responses: Findings,
        turns: Sequence[Turn],
        views: Sequence[CorpusView],
        on_texts: Sequence[Insight],
    ) -> Findings:
        """Put one question's findings on the texts before those on its responses."""
        statement = turns[-1].statement
        speaking = {view.population for view in views if view.sample.relevant >= EXTRAPOLATION}
        scores = self._session.response_views([t for t in turns if t.statement == statement])
        note = of_responses.note
        if note and views:  # It must not be taken for what the texts show.
            note = f"Generated responses: {note}"
        return replace(
            of_responses,
            summaries={
                name: replace(summary, coverage=None) if name in speaking else summary
                for name, summary in of_responses.summaries.items()
            },
            insights=[*on_texts, *_reconciled(of_responses.insights, views)],
            note=" ".join(filter(None, [note_on(views, on_texts), note])),
            turns=of_responses.turns or tuple(turn.number for turn in turns),
            views=tuple(views),
            generated={
                name: SideCounts.of(score.view for score in read) for name, read in scores.items()
            },
        )

    def turns_numbered(self, numbers: Iterable[int]) -> list[Turn]:
        return [self._turns[number - 1] for number in numbers]

    def _discovery(self, turn: Turn) -> Findings:
        discovery = self._discoveries[turn.number]
        views = self.views(t for t in self._turns if t.number in discovery.turns)
        disputes = [insight for insight in self.compared(views) if insight.kind == "view"]
        insights = [*disputes, *discovery.insights]
        return Findings({}, insights, [], discovery.note, (turn.number,), tuple(views))

    def _comparison(self, turn: Turn) -> Findings:
        comparison = self._session.comparison(turn)
        return Findings({}, list(comparison.insights), [], comparison.note, (turn.number,))


class LiveFindings:
    """One turn's findings, kept up to date as its responses arrive. Its texts are read by now."""

    def __init__(self, session: SessionFindings, turn: Turn) -> None:
        self._session, self._turn = session, turn
        self._tally = session.responses.tally(turn.generated) if turn.generated else None
        self._views = session.views([turn])
        self._on_texts = session.compared(self._views)

    def add(self, responses: Iterable[Response]) -> None:
        if self._tally:
            self._tally.add(responses)

    def so_far(self, status: Status) -> Findings:
        findings = self._tally.findings(status) if self._tally else _NOTHING
        pooled = self._session.turns_numbered(findings.turns) or [self._turn]
        return self._session.joined(findings, pooled, self._views, self._on_texts)


def _reconciled(insights: Sequence[Insight], views: Sequence[CorpusView]) -> list[Insight]:
    """Drop the mark of extrapolation where a corpus lacks the question's word but has its subject.

    The Bible hardly says "penalty", and yet it has much on putting people to death.
    """
    speaking = {(v.turn, v.population) for v in views if v.sample.relevant >= EXTRAPOLATION}

    def reconciled(insight: Insight) -> Insight:
        source = insight.source
        coverage = {
            name: known
            for name, known in source.coverage.items()
            if not (known.extrapolates and any((n, name) in speaking for n in source.turns))
        }
        also = tuple(map(reconciled, insight.also))
        return replace(insight, source=replace(source, coverage=coverage), also=also)

    return list(map(reconciled, insights)) if speaking else list(insights)


def results_of(session: SessionReader) -> SessionFindings:
    """Return a stored session's findings. The session must stay open while they are read."""
    return SessionFindings(session)
