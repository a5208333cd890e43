"""The time to load a corpus and to search it, and how well the built-ins' vectors find passages.

    python -m benchmarks.search load PATH [--times 10]
    python -m benchmarks.search built-ins [--exact FOLDER]

`--exact` names the folder in which `scripts.ship_built_in_texts --work` kept the exact vectors.
Times are seconds of processor time, over all threads, with the model loaded.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.common import BUILT_IN, machine
from engine.core.progress import ignore
from engine.corpus.cleaning import Cleaning
from engine.corpus.meaning import Embed, PassageIndex
from engine.corpus.selection import Selection
from engine.models.encoder import Embedder
from engine.populations import corpora, registry
from engine.populations.shipped import ShippedText
from engine.workflows.load import load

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


class Repeated:
    """It stands for a corpus several times as large as a store's, with no need to embed it."""

    def __init__(self, store, times):
        self._store, self._times = store, times
        self.clusters = np.tile(store.clusters, times)

    def __getattr__(self, name):
        return getattr(self._store, name)

    def passages(self, positions):
        return self._store.passages([at % len(self._store.clusters) for at in positions])

    def similarities(self, queries):
        return np.concatenate([self._store.similarities(queries) for _ in range(self._times)])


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


def time_loading(path: Path, times: int, embed: Embed) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["OPMINE_HOME"] = home
        start = time.process_time()
        [made] = load("timed", Selection((path,)), Cleaning(), embed, ignore)
        print(f"load of {made.card.corpus.words:,} words: {time.process_time() - start:.1f} s")
        index = corpora.passages_of(made)
        print(f"{len(index):,} passages: {search_times(index, embed)}")
        larger = PassageIndex(Repeated(index._store, times))
        print(f"repeated {times} times: {search_times(larger, embed)}")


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
    parser.add_argument("what", choices=["load", "built-ins"])
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--exact", type=Path)
    options = parser.parse_args()
    print(machine())
    embed = Embedder.load("cpu")
    if options.what == "load":
        time_loading(options.path, options.times, embed)
    else:
        measure_built_ins(options.exact, embed)


if __name__ == "__main__":
    main()
