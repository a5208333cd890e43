"""The lab's comparison in words, for the terminal and the UI alike."""

from collections.abc import Iterator

from engine.insights.findings import percent
from engine.lab.comparison import HUMAN, Comparison
from engine.report.tables import aligned

_KEY = (
    "Closer to the human row is better. Perplexity is the model's own, with its 95% interval. "
    "Loops is the share of texts that end in a phrase said three times, and rep-4 the share of "
    "repeated 4-grams. The last three compare with the true continuations."
)


def comparison_table(comparison: Comparison) -> list[str]:
    rows = [
        ["", "", "self-", "", "", "", "", "", "BERT-"],
        ["", "perplexity", "BLEU", "Zipf", "loops", "rep-4", "BLEU", "ROUGE", "Score"],
    ]
    for row in comparison.rows:
        form = ".1f" if row.perplexity < 10 else ".0f"
        overlap = (
            "" if own is None else f"{own:.3f}"[1:]
            for own in (row.bleu, row.rouge_l, row.bertscore)
        )
        rows.append(
            [
                row.name,
                f"{row.perplexity:{form}} ({row.low:{form}}–{row.high:{form}})",
                f"{row.self_bleu:.2f}",
                f"{row.zipf:.2f}",
                percent(row.looping),
                percent(row.repeated),
                *overlap,
            ]
        )
    return list(aligned([[row[0] + " ", row[1] + " ", *row[2:]] for row in rows], " "))


def comparison_notes(comparison: Comparison) -> Iterator[str]:
    yield ""
    yield (
        f"{comparison.population}: {comparison.texts} held-out contexts, each continued for "
        f"{comparison.tokens} tokens, with seed {comparison.seed}. {_KEY}"
    )
    yield from ("", f"After “{comparison.context}”:")
    for row in comparison.rows:
        source = "quoted from the corpus" if row.name == HUMAN else "generated"
        yield f"  {row.name} ({source}):{row.example}"
