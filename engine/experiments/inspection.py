"""A response token by token, and the populations' distributions after a stem."""

from collections.abc import Sequence

import torch

from engine.core.draws import Completion
from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import OWN_DEFAULT
from engine.core.traces import Candidate, Distribution, NextTokens, Token, Trace, cut
from engine.core.turn import Turn
from engine.models.decoding.backend import LocalBackend
from engine.models.tokens import decode_on
from engine.populations.corpora import to_ask_again
from engine.sessions.reader import SessionReader
from engine.workflows.turns import TurnRunner

_OPTIONS, _NAMED = 10, 200


@torch.inference_mode()
def trace(runner: TurnRunner, session: SessionReader, turn: Turn, item: Completion) -> Trace:
    """Have the model read a response again under its turn's settings, and note each choice."""
    if any(column.served for column in turn.columns if column.name == item.cell.population):
        raise UserError(
            "A server wrote that response, and gave no tokens. Choose another column's."
        )
    if not (ids := session.token_ids(item.cell, item.index)):
        raise UserError("That response has no tokens to inspect. Choose another.")
    [population] = (to_ask_again(c) for c in turn.columns if c.name == item.cell.population)
    backend, settings = runner.backend(population), turn.settings
    model, lanes = backend.model, backend.stack([population])
    lane, lead = lanes.get(item.cell[:2], len(lanes)), model.tokenizer.encode(item.whole_prompt).ids
    hidden = model.read(lane, [*lead, *ids[:-1]])[len(lead) - 1 :]
    logits = model.logits(hidden)  # [place in the response, token]
    unshaped = seen = logits.float().log_softmax(-1)
    if reshaper := backend.reshaper([population], settings):
        seen = reshaper(
            logits, hidden, [lane] * len(ids), [lead + ids[:at] for at in range(len(ids))]
        )
    seen = seen.clone()
    seen[: settings.min_tokens, list(model.end_tokens)] = -torch.inf
    store = reshaper.stores.get(lane) if reshaper else None
    k = settings.top_k or int(OWN_DEFAULT["top-k"]["top_k"])
    p = settings.top_p or OWN_DEFAULT["nucleus"]["top_p"]
    beams, tokens = _beams(backend, population, turn, item), []
    for at, token in enumerate(ids):
        logs, order = (part.cpu() for part in seen[at].sort(descending=True, stable=True))
        falling, rank = logs.numpy(), int((order == token).nonzero())
        chances = cut(falling, settings.temperature, settings.top_k, settings.top_p).weights
        options = [
            Candidate(
                place,
                decode_on(model.tokenizer, [int(order[place])]) or "[end]",
                float(unshaped[at, order[place]].exp()),
                float(chances[place : place + 1].sum()) if settings.samples else None,
            )
            for place in sorted({*range(_OPTIONS), rank})
        ]
        _, after_k, k_mass = cut(falling, settings.temperature, k, None)
        after_p = len(cut(falling, settings.temperature, settings.top_k, p).weights)
        chosen = next(option for option in options if option.rank == rank)
        backing = store.backing(hidden[at], token) if store else None
        alive = sorted(beams[at], reverse=True) if at < len(beams) else []
        tokens.append(Token(chosen, options, after_k, k_mass, after_p, backing, alive))
    return Trace(population.card.label, item.lead, settings, k, p, bool(store), tokens)


def _beams(
    backend: LocalBackend, population: Population, turn: Turn, item: Completion
) -> list[list[tuple[float, str]]]:
    """Run a response's beam search again, and return the live hypotheses after each step."""
    if (turn.settings.beams or 1) < 2:
        return []
    is_alone = item.prompt or item.sources
    indices = [item.index] if is_alone else turn.draws[item.cell]
    prompts = {(item.cell, item.index): item.whole_prompt} if is_alone else None
    steps = backend.generate([population], {item.cell: indices}, turn.settings, prompts)
    return [
        [(draft.logprob or 0, draft.text) for draft in step.drafts] for step in steps if step.tokens
    ]


@torch.inference_mode()
def next_tokens(runner: TurnRunner, stem: str, populations: Sequence[Population]) -> NextTokens:
    """Return each replicate's distribution of the token that follows a stem."""
    found, populations = {}, [population.here() for population in populations]
    for population in populations:
        population.check_voice()
        backend = runner.backend(population)
        model, replicates = backend.model, []
        lanes = backend.stack([other for other in populations if other.model == population.model])
        for number in range(len(population.adapters)):
            hidden = model.read(
                lanes.get((population.name, number), len(lanes)), backend.encode(stem, 1)
            )
            logs, order = model.logits(hidden[-1:])[0].float().log_softmax(-1).sort(descending=True)
            texts = [
                decode_on(model.tokenizer, [token]) or "[end]" for token in order[:_NAMED].tolist()
            ]
            replicates.append(Distribution(logs.cpu().numpy(), texts))
        found[population.name] = (population.card.label, replicates)
    return NextTokens(stem, found)
