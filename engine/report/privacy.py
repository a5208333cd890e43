"""What an export leaves out, so that it gives away no private corpus.

A response of a private population is exported only if it is known not to copy the corpus.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from functools import cached_property

from engine.core.discovery import Discovery, Theme
from engine.core.draws import Stratum
from engine.core.errors import Option, Remedy, UserError
from engine.core.insight import Findings, Insight, unfolded
from engine.core.text import counted, listed
from engine.core.turn import Column, Response, Turn, insight_key, response_key
from engine.core.views import CorpusView
from engine.corpus.terms import terms
from engine.populations import corpora, registry
from engine.populations.archive import LEAST_SHARED
from engine.sessions.reader import SessionReader, parent_cell

HOW_TO_INCLUDE = Remedy("To include it all, export the session with {}.", Option("passages"))


class Withheld(Enum):
    """This is why a response's text is left out. The value stands in its place in a report."""

    COPIED = "withheld: it repeats a private corpus"
    SUSPECTED = "withheld: it may repeat a private corpus"
    UNCHECKED = "withheld: it could not be checked against its corpus"


_REASONS = {
    Withheld.COPIED: "for repeating a private corpus",
    Withheld.SUSPECTED: "for probably repeating a private corpus",
    Withheld.UNCHECKED: "for want of a corpus to check against",
}
_Verdicts = dict[tuple[Stratum, int], Withheld | None]  # By a response's cell and index.
_Judge = Callable[[Response], Withheld | None]


