"""Grounding: which real passages each respondent reads before it answers.

The passages that a turn has read of a corpus are dealt into packets. A packet holds a few passages
of one side, from one replicate's share, and no author, document or section is in two packets. So
responses to different packets are independent, and the tests count a packet once.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from engine.core.draws import PASSAGES_READ, Completion, Grounds, Prompts, Stratum, after_passages
from engine.core.population import Population
from engine.core.turn import Response, Turn
from engine.core.views import CorpusView, Match, ReadPassage, View
from engine.sessions.reader import SessionReader
from engine.workflows.follow import inheriting, parents_of

_NEAREST = 24  # The passages that are drawn on where the texts take no side.

Packet = tuple[Match, ...]


class Briefing:
    """It holds what a turn's respondents are given beside their stem.

    That is their passages and, in a follow-up, their own earlier words. The turn's texts must have
    been read.
    """

    def __init__(self, session: SessionReader, turn: Turn, speakers: Sequence[Population]) -> None:
        self._parents = parents_of(session, turn)
        self._grounds = {key: parent.grounds for key, parent in self._parents.items()}
        if turn.is_grounded:
            from engine.stats.views import corpus_view

            views = [corpus_view(turn, sample) for sample in session.passages(turn)]
            self._grounds = grounds_of(turn, views, speakers)

    @property
    def prompts(self) -> Prompts:
        """The whole prompt of each draw that is given more than its stem."""
        found = {}
        for (cell, index), (sources, _) in self._grounds.items():
            parent = self._parents.get((cell, index))
            if parent or sources:
                lead = parent.prompt if parent else cell.stem
                found[cell, index] = after_passages([source.text for source in sources], lead)
        return found

    def response(self, item: Completion) -> Response:
        """Return a completion as a response that records what it rests on, as yet unmeasured."""
        sources, is_extrapolated = self._grounds.get((item.cell, item.index), Grounds())
        item = replace(item, prompt=None, sources=sources, is_extrapolated=is_extrapolated)
        return inheriting(Response(item), self._parents)


def grounds_of(
    turn: Turn, views: Iterable[CorpusView], populations: Sequence[Population]
) -> dict[tuple[Stratum, int], Grounds]:
    """Give the grounds of each draw of these populations. They follow from the turn's seed."""
    from engine.populations.corpora import replicates_of

    by_name, grounds = {population.name: population for population in populations}, {}
    for view in views:
        if not (population := by_name.get(view.population)):
            continue
        passages = usable_passages(view)
        owners = replicates_of(population, [passage.match for passage in passages])
        dealt = packets_by_replicate(passages, owners, len(population.adapters))
        for replicate, packets in enumerate(dealt):
            cells = [cell for cell in turn.draws if cell[:2] == (population.name, replicate)]
            for key, packet in _handed_out(packets, cells, turn).items():
                grounds[key] = Grounds(packet, view.is_silent)
    return grounds


def usable_passages(view: CorpusView) -> list[ReadPassage]:
    """Return the passages that take a clear side or, where there is no verdict, the nearest."""
    if not view.standing or view.standing.verdict == "silent":
        return [ReadPassage(match, None) for match, _ in view.sample.passages[:_NEAREST]]
    larger, smaller = view.featured()
    return larger + smaller


def packets_by_replicate(
    passages: Sequence[ReadPassage], owners: Sequence[int], replicates: int
) -> list[list[Packet]]:
    """Make each replicate's packets. One whose share has nothing on the subject borrows them."""
    shares = [
        [passage for passage, owner in zip(passages, owners, strict=True) if owner == replicate]
        for replicate in range(replicates)
    ]
    own = list(map(_packets, shares))
    every_packet = [packet for packets in own for packet in packets]
    return [packets or every_packet for packets in own]


def _packets(passages: Iterable[ReadPassage]) -> list[Packet]:
    """Fill packets with whole units. Each gives its best passages of the side it mostly takes."""
    by_unit: dict[int, dict[View, list[Match]]] = defaultdict(lambda: defaultdict(list))
    for passage in passages:
        by_unit[passage.match.unit][passage.view].append(passage.match)
    packets: list[list[Match]] = []
    unfilled: dict[View, list[Match]] = {}
    for sides in by_unit.values():
        side = max(sides, key=lambda view: len(sides[view]))
        matches = sides[side][:PASSAGES_READ]
        if side in unfilled and len(unfilled[side]) + len(matches) <= PASSAGES_READ:
            unfilled[side] += matches
        else:
            packets.append(matches)
            if len(matches) < PASSAGES_READ:
                unfilled[side] = matches
    # A small model leans most on what it has read last, so the nearest passage comes last.
    return [tuple(sorted(packet, key=lambda match: match.relevance)) for packet in packets]


def _handed_out(
    packets: Sequence[Packet], cells: Sequence[Stratum], turn: Turn
) -> Mapping[tuple[Stratum, int], Packet]:
    """Hand one replicate's packets round in a shuffled order, each as often as it has passages.

    So the sides that are read follow the corpus's more closely than independent draws would.
    """
    handed = {}
    deck = [packet for packet in packets for _ in packet] or [()]
    random.Random(cells[0].key(turn.settings.seed, 0)).shuffle(deck)
    for number, cell in enumerate(cells):
        start = number * len(deck) // len(cells)  # Each stem begins at another place.
        for index in turn.draws[cell]:
            handed[cell, index] = deck[(start + index) % len(deck)]
    return handed
