"""Finding out by trial which model answers on a server, and how it takes each decoder.

Servers ignore fields that they do not know, even the model's name, and apply defaults that no one
asked for. So a setting counts only if it is seen to act.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.core.text import listed
from engine.models.remote.client import Client, Refused, check_servable

# A wording gives the fields that ask for a top-k, or with None for no truncation at all.
Wording = Callable[[int | None], dict[str, Any]]

_PROBE = {"prompt": "I think that", "max_tokens": 6}
_HOT, _SEEDS, _ATTEMPTS = 2.0, 3, 3
# Two replicates are one model if their likeliest texts after most of these are the same. A busy
# server's rounding can change one, and two real replicates can share a stock phrase.
_TELLING_PROMPTS = ("I think that", "The best thing about", "When the people", "It is said of a")
_TELLING_TOKENS, _MOST_ALIKE = 24, 2
_OLLAMA = "fp_ollama"


def _in_fields(top_k: int | None) -> dict[str, Any]:
    """Word it as vLLM and SGLang take it."""
    return {"top_k": top_k or -1, "min_p": 0, "repetition_penalty": 1}


def _in_order(top_k: int | None) -> dict[str, Any]:
    """Word it as llama.cpp takes it too, which would otherwise apply the temperature last."""
    return _in_fields(top_k) | {"repeat_penalty": 1, "samplers": ["temperature", "top_k", "top_p"]}


def _in_config(top_k: int | None) -> dict[str, Any]:
    """Word it as `transformers serve` takes it."""
    config = {"do_sample": True, "top_k": top_k or 0, "repetition_penalty": 1.0, "num_beams": 1}
    return {"generation_config": json.dumps(config)}


def _unworded(top_k: int | None) -> dict[str, Any]:
    return {}


class Dialect(NamedTuple):
    """A dialect is the way in which one server takes decoders, and which of them it has."""

    wording: Wording
    has_top_p: bool = True
    samples: bool = True
    takes_top_p_of_one: bool = True  # If so, that is how its default top-p is switched off.

    @property
    def decoders(self) -> list[str]:
        has = {"nucleus": self.has_top_p, "top-k": self.wording != _unworded, "temperature": True}
        return [name for name in has if has[name] and self.samples] + ["greedy"]

    def request(self, settings: Settings, name: str) -> dict[str, Any]:
        """Return the fields that ask for these settings, or refuse them for this population."""
        check_servable(settings, name)
        needs = {settings.decoder: True, "top-k": bool(settings.top_k)}
        needs |= {"nucleus": (settings.top_p or 1) < 1}
        if lacking := [
            decoder for decoder in needs if needs[decoder] and decoder not in self.decoders
        ]:
            raise UserError(
                f'The server of "{name}" lacks {lacking[0]} decoding. It has '
                f"{listed(self.decoders)}. Choose one of those, or leave that population out."
            )
        temperature = (settings.temperature or 1.0) if settings.samples else 0
        return self.fields(temperature, settings.top_p, settings.top_k)

    def fields(self, temperature: float, top_p: float | None, top_k: int | None) -> dict[str, Any]:
        fields = {"temperature": temperature, "top_p": top_p or 1.0, **self.wording(top_k)}
        if fields["top_p"] == 1 and not self.takes_top_p_of_one:
            del fields["top_p"]
        return fields


async def discover(clients: Sequence[Client]) -> list[Dialect]:
    """Return the dialect of each replicate of a population, provided that all are distinct."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(_dialect(client)) for client in clients]
    dialects = [task.result() for task in tasks]
    for client in clients:
        await _check_name(client)
    if len(clients) > 1:
        await _check_distinct(clients, dialects)
    return dialects


def caution(client: Client, dialect: Dialect) -> str | None:
    """Say what a server may do to the responses that no request can switch off."""
    if client.software == _OLLAMA:
        return (
            f"{client.endpoint.url} is Ollama, which wraps each stem in the model's template and "
            "applies its own top-k and penalty. Its answers can be compared with others only if "
            'the Modelfile has "TEMPLATE {{ .Prompt }}", "PARAMETER top_k 0" and '
            '"PARAMETER repeat_penalty 1".'
        )
    if dialect.samples and dialect.wording == _unworded:
        return (
            f"{client.endpoint.url} takes no top-k, so one of its own cannot be switched off. "
            "See that it is set to apply none."
        )
    return None


async def _dialect(client: Client) -> Dialect:
    """Try each wording, and return the first whose top-k is seen to act."""
    for wording in (_in_order, _in_fields, _in_config):
        with suppress(Refused):
            dialect = Dialect(wording)
            if not await _varies(client, dialect, top_k=1) and await _varies(client, dialect):
                return await _with_top_p(client, dialect)
    dialect = Dialect(_unworded)
    try:
        samples = await _varies(client, dialect)
    except Refused:  # TGI takes a top-p only if it is below 1.
        dialect = Dialect(_unworded, takes_top_p_of_one=False)
        samples = await _varies(client, dialect)
    return await _with_top_p(client, dialect) if samples else dialect._replace(samples=False)


async def _with_top_p(client: Client, dialect: Dialect) -> Dialect:
    with suppress(Refused):
        return dialect._replace(has_top_p=not await _varies(client, dialect, top_p=1e-4))
    return dialect._replace(has_top_p=False)


async def _varies(
    client: Client, dialect: Dialect, top_p: float | None = None, top_k: int | None = None
) -> bool:
    """Whether some hot draws all differ, as they do unless truncated to the likeliest token."""
    request = _PROBE | dialect.fields(_HOT, top_p, top_k)
    draws = (_text(client, request | {"seed": seed}) for seed in range(1, 1 + _SEEDS))
    found = await asyncio.gather(*draws, return_exceptions=True)
    if faults := [result for result in found if isinstance(result, BaseException)]:
        raise faults[0]
    return len(set(found)) == _SEEDS


async def _text(client: Client, request: dict[str, Any]) -> str:
    async def attempt() -> str:
        return "".join([piece async for piece in client.pieces(request)])

    return await client.persist(attempt, _ATTEMPTS)


async def _check_name(client: Client) -> None:
    """Refuse a server that lacks the model asked for, and answered with one that it has."""
    wanted, given = client.endpoint.model, client.answered_as
    if given in ("", wanted):
        return
    models = await client.listed_models()
    if given in models and wanted not in models:
        raise UserError(
            f'{client.endpoint.url} has no model "{wanted}", and answered with '
            f'"{client.quoted(given)}". Give each replicate the URL of the server that holds it, '
            "and the name that it has there."
        )


async def _check_distinct(clients: Sequence[Client], dialects: Sequence[Dialect]) -> None:
    """Refuse two replicates that are one model, since their agreement would pass for evidence."""
    texts = {}
    for client, dialect in zip(clients, dialects, strict=True):
        greedy = dialect.fields(0, None, None) | {"max_tokens": _TELLING_TOKENS, "seed": 1}
        texts[client] = [await _text(client, greedy | {"prompt": p}) for p in _TELLING_PROMPTS]
    for one, other in combinations(clients, 2):
        if sum(a == b for a, b in zip(texts[one], texts[other], strict=True)) > _MOST_ALIKE:
            raise UserError(
                f'"{one.endpoint.model}" and "{other.endpoint.model}" give the same texts, so '
                "they are one model and not two replicates. A server that holds a single model "
                "ignores the name: run one server for each replicate, and give each its URL."
            )
