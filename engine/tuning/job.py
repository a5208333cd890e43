"""The whole of `tune`: from files to a stored population."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from engine import paths
from engine.corpus.document import Corpus
from engine.corpus.reader import read_corpus
from engine.errors import UserError, writing
from engine.model import hub
from engine.populations.registry import Population, check_name, new_folder
from engine.progress import Notice, Progress, Report
from engine.text import counted
from engine.tuning.recipe import Recipe

MIN_WORDS = 2_000


def tune(
    name: str,
    files: Sequence[Path],
    recipe: Recipe,
    report: Report,
    device: str = "auto",
    out: Path | None = None,
) -> Population:
    """Make a population in `out`, or among the user's own. An interrupted run is resumed."""
    name = check_name(name)
    folder = new_folder(name, out)
    report(Progress("Reading the corpus"))
    return tune_corpus(name, read_corpus(files, recipe.cleaning), recipe, report, device, folder)


def tune_corpus(
    name: str, corpus: Corpus, recipe: Recipe, report: Report, device: str, folder: Path
) -> Population:
    if corpus.words < MIN_WORDS:
        raise UserError(
            f"The corpus has {counted(corpus.words, 'word')} after cleaning, and tuning needs "
            f"at least {MIN_WORDS:,}. Add more text."
        )
    base = hub.identify(recipe.base, report)
    # A draft beside its destination can be renamed into place in one step.
    draft = folder.with_name(f".{folder.name}.draft")
    with (
        writing(paths.home(), "Set OPMINE_HOME to another folder."),
        _workshop(name, _fingerprint(corpus, recipe, base), report) as workshop,
    ):
        with writing(folder.parent, "Choose another folder."):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
        try:
            # Imported here, so that a mistake in the input is refused before torch loads.
            from engine.tuning.making import make_population

            card = make_population(name, corpus, recipe, base, device, workshop, draft, report)
            card.save(draft)
            draft.replace(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return Population(card, folder)


def _fingerprint(corpus: Corpus, recipe: Recipe, base: hub.ModelId) -> str:
    settings = recipe.model_dump_json(exclude={"label", "about", "base", "cleaning"})
    return hashlib.sha256(f"{corpus.sha256}{settings}{base.revision}".encode()).hexdigest()[:16]


@contextmanager
def _workshop(name: str, fingerprint: str, report: Report) -> Iterator[Path]:
    """This run's folder of checkpoints, which lasts until a run under this name succeeds."""
    root = paths.checkpoints() / name
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root.with_name(f"{name}.lock")).acquire(timeout=0)
    except Timeout:
        raise UserError(f'"{name}" is being tuned already. Wait, or pick another name.') from None
    with lock:
        workshop = root / fingerprint
        if any(workshop.glob("*.safetensors")):
            report(Notice("Resuming from the last checkpoint."))
        elif any(root.glob("*/*.safetensors")):
            report(Notice("The corpus or the recipe has changed, so tuning starts afresh."))
        workshop.mkdir(exist_ok=True)
        yield workshop
        shutil.rmtree(root)
