"""Making a population of models on a server."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence

import httpx2

from engine.errors import UserError
from engine.evidence import frequencies
from engine.model.hub import ModelId
from engine.populations import registry, store
from engine.populations.card import FORMAT, Card, Endpoint, ReplicateFacts, Server
from engine.populations.registry import Population
from engine.progress import Progress, Report
from engine.serving.backend import dialects_of
from engine.text import counted, pathless

_MOST_REPLICATES = 8


def connect(
    name: str,
    urls: Sequence[str],
    models: Sequence[str],
    of: str | None,
    key_variable: str | None,
    concurrency: int,
    report: Report,
) -> tuple[Population, list[str]]:
    """The population, and the decoders that all its replicates were seen to have."""
    name, original = registry.check_name(name), registry.find(of) if of else None
    if key_variable is not None and key_variable not in os.environ:
        # It is not quoted, since it may be the key itself.
        raise UserError(
            "No environment variable has the name given to --key-variable. Set it first."
        )
    server = Server(
        endpoints=_endpoints(urls, models, original),
        key_variable=key_variable,
        concurrency=concurrency,
        of=original.name if original else None,
    )
    if original:
        changes = {"label": f"{original.card.label} (served)", "family": None, "format": FORMAT}
        changes["about"] = f'On a server, as "{original.name}".'
        card = original.card.model_copy(update=changes | {"name": name, "server": server})
    else:
        hashes = [hashlib.sha256(own.model.encode()).hexdigest() for own in server.endpoints]
        card = Card(
            name=name,
            label=name,
            about="On a server.",
            origin="checkpoint",
            base=ModelId(pathless(server.endpoints[0].model), hashes[0]),
            replicates=[ReplicateFacts(sha256=own) for own in hashes],
            server=server,
        )
    with store.claimed([name]), store.drafting(folder := registry.new_folder(name)) as draft:
        report(Progress("Trying the server"))
        first, *rest = dialects_of([(server, endpoint) for endpoint in server.endpoints])
        card.save(draft)
        if original and (terms := original.weights_folder() / frequencies.FILE).exists():
            shutil.copyfile(terms, draft / frequencies.FILE)
    decoders = [own for own in first.decoders if all(own in other.decoders for other in rest)]
    return Population(card, folder), decoders


def _endpoints(
    urls: Sequence[str], models: Sequence[str], original: Population | None
) -> tuple[Endpoint, ...]:
    models = [model.strip() for model in models]
    if original and original.weights_folder() and len(models) != len(original.adapters):
        replicates = counted(len(original.adapters), "replicate")
        raise UserError(f'"{original.name}" has {replicates}. Give one --model for each.')
    if len(urls) not in (1, len(models)) or not all(models) or len(models) > _MOST_REPLICATES:
        raise UserError(
            f"Give a --model for each replicate, at most {_MOST_REPLICATES}, and either one --url "
            "or one for each."
        )
    pairs = zip([*urls] * (len(models) // len(urls)), models, strict=True)
    endpoints = tuple(Endpoint(url=_checked(url), model=model) for url, model in pairs)
    if len(set(models)) < len(models):
        raise UserError(
            "A model is named twice, and would pass for two replicates that agree. Give each "
            "replicate its own name on its server."
        )
    return endpoints


def _checked(given: str) -> str:
    try:
        url = httpx2.URL(given.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.userinfo or url.query or url.fragment:
        raise UserError(
            "A URL is stored, so it may hold no password and no query. Put the key in an "
            "environment variable, and name that with --key-variable."
        )
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise UserError("--url must be a whole address, such as http://localhost:8000/v1.")
    return re.sub(r"(/chat)?/completions$", "", str(url).rstrip("/")) + "/v1" * (url.path == "/")
