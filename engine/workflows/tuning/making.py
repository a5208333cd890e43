"""Training, measuring and calibrating populations' replicates."""

import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from engine.core.card import Card, ReplicateFacts
from engine.core.errors import UserError
from engine.core.population import (
    CORPUS_FOLDER,
    OWNERS_FILE,
    STATISTICS_FILE,
    Population,
    replicate_folder,
)
from engine.core.progress import Notify, Progress
from engine.core.turn import DEFAULT
from engine.corpus.document import Corpus
from engine.corpus.index import index_corpus, index_passages
from engine.corpus.passages import Authorship, authorships, passages_in
from engine.corpus.splitting import Stretch, divide, save_owners, save_texts, trainable
from engine.measures.view import ViewReader
from engine.models.adapters import load_adapter, save_adapter
from engine.models.encoder import Embedder
from engine.models.hub import hash_adapter
from engine.models.memory import release_freed_memory
from engine.models.network import load_vocabulary, tuning_precision
from engine.models.parity import trusted_placement
from engine.workflows.tuning import checks, plan, trainer
from engine.workflows.tuning.checks import RESPONSES, Snapshot, calibrate
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import Recipe
from engine.workflows.tuning.practice import practise
from engine.workflows.tuning.rewriting import Rewriting, rewritings
from engine.workflows.tuning.trainer import example_windows, plain_windows, windows
from engine.workflows.turns import TurnRunner

_TIMED_STEPS = 20
_MEASURED_WINDOWS = 32  # Of held-out text, for the card's perplexities.


class Prepared(NamedTuple):
    """This is a corpus that is ready to train on."""

    shares: list[list[Stretch]]
    examples: list[tuple[Tensor, int]]  # Each share's windows, and the distinct tokens in them.
    held_out: Tensor
    tokenizer: Tokenizer


def prepare(corpus: Corpus, model: Path, recipe: Recipe) -> Prepared:
    tokenizer, end_token, longest = load_vocabulary(model)
    division = divide(trainable(corpus), recipe.replicates, recipe.seed, corpus.authors > 0)
    length = min(recipe.window, longest)
    examples = [windows(s, tokenizer, end_token, length, recipe.tokens) for s in division.shares]
    if not all(len(rows) for rows, _ in examples):
        raise UserError("The corpus is too repetitive to divide in two. Add different texts.")
    held_out = plain_windows(division.held_out, tokenizer, length)[:_MEASURED_WINDOWS]
    return Prepared(division.shares, examples, held_out, tokenizer)


