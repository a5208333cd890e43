"""Exporting a population's replicates for a server, and making a population of served models."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import httpx2

from engine.core.card import FORMAT, Card, Endpoint, ModelId, ReplicateFacts, Server
from engine.core.errors import Option, Remedy, UserError
from engine.core.population import STATISTICS_FILE, Population
from engine.core.progress import Notify, Progress
from engine.core.text import counted, pathless
from engine.models import hub
from engine.models.remote.backend import dialects_of
from engine.populations import archive, registry

_MOST_REPLICATES = 8


def export(population: Population, folder: Path, merged: bool, notify: Notify) -> list[Path]:
    """Write each replicate into a new folder, as a whole model or as a peft adapter."""
    archive.check_weights(population)
    if (folder := folder.absolute()).exists():
        raise UserError(f"{folder} exists already. Name a new folder.")
    if not (merged or all(population.adapters)):
        raise UserError(
            f'"{population.name}" is a whole model, with no adapter.',
            Remedy("Use {}.", Option("as", "merged")),
        )
    names = [f"{population.name}-{number}" for number in range(len(population.adapters))]
    with registry.drafting(folder) as draft:
        for name, adapter in zip(names, population.adapters, strict=True):
            notify(Progress(f"Writing {name}"))
            if adapter and not merged:
                shutil.copytree(adapter, draft / name)
            else:
                merge(hub.fetch(population.model, notify), adapter, draft / name)
    return [folder / name for name in names]


def merge(base: Path, adapter: Path | None, folder: Path) -> None:
    """Add an adapter to its base's weights, and save the result as a whole model in fp32."""
    from engine.models.adapters import load_adapter
    from engine.models.network import end_tokens, linear_layers, load_language_model

    model, pairs = load_language_model(base, "eager"), load_adapter(adapter) if adapter else {}
    for name, weight, _ in linear_layers(model):
        if name in pairs:
            down, up = pairs[name]
            weight += up.float() @ down.float()
    registry.ensure_room(folder, model.get_memory_footprint())
    model.save_pretrained(folder)
    for path in (base / name for name in hub.TOKENIZER_FILES):
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
    # In place of the base's own, from which servers take truncation that no one asked for.
    defaults = {"do_sample": True, "top_k": 0, "eos_token_id": end_tokens(base)}
    (folder / hub.GENERATION_CONFIG).write_text(json.dumps(defaults), encoding="utf-8")


def connect(
    name: str,
    urls: Sequence[str],
    models: Sequence[str],
    of: str | None,
    key_variable: str | None,
    concurrency: int,
    notify: Notify,
) -> tuple[Population, list[str]]:
    """Make a population of served models. Return it, and the decoders that they all have."""
    name, original = registry.check_name(name), registry.find(of) if of else None
    if key_variable is not None and key_variable not in os.environ:
        # It is not quoted, since it may be the key itself.
        raise UserError(
            "No environment variable has that name.",
            Remedy("Set the one that {} names first.", Option("key_variable")),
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
        hashes = [hashlib.sha256(place.model.encode()).hexdigest() for place in server.endpoints]
        card = Card(
            name=name,
            label=name,
            about="On a server.",
            origin="checkpoint",
            base=ModelId(pathless(server.endpoints[0].model), hashes[0]),
            replicates=[ReplicateFacts(sha256=digest) for digest in hashes],
            server=server,
        )
    with registry.claimed([name]), registry.drafting(folder := registry.new_folder(name)) as draft:
        first, *rest = dialects_of(server, notify)
        card.save(draft)
        if original and (terms := original.weights_folder() / STATISTICS_FILE).exists():
            shutil.copyfile(terms, draft / STATISTICS_FILE)
    decoders = [kind for kind in first.decoders if all(kind in other.decoders for other in rest)]
    return Population(card, folder), decoders


def _endpoints(
    urls: Sequence[str], models: Sequence[str], original: Population | None
) -> tuple[Endpoint, ...]:
    models = [model.strip() for model in models]
    if original and original.weights_folder() and len(models) != len(original.adapters):
        replicates = counted(len(original.adapters), "replicate")
        raise UserError(
            f'"{original.name}" has {replicates}.', Remedy("Give one {} for each.", Option("model"))
        )
    if len(urls) not in (1, len(models)) or not all(models) or len(models) > _MOST_REPLICATES:
        raise UserError(
            f"A population has 1 to {_MOST_REPLICATES} replicates, each with a model and a URL.",
            Remedy(
                "Give a {} for each, and either one {} or one for each.",
                Option("model"),
                Option("url"),
            ),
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
    """Return a typed URL as the root of a server's API, provided that it is safe to store."""
    try:
        url = httpx2.URL(given.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.userinfo or url.query or url.fragment:
        raise UserError(
            "A URL is stored, so it may hold no password and no query.",
            Remedy(
                "Put the key in an environment variable, and name that with {}.",
                Option("key_variable"),
            ),
        )
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise UserError("A URL must be a whole address, such as http://localhost:8000/v1.")
    root = re.sub(r"(/chat)?/completions$", "", str(url).rstrip("/"))
    return f"{root}/v1" if url.path == "/" else root
