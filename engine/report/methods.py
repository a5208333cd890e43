"""A report's methods, written from the session's record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import groupby

from engine.core.discovery import Discovery
from engine.core.insight import ERROR_RATE
from engine.core.text import counted, listed, pathless
from engine.core.turn import (
    DEFAULT,
    FIRST,
    TEXTBLOB,
    TOXIC,
    TOXIC_FROM,
    TOXICITY_SCORER,
    Choice,
    Column,
    Provenance,
    Turn,
)
from engine.core.views import CONFIDENCE
from engine.report.blocks import Block, Bullets, Fold, Link, Paragraph, Rows, Section, Table
from engine.stats.themes import PART
from engine.stats.views import MIN_WEIGHT
from engine.workflows.tuning.plan import OPTIONAL

_SCORERS = {
    DEFAULT: "a small model fitted on people's ratings of modern English sentences, which "
    "reads the names of groups alike",
    FIRST: "a small model fitted on people's ratings of modern English sentences",
    TEXTBLOB: "TextBlob's word list",
}
# Correlations with people's ratings, from docs/validation.md.
ACCURACIES = {DEFAULT: "0.70", FIRST: "0.69", TEXTBLOB: "0.26"}
_RECIPE = ("rank", "learning_rate", "batch", "window", "seed")
_TESTS = (
    "Two models tuned on halves of one corpus differ by chance, so every test adds the variance "
    "between a population's replicates to the variance of sampling. Shares of responses are "
    "compared by a score test with Newcombe's interval, and mean scores by Welch's test; both are "
    "stratified by stem, with replicates and stems weighted equally. Greedy and beam outputs are "
    "not samples, and are never tested.",
    f"False discoveries are held to {ERROR_RATE:.0%} (Benjamini-Hochberg) within each pair of "
    "populations, in three families: sentiment and classes, terms, and sentiment by term. A "
    "finding had to hold both within its own question and over every question listed here, and its "
    "q is the larger of the two. Turns that ask the same are pooled. Each further look, or a turn "
    "that was stopped, is tested more strictly. Intervals are 95%, and not adjusted for selection.",
    '"The corpora agree" or "disagree" is a t-test on the corpora\'s own sentences, clustered by '
    "author or document. The models learned from those corpora, so agreement shows that a finding "
    "is in the text; it is not independent confirmation. A finding is about what the models say "
    "to these stems, and about the people behind a corpus only as far as a small model has "
    "learned their views.",
)
_COMPARISONS = (
    "Each pair of groups was compared on its mean score by clause, on the share of sentences that "
    "mention each common word, phrase and class, and on the sentiment of the clauses that do. A "
    "share must differ both by the sentence and by the word, so that length cannot explain it. The "
    "tests are t-tests with errors clustered by author, or by document where authors are not "
    f"known. False discoveries are held to {ERROR_RATE:.0%} (Benjamini-Hochberg) within each pair "
    "and over all pairs. Intervals are 95%, and not adjusted for selection."
)
_STATISTICS = (
    "A finding is a difference that chance is unlikely to explain. Its 95% CI, or confidence "
    "interval, is the range in which the true difference probably lies. Points are percentage "
    "points. q is the share of findings this strong that are expected to be false. KS is the "
    "widest gap between the two distributions, from 0 to 1. Near-duplicates are folded into one "
    'finding, and named after "Also".'
)
_SEARCH = (
    "Passages were found by their meaning, in the same way in every corpus, and only those near "
    "enough to the subject were read. Where there were many, the nearest were read, and only a few "
    "of any one author, document or section."
)
_READER = (
    "Each passage, and each response to a statement, was read by the view reader: a published "
    "entailment model (deberta-v3-base-zeroshot-v2.0) with a small adapter that was fitted on "
    f"labelled arguments. It gives a text a side only at a probability of {CONFIDENCE} or more. "
    "On four public test sets, from 82% to 99% of such sides agreed with people's labels. "
    "It makes mistakes, so read the quotations before you rely on a verdict."
)
_VERDICTS = (
    "A passage weighs for a side by how sure the reader is of it, and each author weighs at most "
    "1 in all. Where authors are not known, that holds for documents, or the sections of a book. A "
    f"verdict is for or against if the weight is at least {MIN_WEIGHT}, two thirds of it or of the "
    "clear sides are on one side, and that side very probably has the majority. The quotations "
    "shown first are those that the reader found clearest, from different authors or documents "
    "where it could.",
    "Two populations differ in view if a permutation test over their authors or documents says so, "
    "and the difference is large enough to put them on different sides. How much they speak of a "
    f"subject is tested apart. False discoveries are held to {ERROR_RATE:.0%} (Benjamini-Hochberg) "
    "over every statement that was asked or tried.",
)
_THEMES = (
    "The themes were found in a sample of all the texts together, with no regard to who wrote "
    "which. A theme is a set of words that mean much the same and are used in like sentences. A "
    "text raises it by using one of them, so a subject that is only implied is not counted."
)
_LIKES = (
    "Each clause that raises a theme was scored by a small sentiment model, and is for the theme "
    "or against it if its score is clearly positive or negative. On two public sets of reviews, "
    "about nine in ten such sides agreed with people's labels, where people saw a side at all. A "
    "respondent counts once, on the side that they mostly take. A theme is liked or disliked if "
    "two thirds of those who take a side are on that one, and it very probably has the majority. "
    "A second program, the view reader, confirmed the sides of the quotations that come first. "
    "Where a finding had no side, it read the theme's clauses again, and its clear sides were "
    'counted. Related themes were also tested together, under a name such as "keyboard or mouse".'
)
_THEME_TESTS = (
    "Each population was tested against the others by t-tests, with errors clustered by author or "
    "document. Where each respondent counts just once, a share that passes gets its p from "
    "Fisher's exact test. A difference in how often a theme is raised must hold by the word too, "
    "so that length cannot explain it. False discoveries are held to {1:.1%} (Benjamini-Hochberg) "
    "over all the {0} of themes and of change. Their q-values are scaled to match, so that like "
    "any others they count as findings at {2} or less."
)
_CHANGE = (
    "Change was looked for at every split into before and after, and in every period against the "
    "rest, and each test allows for having taken the best of those. A change in who was heard from "
    "does not count. The size of a change, being the largest found, may be overstated."
)
_STATEMENTS = (
    "From a model-written list, the themes' names and any of the user's own, {} came near enough "
    "to the texts to be tried. Those on which the populations looked like differing were read in "
    "full. All that were tried count in the rate of false discoveries, whether shown or not."
)


def section(
    title: str,
    turns: Sequence[Turn],
    choices: Sequence[Choice],
    rated: Sequence[str],
    discoveries: Mapping[int, Discovery],
) -> Section:
    """Return the methods of a report with this title. `rated` tells of the user's own ratings."""
    asked = [turn.columns for turn in turns] + [choice.columns for choice in choices]
    columns = {(c.name, c.hash, c.label): c for columns in asked for c in columns}
    measured = [t for t in turns if t.scorer and (t.speakers or t.kind == "comparison")]
    has_tests = any(turn.speakers for turn in measured)
    has_comparisons = any(turn.kind == "comparison" for turn in turns)
    parts = [
        _part("Populations", map(_population, columns.values())),
        _part("Every question asked", _asking(turns, choices), _questions(turns, choices)),
        *(_discovery(number, discovery) for number, discovery in discoveries.items()),
        _part("Views", _views(turns)),
        _part("Measures", [*_measures(measured), *rated], _classes(measured)),
        _part("Tests of responses", _TESTS if has_tests else ()),
        _part("Tests of compared texts", [_COMPARISONS] if has_comparisons else ()),
        _part("How to read the statistics", [_STATISTICS], anchor="statistics"),
        _part("Software", _software(turns)),
        _part("To cite this report", [_citation(title, turns, choices)]),
    ]
    return Section("Methods", [part for part in parts if part.blocks], "methods")


