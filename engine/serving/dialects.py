"""How to ask a server for a decoder, found by trying it.

A server may ignore a field without a word, or apply defaults of its own: `transformers serve` is
greedy at any temperature unless told otherwise, and truncates to 50 tokens. So a decoder counts as
present only where its setting is seen to act.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.serving.client import Client, Refused
from engine.text import listed

Wording = Callable[[int | None], dict[str, Any]]  # Of a top-k, or of no truncation at all.

_PROBE = {"prompt": "I think that", "max_tokens": 6}
_HOT, _SEEDS, _ATTEMPTS = 2.0, 3, 3
_LOCAL_OPTIONS = ("min_tokens", "no_repeat", "repetition_penalty", "knn")


def _in_fields(top_k: int | None) -> dict[str, Any]:
    """As vLLM, SGLang and llama.cpp take it."""
    return {"top_k": top_k or -1, "min_p": 0, "repetition_penalty": 1}


def _in_config(top_k: int | None) -> dict[str, Any]:
    """As `transformers serve` does."""
    config = {"do_sample": True, "top_k": top_k or 0, "repetition_penalty": 1.0, "num_beams": 1}
    return {"generation_config": json.dumps(config)}


def _unworded(top_k: int | None) -> dict[str, Any]:
    return {}


def check_servable(settings: Settings, name: str) -> None:
    """Refuse what no server does."""
    used = [f"{settings.decoder} decoding"] * bool(settings.beams)
    used += [f"--{own.replace('_', '-')}" for own in _LOCAL_OPTIONS if getattr(settings, own)]
    if used:
        raise UserError(
            f'"{name}" is on a server, which lacks {used[0]}. Do without that, or leave the '
            "population out."
        )


class Dialect(NamedTuple):
    wording: Wording
    has_top_p: bool = True
    samples: bool = True

    @property
    def decoders(self) -> list[str]:
        has = {"nucleus": self.has_top_p, "top-k": self.wording != _unworded, "temperature": True}
        return [name for name in has if has[name] and self.samples] + ["greedy"]

    def request(self, settings: Settings, name: str) -> dict[str, Any]:
        """The fields that ask for these settings, of the population with this name."""
        check_servable(settings, name)
        needs = {settings.decoder: True, "top-k": bool(settings.top_k)}
        needs |= {"nucleus": (settings.top_p or 1) < 1}
        if lacking := [own for own in needs if needs[own] and own not in self.decoders]:
            raise UserError(
                f'The server of "{name}" lacks {lacking[0]} decoding. It has '
                f"{listed(self.decoders)}. Choose one of those, or leave that population out."
            )
        temperature = (settings.temperature or 1.0) if settings.samples else 0
        return self.fields(temperature, settings.top_p, settings.top_k)

    def fields(self, temperature: float, top_p: float | None, top_k: int | None) -> dict[str, Any]:
        return {"temperature": temperature, "top_p": top_p or 1.0, **self.wording(top_k)}


async def discover(client: Client) -> Dialect:
    async def said(fields: dict[str, Any], seed: int) -> str:
        async def attempt() -> str:
            return "".join([own async for own in client.pieces(_PROBE | fields | {"seed": seed})])

        return await client.persist(attempt, _ATTEMPTS)

    async def varies(wording: Wording, top_p: float | None, top_k: int | None) -> bool:
        """So hot, no two draws are alike unless they are truncated to the likeliest token."""
        fields = Dialect(wording).fields(_HOT, top_p, top_k)
        found = await asyncio.gather(
            *(said(fields, seed) for seed in range(1, 1 + _SEEDS)), return_exceptions=True
        )
        if faults := [own for own in found if isinstance(own, BaseException)]:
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
