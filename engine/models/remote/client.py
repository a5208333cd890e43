"""Streaming requests to a completions endpoint, and trying again after faults that may pass."""

import json
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import httpx2
import tenacity

from engine.core.card import Endpoint, Server
from engine.core.errors import Option, Remedy, UserError
from engine.core.settings import Settings

T = TypeVar("T")

ATTEMPTS, FIRST_WAIT = 6, 0.5  # The wait doubles, so a server has about 16 seconds to come back.
_LONGEST_WAIT = 60
_TIMEOUT = httpx2.Timeout(120, connect=5)  # The first is of silence, in a server's queue too.
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504)
_INVALID = (400, 422)
_MODEL_ENDED = ("stop", "eos_token")  # The second is TGI's word.
_QUOTED = 200  # The most characters of a server's complaint that are shown.
_LOCAL_OPTIONS = ("min_tokens", "no_repeat", "repetition_penalty", "knn")


class Refused(UserError):
    """The server will not take the request as it is worded."""


class _Passing(Exception):
    """This fault may pass, so the request is worth making again."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def check_servable(settings: Settings, name: str) -> None:
    """Refuse settings that no server takes, for the population with this name."""
    cause = f'"{name}" is on a server, which lacks'
    if settings.beams:
        raise UserError(
            f"{cause} {settings.decoder} decoding. Do without that, or leave the population out."
        )
    for option in _LOCAL_OPTIONS:
        if getattr(settings, option):
            remedy = Remedy("Do without {}, or leave the population out.", Option(option))
            raise UserError(f"{cause} one of these settings.", remedy)


def connections() -> httpx2.AsyncClient:
    """Make an HTTP client. It follows no redirect, so a key goes only to its server."""
    unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx2.AsyncClient(timeout=_TIMEOUT, limits=unlimited)


class Client:
    """A client makes the requests of one replicate, which is one model at one URL."""

    def __init__(self, http: httpx2.AsyncClient, server: Server, endpoint: Endpoint) -> None:
        self._http, self.endpoint, self._variable = http, endpoint, server.key_variable
        self.retries = 0
        self.answered_as = self.software = ""  # What the server last called its model, and itself.
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if self._variable and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{self._variable} must hold the key of {endpoint.url}. Set it.")

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    async def listed_models(self) -> list[str]:
        """Return the names of the server's models, or none if it does not list them."""
        try:
            response = await self._http.get(f"{self.endpoint.url}/models", headers=self._headers)
            return [str(entry["id"]) for entry in response.json()["data"]]
        except (httpx2.RequestError, ValueError, KeyError, TypeError):
            return []

    async def pieces(self, request: Mapping[str, Any]) -> AsyncGenerator[str, None]:
        """Yield the text as it comes. If the model itself ended it, an empty piece comes last."""
        body = {"model": self.endpoint.model, "stream": True, **request}
        url, headers = f"{self.endpoint.url}/completions", self._headers
        try:
            async with self._http.sse(url, method="POST", json=body, headers=headers) as events:
                await self._check(events.response)
                async for event in events:
                    if event.data == "[DONE]":
                        break
                    text, ending = self._read(event.data) if event.data else ("", None)
                    if text:
                        yield text
                    if ending in _MODEL_ENDED:
                        yield ""
                    if ending in (*_MODEL_ENDED, "length"):
                        return
                    if ending:  # Such as "abort". Its text is no whole response.
                        raise _Passing(f'it ended a response with "{self.quoted(ending)}"')
        except httpx2.SSEError as error:
            raise self._not_a_server() from error
        except httpx2.RequestError as error:
            if "WRONG_VERSION_NUMBER" in str(error):
                raise UserError(
                    f"{self.endpoint.url} does not speak https. Try http://."
                ) from error
            silent = isinstance(error, httpx2.TimeoutException)
            raise _Passing(
                "it was silent" if silent else self.quoted(error) or "it broke off"
            ) from error
        raise _Passing("it broke off")

    def _read(self, data: str) -> tuple[str, str | None]:
        try:
            chunk = json.loads(data)
            if error := chunk.get("error"):
                # TGI has begun its stream by the time that it finds a request invalid.
                status = error.get("http_status_code") if isinstance(error, dict) else None
                if status in _INVALID or chunk.get("error_type") == "validation":
                    raise Refused(f"{self.endpoint.url} refused a request: {self.quoted(error)}.")
                raise _Passing(self.quoted(error))
            self.answered_as = str(chunk.get("model") or "")
            self.software = str(chunk.get("system_fingerprint") or "")
            choice = next(iter(chunk["choices"]), {"text": ""})
            # JSON can hold half a surrogate pair, and a session cannot.
            text = (choice["text"] or "").encode(errors="replace").decode()
            return text, choice.get("finish_reason")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._not_a_server() from error

    async def _check(self, response: httpx2.Response) -> None:
        if (status := response.status_code) == 200:
            return
        said = self.quoted(await anext(response.aiter_text(), ""))
        url, model = self.endpoint.url, self.endpoint.model
        if status in _PASSING:
            wait = 0.0
            with suppress(ValueError):
                wait = float(response.headers.get("retry-after", 0))
            raise _Passing(f"{status} {said}".strip(), wait)
        if status in (401, 403):
            if self._key:
                raise UserError(f"{url} wants another key. Check {self._variable}.")
            raise UserError(
                f"{url} wants a key.", Remedy("Connect with {}.", Option("key_variable"))
            )
        error = Refused if status in _INVALID else UserError
        raise error(
            f'{url} refused a request for "{model}": {status} {said}. Check the model\'s name, '
            'and the URL, which for most servers ends in "/v1".'
        )

    def _not_a_server(self) -> UserError:
        return UserError(f"{self.endpoint.url} does not stream completions. Check the URL.")

    def quoted(self, said: object) -> str:
        """Shorten what the server said, and take the key out of it, so that it can be shown."""
        text = str(said).replace(self._key, "[key]") if self._key else str(said)
        return " ".join(text.split())[:_QUOTED].rstrip(".")

    async def persist(self, attempt: Callable[[], Awaitable[T]], attempts: int = 0) -> T:
        """Make an attempt again after each fault that may pass, waiting longer each time."""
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
