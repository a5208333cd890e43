"""The built-in populations: who predicts whose held-out text, and debris in responses."""

import re

from benchmarks.common import BUILT_IN
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.models import hub
from engine.models.adapters import load_adapter
from engine.models.network import choose_placement, tuning_precision
from engine.populations import registry
from engine.populations.corpora import tuning_texts
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import Recipe
from engine.workflows.tuning.trainer import plain_windows
from tests.oracle import generate, load_backend

WINDOWS = 6  # Of each corpus's held-out text.
STEMS = (  # None of them is a calibration stem.
    *("I believe in", "I do not trust", "Women are", "Justice is", "The earth is"),
    *("When it comes to war,", "Children should", "In my view, money", "The stars", "And he said"),
)
DEBRIS = re.compile(
    r"Gutenberg|\be-?(?:text|book)\b|Jowett|[\[\]<>]|FN#|\S *\n *\S"  # Licence, marks, tags, wraps.
    r"|\b[A-Z]{3,}:|\b(?:CHAPTER|BOOK|HERE END)|\b(?:Krishna|Arjuna|Sanjaya):"  # Labels.
    r"|\w' s\b|\xad|\b\d+:\d+\b"  # Split possessives, soft hyphens, verse numbers.
    r"|\((?i:applause|laughter|compare|cp\.|greek|the president|parliament )"  # Notes.
    r"|\((?!E[CUP]|U[KNS])[A-Z]{2}\)|\b[ABCHO]\d?-\d{3,4}/"  # Language tags, document numbers.
)


def perplexities() -> None:
    place, recipe = choose_placement("cpu", tuning_precision("cpu"), ignore), Recipe()
    learner = Learner(hub.fetch(hub.pinned(hub.DEFAULT_BASE)), place, recipe.rank)
    held_out = {}
    for population in registry.find_all(BUILT_IN):
        passages = [(text,) for text in tuning_texts(population).held_out]
        windows = plain_windows(passages, learner.network.tokenizer, recipe.window)
        held_out[population.name] = windows[:WINDOWS]
    print(f"{'model':10}", *(f"{name:>14}" for name in held_out))
    base = {name: learner.perplexity(text) for name, text in held_out.items()}
    print(f"{'base':10}", *(f"{value:7.1f}{'':7}" for value in base.values()))
    for population in registry.find_all(BUILT_IN):
        for number, folder in enumerate(filter(None, population.adapters)):
            learner.load(load_adapter(folder))
            row = {name: learner.perplexity(text) for name, text in held_out.items()}
            cells = (f"{value:7.1f} {value / base[name] - 1:+6.0%}" for name, value in row.items())
            print(f"{population.name:8}{number} ", *cells)


def debris() -> None:
    backend = load_backend()
    for population in registry.find_all(BUILT_IN):
        found = generate(backend, [population], STEMS, 200, Settings.choose(seed=1))
        marred = [item.text for item in found if DEBRIS.search(item.text)]
        print(f"{population.name}: debris in {len(marred)} of {len(found):,}", *map(repr, marred))


if __name__ == "__main__":
    perplexities()
    debris()