def _part(
    title: str, paragraphs: Iterable[str], rows: Rows | None = None, anchor: str = ""
) -> Section:
    blocks: list[Block] = [Paragraph(paragraph) for paragraph in paragraphs]
    if rows and len(rows) > 1:
        blocks.append(Table(rows, is_prose=True))
    return Section(title, blocks, anchor)


def _discovery(number: int, discovery: Discovery) -> Section:
    said = [*discovery.handling, _THEMES]
    if discovery.has_sides:
        said.append(_LIKES)
    if discovery.tests:
        tests = counted(discovery.tests, "test")
        said.append(_THEME_TESTS.format(tests, ERROR_RATE * PART, ERROR_RATE))
    if discovery.periods:
        said.append(_CHANGE)
    if discovery.statements:
        said.append(_STATEMENTS.format(counted(len(discovery.statements), "statement")))
    blocks: list[Block] = list(map(Paragraph, said))
    if tried := list(map(Link, discovery.statements)):
        blocks.append(Fold("Every statement that was tried", [Bullets(tried)]))
    return Section(f"The discovery of turn {number}", blocks)


def _software(turns: Sequence[Turn]) -> Iterator[str]:
    versions = (f"{pathless(n)} {v[:12]}" for turn in turns for n, v in turn.versions.items())
    devices = listed(list(dict.fromkeys(turn.device for turn in turns if turn.device)))
    if used := listed(list(dict.fromkeys(versions))):
        yield f"Run on {devices}, with {used}." if devices else f"Run with {used}."


