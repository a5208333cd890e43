"""How often `corpus --compare` finds a difference between authors who were dealt at random.

Every such finding is false. The deals take turns in how many authors each side gets, since the
test is hardest to get right with few.
"""

import argparse
import random
from collections import Counter, defaultdict
from functools import cache
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

from engine.core.card import SourceFile
from engine.core.progress import ignore
from engine.core.turn import Analysis
from engine.corpus.cleaning import Cleaning
from engine.corpus.groups import Reading
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Record, Selection
from engine.measures.sentiment import load_scorer
from engine.stats import groups

AUTHORS_A_SIDE = (5, 10, 30, 100, None)  # None stands for half of all the authors.
FEWEST_WORDS = 100  # Of an author, in a deal that takes only some.


def remembering(scorer):
    """The deals share their sentences, so each is scored once."""
    known = {}

    def score(texts):
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, scorer.score(new) if new else [], strict=True))
        return [known[text] for text in texts]

    return scorer._replace(score=score)


def deal(by_author, size, rng):
    authors = list(by_author)
    if size:
        authors = [a for a in authors if sum(d.words for d in by_author[a]) >= FEWEST_WORDS]
    chosen = rng.sample(authors, min(len(authors), 2 * size) if size else len(authors))
    reading = Reading(Selection(()), Cleaning(public=True))  # The text is clean already.
    for number, author in enumerate(chosen):
        for document in by_author[author]:
            record = Record(document.id, document.paragraphs, "AB"[number % 2], author=str(author))
            reading.add(record, SourceFile("", ""))
    reading.finish()
    return reading


def main(corpus, deals, scorer, seed):
    by_author = defaultdict(list)
    for document in read_corpus(Selection((corpus,)), Cleaning()).documents:
        if document.author:
            by_author[document.author].append(document)
    rng, made, alarms = random.Random(seed), Counter(), Counter()
    loaded = remembering(load_scorer(scorer, "cpu", ignore))
    with patch.multiple(groups, terms=cache(groups.terms)):
        for _, size in zip(range(deals), cycle(AUTHORS_A_SIDE)):
            found = groups.compare_groups(deal(by_author, size, rng), Analysis(), loaded, 1, ignore)
            made[size] += 1
            alarms[size] += bool(found.insights)
    for size, count in made.items():
        print(f"{size or len(by_author) // 2} authors a side: {alarms[size]} of {count}")
    print(f"In all, {alarms.total()} of {deals} deals have a finding.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="any corpus whose authors are known")
    parser.add_argument("--deals", type=int, default=100)
    parser.add_argument("--scorer", default="default")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
