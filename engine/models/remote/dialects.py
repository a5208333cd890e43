"""Finding out by trial which decoders a server has, and how a request must word them.

Servers ignore fields that they do not know, and apply defaults that no one asked for. So a decoder
counts only if its setting is seen to act.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.core.text import listed
from engine.models.remote.client import Client, Refused, check_servable

# A wording gives the fields that ask for a top-k, or with None for no truncation at all.
Wording = Callable[[int | None], dict[str, Any]]

_PROBE = {"prompt": "I think that", "max_tokens": 6}
_HOT, _SEEDS, _ATTEMPTS = 2.0, 3, 3


def _in_fields(top_k: int | None) -> dict[str, Any]:
    """Word it as vLLM, SGLang and llama.cpp take it."""
    return {"top_k": top_k or -1, "min_p": 0, "repetition_penalty": 1}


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
        return {"temperature": temperature, "top_p": top_p or 1.0, **self.wording(top_k)}


async def discover(client: Client) -> Dialect:
    """Try each wording on a server, and return the first whose top-k is seen to act."""

    async def said(fields: dict[str, Any], seed: int) -> str:
        async def attempt() -> str:
            return "".join(
                [piece async for piece in client.pieces(_PROBE | fields | {"seed": seed})]
            )

        return await client.persist(attempt, _ATTEMPTS)

    async def varies(wording: Wording, top_p: float | None, top_k: int | None) -> bool:
        """So hot, no two draws are alike unless they are truncated to the likeliest token."""
        fields = Dialect(wording).fields(_HOT, top_p, top_k)
        found = await asyncio.gather(
            *(said(fields, seed) for seed in range(1, 1 + _SEEDS)), return_exceptions=True
        )
        if faults := [result for result in found if isinstance(result, BaseException)]:
            raise faults[0]
        return len(set(found)) == _SEEDS

    async def with_top_p(wording: Wording) -> Dialect:
        with suppress(Refused):
            return Dialect(wording, has_top_p=not await varies(wording, 1e-4, None))
        return Dialect(wording, has_top_p=False)

    for wording in (_in_fields, _in_config):
        with suppress(Refused):
            if not await varies(wording, None, 1) and await varies(wording, None, None):
                return await with_top_p(wording)
    if await varies(_unworded, None, None):
        return await with_top_p(_unworded)
    return Dialect(_unworded, samples=False)
