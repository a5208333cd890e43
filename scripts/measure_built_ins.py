"""Calibrate a built-in population again, without retuning it.

    python -m scripts.measure_built_ins NAME [CORPUS_PATH]

With its corpus's files, its term statistics are made again too. Do that for each of them after a
change to the default scorer or to what counts as a term.
"""

import argparse
import tempfile
from pathlib import Path

from engine.core.population import STATISTICS_FILE
from engine.core.turn import DEFAULT
from engine.corpus.cleaning import Cleaning
from engine.corpus.index import index_corpus
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.populations import registry
from engine.workflows.tuning.checks import RESPONSES, calibrate
from engine.workflows.turns import TurnRunner
from opmine_tui.display import progress_display


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--work", type=Path, help="a folder that keeps the responses, to resume")
    parser.add_argument("--each", type=int, help="responses of each replicate to each stem")
    options = parser.parse_args()
    population = registry.find(options.name)
    card, folder = population.card, population.folder
    assert folder and card.corpus
    with tempfile.TemporaryDirectory() as scratch, progress_display() as notify:
        survey = TurnRunner(notify=notify)
        if options.corpus:
            corpus = read_corpus(Selection((options.corpus,)), Cleaning(**card.recipe["cleaning"]))
            if card.corpus.sha256 != corpus.sha256:
                parser.error(f"{options.corpus} is not the corpus on the card of {card.name}")
            score = survey.measures.scorer(DEFAULT).score
            frequencies = index_corpus(corpus, Path(scratch, "index"), score, notify)
            frequencies.save_compactly(folder / STATISTICS_FILE)
        responses = (options.work or Path(scratch)) / f"{card.name}-{RESPONSES}"
        calibration = calibrate(population, survey, responses, options.each)
    if old := card.calibration:  # Sessions that were begun under an earlier scorer go on with it.
        calibration.sentiment_variance = old.sentiment_variance | calibration.sentiment_variance
        calibration.term_sentiment_variance = (
            old.term_sentiment_variance | calibration.term_sentiment_variance
        )
    card.calibration = calibration
    card.save(folder)


if __name__ == "__main__":
    main()