class Screen:
    """A screen holds back a user's corpus, unless they ask for `passages` or pin the text."""

    def __init__(self, session: SessionReader, passages: bool) -> None:
        self._session = session
        self._turns = {turn.number: turn for turn in session.turns()}
        self._pinned = {pin.key for pin in session.pins()}
        columns = (column for turn in self._turns.values() for column in turn.columns)
        distinct = {} if passages else {_key(column): column for column in columns}
        self._private = {key: column for key, column in distinct.items() if _is_private(column)}
        self._passages = passages
        self._judges: dict[tuple[str, str], _Judge] = {}
        self._verdicts: dict[int, _Verdicts] = {}
        self.faults: list[str] = []  # Damaged files. Their paths are local, and not for reports.
        self._hidden_findings: set[str] = set()
        self._unquoted: dict[str, None] = {}  # The labels of those whose passages were left out.

    @property
    def turns(self) -> list[Turn]:
        """These are the session's turns, as they stood when the screen was made."""
        return list(self._turns.values())

    def may_quote(self, population: str) -> bool:
        return all(name != population for name, _ in self._private)

    def withholds_passages(self, view: CorpusView) -> bool:
        """Say whether the text and the citations of a view's passages must be left out."""
        return bool(view.sample.passages) and self.withholds_rows(view.population, view.label)

    def _unquote(self, insight: Insight) -> Insight:
        """Leave out an insight's quotations if any could be private, as compared texts all are."""
        if self._passages or not insight.quotations:
            return insight
        columns = self._turns[insight.source.turns[0]].columns
        private = [column.label for column in columns if not self.may_quote(column.name)]
        if columns and not private:
            return insight
        self._unquoted |= dict.fromkeys(private or insight.labels)
        return replace(insight, quotations=())

    def withholds_rows(self, population: str, label: str) -> bool:
        """Say whether the words, the citations and the dates of a corpus must be left out."""
        if self.may_quote(population):
            return False
        self._unquoted[label] = None
        return True

    def discovery(self, discovery: Discovery) -> Discovery:
        """Leave out a discovery's private quotations."""
        private = {n for n, label in discovery.labels.items() if self.withholds_rows(n, label)}

        def screened(theme: Theme) -> Theme:
            views = (
                v._replace(quotations=()) if v.population in private else v for v in theme.views
            )
            return replace(theme, views=tuple(views))

        return replace(
            discovery,
            themes=tuple(map(screened, discovery.themes)),
            insights=tuple(map(self._unquote, discovery.insights)),
        )

    def withholds(self, turn: Turn, response: Response) -> Withheld | None:
        """Say why a response's text must be left out, if it must."""
        if self._passages:
            return None
        item = response.completion
        column = next(column for column in turn.columns if column.name == item.cell.population)
        if _key(column) in self._private:
            # A response that was stored while this export ran has not been judged.
            verdict = self._verdicts_of(turn).get((item.cell, item.index), Withheld.UNCHECKED)
            if verdict and response_key(response) not in self._pinned:
                return verdict
        return None

    def findings(self, findings: Findings) -> Findings:
        """Leave out private passages, and insights that spell out withheld responses' words."""
        views = tuple(
            replace(view, sample=replace(view.sample, passages=()))
            if self.withholds_passages(view)
            else view
            for view in findings.views
        )
        return replace(
            findings,
            views=views,
            insights=list(self._shareable(findings.insights)),
            stance=list(self._shareable(findings.stance)),
        )

    def notes(self, of_responses: bool = True) -> list[str]:
        """Tell the reader what has been left out so far, and why. No local path is named."""
        found = list(self._notes_on_responses()) if of_responses else []
        if self._unquoted:
            whose = listed(list(self._unquoted))
            found.append(f"Withheld as private: the quotations from {whose}, with their citations.")
        if self._hidden_findings:
            found.append(
                f"Left out: {counted(len(self._hidden_findings), 'finding')} on words that only "
                "withheld responses hold, and that may be rare in a private corpus."
            )
        return found

    def _notes_on_responses(self) -> Iterator[str]:
        counts: dict[Withheld, Counter[str]] = defaultdict(Counter)
        for turn in self._turns.values():
            for column, response in self._private_responses(turn):
                if verdict := self.withholds(turn, response):
                    counts[verdict][column.label] += 1
        for verdict, by_label in counts.items():
            yield (
                f"Withheld {_REASONS[verdict]}: the text of "
                f"{counted(by_label.total(), 'response')} of {listed(list(by_label))}."
            )
        if counts:
            yield "Tallies and tests count every response."

    def _private_responses(self, turn: Turn) -> Iterator[tuple[Column, Response]]:
        columns = {c.name: c for c in turn.columns if _key(c) in self._private}
        for cell in turn.draws:
            if column := columns.get(cell.population):
                for response in self._session.responses_of(turn, cell):
                    yield column, response

    def _verdicts_of(self, turn: Turn) -> _Verdicts:
        if turn.number not in self._verdicts:
            parents = self._verdicts_of(self._turns[turn.follows]) if turn.follows else None
            verdicts: _Verdicts = {}
            for column, response in self._private_responses(turn):
                item = response.completion
                verdict = self._judge(column)(response)
                if parents is not None and not verdict:  # Its prompt holds its parent's words.
                    verdict = parents.get((parent_cell(item.cell), item.index), Withheld.UNCHECKED)
                verdicts[item.cell, item.index] = verdict
            self._verdicts[turn.number] = verdicts
        return self._verdicts[turn.number]

    def _judge(self, column: Column) -> _Judge:
        if _key(column) not in self._judges:
            self._judges[_key(column)] = self._new_judge(column)
        return self._judges[_key(column)]

    def _new_judge(self, column: Column) -> _Judge:
        population = corpora.population_of(column)
        try:
            exact = corpora.copies_of(population)
            sieve = corpora.sieve_of(population)
        except UserError as fault:
            self.faults.append(str(fault))
            # The damaged file may have passed copies as original when they were stored.
            return lambda response: Withheld.COPIED if response.copied else Withheld.UNCHECKED

        def judge(response: Response) -> Withheld | None:
            item = response.completion
            if response.copied or (exact and exact(item.lead, item.text)):
                return Withheld.COPIED
            # The sieve knows the text as it was tuned on, which an attached corpus may not be.
            if sieve and sieve(item.lead, item.text):
                return Withheld.SUSPECTED
            is_checked = exact or sieve or response.copied is False
            return None if is_checked else Withheld.UNCHECKED

        return judge

    def _shareable(self, insights: list[Insight]) -> Iterator[Insight]:
        for insight in insights:
            if insight.source.of == "responses" and not self._private:
                yield insight  # There may be very many, and none has anything to hide.
                continue
            kept = []
            for member in unfolded([insight]):
                if self._gives_away_a_term(member):
                    self._hidden_findings.add(insight_key(member))
                else:
                    kept.append(self._unquote(member))
            if kept:
                yield replace(kept[0], also=tuple(kept[1:]))

    def _gives_away_a_term(self, insight: Insight) -> bool:
        if insight.source.of == "texts":
            return False
        if insight.is_class or insight.term not in self._secret_terms[insight.populations[0]]:
            return False
        return insight_key(insight) not in self._pinned

    @cached_property
    def _secret_terms(self) -> dict[str, set[str]]:
        """These are each population's terms that only withheld responses hold, if they are rare.

        A model that recites a sentence makes a finding of each word and phrase in it.
        """
        withheld: dict[tuple[str, str], set[str]] = defaultdict(set)
        shown: dict[tuple[str, str], set[str]] = defaultdict(set)
        for turn in self._turns.values():
            for column, response in self._private_responses(turn):
                texts = withheld if self.withholds(turn, response) else shown
                texts[_key(column)].add(response.completion.text)
        secret: dict[str, set[str]] = defaultdict(set)
        for key, hidden_texts in withheld.items():
            column = self._private[key]
            if not (column.provenance or column.calibration):
                continue  # It was tuned elsewhere, and nothing is known of its corpus's words.
            only_withheld = _terms_of(hidden_texts) - _terms_of(shown[key])
            statistics = corpora.frequencies_of(corpora.population_of(column))
            totals = statistics.totals() if statistics else {}
            secret[column.name] |= {t for t in only_withheld if totals.get(t, 0) < LEAST_SHARED}
        return secret


def _key(column: Column) -> tuple[str, str]:
    """One name can stand for different weights in different turns."""
    return column.name, column.hash


def _terms_of(texts: set[str]) -> set[str]:
    return {term for text in texts for term in terms(text)}


def _is_private(column: Column) -> bool:
    """Every tuned model is, unless its corpus is a built-in one. Its name alone proves nothing."""
    if not column.tuned:
        return False
    if column.provenance:
        return column.provenance.corpus not in registry.built_in_corpora()
    # A built-in's column may record no corpus. Added weights have no calibration either.
    return not (column.calibration and registry.is_built_in(column.name))
