"""Training, measuring and calibrating a population's replicates."""

import hashlib
import shutil
from pathlib import Path

from engine.analysis.sentiment import DEFAULT
from engine.corpus.document import Corpus
from engine.corpus.shares import divide
from engine.decoding.parity import trusted_placement
from engine.errors import UserError
from engine.evidence import frequencies
from engine.evidence.indexing import index_corpus
from engine.model import hub
from engine.model.adapter import WEIGHTS, load_adapter, save_adapter
from engine.populations.card import Card, CorpusFacts, ReplicateFacts
from engine.populations.registry import Population, replicate_folder
from engine.progress import Progress, Report
from engine.survey import Survey
from engine.tuning.calibration import RESPONSES, calibrate
from engine.tuning.learner import Learner
from engine.tuning.recipe import Recipe
from engine.tuning.trainer import step_count, train
from engine.tuning.windows import plain_windows, windows


def make_population(
    name: str,
    corpus: Corpus,
    recipe: Recipe,
    base: hub.ModelId,
    device: str,
    workshop: Path,
    draft: Path,
    report: Report,
) -> Card:
    """Write the adapters and the indexed corpus into `draft`, keeping checkpoints in `workshop`."""
    model = hub.fetch(base, report)
    report(Progress("Loading the base model"))
    place = trusted_placement(model, device, "auto", report)
    card = Card(
        name=name,
        label=recipe.label or name,
        about=recipe.about,
        base=base,
        corpus=CorpusFacts(
            sha256=corpus.sha256,
            documents=len(corpus.documents),
            words=corpus.words,
            sources=corpus.sources,
        ),
        recipe=recipe.on_card(),
    )
    _train(Learner(model, place, recipe.rank), corpus, recipe, card, workshop, draft, report)
    population, survey = Population(card, draft), Survey(device, report=report)
    card.calibration = calibrate(population, survey, workshop / RESPONSES)
    shutil.copyfile(workshop / RESPONSES, draft / RESPONSES)
    assert population.corpus_folder
    score = survey.instruments.scorer(DEFAULT).score
    index_corpus(corpus, population.corpus_folder, score, report).save(draft / frequencies.FILE)
    return card


def _train(
    learner: Learner,
    corpus: Corpus,
    recipe: Recipe,
    card: Card,
    workshop: Path,
    draft: Path,
    report: Report,
) -> None:
    """Train each replicate in turn, and enter it on the card."""
    tokenizer, config = learner.network.tokenizer, learner.network.config
    division = divide(corpus.documents, recipe.replicates, recipe.seed)
    length = min(recipe.window, config.max_position_embeddings)
    held_out = plain_windows(division.held_out, tokenizer, length)
    card.held_out_tokens = held_out[:, 1:].numel()
    card.base_perplexity = round(learner.perplexity(held_out), 2)
    shares = [
        windows(share, tokenizer, config.eos_token_id, length, recipe.tokens)
        for share in division.shares
    ]
    if not all(len(examples) for examples, _ in shares):
        raise UserError("The corpus is too repetitive to divide in two. Add different texts.")
    steps = [step_count(tokens, recipe) for _, tokens in shares]
    step_tokens = recipe.batch * length

    for number, (examples, share_tokens) in enumerate(shares):
        checkpoint = workshop / f"{number}.safetensors"
        seed = recipe.replicates * recipe.seed + number
        for done, loss in train(learner, examples, steps[number], recipe, seed, checkpoint):
            trained, total = (sum(steps[:number]) + done) * step_tokens, sum(steps) * step_tokens
            detail = f"replicate {number + 1} of {len(shares)}, loss {loss:.2f}"
            report(Progress("Tuning", trained, total, "tokens", detail))
        folder = replicate_folder(draft, number)
        save_adapter(learner.adapter, folder, card.base.name, card.base.revision)
        learner.load(load_adapter(folder))  # Measure the weights as they are stored, in 16 bits.
        card.replicates.append(
            ReplicateFacts(
                sha256=hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest(),
                distinct_tokens=share_tokens,
                trained_tokens=steps[number] * step_tokens,
                perplexity=round(learner.perplexity(held_out), 2),
            )
        )
