"""The built-in populations: who predicts whose held-out text, and debris in responses."""

import argparse
import re
from pathlib import Path

from benchmarks.common import BUILT_IN
from engine.core.population import population_folders
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.corpus.splitting import divide
from engine.models import hub
from engine.models.adapters import load_adapter
from engine.models.network import choose_placement
from engine.populations import registry
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import load_recipe
from engine.workflows.tuning.trainer import plain_windows
from tests.oracle import generate, load_backend

RECIPES = population_folders()["plato"].parents[1] / "recipes"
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


def perplexities(corpora: dict[str, Path]) -> None:
    place = choose_placement("cpu", "auto", ignore)
    learner = Learner(hub.fetch(hub.pinned(hub.DEFAULT_BASE)), place, 16)
    held_out = {}
    for name, path in corpora.items():
        recipe = load_recipe(RECIPES / f"{name}.toml")
        corpus, card = read_corpus(Selection((path,)), recipe.cleaning), registry.find(name).card
        assert card.corpus and corpus.sha256 == card.corpus.sha256, f"{name}: another corpus"
        passages = divide(list(corpus.documents), 2, recipe.seed).held_out
        held_out[name] = plain_windows(passages, learner.network.tokenizer, recipe.window)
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="NAME=PATH", help="needed for perplexity")
    pairs = [entry.split("=", 1) for entry in parser.parse_args().corpora]
    if pairs:
        perplexities({name: Path(path) for name, path in pairs})
    debris()
