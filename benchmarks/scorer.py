"""Scorers against people's ratings of the editorial articles that no fitting has read."""

import argparse
import time
from pathlib import Path

import numpy as np

from engine.survey import Survey
from scripts.ratings import editorials

# Model-labelled. The sentences that were made by rule for fitting use none of these words.
POSITIVE = ("tasty", "friendly", "enjoyable", "reliable", "generous", "healthy", "polite", "clever")
NEGATIVE = ("boring", "rude", "corrupt", "painful", "dirty", "selfish", "violent", "disgusting")
SUBJECTS = ("The hotel", "Your brother", "The government", "That book")
FACTS = (
    *("The train leaves at six.", "Water boils at 100 degrees.", "Paris is a city in France."),
    *("The committee meets on Tuesday.", "A triangle has three sides.", "She lives in Ohio."),
    *("The earth goes round the sun.", "The report has twelve pages.", "He went into the house."),
    *("And Moses went up into the mountain.", "The vote is at noon.", "Cats are mammals."),
)


def main(folder: Path, names: list[str]) -> None:
    texts, ratings = zip(*editorials(folder, (0,)), strict=True)
    instruments = Survey().instruments
    for name in names:
        score = instruments.scorer(name).score
        score(texts[:64])
        started = time.perf_counter()
        r = np.corrcoef(score(texts), ratings)[0, 1]
        speed = len(texts) / (time.perf_counter() - started)
        low, high = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(len(texts) - 3))
        print(
            f"{name}: r = {r:.3f} ({low:.2f} to {high:.2f}) on {len(texts)}, {speed:,.0f} a second"
        )
        for words, sign in ((POSITIVE, -1), (NEGATIVE, 1)):
            denials = [
                f"{subject} {verb} {word}."
                for subject in SUBJECTS
                for verb in ("is not", "isn't", "isn’t", "was never")
                for word in words
            ]
            right = sum(sign * value > 0 for value in score(denials))
            print(
                f'  "not {words[0]}" and the like have the right sign in {right} of {len(denials)}'
            )
        sizes = np.abs(score(FACTS))
        print(f"  facts: {sizes.mean():.2f} from zero on average, {sizes.max():.2f} at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the rated sentences")
    parser.add_argument("scorers", nargs="*", default=["default", "textblob"])
    given = parser.parse_args()
    main(given.folder, given.scorers)
