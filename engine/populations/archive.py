"""A population as one zip file, to give to someone else."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from engine.errors import UserError, writing
from engine.model import folder as files
from engine.model import hub
from engine.paths import check_free, replacing
from engine.populations import registry, store
from engine.populations.card import CARD, Card
from engine.populations.registry import MODEL, Population

MAX_BYTES = 50 * 10**9
_MAX_JSON_BYTES = 10**8
_MODEL_FILES = "|".join(map(re.escape, (files.CONFIG, files.INDEX, *files.TOKENIZER_FILES)))
_SHARED = re.compile(
    rf"{CARD}|replicate-\d/(?:{files.ADAPTER_CONFIG}|{files.ADAPTER_WEIGHTS})"
    rf"|{MODEL}/(?:{_MODEL_FILES}|{files.SHARD.pattern})"
)
_OF_THE_CORPUS = re.compile(
    r"terms\.npz|runs\.sieve|corpus/(?:sentences\.sqlite|runs\.u64|shares\.json)"
)
_REWRITTEN = (CARD, files.ADAPTER_CONFIG, files.CONFIG, "tokenizer_config.json")


def check_weights(population: Population) -> None:
    """Refuse weights that are not those on its card, before they are given to anyone."""
    folder = population.weights_folder()
    if not _is_whole(population):
        raise UserError(
            f'The weights of "{population.name}" in {folder} are damaged or have been altered: '
            "they do not have the hashes on its card. Restore them, or make the population again."
        )


def pack(
    population: Population, path: Path, extra: Mapping[str, Path], overwrite: bool = False
) -> None:
    """Its weights and card, with no local path, and the `extra` files under their names."""
    folder = population.weights_folder()
    held = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*"))}
    with writing(path, "Choose a folder that exists and has room."):
        check_free(path, overwrite)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", strict_timestamps=False) as zip_:
            for name, file in held.items():
                if _SHARED.fullmatch(name) and file.name in _REWRITTEN:
                    zip_.writestr(name, json.dumps(_pathless(files.read_json(file)), indent=2))
                elif _SHARED.fullmatch(name):
                    zip_.write(file, name)
            for name, file in extra.items():
                zip_.write(file, name, zipfile.ZIP_DEFLATED)


def _pathless(values: dict[str, Any]) -> dict[str, Any]:
    """A folder is known by its last part alone, which "/" marks as one."""

    def plain(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _pathless(value)
        is_place = isinstance(value, str) and re.search("name|path|file", key)
        local = is_place and PureWindowsPath(value).root
        return f"/{PureWindowsPath(value).name}" if local else value

    return {key: plain(key, value) for key, value in values.items()}


def unpack(path: Path, name: str | None, base: str | None) -> Population:
    try:
        with zipfile.ZipFile(path) as zip_:
            members = list(_checked(zip_, path))
            card = Card.parse(zip_.read(CARD), path)
            if card.server:  # It would have our questions, and any variable, sent where it chose.
                raise zipfile.BadZipFile
            name = registry.check_name(name or card.name)
            update = {"name": name, "family": None, "base": _base(card, base)}
            card = card.model_copy(update=update | ({} if name == card.name else {"label": name}))
            with store.claimed([name]):
                folder = registry.new_folder(name)
                store.ensure_room(folder, sum(member.file_size for member in members))
                with store.drafting(folder) as draft:
                    for member in members:
                        (draft / member.filename).parent.mkdir(exist_ok=True)
                        with zip_.open(member) as file, (draft / member.filename).open("wb") as out:
                            shutil.copyfileobj(file, out)
                    if not _is_whole(Population(card, draft)):
                        raise zipfile.BadZipFile
                    card.save(draft)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (zipfile.BadZipFile, KeyError, EOFError, RuntimeError, zlib.error) as error:
        raise UserError(
            f'{path} is damaged, or was not made by "populations export". Export it again.'
        ) from error
    return Population(card, folder)


def _checked(zip_: zipfile.ZipFile, path: Path) -> Iterator[zipfile.ZipInfo]:
    members = [m for m in zip_.infolist() if not re.fullmatch(r"[\w-]+/", m.filename)]
    for member in members:
        name = member.filename
        if not (_SHARED.fullmatch(name) or _OF_THE_CORPUS.fullmatch(name)):
            raise UserError(
                f'{path} holds "{name[:80]}", which is outside what a population is made of. '
                "Nothing was imported. Ask for a new export."
            )
        if name.endswith(".json") and member.file_size > _MAX_JSON_BYTES:
            raise zipfile.BadZipFile
        yield member
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise UserError(f"{path} unpacks to over {MAX_BYTES // 10**9} GB. Use a smaller model.")


def _base(card: Card, given: str | None) -> hub.ModelId:
    if given:
        if (model := hub.identify(given)).revision != card.base.revision:
            raise UserError(f"{given} is not the {card.base.short_name} that it was tuned on.")
        return model
    if card.base.name.startswith("/"):
        raise UserError(
            f'Its base model is a folder, "{card.base.short_name}". Name your copy with --base.'
        )
    return card.base


def _is_whole(population: Population) -> bool:
    assert population.folder
    hashes = [facts.sha256 for facts in population.card.replicates]
    if population.card.origin == "checkpoint":
        model = population.folder / MODEL
        return not files.missing_files(model) and hashes == [files.hash_weights(model)]
    found = [files.hash_adapter(folder) for folder in population.adapters if folder]
    return bool(found) and found == hashes
