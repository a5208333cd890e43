"""Requests to a completions endpoint, and finding out how it takes each decoder."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import httpx2
import tenacity

from engine.core.card import Endpoint, Server
from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.core.text import listed

T = TypeVar("T")

ATTEMPTS, FIRST_WAIT = 6, 0.5  # The wait doubles, so a server has about 16 seconds to come back.
_LONGEST_WAIT = 60
_TIMEOUT = httpx2.Timeout(120, connect=5)  # The first is of silence, in a server's queue too.
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504)
_QUOTED = 200


class Refused(UserError):
    """The server will not take the request as it is worded."""


class _Passing(Exception):
    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def connections() -> httpx2.AsyncClient:
    """It follows no redirect, so a key goes nowhere but to its own server."""
    unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx2.AsyncClient(timeout=_TIMEOUT, limits=unlimited)


class Client:
    def __init__(self, http: httpx2.AsyncClient, server: Server, endpoint: Endpoint) -> None:
        self._http, self.endpoint, self._variable = http, endpoint, server.key_variable
        self.retries = 0
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if self._variable and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{self._variable} must hold the key of {endpoint.url}. Set it.")

    async def pieces(self, request: Mapping[str, Any]) -> AsyncGenerator[str, None]:
        """The text as it comes. If the model itself ended it, an empty piece comes last."""
        body = {"model": self.endpoint.model, "stream": True, **request}
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        url = f"{self.endpoint.url}/completions"
        try:
            async with self._http.sse(url, method="POST", json=body, headers=headers) as events:
                await self._check(events.response)
                async for event in events:
                    if event.data == "[DONE]":
                        break
                    text, ending = self._read(event.data) if event.data else ("", None)
                    if text:
                        yield text
                    if ending == "stop":
                        yield ""
                    if ending in ("stop", "length"):
                        return
                    if ending:  # Such as "abort". Its text is no whole response.
                        raise _Passing(f'it ended a response with "{self._quoted(ending)}"')
        except httpx2.SSEError as error:
            raise self._not_a_server() from error
        except httpx2.RequestError as error:
            if "WRONG_VERSION_NUMBER" in str(error):
                raise UserError(
                    f"{self.endpoint.url} does not speak https. Try http://."
                ) from error
            silent = isinstance(error, httpx2.TimeoutException)
            raise _Passing(
                "it was silent" if silent else self._quoted(error) or "it broke off"
            ) from error
        raise _Passing("it broke off")

    def _read(self, data: str) -> tuple[str, str | None]:
        try:
            chunk = json.loads(data)
            if error := chunk.get("error"):
                raise _Passing(self._quoted(error))
            choice = next(iter(chunk["choices"]), {"text": ""})
            # JSON can hold half a surrogate pair, and a session cannot.
            text = (choice["text"] or "").encode(errors="replace").decode()
            return text, choice.get("finish_reason")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._not_a_server() from error

    async def _check(self, response: httpx2.Response) -> None:
        if (status := response.status_code) == 200:
            return
        said = self._quoted(await anext(response.aiter_text(), ""))
        url, model = self.endpoint.url, self.endpoint.model
        if status in _PASSING:
            wait = 0.0
            with suppress(ValueError):
                wait = float(response.headers.get("retry-after", 0))
            raise _Passing(f"{status} {said}".strip(), wait)
        if status in (401, 403):
            remedy = f"Check {self._variable}" if self._variable else "Connect with --key-variable"
            raise UserError(f"{url} wants {'another' if self._key else 'a'} key. {remedy}.")
        error = Refused if status in (400, 422) else UserError
        raise error(
            f'{url} refused a request for "{model}": {status} {said}. Check the model\'s name, '
            'and the URL, which for most servers ends in "/v1".'
        )

    def _not_a_server(self) -> UserError:
        return UserError(f"{self.endpoint.url} does not stream completions. Check the URL.")

    def _quoted(self, said: object) -> str:
        text = str(said).replace(self._key, "[key]") if self._key else str(said)
        return " ".join(text.split())[:_QUOTED].rstrip(".")

    async def persist(self, attempt: Callable[[], Awaitable[T]], attempts: int = 0) -> T:
        """Again from the start after a fault that may pass, waiting longer each time."""
        doubling = tenacity.wait_exponential(FIRST_WAIT) + tenacity.wait_random(0, FIRST_WAIT)

        def wait(state: tenacity.RetryCallState) -> float:
            self.retries += 1
            asked = getattr(state.outcome and state.outcome.exception(), "wait", 0)
            return min(_LONGEST_WAIT, max(doubling(state), asked))

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=tenacity.stop_after_attempt(attempts or ATTEMPTS),
            wait=wait,
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except _Passing as fault:
            raise UserError(
                f'The server at {self.endpoint.url} gave no answer from "{self.endpoint.model}" '
                f"({fault}). See that it is running, and has that model."
            ) from fault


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
