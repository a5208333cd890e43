"""A workbook of real reviews with ten planted likes and dislikes and two changes, and its report.

    python -m benchmarks.planted_reviews yelp_sentences.tsv.gz FOLDER [--rows 3000] [--seed 0]

Each review is two or three real Yelp sentences, drawn alike for every segment and date. Then some
reviews get one more real sentence, which has a planted subject's word and the wanted label. The
command `discover` is run and timed, from the file to the report, and its findings are marked.
"""

import argparse
import csv
import gzip
import json
import os
import random
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

from openpyxl import Workbook

SEGMENTS = ("Families", "Couples", "Students", "Tourists", "Locals")
SUBJECTS = {
    "price": {"price", "prices", "overpriced", "expensive", "pricey"},
    "staff": {"staff", "waitress", "waiter", "employees"},
    "pizza": {"pizza", "pizzas", "crust"},
    "atmosphere": {"atmosphere", "ambiance", "decor"},
    "drinks": {"drinks", "beer", "wine", "margaritas"},
    "portions": {"portion", "portions"},
    "meat": {"chicken", "steak", "meat", "beef"},
    "service": {"service"},
    "rooms": {"room", "rooms", "hotel"},
    "salad": {"salad", "salads"},
    "waiting": {"wait", "waited", "waiting"},
    "menu": {"menu"},
    "cleanliness": {"dirty", "filthy", "clean"},
    "breakfast": {"breakfast", "eggs", "pancakes"},
    "seafood": {"fish", "shrimp", "salmon", "seafood"},
    "location": {"location"},
}
PLANTED, CHANGED = 0.10, 0.08  # The shares of a segment's reviews, and of the later ones.
START, DAYS = date(2024, 1, 1), 366


def build(sentences, out, count, seed):
    """Write the workbook, and return what was planted as (segment or None, subject, sign)."""
    rng = random.Random(seed)
    with gzip.open(sentences, "rt", encoding="utf-8") as file:
        table = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        pool = {row["text"]: 1 if row["label"] == "positive" else -1 for row in table}
    signs = rng.sample([1, -1] * 5, 10) + rng.sample([1, -1], 2)
    plants = list(
        zip([*SEGMENTS * 2, None, None], rng.sample(list(SUBJECTS), 12), signs, strict=True)
    )
    fitting = {
        subject: [
            t for t, label in pool.items() if label == sign and SUBJECTS[subject] & {*t.split()}
        ]
        for _, subject, sign in plants
    }
    texts, book = list(pool), Workbook()
    book.active.append(["No.", "Date", "Segment", "Review"])
    for number in range(count):
        segment, day = rng.choice(SEGMENTS), rng.randrange(DAYS)
        said = rng.sample(texts, rng.choice((2, 3)))
        for whose, subject, _ in plants:
            chance = PLANTED * (whose == segment) if whose else CHANGED * (day >= DAYS / 2)
            if rng.random() < chance:
                said.insert(rng.randint(0, len(said)), rng.choice(fitting[subject]))
        review = " ".join(map(_as_typed, said))
        book.active.append([number + 1, START + timedelta(day), segment, review])
    book.save(out)
    return plants


def _as_typed(sentence):
    """Undo the data set's tokenising."""
    for mark in (".", ",", "!", "?", "n't", "'s", "'m", "'ve", "'re", "'ll", "'d"):
        sentence = sentence.replace(f" {mark}", mark)
    sentence = sentence.replace("_num_", "10")
    return sentence[0].upper() + sentence[1:] + ("" if sentence[-1] in ".!?" else ".")


def _claims(insight):
    """Give the (segment or None, sign) that a finding asserts. A sign of 0 says only "raises"."""
    names = [name.rpartition("-")[2].capitalize() for name in insight["populations"]]
    measure, _, change = insight["kind"].partition("-")
    sign = {"praise": 1, "complaint": -1}.get(measure, 0)
    if insight["kind"] == "liking":
        return [(name, sign) for name, sign in zip(names, (1, -1), strict=True) if name in SEGMENTS]
    if insight["kind"] == "liking-change":
        return [(None, 1 if insight["effect"] > 0 else -1)]
    if measure == "view" or insight["effect"] < 0:
        return []
    return [(None if change else names[0], sign)]


def mark(result, plants):
    """Print each finding as right, unsigned or false. One theme may hold two planted subjects."""
    words = {theme["theme"]: set(theme["words"]) for theme in result["themes"]}
    found, false = set(), 0
    for insight in result["insights"]:
        on_it = [p for p in plants if SUBJECTS[p[1]] & words.get(insight["term"], set())]
        claims = [claim for part in (insight, *insight["also"]) for claim in _claims(part)]
        right = {plant for plant in on_it if (plant[0], plant[2]) in claims}
        is_unsigned = any((plant[0], 0) in claims for plant in on_it)
        found |= right
        false += not (right or is_unsigned)
        verdict = "right" if right else "unsigned" if is_unsigned else "FALSE"
        print(f"{verdict:9}{insight['text'].partition(' (')[0]}")
    print("Missed:", [plant for plant in plants if plant not in found] or "none")
    print(f"{len(found)} of {len(plants)} found with the right sign, and {false} false.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sentences", type=Path)
    parser.add_argument(
        "folder", type=Path, help="for the workbook, the populations and the report"
    )
    parser.add_argument("--rows", type=int, default=3_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    book = options.folder / "reviews.xlsx"
    plants = build(options.sentences, book, options.rows, options.seed)
    command = [sys.executable, "-m", "opmine_tui", "discover", book, "--json", "--passages"]
    command += ["--group-column", "Segment", "--date-column", "Date"]
    command += ["-o", options.folder / "report.html", "--force", "--sessions", options.folder]
    home = {"OPMINE_HOME": str(options.folder / "home")}
    started = time.monotonic()
    run = subprocess.run(command, env=os.environ | home, stdout=subprocess.PIPE, check=True)
    print(f"{options.rows:,} rows, from the file to the report: {time.monotonic() - started:.0f} s")
    mark(json.loads(run.stdout), plants)


if __name__ == "__main__":
    main()