def _citation(title: str, turns: Sequence[Turn], choices: Sequence[Choice]) -> str:
    releases = [release for turn in turns if (release := turn.versions.get("opmine-tui"))]
    dates = [turn.asked_at for turn in turns] + [choice.asked_at for choice in choices]
    when = f", from questions last asked on {max(dates)[:10]}" if dates else ""
    return (
        f"{title}. Report made with opmine-tui {(releases or [version('opmine-tui')])[-1]}{when}."
    )


def _views(turns: Sequence[Turn]) -> Iterator[str]:
    if any(turn.subject for turn in turns):
        yield _SEARCH
    if any(turn.statement for turn in turns):
        yield from (_READER, *_VERDICTS)


def numbered(turns: Sequence[Turn]) -> str:
    """Name some turns by their numbers, such as "turns 1–3 and 7"."""
    runs = groupby(enumerate(turn.number for turn in turns), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    parts = [f"{span[0]}–{span[-1]}" if span[1:] else str(span[0]) for span in spans]
    return f"{'turns' if len(turns) > 1 else 'turn'} {listed(parts)}"


def in_brief(column: Column) -> str:
    """Say what a population is, to a reader who knows neither the method nor the texts."""
    if not column.tuned:
        return (
            f"The language model {column.base.short_name} with no tuning. It shows what a model "
            "says without any population's texts."
        )
    if not (facts := column.provenance):
        return "A language model whose corpus is not on record."
    size = f"A corpus of {counted(facts.words, 'word')}."
    if facts.trained_tokens:
        size += (
            f" Each of its models was tuned for up to {max(facts.trained_tokens):,} tokens (words "
            "and parts of words) drawn from it."
        )
    if column.speaks_untuned:
        size += " Its responses are those of an untuned model that had read a few passages of it."
    return f"{facts.about} {size}".strip()


def _population(column: Column) -> str:
    base = f"{pathless(column.base.name)} (revision {column.base.revision[:12]})"
    facts = column.provenance
    if not column.tuned:
        return f"{column.label}: {base}, untuned."
    if facts and not column.replicates:
        return f"{column.label}: {_corpus(facts)}, with no model. {facts.about}".rstrip()
    if facts and column.speaks_untuned:
        made = f"{base}, untuned, after reading passages of {_corpus(facts)}"
        return f"{column.label}: {made}. {facts.about}".rstrip()
    replicates = counted(column.replicates, "replicate")
    made = f"{column.label} (weights {column.hash[:12]}): {replicates} on {base}"
    if column.served:
        made = (
            f"{column.label}: a server drew its responses from what it calls "
            f"{listed(column.served)}, at a precision that is not known. It need not repeat a "
            "draw, and its lengths count words and marks in place of tokens."
        )
        if not column.calibration:
            return f"{made} Its tests assume a cautious variance."
        made += f" The models were declared, and not checked, to be {replicates} on {base}"
    if not facts:
        made += ". Its corpus is not on record."
        if column.replicates < 2:
            made += " With no second replicate, its tests assume a cautious variance."
        return made
    shown = [*_RECIPE, *(key for key in OPTIONAL if facts.recipe.get(key))]
    recipe = ", ".join(f"{key.replace('_', ' ')} {facts.recipe.get(key)}" for key in shown)
    tuned = listed([f"{perplexity:.1f}" for perplexity in facts.perplexities if perplexity])
    return (
        f"{made}, each a LoRA adapter tuned on its own share of {_corpus(facts)}, for "
        f"{max(facts.trained_tokens):,} tokens ({recipe}). Held-out perplexity: {tuned}, against "
        f"the base's {facts.base_perplexity or 0:.1f}. {facts.about}"
    ).rstrip()


def _corpus(facts: Provenance) -> str:
    return (
        f"a corpus of {counted(facts.words, 'word')} in {counted(facts.documents, 'document')} "
        f"from {counted(facts.files, 'file')} (SHA-256 {facts.corpus[:12]})"
    )


def _asking(turns: Sequence[Turn], choices: Sequence[Choice]) -> Iterator[str]:
    is_served = any(column.served for turn in turns for column in turn.columns)
    if any(turn.speakers for turn in turns):
        replayed = "what no server drew" if is_served else "the session"
        yield (
            "A model continues each stem to its first sentence end, unless another stop is named. "
            "A response's randomness derives from the seed, the population, the replicate, the "
            f"stem and its index, so {replayed} can be replayed."
        )
    if grounded := [turn for turn in turns if turn.is_grounded]:
        yield (
            f"In {numbered(grounded)}, each respondent first read a few passages on the subject, "
            "from its own replicate's share of the corpus. Responses that read the same passages "
            "count as one in every test. They are generated, and are never quotations. Where a "
            "corpus says too little on the subject, they are marked as extrapolation."
        )
    if any(turn.follows for turn in turns):
        yield (
            "In a follow-up, ⋯ stands for the respondent's own earlier response. Only the new "
            "words are measured, and they are tested under the first stem."
        )
    if choices:
        yield "A closed question is not sampled: its shares are the options' exact probabilities."


def _questions(turns: Sequence[Turn], choices: Sequence[Choice]) -> Rows:
    rows = [["Turn", "Question", "Statement, stems or options", "Put to", "Decoding", "Asked"]]
    for turn in turns:
        settings = turn.settings
        ending = f"{settings.min_tokens} to {settings.max_tokens} tokens"
        follows = f" (follows turn {turn.follows})" if turn.follows else ""
        rows.append(
            [
                str(turn.number),
                turn.question + follows,
                "; ".join(f"“{words}”" for words in (turn.statement, *turn.stems) if words),
                ", ".join(column.label for column in turn.columns),
                f"{settings.describe()} · {ending}" if turn.speakers else "none: real texts",
                f"{_when(turn.asked_at)}, {turn.status}",
            ]
        )
    for choice in choices:
        asked = ", ".join(column.label for column in choice.columns)
        options = "; ".join(f"“{option}”" for option in choice.options)
        rows.append(["", choice.stem, options, asked, "closed", _when(choice.asked_at)])
    return rows


def _when(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _measures(turns: Sequence[Turn]) -> Iterator[str]:
    if not turns:
        return
    for scorer in dict.fromkeys(turn.scorer or "" for turn in turns):
        where = numbered([turn for turn in turns if turn.scorer == scorer])
        what = _SCORERS.get(scorer, "a text classifier")
        accuracy = "Its accuracy was not measured here."
        if scorer in ACCURACIES:
            accuracy = (
                f"Its scores correlate at {ACCURACIES[scorer]} with people's ratings of 755 "
                "newspaper sentences. Its accuracy on archaic text is not measured."
            )
        yield f"In {where}, each sentence was scored by {pathless(scorer)}, {what}. {accuracy}"
    yield (
        "Sentiment runs from -1 to 1, and is a sentence's tone, not the speaker's view of the "
        "topic. Terms are lemmas and short phrases of the continuation. A response is in a class "
        "if its continuation holds any of the class's entries."
    )
    if screened := [turn for turn in turns if TOXIC in turn.classes]:
        yield (
            f"In {numbered(screened)}, a response is in the class {TOXIC} if {TOXICITY_SCORER} "
            f"gives its whole sentence {TOXIC_FROM} or more, or if it follows up one that is. "
            "Such responses are folded here, and still counted. Classifiers of this kind can flag "
            "harmless mentions of minorities."
        )
    if again := [turn for turn in turns if turn.remeasured_at]:
        yield (
            f"The scorer or the classes of {numbered(again)} were changed after the responses had "
            "been drawn. The error rates do not allow for that choice."
        )


def _classes(turns: Sequence[Turn]) -> Rows:
    using: dict[tuple[str, str], list[Turn]] = {}
    for turn in turns:
        for name, entries in (item for item in turn.classes.items() if item[1]):
            using.setdefault((name, ", ".join(entries)), []).append(turn)
    rows = [
        [f"{name} ({numbered(users)})" if len(users) < len(turns) else name, entries]
        for (name, entries), users in using.items()
    ]
    return [["Class", "Entries"], *rows]
