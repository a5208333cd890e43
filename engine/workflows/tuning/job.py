"""The whole of `tune`: from files to stored populations."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from engine.core import paths
from engine.core.card import CARD, Card, CorpusFacts, ModelId
from engine.core.errors import UserError
from engine.core.population import Population, user_populations
from engine.core.progress import Notice, Notify, Progress
from engine.core.text import counted, duration
from engine.corpus.document import Corpus
from engine.corpus.reader import read, report_notes
from engine.corpus.selection import Selection
from engine.models import hub
from engine.populations import registry
from engine.workflows.tuning import plan as planning
from engine.workflows.tuning.plan import MIN_WORDS, Recipe

_BYTES_A_REPLICATE, _BYTES_A_CHARACTER = 100e6, 3  # Checkpoints and weights; the index.
_COMPARE = '"opmine-tui corpus --compare", with the same files and options, tests their real rows.'


class Order(NamedTuple):
    """One population to make."""

    name: str
    label: str
    corpus: Corpus
    folder: Path


def tune(
    name: str,
    selection: Selection,
    recipe: Recipe,
    report: Notify,
    device: str = "auto",
    out: Path | None = None,
    min_words: int | None = None,
) -> list[Population]:
    """Make a population, or one a group, in `out` or among the user's own. It resumes."""
    grouped = bool(selection.grouped_by)
    name = registry.check_name(name) if out else free_name(name, grouped)
    recipe = recipe.for_groups() if grouped else recipe
    reading = read(selection, recipe.cleaning, report)
    report_notes(reading, report)
    plan = planning.plan(reading, recipe, min_words)
    _announce(plan, grouped, report)
    labels = [group.label for group in plan.tuned] if grouped else [recipe.label or name]
    names = planning.group_names(name, labels) if grouped else [name]
    if out is None and set(registry.groups_of(name)) - set(names):
        raise registry.taken(name)
    root = (out or user_populations()).absolute()
    orders = [
        Order(own, label, group.corpus(), root if out and not grouped else root / own)
        for own, label, group in zip(names, labels, plan.tuned, strict=True)
    ]
    return tune_corpora(name, orders, recipe, report, device)


def free_name(name: str, grouped: bool) -> str:
    """Groups of that name may be an unfinished run's, which goes on."""
    name = registry.check_name(name)
    if name in registry.names() or (not grouped and registry.groups_of(name)):
        raise registry.taken(name)
    return name


def _announce(plan: planning.Plan, grouped: bool, report: Notify) -> None:
    reasons = [f"{g.label} ({counted(g.words, 'word')}) {why}" for g, why in plan.left_out]
    listing = "; ".join(reasons[:10]) + f"; and {len(reasons) - 10:,} more" * (len(reasons) > 10)
    if not plan.tuned and grouped:
        raise UserError(
            f"No group can yield opinions: {listing}. {_COMPARE} --min-words lowers the size."
        )
    if not plan.tuned:
        [(group, why)] = plan.left_out
        if not why.endswith("words"):
            raise UserError(f"The corpus {why}.")
        raise UserError(
            f"The corpus has {counted(group.words, 'word')} after cleaning, and tuning "
            f"{why.replace('needs', 'needs at least')}. Add more text."
        )
    if reasons:
        report(Notice(f"Left out: {listing}. {_COMPARE}"))
    for caution in plan.cautions:
        report(Notice(caution))
    report(
        Notice(f"Making {counted(len(plan.tuned), 'population')}: about {duration(plan.seconds)}.")
    )


def tune_corpora(
    name: str, orders: Sequence[Order], recipe: Recipe, report: Notify, device: str
) -> list[Population]:
    """All train equally long. Their checkpoints last until a run under this name succeeds."""
    if words := next((o.corpus.words for o in orders if o.corpus.words < MIN_WORDS), None):
        raise UserError(f"The corpus has {words:,} words, and tuning needs at least {MIN_WORDS:,}.")
    base = hub.identify(recipe.base, report)
    cards = [_card(order, name, recipe, base) for order in orders]
    with registry.claimed([name, *(order.name for order in orders)]):
        pending = [pair for pair in zip(orders, cards, strict=True) if not _is_made(*pair)]
        root, fingerprint = paths.checkpoints() / name, _fingerprint(orders, recipe, base)
        if not pending and not root.exists():
            raise registry.taken(name)
        size = sum(order.corpus.size for order, _ in pending) * _BYTES_A_CHARACTER
        for folder in (paths.home(), orders[0].folder):
            registry.ensure_room(folder, size + recipe.replicates * _BYTES_A_REPLICATE)
        if any(root.glob(f"*/{fingerprint}/*.safetensors")) or len(pending) < len(orders):
            report(Notice("Resuming from the last checkpoint."))
        elif any(root.glob("*/*/*.safetensors")):
            report(Notice("The corpus or the recipe has changed, so tuning starts afresh."))
        model = hub.fetch(base, report)
        report(Progress("Loading the base model"))
        # Imported here, so that a mistake in the input is refused before torch loads.
        from engine.workflows.tuning.making import Maker

        maker = Maker(model, recipe, [order.corpus for order in orders], device)
        for order, card in pending:
            (workshop := root / order.name / fingerprint).mkdir(parents=True, exist_ok=True)
            with registry.drafting(order.folder) as draft:
                maker.make(order.corpus, card, workshop, draft, _named(report, card))
                card.save(draft)
            shutil.rmtree(workshop.parent)
        shutil.rmtree(root)
    return [Population(Card.load(order.folder), order.folder) for order in orders]


def _card(order: Order, name: str, recipe: Recipe, base: ModelId) -> Card:
    corpus, family = order.corpus, None if order.name == name else name
    return Card(
        name=order.name,
        label=order.label,
        about=recipe.about or f"A group of {name}." * bool(family),
        family=family,
        base=base,
        corpus=CorpusFacts(
            sha256=corpus.sha256,
            documents=len(corpus.documents),
            words=corpus.words,
            sources=corpus.sources,
            authors=corpus.authors,
        ),
        recipe=recipe.on_card(),
    )


def _is_made(order: Order, card: Card) -> bool:
    """Whether an interrupted run finished this group. Anything else in its place is refused."""
    if card.family and (order.folder / CARD).exists():
        there, same = Card.load(order.folder), {"family", "base", "recipe"}
        hashes = {own.corpus and own.corpus.sha256 for own in (there, card)}
        if there.model_dump(include=same) == card.model_dump(include=same) and len(hashes) == 1:
            return True
    registry.new_folder(
        order.name, None if order.folder.parent == user_populations() else order.folder
    )
    return False


def _fingerprint(orders: Sequence[Order], recipe: Recipe, base: ModelId) -> str:
    settings = recipe.model_dump_json(exclude={"label", "about", "base", "cleaning"})
    corpora = "".join(f"{order.corpus.sha256}{order.corpus.authors}" for order in orders)
    return hashlib.sha256(f"{corpora}{settings}{base.revision}".encode()).hexdigest()[:16]


def _named(report: Notify, card: Card) -> Notify:
    """Progress that says which group it is about."""

    def named(event: Progress | Notice) -> None:
        if card.family and isinstance(event, Progress):
            event = replace(event, task=f"{card.label} · {event.task}")
        report(event)

    return named
