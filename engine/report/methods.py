"""A report's methods, written from the session's record."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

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
    Turn,
)
from engine.report.blocks import Rows
from engine.workflows.tuning.plan import OPTIONAL

_SCORERS = {
    DEFAULT: "a small model fitted on people's ratings of modern English sentences, which "
    "reads the names of groups alike",
    FIRST: "a small model fitted on people's ratings of modern English sentences",
    TEXTBLOB: "TextBlob's word list",
}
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


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    table: Rows | None = None


def methods(
    turns: Sequence[Turn], choices: Sequence[Choice], rated: Sequence[str]
) -> Iterator[Section]:
    asked = [turn.columns for turn in turns] + [choice.columns for choice in choices]
    columns = {(column.name, column.hash, column.label): column for own in asked for column in own}
    yield Section("Populations", list(map(_population, columns.values())))
    yield Section("Every question asked", list(_asking(turns, choices)), _questions(turns, choices))
    if measured := [turn for turn in turns if turn.scorer]:
        yield Section("Measures", [*_measures(measured), *rated], _classes(measured))
        yield Section("Tests", _TESTS)
    if turns:
        versions = (f"{pathless(n)} {v[:12]}" for turn in turns for n, v in turn.versions.items())
        devices = listed(list(dict.fromkeys(turn.device for turn in turns)))
        yield Section(
            "Software", [f"Run on {devices}, with {listed(list(dict.fromkeys(versions)))}."]
        )


def numbered(turns: Sequence[Turn]) -> str:
    """Such as "turns 1–3 and 7"."""
    runs = groupby(enumerate(turn.number for turn in turns), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    parts = [f"{span[0]}–{span[-1]}" if span[1:] else str(span[0]) for span in spans]
    return f"turn{'s' * (len(turns) > 1)} {listed(parts)}"


def _population(column: Column) -> str:
    base = f"{pathless(column.base.name)} (revision {column.base.revision[:12]})"
    if not column.tuned:
        return f"{column.label}: {base}, untuned."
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
    if not (facts := column.provenance):
        cautious = " With no second replicate, its tests assume a cautious variance."
        return f"{made}. Its corpus is not on record.{cautious * (column.replicates < 2)}"
    shown = [*_RECIPE, *(key for key in OPTIONAL if facts.recipe.get(key))]
    recipe = ", ".join(f"{key.replace('_', ' ')} {facts.recipe.get(key)}" for key in shown)
    own = listed([f"{perplexity:.1f}" for perplexity in facts.perplexities if perplexity])
    return (
        f"{made}, each a LoRA adapter tuned on its own share of a corpus of "
        f"{counted(facts.words, 'word')} in {counted(facts.documents, 'document')} from "
        f"{counted(facts.files, 'file')} (SHA-256 {facts.corpus[:12]}), for "
        f"{max(facts.trained_tokens):,} tokens ({recipe}). Held-out perplexity: {own}, against the "
        f"base's {facts.base_perplexity or 0:.1f}. {facts.about}"
    ).rstrip()


def _asking(turns: Sequence[Turn], choices: Sequence[Choice]) -> Iterator[str]:
    is_served = any(column.served for turn in turns for column in turn.columns)
    yield (
        "A model continues each stem to its first sentence end, unless another stop is named. A "
        "response's randomness derives from the seed, the population, the replicate, the stem and "
        f"its index, so {'what no server drew' if is_served else 'the session'} can be replayed."
    )
    if any(turn.follows for turn in turns):
        yield (
            "In a follow-up, ⋯ stands for the respondent's own earlier response. Only the new "
            "words are measured, and they are tested under the first stem."
        )
    if choices:
        yield "A closed question is not sampled: its shares are the options' exact probabilities."


def _questions(turns: Sequence[Turn], choices: Sequence[Choice]) -> Rows:
    rows = [["Turn", "Question", "Stems or options", "Put to", "Decoding", "Asked"]]
    for turn in turns:
        settings = turn.settings
        ending = f"{settings.min_tokens} to {settings.max_tokens} tokens"
        rows.append(
            [
                str(turn.number),
                turn.question + f" (follows turn {turn.follows})" * bool(turn.follows),
                "; ".join(f"“{stem}”" for stem in turn.stems),
                ", ".join(column.label for column in turn.columns),
                f"{settings.describe()} · {ending}",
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
    for scorer in dict.fromkeys(turn.scorer or "" for turn in turns):
        own = numbered([turn for turn in turns if turn.scorer == scorer])
        what = _SCORERS.get(scorer, "a text classifier")
        yield f"In {own}, each sentence was scored by {pathless(scorer)}, {what}."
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
        [name + f" ({numbered(own)})" * (len(own) < len(turns)), entries]
        for (name, entries), own in using.items()
    ]
    return [["Class", "Entries"], *rows]
