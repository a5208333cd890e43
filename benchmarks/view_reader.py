"""The view reader against people's labels, on topics that no fitting has read.

    python -m benchmarks.view_reader FOLDER_OF_STANCE_SETS [--develop] [--sample N]

Every figure is of the answer that `score --statement` gives, but for the line on clear sides, which
are all that a tally counts. ArgKP and Perspectrum have no `neither`, so there a `neither` counts as
wrong. Choose settings with `--develop`, which reads no test split.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from engine.core.progress import ignore
from engine.core.views import ViewScore
from engine.measures.view import ViewReader
from engine.models.network import choose_placement
from scripts.stance import OPPOSITE, Example, read_set, sample, under_nearest_topic

# SemEval-2016 has no development split. Its training split is never fitted on, and serves instead.
DEVELOPMENT = {"argkp": "dev", "perspectrum": "dev", "vast": "dev", "semeval2016": "train"}
TWO_WAY = ("argkp", "perspectrum")
OTHER_TOPIC_TEXTS = 400


def timed_readings(reader: ViewReader, name: str, examples: list[Example]) -> list[ViewScore]:
    started = time.process_time()
    readings = reader.read_pairs([(example.statement, example.text) for example in examples])
    speed = len(examples) / (time.process_time() - started)
    print(f"{name}: {len(examples):,} texts, {speed:.0f} a second of CPU time")
    return readings


def report(examples: list[Example], readings: list[ViewScore], two_way: bool) -> None:
    truth = np.array([example.view for example in examples])
    opposite = np.array([OPPOSITE[example.view] for example in examples])
    found = np.array([reading.likeliest for reading in readings])
    sided = found != "neither"
    print(
        f"  right {np.mean(found == truth):.1%}, neither {np.mean(~sided):.1%}, "
        f"the opposite side {np.mean(sided & (found == opposite)):.1%}, "
        f"right when it takes a side {np.mean((found == truth)[sided]):.1%}"
    )
    clear = np.array([reading.view != "neither" for reading in readings])
    print(f"  clear sides {np.mean(clear):.1%}, and right {np.mean((found == truth)[clear]):.1%}")
    if not two_way:
        three = f1_score(truth, found, average="macro")
        two = f1_score(truth, found, labels=["for", "against"], average="macro")
        print(f"  macro-F1 {three:.3f}, or {two:.3f} over for and against alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--sample", type=int, default=10_000, help="the most texts of each set")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    place = choose_placement(options.device, "auto", ignore)
    reader, rng = ViewReader(place), random.Random(0)
    for name, development_split in DEVELOPMENT.items():
        whole = read_set(options.sets, name, development_split if options.develop else "test")
        examples = sample(whole, options.sample, rng)
        report(examples, timed_readings(reader, name, examples), name in TWO_WAY)
        if name in TWO_WAY:
            size = min(options.sample, OTHER_TOPIC_TEXTS)
            others = sample(under_nearest_topic(whole, place), size, rng)
            readings = timed_readings(reader, f"{name} under the nearest other topic", others)
            answers = np.mean([reading.likeliest == "neither" for reading in readings])
            unclear = np.mean([reading.view == "neither" for reading in readings])
            print(f"  neither {answers:.1%}, no clear side {unclear:.1%}")


if __name__ == "__main__":
    main()
