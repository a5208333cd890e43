"""Putting a population's corpus at hand, from the files that it was tuned on."""

import shutil
from pathlib import Path

from engine.analysis.sentiment import DEFAULT, load_scorer
from engine.corpus.cleaning import Cleaning
from engine.corpus.reader import read_corpus
from engine.corpus.records import Selection
from engine.errors import UserError, writing
from engine.evidence import copies, frequencies, shelf
from engine.evidence.indexing import index_corpus
from engine.paths import draft_of, replacing
from engine.populations import texts
from engine.populations.registry import BUILT_IN, Population
from engine.progress import Notice, Report

_SAME_TEXT = 0.9  # Another copy of a book passes this likeness, and another translation does not.
_SAME_FILES = 0.4  # Another cleaning of a file passes this, and another of its columns does not.
_ANOTHER_COPY = (
    "This copy differs a little from the one that was tuned on. It gives passages, but cannot "
    "serve the lab or nearest-neighbour decoding."
)


def attach(population: Population, selection: Selection, device: str, report: Report) -> Path:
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
                texts.save_texts(corpus, card, draft)
            else:
                known = shelf.frequencies_of(population)
                if known and found.likeness(known) < least_likeness:
                    raise mismatch
                report(Notice(_ANOTHER_COPY))
                # These two files record what it was tuned on.
                if (folder / texts.FILE).exists() and not is_built_in:
                    shutil.copyfile(folder / texts.FILE, draft / texts.FILE)
                if (folder / copies.FILE).exists() and not is_built_in:
                    copies.add_marks(draft / copies.FILE, folder / copies.FILE)
            if not is_built_in:
                with replacing(population.folder / frequencies.FILE) as file:
                    found.save(file)
            shutil.rmtree(folder, ignore_errors=True)
            draft.replace(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder
