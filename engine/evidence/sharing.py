"""What goes with an exported population of all that was learned from its corpus."""

import tempfile
from pathlib import Path

from engine.errors import UserError
from engine.evidence import copies, frequencies, passages, shelf
from engine.populations import texts
from engine.populations.archive import pack
from engine.populations.registry import Population

LEAST_SHARED = 3  # A word or phrase in fewer sentences could be someone's name, or a quotation.


def export(population: Population, path: Path, with_corpus: bool, overwrite: bool) -> None:
    extra = {}
    with tempfile.TemporaryDirectory() as scratch:
        if found := shelf.frequencies_of(population):
            extra[frequencies.FILE] = Path(scratch, frequencies.FILE)
            found.commoner_than(0 if with_corpus else LEAST_SHARED).save(extra[frequencies.FILE])
        if with_corpus:
            folder = population.corpus_folder
            if not (folder and folder.is_dir()):
                raise UserError(f'"{population.name}" has no corpus here. Leave out --with-corpus.')
            kept = (folder / name for name in (passages.FILE, copies.FILE, texts.FILE))
            extra |= {f"corpus/{file.name}": file for file in kept if file.exists()}
        pack(population, path, extra, overwrite)
