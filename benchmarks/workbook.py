"""A workbook of 3,000 real review sentences, dealt into six segments with known differences."""

import argparse
import csv
import gzip
import random
from pathlib import Path

from openpyxl import Workbook

# Each segment's share of praise, and a word that 15% of its rows are chosen to hold.
SEGMENTS = {
    "Families": (0.8, "pizza"),
    "Couples": (0.7, "atmosphere"),
    "Students": (0.6, "prices"),
    "Tourists": (0.6, None),
    "Locals": (0.6, None),
    "Business": (0.4, "service"),
}
EACH, ON_TOPIC = 500, 0.15


def build(sentences: Path, out: Path) -> None:
    rng, book = random.Random(0), Workbook()
    with gzip.open(sentences, "rt", encoding="utf-8") as file:
        table = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        pool = list({row["text"]: row["label"] == "positive" for row in table}.items())
    rng.shuffle(pool)
    rows = []
    for segment, (praise, topic) in SEGMENTS.items():
        for number in range(EACH):
            wanted, word = rng.random() < praise, topic if number < ON_TOPIC * EACH else None
            fitting = (
                at
                for at, (text, positive) in enumerate(pool)
                if positive == wanted and (not word or word in text.split())
            )
            rows.append([segment, pool.pop(next(fitting))[0]])
    rng.shuffle(rows)
    heading = [["Customer reviews"], [], ["No.", "Segment", "Review"]]
    for row in [*heading, *([number, *row] for number, row in enumerate(rows, 1))]:
        book.active.append(row)
    book.save(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="yelp_sentences.tsv.gz")
    parser.add_argument("out", type=Path, help="the .xlsx file to write")
    build(**vars(parser.parse_args()))
