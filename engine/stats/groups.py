"""Insights from groups' real texts, with no model to speak for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations

from engine.core.comparison import GroupProfile, TextComparison
from engine.core.errors import Option, Remedy, UserError
from engine.core.insight import Insight, Origin
from engine.core.progress import Notify, Progress
from engine.core.text import counted, listed
from engine.core.turn import Analysis, Passage
from engine.corpus.authors import MIN_AUTHORS
from engine.corpus.document import Document, sentences
from engine.corpus.groups import Group, Reading
from engine.corpus.index import EVERY, count_terms
from engine.corpus.splitting import clusters_of, deal_authors, is_cut_into_runs
from engine.corpus.terms import class_terms, terms
from engine.measures.classes import ClassMatcher
from engine.measures.sentiment import Scorer, measure_of
from engine.stats.compare import CLASS, compare, corrected, key_of, significant
from engine.stats.passages import PassageSample
from engine.stats.ranking import ranked

MAX_GROUPS, MIN_WORDS = 30, 150
_QUOTATIONS = 2  # Under each insight.
_NAMED = 5  # Groups that a note names.


KeysOf = Callable[[str], set[str]]


def compare_groups(
    reading: Reading, analysis: Analysis, scorer: Scorer, turn_number: int, notify: Notify
) -> TextComparison:
    """Compare each pair of groups. A finding must hold within its pair, and over all the pairs."""
    groups, classes_in = _large_enough(reading), ClassMatcher(analysis.classes)

    def keys_of(text: str) -> set[str]:
        return terms(text) | {CLASS + name for name in classes_in(text)}

    source = Origin(
        of="texts",
        turns=(turn_number,),
        labels={group.label: group.title for group in groups},
        measure=measure_of(scorer.name),
        members={name: class_terms(entries) for name, entries in analysis.classes.items()},
    )
    profiles, testable = [], []
    for group, sample in zip(groups, _samples(groups, keys_of, scorer, notify), strict=True):
        sizes = (len(group.documents), group.words, group.authors, sample.sentences)
        profiles.append(GroupProfile(group.label, *sizes, sample.mean_score(source.measure)))
        if not _has_too_few_authors(group):
            testable.append(sample)
    by_pair = corrected(t for a, b in combinations(testable, 2) for t in compare(source, a, b))
    found = significant(tests._replace(name="all pairs") for tests in by_pair)
    notes = _notes(reading.groups, [sample.authors for sample in testable], bool(found))
    insights = _with_quotations(ranked(found), groups, keys_of)
    return TextComparison(tuple(profiles), insights, scorer.name, " ".join(notes))


def _large_enough(reading: Reading) -> list[Group]:
    kept = [group for group in reading.groups if group.words >= MIN_WORDS]
    if len(kept) < 2 and reading.refused:
        raise UserError(" ".join([*reading.refusals(), "That leaves nothing to compare."]))
    if len(kept) < 2:
        raise UserError(
            f"Comparing takes two groups of at least {MIN_WORDS} words, and there is "
            f"{'one' if kept else 'none'}.",
            Remedy("Name the column that holds them with {}.", Option("group_column")),
        )
    if len(kept) > MAX_GROUPS:
        raise UserError(
            f"There are {len(kept):,} groups.",
            Remedy(f"Choose up to {MAX_GROUPS} with {{}}.", Option("group")),
        )
    return kept


def _has_too_few_authors(group: Group) -> bool:
    return 0 < group.authors < MIN_AUTHORS


def _samples(
    groups: Sequence[Group], keys_of: KeysOf, scorer: Scorer, notify: Notify
) -> Iterator[PassageSample]:
    """Count and score each group's sentences. An author is in the same cluster in all groups."""
    corpora = [group.corpus() for group in groups]
    dealt = deal_authors(corpora)
    for group, corpus in zip(groups, corpora, strict=True):

        def progress(done: int, total: int, label: str = group.label) -> None:
            notify(Progress(f"Measuring {label}", done, total, "words"))

        counts = count_terms(corpus, clusters_of(corpus, dealt), keys_of, scorer.score, progress)
        yield PassageSample(group.label, counts, group.words, group.words_by_author.keys())


def _notes(groups: Sequence[Group], tested: Sequence[Iterable[int]], found: bool) -> Iterator[str]:
    """Say what was not tested and why. `tested` holds the authors of each group that was."""
    if len(tested) > 1 and not found:
        more = "authors" if any(group.authors for group in groups) else "texts"
        yield f"No difference is significant. Only more {more} would help."
    large = [group for group in groups if group.words >= MIN_WORDS]
    if few := [group for group in large if _has_too_few_authors(group)]:
        named = _some([f"{group.label} ({counted(group.authors, 'author')})" for group in few])
        yield (
            f"{named} cannot be tested: it takes {MIN_AUTHORS} authors to tell a group's habits "
            "from a few people's."
        )
    if small := [group.label for group in groups if group.words < MIN_WORDS]:
        yield f"Under {MIN_WORDS} words, and not tested: {_some(small)}."
    memberships = Counter(chain.from_iterable(tested))
    if shared := sum(count > 1 for count in memberships.values()):
        yield f"The tests allow for the {counted(shared, 'author')} in more than one group."
    if found and (texts := [group.label for group in large if is_cut_into_runs(group.corpus())]):
        yield (
            f"With under {MIN_AUTHORS} documents in {_some(texts)}, the findings describe those "
            "very texts, and not their writers' kind. To count people, take the file as the "
            "author column."
        )


def _some(names: list[str]) -> str:
    if len(names) <= _NAMED:
        return listed(names)
    return listed([*names[:_NAMED], counted(len(names) - _NAMED, "other")])


def _with_quotations(
    insights: Sequence[Insight], groups: Sequence[Group], keys_of: KeysOf
) -> tuple[Insight, ...]:
    """Give each insight the first sentences that hold its term, of both its groups."""
    found: dict[tuple[str, str], list[Passage]] = defaultdict(list)
    keys = {(label, key_of(insight)) for insight in insights for label in insight.populations}
    for group in groups:
        wanted = {key for label, key in keys if label == group.label and key != EVERY}
        for document in group.documents:
            if not wanted:
                break
            for source, text in _cited_sentences(document):
                for key in wanted & keys_of(text):
                    if any(text == quoted.text for quoted in found[group.label, key]):
                        continue
                    found[group.label, key].append(Passage(f"{group.title}, {source}", text))
                    if len(found[group.label, key]) == _QUOTATIONS:
                        wanted.remove(key)

    def quotations(insight: Insight) -> tuple[Passage, ...]:
        higher, lower = (found[label, key_of(insight)] for label in insight.populations)
        return (*higher, *lower[:1])

    return tuple(replace(insight, quotations=quotations(insight)) for insight in insights)


def _cited_sentences(document: Document) -> Iterator[tuple[str, str]]:
    for number, paragraph in enumerate(document.paragraphs):
        for sentence in sentences(paragraph):
            yield document.cite(number), sentence
