"""Practice: a replicate answers grounded prompts itself, and learns from its best answers.

This is DAgger, in that the examples come from the model as it now is. It is also the simplest
reinforcement learning: the reward is that the view reader finds an answer on its sources' side.
"""

import random
from collections.abc import Callable, Iterator, Sequence

import torch

import prompts
from engine.core.draws import after_passages
from engine.core.settings import GROUNDED_TEMPERATURE
from engine.core.views import Subject, ViewScore
from engine.models.stopping import sentence_end
from engine.models.tokens import decode_on, encode_on
from engine.questions.openings import stems_about
from engine.workflows.tuning.learner import Learner
from engine.workflows.tuning.plan import Recipe
from engine.workflows.tuning.rewriting import Rewriting
from engine.workflows.tuning.trainer import optimiser

Read = Callable[[str, Sequence[str]], list[ViewScore]]  # It reads texts against a statement.

_ANSWERS, _TOKENS = 6, 28  # So many are drawn for each prompt, and none longer.
_RATE = 0.2  # A part of the recipe's learning rate.
_STATEMENT_WORDS = 40


def practise(
    learner: Learner, examples: Sequence[Rewriting], recipe: Recipe, read: Read
) -> Iterator[bool]:
    """Answer `recipe.practice` prompts, and yield for each whether it gave something to learn."""
    rng, tokenizer = random.Random(recipe.seed), learner.network.tokenizer
    optimizer = optimiser(learner.parameters)
    optimizer.param_groups[0]["lr"] = _RATE * recipe.learning_rate
    for number in range(recipe.practice if examples else 0):
        example = examples[number % len(examples)]
        stem = _stem_for(example.sentences[0], rng)
        prompt = tokenizer.encode(after_passages(example.passages, stem)).ids
        if answer := _best_answer(learner, prompt, stem, example.passages[-1], read, number):
            window = torch.tensor([prompt + encode_on(tokenizer, answer)])
            counted = torch.arange(1, window.shape[1])[None] >= len(prompt)
            optimizer.zero_grad()
            learner.loss(window, counted=counted)
            torch.nn.utils.clip_grad_norm_(learner.parameters, 1.0)
            optimizer.step()
        yield bool(answer)


def _stem_for(sentence: str, rng: random.Random) -> str:
    """Return a stem that the sentence would be asked in, if a user typed it as a statement."""
    stems = stems_about(Subject(sentence, sentence))
    return rng.choice(stems or list(filter(None, prompts.load("grounding")["leads"])))


def _best_answer(
    learner: Learner, prompt: list[int], stem: str, source: str, read: Read, seed: int
) -> str | None:
    """Draw some answers, and return the whole one that most clearly agrees with its source."""
    drawn = learner.continuations(prompt, _ANSWERS, _TOKENS, GROUNDED_TEMPERATURE, seed)
    texts = (decode_on(learner.network.tokenizer, tokens) for tokens in drawn)
    answers = [text[:end] for text in texts if (end := sentence_end(stem, text))]
    statement = " ".join(source.split()[:_STATEMENT_WORDS])
    scores = read(statement, [stem + answer for answer in answers])
    agreeing = [
        (s.agreement, a) for s, a in zip(scores, answers, strict=True) if s.likeliest == "for"
    ]
    return max(agreeing)[1] if agreeing else None
