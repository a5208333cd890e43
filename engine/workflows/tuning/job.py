"""The whole of `tune`: from files to stored populations."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from engine.core import paths
from engine.core.card import CARD, Card, ModelId
from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.population import CORPUS_FOLDER, DOCUMENTS_FILE, Population, user_populations
from engine.core.progress import Notice, Notify, Progress
from engine.core.text import counted, duration
from engine.corpus.authors import UNKNOWN
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Corpus, Spooled, load_documents
from engine.corpus.groups import Group, Reading
from engine.corpus.passages import authorships
from engine.corpus.reader import read, report_notes
from engine.corpus.selection import Selection
from engine.models import hub
from engine.populations import registry
from engine.workflows.tuning import plan as planning
from engine.workflows.tuning.plan import MIN_WORDS, Recipe

_BYTES_A_REPLICATE, _BYTES_A_CHARACTER = 100e6, 3  # Checkpoints and weights; the index.
_NAMED_GROUPS = 10
_LOAD = Action("load")


class Order(NamedTuple):
    """An order describes one population that is to be tuned."""

    name: str
    label: str
    corpus: Corpus
    folder: Path
    loaded: Card | None = None  # The card of the loaded population in `folder`, if it has one.


def tune(
    name: str,
    selection: Selection | None,
    recipe: Recipe,
    notify: Notify,
    device: str = "auto",
    out: Path | None = None,
    min_words: int | None = None,
) -> list[Population]:
    """Make a population, or one a group, in `out` or among the user's own. It resumes.

    With no selection, a loaded population, or each group of one, is tuned in place.
    """
    if selection is None:
        if out:
            raise UserError(
                "A loaded population is tuned where it is.", Remedy("Leave out {}.", Option("out"))
            )
        return _tune_loaded(registry.check_name(name), recipe, notify, device, min_words)
    grouped = bool(selection.grouped_by)
    name = registry.check_name(name) if out else free_name(name, grouped)
    reading = read(selection, recipe.cleaning, notify)
    report_notes(reading, notify)
    plan = planning.plan(reading, recipe, min_words)
    _announce(plan, grouped, notify)
    labels = [group.label for group in plan.tuned] if grouped else [recipe.label or name]
    names = planning.group_names(name, labels) if grouped else [name]
    if grouped:
        labels = [group.title for group in plan.tuned]
    if out is None and set(registry.groups_of(name)) - set(names):
        raise registry.taken(name)
    root = (out or user_populations()).absolute()
    orders = [
        Order(member, label, group.corpus(), root if out and not grouped else root / member)
        for member, label, group in zip(names, labels, plan.tuned, strict=True)
    ]
    return tune_corpora(name, orders, recipe, notify, device)


def loaded_members(name: str) -> list[Population]:
    """Find the populations under a name that can be tuned with no files named."""
    if name not in registry.names() and not registry.groups_of(name):
        raise UserError(f'There is no loaded population "{name}". Name the files to tune it on.')
    members = list(map(registry.find, registry.groups_of(name) or [name]))
    if (paths.checkpoints() / name).is_dir():  # An interrupted run may have tuned some already.
        members = [member for member in members if _documents_file(member)]
    else:
        members = [member for member in members if not member.has_voice]
    if not members:
        raise UserError(
            f'"{name}" has a model already.',
            Remedy(
                "To tune it anew, name its files and another name, or first use {}.",
                Action("populations remove", (name,)),
            ),
        )
    return members


def _documents_file(population: Population) -> Path | None:
    path = population.folder and population.folder / CORPUS_FOLDER / DOCUMENTS_FILE
    return path if path and (path.exists() or not population.has_voice) else None


def _tune_loaded(
    name: str, recipe: Recipe, notify: Notify, device: str, min_words: int | None
) -> list[Population]:
    orders = []
    for member in loaded_members(name):
        card, path = member.card, _documents_file(member)
        assert card.corpus and member.folder and path
        orders.append(
            Order(card.name, card.label, load_documents(path, card.corpus), member.folder, card)
        )
    grouped = orders[0].name != name
    if recipe.label and not grouped:
        orders = [orders[0]._replace(label=recipe.label)]
    recipe = recipe.model_copy(update={"cleaning": Cleaning(**card.recipe["cleaning"])})
    orders.sort(key=lambda order: -order.corpus.words)
    labels = tuple(order.label for order in orders)
    reading = Reading(
        Selection((), (), ("group",), labels) if grouped else Selection(()), Cleaning()
    )
    reading.groups = list(map(_as_group, orders))
    plan = planning.plan(reading, recipe, min_words)
    _announce(plan, grouped, notify)
    chosen = [
        order
        for order, group in zip(orders, reading.groups, strict=True)
        if any(group is tuned for tuned in plan.tuned)
    ]
    return tune_corpora(name, chosen, recipe, notify, device)


def _as_group(order: Order) -> Group:
    """Describe a kept corpus as the reader describes a group, for the plan to judge."""
    corpus = order.corpus
    assert isinstance(corpus.documents, Spooled)
    group = Group(corpus.documents, order.label, words=corpus.words)
    for document in corpus.documents:
        if document.author == UNKNOWN:
            group.unsigned += 1
        else:
            group.words_by_author[document.author] += document.words
    return group


def free_name(name: str, grouped: bool) -> str:
    """Groups of that name may be an unfinished run's, which goes on."""
    name = registry.check_name(name)
    if name in registry.names() or (not grouped and registry.groups_of(name)):
        raise registry.taken(name)
    return name


