"""The view reader against people's labels, on topics that no fitting has read.

    python -m benchmarks.view_reader FOLDER_OF_STANCE_SETS [--develop] [--sample N]
        [--platforms FILE]

Every figure uses the product's own rule for taking a side. ArgKP and Perspectrum have no `neither`,
so there a `neither` counts as wrong. Choose settings with `--develop`, which reads no test split.
With the party platforms, it also checks that opposite statements get mirrored verdicts.
"""

import argparse
import csv
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from engine.core.progress import ignore
from engine.core.views import CorpusSample, Match, ReadPassage, ViewScore
from engine.measures.view import ViewReader
from engine.models.network import Placement, choose_placement
from engine.stats.views import standing_of
from scripts.stance import OPPOSITE, Example, read_set, sample, under_nearest_topic, unit_embeddings

# SemEval-2016 has no development split. Its training split is never fitted on, and serves instead.
DEVELOPMENT = {"argkp": "dev", "perspectrum": "dev", "vast": "dev", "semeval2016": "train"}
TWO_WAY = ("argkp", "perspectrum")
OTHER_TOPIC_TEXTS = 400
OPPOSITES = Path(__file__).with_name("views") / "opposite_statements.tsv"
NEAREST_SENTENCES = 24


def timed_readings(reader: ViewReader, name: str, examples: list[Example]) -> list[ViewScore]:
    started = time.process_time()
    readings = reader.read_pairs([(example.statement, example.text) for example in examples])
    speed = len(examples) / (time.process_time() - started)
    print(f"{name}: {len(examples):,} texts, {speed:.0f} a second of CPU time")
    return readings


def report(examples: list[Example], readings: list[ViewScore], two_way: bool) -> None:
    truth = np.array([example.view for example in examples])
    opposite = np.array([OPPOSITE[example.view] for example in examples])
    found = np.array([reading.view for reading in readings])
    sided = found != "neither"
    print(
        f"  right {np.mean(found == truth):.1%}, neither {np.mean(~sided):.1%}, "
        f"the opposite side {np.mean(sided & (found == opposite)):.1%}, "
        f"right when it takes a side {np.mean((found == truth)[sided]):.1%}"
    )
    if two_way:
        forced = np.where([reading.agreement > 0 for reading in readings], "for", "against")
        print(f"  right when forced to take a side {np.mean(forced == truth):.1%}")
    else:
        three = f1_score(truth, found, average="macro")
        two = f1_score(truth, found, labels=["for", "against"], average="macro")
        print(f"  macro-F1 {three:.3f}, or {two:.3f} over for and against alone")


def party_sentences(platforms: Path) -> list[list[str]]:
    """Return each party's sentences of 5 to 70 words."""
    parties: dict[str, list[str]] = {}
    for row in map(json.loads, platforms.read_text(encoding="utf-8").splitlines()):
        sentences = re.split(r"(?<=[.?!]) (?=[A-Z'\"])", " ".join(row["text"].split()))
        kept = [sentence for sentence in sentences if 5 <= len(sentence.split()) <= 70]
        parties.setdefault(row["group"], []).extend(kept)
    return [list(dict.fromkeys(sentences)) for sentences in parties.values()]


def verdict_on(reader: ViewReader, statement: str, texts: list[str]) -> str:
    """Return the product's verdict on these sentences, each of which counts as a document."""
    scores = reader.read(statement, texts)
    passages = tuple(
        ReadPassage(Match("", text, number, number, 1.0), score)
        for number, (text, score) in enumerate(zip(texts, scores, strict=True))
    )
    return standing_of(CorpusSample("", passages, len(texts), len(texts), "document")).verdict


def report_opposites(reader: ViewReader, platforms: Path, place: Placement) -> None:
    """Put the pairs to the parties in turn. Each statement finds its own nearest sentences."""
    parties = [(texts, unit_embeddings(texts, place)) for texts in party_sentences(platforms)]
    with OPPOSITES.open(encoding="utf-8") as lines:
        pairs = list(csv.reader(lines, delimiter="\t"))[1:]
    outcomes: Counter[str] = Counter()
    for number, pair in enumerate(pairs):
        texts, vectors = parties[number % len(parties)]
        verdicts = []
        for statement, query in zip(pair, unit_embeddings(pair, place), strict=True):
            nearest = np.argsort(-(vectors @ query))[:NEAREST_SENTENCES]
            verdicts.append(verdict_on(reader, statement, [texts[at] for at in nearest]))
        print(f"  {verdicts[0]}: {pair[0]}  {verdicts[1]}: {pair[1]}")
        outcomes[" and ".join(sorted(verdicts))] += 1
    print(f"opposite statements: {dict(outcomes.most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--sample", type=int, default=10_000, help="the most texts of each set")
    parser.add_argument("--platforms", type=Path, help="JSON lines with a group and a text")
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
            print(f"  neither {np.mean([reading.view == 'neither' for reading in readings]):.1%}")
    if options.platforms:
        report_opposites(reader, options.platforms, place)


if __name__ == "__main__":
    main()
