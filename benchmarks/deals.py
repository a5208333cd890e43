"""How often `corpus --compare` finds a difference between authors who were dealt at random.

Every such finding is false. The deals take turns in how many authors each side gets, since the
test is hardest to get right with few. Each author's texts are counted and scored once, and a deal
adds up those measurements in the clusters that the comparison asks for.
"""

import argparse
import random
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse

from engine.core.card import SourceFile
from engine.core.progress import ignore
from engine.core.turn import Analysis
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Corpus
from engine.corpus.groups import Reading
from engine.corpus.index import Frequencies, count_terms
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Record, Selection
from engine.corpus.splitting import clusters_of
from engine.measures.sentiment import load_scorer
from engine.stats import groups

AUTHORS_A_SIDE = (5, 10, 30, None)  # None stands for half of all the authors.
FEWEST_WORDS = 100  # Of an author, in a deal that takes only some.
FEWEST_SENTENCES = 10  # The comparison tests no term that is in fewer.


def sample_authors(path, words, rng):
    """Give the documents of authors drawn at random, each whole, until they have so many words."""
    by_author = defaultdict(list)
    for document in read_corpus(Selection((path,)), Cleaning()).documents:
        if document.author:
            by_author[document.author].append(document)
    sample = []
    for documents in rng.sample(list(by_author.values()), len(by_author)):
        if words <= 0:
            break
        sample.append([document._replace(id=str(len(sample))) for document in documents])
        words -= sum(document.words for document in documents)
    return sample


class Measurements:
    """This stands in for `count_terms`. A document's id is the number of its author."""

    def __init__(self, authors):
        self._authors, self._terms, self._arrays = authors, [], None

    def __call__(self, corpus, clusters, keys_of, score, progress):
        if self._arrays is None:
            self._measure(keys_of, score, progress)
        members = [list({int(passage.document) for passage in cluster}) for cluster in clusters]
        columns = [array[:, authors].sum(1) for array in self._arrays for authors in members]
        return Frequencies(self._terms, sparse.csr_array(np.column_stack(columns)))

    def _measure(self, keys_of, score, progress):
        # Of a corpus this small every sentence is scored, however many the clusters hold.
        small = Corpus([self._authors[0][0]], [])
        clusters = (
            (passage for cluster in clusters_of(Corpus(documents, [])) for passage in cluster)
            for documents in self._authors
        )
        counts = count_terms(small, clusters, keys_of, score, progress)
        counts = counts.commoner_than(FEWEST_SENTENCES)
        self._terms = list(counts.totals())
        self._arrays = counts.of([[term] for term in self._terms])


def deal(authors, size, rng):
    """Deal `size` authors to each of two groups, or all of them if it is None."""
    if size:
        authors = [said for said in authors if sum(d.words for d in said) >= FEWEST_WORDS]
    chosen = rng.sample(authors, min(len(authors), 2 * size) if size else len(authors))
    reading = Reading(Selection(()), Cleaning(public=True))  # The text is clean already.
    for number, documents in enumerate(chosen):
        for document in documents:
            record = Record(document.id, document.paragraphs, "AB"[number % 2], author=document.id)
            reading.add(record, SourceFile("", ""))
    reading.finish()
    return reading


def main(corpus, deals, words, scorer, seed):
    rng, made, alarms = random.Random(seed), Counter(), Counter()
    authors = sample_authors(corpus, words, rng)
    total = sum(document.words for documents in authors for document in documents)
    print(f"{len(authors):,} authors, with {total:,} words.", flush=True)
    loaded = load_scorer(scorer, "cpu", ignore)
    with patch.object(groups, "count_terms", Measurements(authors)):
        for _, size in zip(range(deals), cycle(AUTHORS_A_SIDE)):
            found = groups.compare_groups(deal(authors, size, rng), Analysis(), loaded, 1, ignore)
            made[size] += 1
            alarms[size] += bool(found.insights)
    for size, count in made.items():
        print(f"{size or len(authors) // 2} authors a side: {alarms[size]} of {count}")
    print(f"In all, {alarms.total()} of {deals} deals have a finding.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="any corpus whose authors are known")
    parser.add_argument("--deals", type=int, default=100)
    parser.add_argument("--words", type=int, default=200_000, help="the size of the sample")
    parser.add_argument("--scorer", default="default")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
