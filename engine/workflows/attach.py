"""Putting an imported population's corpus at hand, from the files that it was made of."""

import shutil
from pathlib import Path

from engine.core.errors import Action, Remedy, UserError, writing
from engine.core.paths import draft_of, replacing
from engine.core.population import (
    DOCUMENTS_FILE,
    RUNS_FILE,
    STATISTICS_FILE,
    TEXTS_FILE,
    Population,
)
from engine.core.progress import Notice, Notify
from engine.core.turn import DEFAULT
from engine.corpus import copies, splitting
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Corpus, save_documents
from engine.corpus.index import Frequencies, index_corpus, index_passages
from engine.corpus.passages import authorships
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.measures.sentiment import load_scorer
from engine.populations import corpora

_SAME_FILES = 0.4  # Another cleaning of a file passes this, and another of its columns does not.
_ANOTHER_COPY = (
    "This copy differs a little from the one that was tuned on. It gives passages, but cannot "
    "serve the lab or nearest-neighbour decoding."
)


def attach(population: Population, selection: Selection, device: str, notify: Notify) -> Path:
    """Index the files as the population's corpus, and give the folder that then holds it."""
    if server := population.card.server:
        remedy = f'Attach it to "{server.of}"' if server.of else "Name one on this machine"
        raise UserError(f'"{population.name}" is on a server, and keeps no corpus. {remedy}.')
    card, folder = population.card, population.corpus_folder
    if not (folder and card.corpus and population.folder):
        raise UserError(f'"{population.name}" has no corpus. Name a tuned or an imported one.')
    corpus = read_corpus(selection, Cleaning(**card.recipe.get("cleaning", {})), notify)
    if population.is_built_in:
        notify(Notice(f'"{population.name}" comes with its texts, so the files are not needed.'))
        return population.folder
    same = corpus.sha256 == card.corpus.sha256 and card.corpus.authors in (0, corpus.authors)
    # The very files may be cleaned otherwise than they were when it was tuned.
    files = [{source.sha256 for source in one.sources} for one in (corpus, card.corpus)]
    may_differ = population.has_voice and files[0] == files[1]
    if not same and not (may_differ and corpus.words >= _SAME_FILES * card.corpus.words):
        raise _mismatch(population, corpus)
    from engine.models.encoder import Embedder

    score = load_scorer(DEFAULT, device, notify).score if population.has_voice else None
    draft = draft_of(folder)
    with writing(folder.parent, "Free some space, or set OPMINE_HOME to another folder."):
        try:
            found = index_corpus(corpus, draft, score, notify)
            if not population.has_voice:
                save_documents(corpus, draft / DOCUMENTS_FILE)
            elif same:
                splitting.save_texts(corpus, card, draft)
            else:
                _check_likeness(population, corpus, found)
                notify(Notice(_ANOTHER_COPY))
                _keep_what_was_tuned_on(folder, draft)
            embed = Embedder.load(device, notify)
            index_passages(corpus, authorships([corpus])[0], draft, embed, notify)
            with replacing(population.folder / STATISTICS_FILE) as file:
                found.save(file)
            shutil.rmtree(folder, ignore_errors=True)
            draft.replace(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def _check_likeness(population: Population, corpus: Corpus, found: Frequencies) -> None:
    known = corpora.frequencies_of(population)
    if known and found.likeness(known) < _SAME_FILES:
        raise _mismatch(population, corpus)


def _keep_what_was_tuned_on(folder: Path, draft: Path) -> None:
    if (folder / TEXTS_FILE).exists():
        shutil.copyfile(folder / TEXTS_FILE, draft / TEXTS_FILE)
    if (folder / RUNS_FILE).exists():
        copies.add_marks(draft / RUNS_FILE, folder / RUNS_FILE)


def _mismatch(population: Population, corpus: Corpus) -> UserError:
    assert population.card.corpus
    return UserError(
        f'These files are not the corpus of "{population.name}": they have {corpus.words:,} words, '
        f"and it has {population.card.corpus.words:,}.",
        Remedy("{} lists its files.", Action("populations show", (population.name,))),
    )
