"""Blocks as plain lines, and the blocks that the commands print."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from engine.core.card import Card
from engine.core.population import Population
from engine.core.text import counted, printable
from engine.report.blocks import Rows
from engine.workflows.tuning.plan import OPTIONAL

_BARS = "▁▂▃▄▅▆▇█"
_SOURCES = 8
_SCALE = (0, 0.5)  # At least, so that a small change in a diagnostic looks small.
_RECIPE = ("tokens", "passes", "rank", "learning_rate", "window", "batch", "seed")
_DIAGNOSTICS = {
    "distinct_tokens": ("distinct tokens", "{:,}"),
    "copied": ("copied 5-grams", "{:.0%}"),
    "sentiment_spread": ("spread of sentiment", "{:.2f}"),
}


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> Iterator[str]:
    """Columns that are never cut or folded, so that a name can be copied from them."""
    lines = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield gap.join(map(set_cell_size, line, widths)).rstrip()


def sparkline(values: Sequence[float], spanning: Sequence[float] = ()) -> str:
    low, high = min([*values, *spanning]), max([*values, *spanning])
    return "".join(
        _BARS[round((value - low) / (high - low or 1) * (len(_BARS) - 1))] for value in values
    )


def perplexities(card: Card) -> str:
    if card.base_perplexity is None:
        return ""
    own = " and ".join(f"{replicate.perplexity:.1f}" for replicate in card.replicates)
    return f"{own}, against the base's {card.base_perplexity:.1f}"


def card_lines(population: Population) -> Iterator[str]:
    card = population.card
    yield f"{card.label} ({card.name})" if card.label != card.name else card.name
    yield from filter(None, [card.about])
    rows = [["Base", f"{card.base.short_name}, revision {card.base.revision[:12]}"]]
    if not population.has_voice:
        rows = [["Model", "none: it is loaded, and answers from its texts alone"]]
    if server := card.server:
        places = (f"{own.model} at {own.url}" for own in server.endpoints)
        rows += (["Served as" * (not at), place] for at, place in enumerate(places))
        key = f"the key in {server.key_variable}" if server.key_variable else "no key"
        rows.append(["Requests", f"{server.concurrency} at a time, with {key}"])
        rows = rows if server.of else rows[1:]
    if card.replicates and not (server and not server.of):
        rows.append(["Weights", ", ".join(facts.sha256[:12] for facts in card.replicates)])
    if card.origin in ("adapter", "checkpoint"):
        rows.append(["Tests", "assume a cautious variance, since it was not calibrated here"])
    if corpus := card.corpus:
        size = f"{counted(corpus.documents, 'document')}, {counted(corpus.words, 'word')}"
        at_hand = bool(population.corpus_folder and population.corpus_folder.is_dir())
        rows.append(["Corpus", f"{size}, hash {corpus.sha256[:12]}{', at hand' * at_hand}"])
        sources = [f"{source.sha256[:12]} {source.name}" for source in corpus.sources]
        if len(sources) > _SOURCES:
            sources[_SOURCES - 1 :] = [f"and {len(sources) - _SOURCES + 1:,} more (--json)"]
        rows += (["Sources" * (not at), source] for at, source in enumerate(sources))
    if card.corpus and population.has_voice:
        shown = [*_RECIPE, *(key for key in OPTIONAL if card.recipe.get(key))]
        settings = (f"{key.replace('_', ' ')} {card.recipe.get(key)}" for key in shown)
        rows.append(["Recipe", ", ".join(settings)])
        rows.append(
            ["Perplexity", f"{perplexities(card)}, on {card.held_out_tokens:,} held-out tokens"]
        )
    yield from ("", *aligned(rows))
    for number, facts in enumerate(card.replicates if card.corpus else ()):
        yield ""
        trained, own = f"{facts.trained_tokens:,}", f"{facts.distinct_tokens:,}"
        yield f"Replicate {number}: trained for {trained} tokens, on a text of {own}"
        curves: Rows = []
        if points := facts.diagnostics:
            curves.append(["after tokens", *(f"{point.tokens:,}" for point in points), ""])
            for key, (name, form) in _DIAGNOSTICS.items():
                values = [getattr(point, key) for point in points]
                curves.append([name, *map(form.format, values), sparkline(values, _SCALE)])
        yield from (f"  {line}" for line in aligned(curves))
        if losses := facts.losses:
            yield f"  loss {losses[0]:.2f} {sparkline(losses)} {losses[-1]:.2f}"
