"""Putting a population's corpus at hand, from the files that it was tuned on."""

import shutil
from pathlib import Path

from engine.core.errors import UserError, writing
from engine.core.paths import draft_of, replacing
from engine.core.population import BUILT_IN, RUNS_FILE, STATISTICS_FILE, TEXTS_FILE, Population
from engine.core.progress import Notice, Notify
from engine.core.turn import DEFAULT
from engine.corpus import copies, splitting
from engine.corpus.cleaning import Cleaning
from engine.corpus.index import index_corpus, index_passages
from engine.corpus.passages import authorships
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.measures.sentiment import load_scorer
from engine.populations import corpora

_SAME_TEXT = 0.9  # Another copy of a book passes this likeness, and another translation does not.
_SAME_FILES = 0.4  # Another cleaning of a file passes this, and another of its columns does not.
_ANOTHER_COPY = (
    "This copy differs a little from the one that was tuned on. It gives passages, but cannot "
    "serve the lab or nearest-neighbour decoding."
)


def attach(population: Population, selection: Selection, device: str, report: Notify) -> Path:
    if server := population.card.server:
        remedy = f'Attach it to "{server.of}"' if server.of else "Name one on this machine"
        raise UserError(f'"{population.name}" is on a server, and keeps no corpus. {remedy}.')
    card, folder = population.card, population.corpus_folder
    if not (folder and card.corpus and population.folder):
        raise UserError(f'"{population.name}" has no corpus. Name a built-in or a tuned one.')
    corpus = read_corpus(selection, Cleaning(**card.recipe.get("cleaning", {})), report)
    is_built_in = population.folder.parent == BUILT_IN
    same = corpus.sha256 == card.corpus.sha256 and card.corpus.authors in (0, corpus.authors)
    least_likeness = _SAME_TEXT if is_built_in else _SAME_FILES
    mismatch = UserError(
        f'These files are not the corpus of "{population.name}": they have {corpus.words:,} words, '
        f'and it has {card.corpus.words:,}. "opmine-tui populations show {card.name}" lists '
        "its files."
    )
    if not same:
        # The very files may be cleaned otherwise than they were when it was tuned.
        files = [{source.sha256 for source in one.sources} for one in (corpus, card.corpus)]
        may_differ = is_built_in or files[0] == files[1]
        if not may_differ or corpus.words < least_likeness * card.corpus.words:
            raise mismatch
    score = None if is_built_in else load_scorer(DEFAULT, device, report).score
    draft = draft_of(folder)
    with writing(folder.parent, "Free some space, or set OPMINE_HOME to another folder."):
        try:
            found = index_corpus(corpus, draft, score, report)
            if same:
                splitting.save_texts(corpus, card, draft)
            else:
                known = corpora.frequencies_of(population)
                if known and found.likeness(known) < least_likeness:
                    raise mismatch
                report(Notice(_ANOTHER_COPY))
                # These two files record what it was tuned on.
                if (folder / TEXTS_FILE).exists() and not is_built_in:
                    shutil.copyfile(folder / TEXTS_FILE, draft / TEXTS_FILE)
                if (folder / RUNS_FILE).exists() and not is_built_in:
                    copies.add_marks(draft / RUNS_FILE, folder / RUNS_FILE)
            if not is_built_in:
                from engine.models.encoder import Embedder

                embed = Embedder.load(device, report)
                index_passages(corpus, authorships([corpus])[0], draft, embed, report)
                with replacing(population.folder / STATISTICS_FILE) as file:
                    found.save(file)
            shutil.rmtree(folder, ignore_errors=True)
            draft.replace(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder
