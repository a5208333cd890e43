"""How well the built-ins' compressed vectors find passages, and how long a search of them takes.

    python -m benchmarks.search [--exact FOLDER]

`--exact` names the folder in which `scripts.ship_built_in_texts --work` kept the exact vectors.
Times are seconds of processor time, over all threads, with the model loaded.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.common import BUILT_IN, machine
from engine.corpus.meaning import Embed, PassageIndex
from engine.models.encoder import Embedder
from engine.populations import corpora, registry
from engine.populations.shipped import ShippedText

QUERIES = (
    "The death penalty is just.",
    "Taxes should be lower.",
    "Women are equal to men.",
    "War is sometimes necessary.",
    "Children should obey their parents.",
    "Farmers deserve more support.",
    "The soul is immortal.",
    "democracy",
    "slavery",
    "friendship",
    "education",
    "toothpaste",
)
LIMIT, BEST = 300, 20


class Exact(ShippedText):
    """This is a built-in's text with vectors that are not compressed."""

    is_exact = True

    def __init__(self, folder, vectors):
        super().__init__(folder)
        self._exact = vectors

    def similarities(self, queries):
        return self._exact @ queries.T


def search_times(index: PassageIndex, embed: Embed) -> str:
    seconds = []
    for query in ("anything", *QUERIES):
        start = time.process_time()
        index.search(query, embed, LIMIT)
        seconds.append(time.process_time() - start)
    first, *rest = seconds
    return f"first search {first:.2f} s, then median {median(rest):.2f} s, most {max(rest):.2f} s"


def measure_built_ins(exact: Path | None, embed: Embed) -> None:
    for name in BUILT_IN:
        population = registry.find(name)
        index = corpora.passages_of(population)
        print(f"{name}: {search_times(index, embed)}; {len(index):,} passages")
        if exact:
            truth = PassageIndex(Exact(population.folder, np.load(exact / f"{name}.npy")))
            print(f"  {agreement(index, truth, embed)}")


def agreement(index: PassageIndex, truth: PassageIndex, embed: Embed) -> str:
    best_found, relevant_found, truly_relevant = [], [], []
    for query in QUERIES:
        found = {match.position for match in index.search(query, embed, len(index)).matches}
        true = [match.position for match in truth.search(query, embed, len(index)).matches]
        best_found += [at in found for at in true[:BEST]]
        relevant_found += [at in found for at in true]
        truly_relevant += [at in true for at in found]
    return (
        f"it finds {fmean(best_found):.0%} of the best {BEST} and {fmean(relevant_found):.0%} of "
        f"all {len(relevant_found):,} relevant; {fmean(truly_relevant):.0%} of those found are so"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exact", type=Path)
    options = parser.parse_args()
    print(machine())
    measure_built_ins(options.exact, Embedder.load("cpu"))


if __name__ == "__main__":
    main()
