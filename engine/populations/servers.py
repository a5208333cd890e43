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
from engine.core.errors import UserError
from engine.core.population import STATISTICS_FILE, Population
from engine.core.progress import Notify, Progress
from engine.core.text import counted, pathless
from engine.models import hub
from engine.models.remote.backend import dialects_of
from engine.populations import archive, registry


def export(population: Population, folder: Path, merged: bool, report: Notify) -> list[Path]:
    """Each replicate as a whole model, or as a peft adapter, in a new folder."""
    archive.check_weights(population)
    if (folder := folder.absolute()).exists():
        raise UserError(f"{folder} exists already. Name a new folder.")
    if not (merged or all(population.adapters)):
        raise UserError(f'"{population.name}" is a whole model, with no adapter. Use --as merged.')
    names = [f"{population.name}-{number}" for number in range(len(population.adapters))]
    with registry.drafting(folder) as draft:
        for name, adapter in zip(names, population.adapters, strict=True):
            report(Progress(f"Writing {name}"))
            if adapter and not merged:
                shutil.copytree(adapter, draft / name)
            else:
                merge(hub.fetch(population.model, report), adapter, draft / name)
    return [folder / name for name in names]


def merge(base: Path, adapter: Path | None, folder: Path) -> None:
    from engine.models.adapters import load_adapter
    from engine.models.network import linear_layers, load_language_model, load_vocabulary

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
    defaults = {"do_sample": True, "top_k": 0, "eos_token_id": load_vocabulary(base)[1]}
    (folder / "generation_config.json").write_text(json.dumps(defaults), encoding="utf-8")


_MOST_REPLICATES = 8


def connect(
    name: str,
    urls: Sequence[str],
    models: Sequence[str],
    of: str | None,
    key_variable: str | None,
    concurrency: int,
    report: Notify,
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
    with registry.claimed([name]), registry.drafting(folder := registry.new_folder(name)) as draft:
        report(Progress("Trying the server"))
        first, *rest = dialects_of([(server, endpoint) for endpoint in server.endpoints])
        card.save(draft)
        if original and (terms := original.weights_folder() / STATISTICS_FILE).exists():
            shutil.copyfile(terms, draft / STATISTICS_FILE)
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
