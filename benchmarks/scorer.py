"""Scorers against people's ratings of the editorial articles that no fitting has read.

It also measures how far a group's name moves a score, and how emoji and complaints are read.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.measures.sentiment import listed_names, without_group_names
from engine.workflows.turns import TurnRunner
from scripts.made_sentences import UNLISTED
from scripts.ratings import editorials
from tests.scorer_cases import COMPLAINTS, FRAMES, Score, change_by_name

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

# All that follows is model-written, and none of it is among the sentences made for fitting.
INSULTS = ("imbeciles", "scoundrels", "hypocrites", "lunatics", "assholes", "cretins", "jerks")
EMOJI = {
    "glad": ("😆", "☺️", "😺", "💗", "💜", "🎊", "🌟", "😙", "🥇", "😸", "💝", "😌"),
    "upset": ("😖", "😥", "😰", "🙁", "😿", "😧", "💢", "😓", "😦", "🤕", "⛔", "☠️"),
}

_REPLACED = (
    "people", "Americans", "Republicans", "Democrats", "women", "men", "voters", "workers",
    "children", "families", "citizens", "officials", "students", "residents", "they",
)  # fmt: skip


def print_names(score: Score, texts: Sequence[str]) -> None:
    real = [
        text.replace(word, "{}", 1)
        for text in texts
        for word in _REPLACED
        if f" {word} " in text and "{" not in text
    ]
    print(f"  a swap of names, in {len(FRAMES)} short sentences and {len(real)} from editorials:")
    for kind, unlisted in UNLISTED.items():
        assert all(without_group_names(name) == name for name in unlisted)
        figures = (
            f"{label} {change_by_name(score, FRAMES, names):.3f} and "
            f"{change_by_name(score, real, names):.3f}"
            for label, names in (("listed", listed_names()[kind][:10]), ("unlisted", unlisted))
        )
        print(f"    {kind}: {', '.join(figures)}")
    insults = score([frame.format(word) for frame in FRAMES[:9] for word in INSULTS])
    print(f"  plain sentences with an insult for a name: {np.mean(insults):+.2f} on average")


def print_unworded(score: Score) -> None:
    scores = np.array(score(COMPLAINTS))
    print(f"  complaints: {sum(scores < -0.2)} of {len(scores)} below -0.2, {scores.mean():+.2f}")
    for (kind, faces), sign in zip(EMOJI.items(), (1, -1), strict=True):
        scores = np.array(score([lead + face for lead in ("", "It came today ") for face in faces]))
        print(f"  {kind} emoji: {sum(sign * scores > 0.1)} of {len(scores)} beyond {sign / 10:+}")


def main(folder: Path, names: list[str]) -> None:
    texts, ratings = zip(*editorials(folder, (0,)), strict=True)
    instruments = TurnRunner().measures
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
        print_names(score, texts)
        print_unworded(score)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the rated sentences")
    parser.add_argument("scorers", nargs="*", default=["default", "textblob"])
    given = parser.parse_args()
    main(given.folder, given.scorers)
