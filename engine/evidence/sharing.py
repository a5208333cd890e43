"""What goes with an exported population of all that was learned from its corpus."""

import tempfile
from pathlib import Path

from engine.errors import UserError, writing
from engine.evidence import copies, frequencies, passages, shelf, sieve
from engine.populations import archive, texts
from engine.populations.registry import Population

LEAST_SHARED = 3  # A word or phrase in fewer sentences could be someone's name, or a quotation.


def export(population: Population, path: Path, with_corpus: bool, overwrite: bool) -> None:
    archive.check_weights(population)
    extra = {}
    with (
        writing(tempfile.gettempdir(), "Free some space."),
        tempfile.TemporaryDirectory() as scratch,
    ):
        if found := shelf.frequencies_of(population):
            extra[frequencies.FILE] = Path(scratch, frequencies.FILE)
            found.commoner_than(0 if with_corpus else LEAST_SHARED).save(extra[frequencies.FILE])
        if content := _sieve(population, with_corpus):
            extra[sieve.FILE] = Path(scratch, sieve.FILE)
            extra[sieve.FILE].write_bytes(content)
        if with_corpus:
            folder = population.corpus_folder
            if not (folder and folder.is_dir()):
                raise UserError(f'"{population.name}" has no corpus here. Leave out --with-corpus.')
            kept = (folder / name for name in (passages.FILE, copies.FILE, texts.FILE))
            extra |= {f"corpus/{file.name}": file for file in kept if file.exists()}
        archive.pack(population, path, extra, overwrite)


def _sieve(population: Population, with_corpus: bool) -> bytes | None:
    """The check for copies that its recipient will need. An imported one is passed on."""
    exact = shelf.copies_of(population)  # A damaged file is refused, whichever check is sent.
    if imported := shelf.sieve_of(population):
        return imported.content
    if exact and population.card.corpus and not with_corpus:
        return sieve.sieve_of(exact.trained_sentences(), population.card.corpus.sha256)
    return None
