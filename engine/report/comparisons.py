"""A comparison of groups' real texts, as a table and as a Markdown report."""

from collections.abc import Iterator, Sequence

from engine.core.comparison import TextComparison
from engine.core.insight import Insight, unfolded
from engine.core.text import counted, pathless
from engine.core.turn import Passage
from engine.corpus.groups import Reading
from engine.measures.sentiment import measure_of
from engine.report.blocks import Rows
from engine.report.markdown import escape, table
from engine.report.previews import handling
from engine.stats.ranking import TOP

_EACH_GROUP, _MARKS, _FILES = 8, 4, 20


def group_rows(comparison: TextComparison) -> Rows:
    rows = [
        ["group", "documents", "sentences", "words", measure_of(comparison.scorer), "mentions more"]
    ]
    every = sorted(unfolded(comparison.insights), key=lambda insight: insight.rank)
    for profile in comparison.groups:
        own = [i for i in every if i.populations[0] == profile.label and i.kind == "keyword"]
        marks = ", ".join(list(dict.fromkeys(str(insight.term) for insight in own))[:_MARKS])
        sizes = (f"{n:,}" for n in (profile.documents, profile.sentences, profile.words))
        rows.append([profile.label, *sizes, str(profile.score), marks])
    return rows


def report(
    comparison: TextComparison, reading: Reading, quoted: Sequence[Sequence[Passage]]
) -> Iterator[str]:
    """`quoted` has passages for the first insights, or none: they are in it only if asked for."""
    insights, column = comparison.insights, escape(reading.selection.grouped_by)
    passages = {id(insight): own for insight, own in zip(insights, quoted, strict=False)}

    def entries(chosen: Sequence[Insight]) -> Iterator[str]:
        for number, insight in enumerate(chosen, 1):
            yield f"{number}. {escape(insight.text)}"
            for document, text in passages.get(id(insight), ()):
                yield f"    - “{escape(text)}” ({escape(document)})"
        yield ""

    yield f"# Groups compared by {column}\n"
    yield "These figures are of the real texts. No language model generated any of them.\n"
    header, *rows = group_rows(comparison)
    yield from (*table(header, rows), "")
    yield from [f"{escape(comparison.note)}\n"] * bool(comparison.note)
    if insights:
        yield "## Leading differences\n"
        yield from entries(insights[:TOP])
    for profile in comparison.groups:
        own = [i for i in insights[TOP:] if i.populations[0] == profile.label]
        if own:
            yield f"## More on {escape(profile.label)}\n"
            yield from entries(own[:_EACH_GROUP])
    yield "## Method\n"
    yield (
        f"Each pair of groups was compared on its mean {escape(measure_of(comparison.scorer))} "
        f"by clause (scorer: {escape(pathless(comparison.scorer))}), on the share of sentences "
        "that mention each common word, "
        "phrase and class, and on the sentiment of the clauses that do. A share must differ both "
        "by the sentence and by the word, so that length cannot explain it. The tests are t-tests "
        "with errors clustered by author, or by document where authors are not known. "
        "False discoveries are held to 5% (Benjamini-Hochberg) "
        "within each pair and over all pairs. Intervals are 95%, and not adjusted for selection. "
        f"After near-duplicates are folded, there are {counted(len(insights), 'finding')}; "
        "`--json` gives them all.\n"
    )
    yield from (f"- {escape(line)}" for line in handling(reading))
    sources = list(dict.fromkeys(source for group in reading.groups for source in group.sources))
    yield from (f"- {escape(s.name)}: SHA-256 {s.sha256[:16]}" for s in sources[:_FILES])
    yield from [f"- And {counted(len(sources) - _FILES, 'more file')}."] * (len(sources) > _FILES)