class Maker:
    """It trains, measures and indexes the populations of one run, one after another."""

    def __init__(self, model: Path, recipe: Recipe, corpora: Sequence[Corpus], device: str) -> None:
        """Of several corpora, each trains as long as the smallest can: a model that trained less
        would stay nearer the base, and differ from the others for that alone."""
        self._model, self._recipe, self._device = model, recipe, device
        self._most_tokens = recipe.tokens
        for corpus in corpora if len(corpora) > 1 else ():  # One at a time, for memory's sake.
            distinct = [tokens for _, tokens in prepare(corpus, model, recipe).examples]
            self._most_tokens = min(self._most_tokens, *distinct)

    def make(self, corpus: Corpus, card: Card, workshop: Path, draft: Path, notify: Notify) -> None:
        """Write the adapters and the index into `draft`, keeping checkpoints in `workshop`."""
        prepared = prepare(corpus, self._model, self._recipe)
        snapshots = self.train(prepared, card, workshop, draft, notify)
        release_freed_memory()
        population, survey = Population(card, draft), TurnRunner(self._device, notify=notify)
        checks.measure(card, snapshots, prepared.shares, survey, notify)
        card.calibration = calibrate(population, survey, workshop / RESPONSES)
        shutil.copyfile(workshop / RESPONSES, draft / RESPONSES)
        assert population.corpus_folder
        score = survey.measures.scorer(DEFAULT).score
        del survey, prepared  # Indexing and the next group have a use for their memory.
        release_freed_memory()
        index_corpus(corpus, population.corpus_folder, score, notify).save(draft / STATISTICS_FILE)
        save_texts(corpus, card, population.corpus_folder)
        passages = passages_in(corpus, authorships([corpus])[0])
        save_owners(corpus, card, ((p.text, p.unit) for p in passages), draft / OWNERS_FILE)

    def index_passages(
        self, corpus: Corpus, authorship: Authorship, draft: Path, notify: Notify
    ) -> None:
        """Make the corpus searchable by meaning, after `make`."""
        embed = Embedder.load(self._device, notify)
        index_passages(corpus, authorship, draft / CORPUS_FOLDER, embed, notify)

    def train(
        self, prepared: Prepared, card: Card, workshop: Path, draft: Path, notify: Notify
    ) -> list[list[Snapshot]]:
        """Train each replicate in turn, and enter it on the card."""
        recipe, held_out, snapshots = self._recipe, prepared.held_out, []
        place = trusted_placement(self._model, self._device, tuning_precision(self._device), notify)
        learner = Learner(self._model, place, recipe.rank)
        card.held_out_tokens = held_out[:, 1:].numel()
        card.base_perplexity = round(learner.perplexity(held_out), 2)
        steps = [
            trainer.step_count(min(n, self._most_tokens), recipe) for _, n in prepared.examples
        ]
        size = recipe.batch * (prepared.examples[0][0].shape[1] - 1)

        for number, (_, distinct) in enumerate(prepared.examples):
            run = trainer.Run(workshop, number, steps[number])
            examples, taught = self._examples(prepared, run, notify)
            times = []
            with closing(trainer.train(learner, examples, held_out, recipe, run)) as training:
                for done, loss in training:
                    times.append(time.monotonic())
                    trained, total = (sum(steps[:number]) + done) * size, sum(steps) * size
                    detail = f"replicate {number + 1} of {len(steps)}, loss {loss:.2f}"
                    notify(Progress("Tuning", trained, total, "tokens", detail, loss))
            if len(times) > _TIMED_STEPS:
                # The median, since the machine may have slept in mid-run.
                plan.remember_speed(recipe.base, size / median(b - a for a, b in pairwise(times)))
            folder = replicate_folder(draft, number)
            learner.load(load_adapter(run.snapshot(run.kept[-1])))
            if recipe.practice:
                read = ViewReader(place, notify).read
                for done, _ in enumerate(practise(learner, taught, recipe, read), 1):
                    notify(Progress("Practising", done, recipe.practice, "responses"))
            save_adapter(learner.adapter, folder, card.base.name, card.base.revision)
            learner.load(load_adapter(folder))  # It is measured as it is stored, in 16 bits.
            card.replicates.append(
                ReplicateFacts(
                    sha256=hash_adapter(folder),
                    distinct_tokens=distinct,
                    trained_tokens=run.kept[-1] * size,
                    perplexity=round(learner.perplexity(held_out), 2),
                    losses=run.loss_curve(),
                )
            )
            snapshots.append([Snapshot(step * size, run.snapshot(step)) for step in run.kept])
        return snapshots

    def _examples(
        self, prepared: Prepared, run: trainer.Run, notify: Notify
    ) -> tuple[Tensor, list[Rewriting]]:
        """Return a replicate's windows, of rewriting and of plain text, and the rewritings."""
        recipe, (plain, _) = self._recipe, prepared.examples[run.number]
        wanted = run.steps * recipe.batch
        if not (count := round(recipe.rewriting * min(wanted, len(plain)))):
            return plain, []
        embed = Embedder.load(self._device, notify)
        notify(Progress("Finding related passages"))
        taught = rewritings(prepared.shares[run.number], count, embed, recipe.seed)
        texts = (example.text for example in taught)
        rewritten = example_windows(texts, prepared.tokenizer, plain.shape[1] - 1)
        return torch.cat([rewritten, plain[: wanted - len(rewritten)]]), taught
