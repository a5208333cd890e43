"""A population as one zip file, to give to someone else."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from engine.core.card import CARD, Card, ModelId
from engine.core.errors import Action, Option, Remedy, UserError, writing
from engine.core.paths import check_free, replacing
from engine.core.population import (
    CORPUS_FOLDER,
    DOCUMENTS_FILE,
    MODEL,
    OWNERS_FILE,
    PASSAGES_FILE,
    RUNS_FILE,
    SEARCH_FILE,
    SIEVE_FILE,
    STATISTICS_FILE,
    TEXTS_FILE,
    Population,
)
from engine.corpus import copies
from engine.models import hub
from engine.populations import corpora, registry

MAX_BYTES = 50 * 10**9
_MAX_JSON_BYTES = 10**8
_MODEL_FILES = "|".join(map(re.escape, (hub.CONFIG, hub.INDEX, *hub.TOKENIZER_FILES)))
_SHARED = re.compile(
    rf"{CARD}|{re.escape(OWNERS_FILE)}|replicate-\d/(?:{hub.ADAPTER_CONFIG}|{hub.ADAPTER_WEIGHTS})"
    rf"|{MODEL}/(?:{_MODEL_FILES}|{hub.SHARD.pattern})"
)
_CORPUS_FILES = [
    f"{CORPUS_FOLDER}/{name}"
    for name in (SEARCH_FILE, RUNS_FILE, TEXTS_FILE, PASSAGES_FILE, DOCUMENTS_FILE)
]
_OF_THE_CORPUS = re.compile("|".join(map(re.escape, [STATISTICS_FILE, SIEVE_FILE, *_CORPUS_FILES])))
_REWRITTEN = (CARD, hub.ADAPTER_CONFIG, hub.CONFIG, "tokenizer_config.json")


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
    folder = population.weights_folder() if population.has_voice else population.folder
    assert folder
    held = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*"))}
    with writing(path, "Choose a folder that exists and has room."):
        check_free(path, overwrite)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", strict_timestamps=False) as zip_:
            for name, file in held.items():
                if _SHARED.fullmatch(name) and file.name in _REWRITTEN:
                    zip_.writestr(name, json.dumps(_pathless(hub.read_json(file)), indent=2))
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
            with registry.claimed([name]):
                folder = registry.new_folder(name)
                registry.ensure_room(folder, sum(member.file_size for member in members))
                with registry.drafting(folder) as draft:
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
            f"{path} is damaged, or was not made by an export.",
            Remedy("Make it again with {}.", Action("populations export")),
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


def _base(card: Card, given: str | None) -> ModelId:
    if given:
        if (model := hub.identify(given)).revision != card.base.revision:
            raise UserError(f"{given} is not the {card.base.short_name} that it was tuned on.")
        return model
    if card.base.name.startswith("/"):
        raise UserError(
            f'Its base model is a folder, "{card.base.short_name}".',
            Remedy("Name your copy with {}.", Option("base")),
        )
    return card.base


def _is_whole(population: Population) -> bool:
    assert population.folder
    if not population.has_voice:
        needed = (SEARCH_FILE, PASSAGES_FILE, DOCUMENTS_FILE)
        has_texts = all((population.folder / CORPUS_FOLDER / name).is_file() for name in needed)
        return has_texts and bool(population.card.corpus) and not population.card.replicates
    hashes = [facts.sha256 for facts in population.card.replicates]
    if population.card.origin == "checkpoint":
        model = population.folder / MODEL
        return not hub.missing_files(model) and hashes == [hub.hash_weights(model)]
    found = [hub.hash_adapter(folder) for folder in population.adapters if folder]
    return bool(found) and found == hashes


LEAST_SHARED = 3  # A word or phrase in fewer sentences could be someone's name, or a quotation.


def export(population: Population, path: Path, with_corpus: bool, overwrite: bool) -> None:
    """Write a population's archive. Its corpus goes with it only if that is asked for."""
    if population.has_voice:
        check_weights(population)
    elif not with_corpus:
        raise UserError(
            f'"{population.name}" is only its texts, and an export leaves texts out unless asked.',
            Remedy("To share them, add {}.", Option("with_corpus")),
        )
    extra = {}
    with (
        writing(tempfile.gettempdir(), "Free some space."),
        tempfile.TemporaryDirectory() as scratch,
    ):
        if found := corpora.frequencies_of(population):
            extra[STATISTICS_FILE] = Path(scratch, STATISTICS_FILE)
            found.commoner_than(0 if with_corpus else LEAST_SHARED).save(extra[STATISTICS_FILE])
        if content := _sieve(population, with_corpus):
            extra[SIEVE_FILE] = Path(scratch, SIEVE_FILE)
            extra[SIEVE_FILE].write_bytes(content)
        if with_corpus:
            folder = population.corpus_folder
            if not (folder and corpora.is_at_hand(population)):
                raise UserError(
                    f'"{population.name}" has no corpus here.',
                    Remedy("Leave out {}.", Option("with_corpus")),
                )
            kept = {name: folder / Path(name).name for name in _CORPUS_FILES}
            extra |= {name: file for name, file in kept.items() if file.exists()}
        pack(population, path, extra, overwrite)


def _sieve(population: Population, with_corpus: bool) -> bytes | None:
    """The check for copies that its recipient will need. An imported one is passed on."""
    exact = corpora.copies_of(population)  # A damaged file is refused, whichever check is sent.
    if imported := corpora.sieve_of(population):
        return imported.content
    if isinstance(exact, copies.Copies) and population.card.corpus and not with_corpus:
        return copies.sieve_of(exact.trained_sentences(), population.card.corpus.sha256)
    return None
