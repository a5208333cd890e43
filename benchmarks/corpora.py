"""The time and memory that tables of 50 and 500 MB take to preview, and to prepare for tuning.

Preparing is all of `tune` that grows with the corpus: reading, dividing, tokenising and indexing.
Each row joins the halves of two real paragraphs, so that few repeat and phrases keep growing.
"""

import argparse
import csv
import random
import tempfile
from pathlib import Path

from benchmarks.processes import cost
from engine.core.progress import ignore
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.models import hub
from engine.workflows.tuning.plan import Recipe


def build(path: Path, source: Path, megabytes: int) -> None:
    rng, documents = (
        random.Random(0),
        read_corpus(Selection((source,)), Recipe().cleaning).documents,
    )
    real = [text.split() for document in documents for text in document.paragraphs]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        size = writer.writerow(["id", "text"])
        while size < megabytes * 10**6:
            head, tail = rng.sample(real, 2)
            size += writer.writerow(
                [size, " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])]
            )


def get_ready(table: Path) -> None:
    from engine.corpus.index import index_corpus
    from engine.workflows.tuning.making import prepare

    corpus = read_corpus(Selection((table,)), Recipe().cleaning)
    prepare(corpus, hub.fetch(hub.pinned(hub.DEFAULT_BASE)), Recipe())
    index_corpus(corpus, table.with_suffix(""), None, ignore)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="any corpus of many paragraphs")
    parser.add_argument("megabytes", type=int, nargs="*", default=[50, 500])
    parser.add_argument("--prepare", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.prepare:
        get_ready(given.source)
        parser.exit()
    for megabytes in given.megabytes:
        with tempfile.TemporaryDirectory() as scratch:
            build(table := Path(scratch, "table.csv"), given.source, megabytes)
            print(f"{megabytes} MB, preview:", cost("opmine_tui", "corpus", table), flush=True)
            print(f"{megabytes} MB, preparing:", cost("benchmarks.corpora", table, "--prepare"))
