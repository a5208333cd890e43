"""Nearest neighbours and the two tuning options, each against plain tuning on one small corpus.

Each is the first replicate of the default recipe at two passes, with the same seed and division.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.common import machine
from engine.core.card import GPT2, Card, CorpusFacts, ReplicateFacts
from engine.core.population import Population, replicate_folder, texts_of
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.corpus.document import Corpus
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.corpus.splitting import save_texts
from engine.experiments.lab import compare_decoders, comparison_table
from engine.models import hub
from engine.models.adapters import save_adapter
from engine.models.decoding.reshaping import read_windows, windows_of
from engine.models.hub import hash_adapter
from engine.models.network import choose_placement
from engine.workflows.tuning import trainer
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.making import prepare
from engine.workflows.tuning.plan import Recipe
from engine.workflows.turns import TurnRunner

VARIANTS = {
    "plain": {},
    "unlikelihood": {"unlikelihood": 1},
    "scheduled": {"scheduled_sampling": 0.25},
}
DECODERS = {"greedy": {"decoder": "greedy"}, "nucleus": {"decoder": "nucleus"}}
SHARES = (0.05, 0.1, 0.25)


def tuned(name: str, corpus: Corpus, folder: Path) -> Population:
    """It resumes, and is made only once."""
    recipe, base = Recipe(rank=16, learning_rate=2e-3, **VARIANTS[name]), GPT2
    if not (folder / "card.json").exists():
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        prepared = prepare(corpus, hub.fetch(base), recipe)
        examples, distinct = prepared.examples[0]
        learner = Learner(hub.fetch(base), choose_placement("auto", "auto", ignore), recipe.rank)
        run = trainer.Run(folder, 0, trainer.step_count(distinct, recipe))
        for _ in trainer.train(learner, examples, prepared.held_out, recipe, run):
            pass
        save_adapter(
            learner.adapter, adapter := replicate_folder(folder, 0), base.name, base.revision
        )
        facts = CorpusFacts(sha256=corpus.sha256, documents=0, words=corpus.words, sources=[])
        card = Card(name=name, label=name, base=base, corpus=facts, recipe=recipe.on_card())
        card.replicates = [ReplicateFacts(sha256=hash_adapter(adapter), distinct_tokens=distinct)]
        save_texts(corpus, card, folder / "corpus")
        card.save(folder)
    return Population(Card.load(folder), folder)


@torch.inference_mode()
def losses(
    survey: TurnRunner, population: Population, text: list[str], knn: float | None
) -> torch.Tensor:
    """The mean loss of each window of the text."""
    backend = survey.backend(population)
    backend.stack([population])
    model, reshaper = backend.model, backend.reshaper([population], Settings.choose(knn=knn))
    found = []
    for window in windows_of(model, [" ".join(text)])[:-1]:
        states, tokens = read_windows(model, 0, [window], "", ignore)
        logits = model.logits(states := states.to(model.place.device))
        logs = (
            reshaper(logits, states, [0] * len(states), [])
            if reshaper
            else logits.float().log_softmax(-1)
        )
        found.append(-logs[range(len(tokens)), tokens].mean())
    return torch.stack(found)


def against(name: str, losses: torch.Tensor, plain: torch.Tensor) -> None:
    gaps = losses - plain
    low, high = ((gaps.mean() + z * gaps.std() / len(gaps) ** 0.5).expm1() for z in (-2, 2))
    change = f"{gaps.mean().expm1():+.1%} ({low:+.1%} to {high:+.1%})"
    print(f"{name}: held-out perplexity {losses.mean().exp():.1f}, {change}", flush=True)


def main(selection: Selection, out: Path) -> None:
    corpus, survey = read_corpus(selection, Recipe().cleaning), TurnRunner()
    made = {name: tuned(name, corpus, out / name) for name in VARIANTS}
    held_out = texts_of(made["plain"]).held_out
    plain = losses(survey, made["plain"], held_out, None)
    tokens = made["plain"].card.replicates[0].distinct_tokens
    print(machine(), f"{corpus.words:,} words; a share of {tokens:,} tokens; {len(plain)} windows")
    for name, population in {"base": made["plain"].base, **made}.items():
        against(name, losses(survey, population, held_out, None), plain)
    for share in SHARES:
        against(f"kNN {share}", losses(survey, made["plain"], held_out, share), plain)
    for population in made.values():
        table = comparison_table(compare_decoders(survey, population, chosen=DECODERS))
        print(population.name, *table, sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the adapters")
    given = parser.parse_args()
    main(Selection(tuple(given.paths)), given.out)
