"""Making populations of a user's texts with no tuning. They are searched and quoted at once."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from engine.core.card import DEFAULT_MODEL, LOADED_FORMAT, Card
from engine.core.errors import Option, Remedy, UserError
from engine.core.population import (
    CORPUS_FOLDER,
    DOCUMENTS_FILE,
    STATISTICS_FILE,
    Population,
    user_populations,
)
from engine.core.progress import Notice, Notify
from engine.core.text import counted, listed
from engine.corpus.document import Corpus, save_documents
from engine.corpus.groups import Group, Reading
from engine.corpus.index import index_corpus, index_passages
from engine.corpus.masking import masked_contacts
from engine.corpus.meaning import Embed
from engine.corpus.passages import Authorship, authorships
from engine.corpus.reader import read, report_notes
from engine.corpus.selection import BLANK, Selection
from engine.populations import registry
from engine.workflows.tuning.job import free_name, progress_of
from engine.workflows.tuning.plan import Recipe, group_names, load_recipe, slug

MIN_WORDS = 150  # With fewer, a group has too few passages to hold a view.
MAX_GROUPS = 100  # A column with more values than this is seldom the one that was meant.
_BYTES_A_CHARACTER = 9  # The text is kept three times, with its vectors and its indexes.
_NAMED_GROUPS = 10
_STEM_LENGTH = 16  # Of a file's name, in the name that its texts are loaded under.


def load(
    name: str, selection: Selection, recipe: Recipe, embed: Embed, notify: Notify
) -> list[Population]:
    """Make a population, or one for each group. Either all of them appear, or none.

    Of a recipe, only the label, the description and the cleaning are used.
    """
    name = free_name(name, grouped=False)
    reading = read(selection, recipe.cleaning, notify)
    report_notes(reading, notify)
    groups = _large_enough(reading, MAX_GROUPS, notify)
    return _made(name, groups, selection, recipe, embed, notify)


def load_once(
    selection: Selection, most_groups: int, embed: Embed, notify: Notify
) -> tuple[list[Population], list[str]]:
    """Load files under a name that follows from what was read, unless that has been done before.

    Beside the populations, give sentences on how the files were read.
    """
    title = selection.paths[0].name.partition(".")[0] if selection.paths else ""
    recipe = load_recipe(None)
    reading = read(selection, recipe.cleaning, notify)
    remarks = reading.remarks()
    for remark in remarks:
        notify(remark)
    groups = _large_enough(reading, most_groups, notify)
    digest = hashlib.sha256(repr(selection.filters).encode())
    for group in groups:
        digest.update(group.title.encode())
        for document in group.documents:
            digest.update(repr(document[1:]).encode())
    if title and title not in groups[0].documents[0].file:  # It was hidden, or is a folder's.
        title = ""
    name = f"{slug(title)[:_STEM_LENGTH].strip('-') or 'texts'}-{digest.hexdigest()[:6]}"
    if not (name in registry.names() or registry.groups_of(name)):
        about = f"A group of {title or 'the texts'}, by {selection.grouped_by}."
        recipe = load_recipe(
            None, label=title or "The texts", about=about if selection.grouped_by else ""
        )
        _made(name, groups, selection, recipe, embed, notify)
    notify(Notice(f'The texts are loaded as "{name}", to be asked more by that name.'))
    return registry.find_all([name]), [remark.text for remark in remarks]


def _made(
    name: str,
    groups: Sequence[Group],
    selection: Selection,
    recipe: Recipe,
    embed: Embed,
    notify: Notify,
) -> list[Population]:
    corpora = [group.corpus() for group in groups]
    cards = _cards(name, groups, corpora, recipe, selection)
    with registry.claimed([name, *(card.name for card in cards)]), ExitStack() as drafts:
        free_name(name, grouped=False)  # Another run may have taken it meanwhile.
        folders = [registry.new_folder(card.name) for card in cards]
        size = sum(corpus.size for corpus in corpora)
        registry.ensure_room(user_populations(), size * _BYTES_A_CHARACTER)
        for card, folder, corpus, authorship in zip(
            cards, folders, corpora, authorships(corpora), strict=True
        ):
            draft = drafts.enter_context(registry.drafting(folder))
            _index(corpus, authorship, draft, embed, progress_of(card, notify))
            card.save(draft)
    return list(map(Population, cards, folders))


def _index(
    corpus: Corpus, authorship: Authorship, draft: Path, embed: Embed, notify: Notify
) -> None:
    """Sentiment is not scored until the population is tuned, since only responses need it."""
    folder = draft / CORPUS_FOLDER
    index_corpus(corpus, folder, None, notify).save(draft / STATISTICS_FILE)
    save_documents(corpus, folder / DOCUMENTS_FILE)
    index_passages(corpus, authorship, folder, embed, notify)


def _large_enough(reading: Reading, most: int, notify: Notify) -> list[Group]:
    selection = reading.selection
    if not selection.grouped_by:
        [group] = reading.groups
        if group.words < MIN_WORDS:
            raise UserError(
                f"The corpus has {counted(group.words, 'word')} after cleaning, and a population "
                f"needs at least {MIN_WORDS:,}. Add more text."
            )
        return [group]
    wanted = [group for group in reading.groups if group.label != BLANK or selection.groups]
    if len(wanted) < len(reading.groups):
        remedy = Remedy("To load them, use {}.", Option("group", BLANK))
        notify(Notice("The texts that have no label are left out.", remedy))
    kept = [group for group in wanted if group.words >= MIN_WORDS]
    listing = _listing([group for group in wanted if group.words < MIN_WORDS])
    if not kept:
        raise UserError(
            f"No named group has the {MIN_WORDS} words that a population needs. {listing}".strip(),
            Remedy("Add more text, or choose another column with {}.", Option("group_column")),
        )
    if len(kept) > most:
        raise UserError(
            f"There are {len(kept):,} groups, and at most {most} can be taken together.",
            Remedy("Name the ones to load with {}.", Option("group")),
        )
    if listing:
        notify(Notice(f"Left out, with under {MIN_WORDS:,} words: {listing}."))
    return kept


def _listing(groups: Sequence[Group]) -> str:
    named = [f"{group.label} ({counted(group.words, 'word')})" for group in groups[:_NAMED_GROUPS]]
    if len(groups) > _NAMED_GROUPS:
        named.append(f"and {len(groups) - _NAMED_GROUPS:,} more")
    return "; ".join(named)


def _cards(
    name: str,
    groups: Sequence[Group],
    corpora: Sequence[Corpus],
    recipe: Recipe,
    selection: Selection,
) -> list[Card]:
    grouped = bool(selection.grouped_by)
    if grouped:
        names = group_names(name, [group.label for group in groups])
        about = recipe.about or f"A group of {name}."
        labels = [group.title for group in groups]
    else:
        labels, names, about = [recipe.label or name], [name], recipe.about
    if selection.filters:
        chosen = masked_contacts(listed(selection.filters), Counter())
        about = f"{about} It has only the rows where {chosen}.".strip()
    return [
        Card(
            format=LOADED_FORMAT,
            name=member,
            label=label,
            about=about,
            family=name if grouped else None,
            origin="loaded",
            base=DEFAULT_MODEL,
            corpus=corpus.facts(),
            recipe={"cleaning": recipe.cleaning.model_dump(mode="json")},
        )
        for member, label, corpus in zip(names, labels, corpora, strict=True)
    ]