def _announce(plan: planning.Plan, grouped: bool, notify: Notify) -> None:
    reasons = [f"{g.label} ({counted(g.words, 'word')}) {why}" for g, why in plan.left_out]
    listing = "; ".join(reasons[:_NAMED_GROUPS])
    if len(reasons) > _NAMED_GROUPS:
        listing += f"; and {len(reasons) - _NAMED_GROUPS:,} more"
    if not plan.tuned and grouped:
        raise UserError(
            f"No group can yield opinions: {listing}.",
            Remedy(
                "Their texts answer with no tuning after {}. To tune smaller groups, use {}.",
                _LOAD,
                Option("min_words"),
            ),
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
        notify(
            Notice(
                f"Left out: {listing}.",
                Remedy("Their texts answer with no tuning after {}.", _LOAD),
            )
        )
    for caution in plan.cautions:
        notify(Notice(caution))
    notify(
        Notice(f"Making {counted(len(plan.tuned), 'population')}: about {duration(plan.seconds)}.")
    )


def tune_corpora(
    name: str, orders: Sequence[Order], recipe: Recipe, notify: Notify, device: str
) -> list[Population]:
    """All train equally long. Their checkpoints last until a run under this name succeeds."""
    if words := next((o.corpus.words for o in orders if o.corpus.words < MIN_WORDS), None):
        raise UserError(f"The corpus has {words:,} words, and tuning needs at least {MIN_WORDS:,}.")
    base = hub.identify(recipe.base, notify)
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
            notify(Notice("Resuming from the last checkpoint."))
        elif any(root.glob("*/*/*.safetensors")):
            notify(Notice("The corpus or the recipe has changed, so tuning starts afresh."))
        model = hub.fetch(base, notify)
        notify(Progress("Loading the base model"))
        # Imported here, so that a mistake in the input is refused before torch loads.
        from engine.workflows.tuning.making import Maker

        maker = Maker(model, recipe, [order.corpus for order in orders], device)
        together = authorships([order.corpus for order in orders])
        authorship_of = {order.name: one for order, one in zip(orders, together, strict=True)}
        for order, card in pending:
            (workshop := root / order.name / fingerprint).mkdir(parents=True, exist_ok=True)
            progress = progress_of(card, notify)
            with registry.drafting(order.folder, replace=bool(order.loaded)) as draft:
                maker.make(order.corpus, card, workshop, draft, progress)
                if not order.loaded:
                    maker.index_passages(order.corpus, authorship_of[order.name], draft, progress)
                card.save(draft)
            shutil.rmtree(workshop.parent)
        shutil.rmtree(root)
    return [Population(Card.load(order.folder), order.folder) for order in orders]


def _card(order: Order, name: str, recipe: Recipe, base: ModelId) -> Card:
    if order.loaded:
        family, about = order.loaded.family, order.loaded.about
    elif order.name == name:
        family, about = None, ""
    else:
        family, about = name, f"A group of {name}."
    return Card(
        name=order.name,
        label=order.label,
        about=recipe.about or about,
        family=family,
        base=base,
        corpus=order.corpus.facts(),
        recipe=recipe.on_card(),
    )


def _is_made(order: Order, card: Card) -> bool:
    """Whether an interrupted run finished this group. Anything else in its place is refused."""
    if order.loaded and Card.load(order.folder).origin == "loaded":
        return False
    if (card.family or order.loaded) and (order.folder / CARD).exists():
        there, same = Card.load(order.folder), {"family", "base", "recipe"}
        hashes = {one.corpus and one.corpus.sha256 for one in (there, card)}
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


def progress_of(card: Card, notify: Notify) -> Notify:
    """Wrap `report`, so that progress says which group it is about."""

    def named(event: Progress | Notice) -> None:
        if card.family and isinstance(event, Progress):
            event = replace(event, task=f"{card.label} · {event.task}")
        notify(event)

    return named
