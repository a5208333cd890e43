"""Finding a model's files: in a folder, in the cache or, the first time, on the Hub."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import UserError
from engine.progress import Progress, Report, ignore

DEFAULT_BASE = "openai-community/gpt2"
KEYWORD_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_PINNED = {
    DEFAULT_BASE: "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    KEYWORD_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_ALIASES = {"gpt2": DEFAULT_BASE}
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_ESSENTIAL = ("config.json", "model.safetensors")
_TOKENIZER_FILES = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt", "vocab.json",
    "merges.txt", "sentencepiece.bpe.model", "spm.model", "spiece.model",
)  # fmt: skip


@dataclass(frozen=True)
class ModelId:
    name: str  # A Hub name or a folder.
    revision: str  # A Hub commit, or the hash of a folder's weights.

    @property
    def short_name(self) -> str:
        """Without the publisher, or the place where this user keeps it."""
        return Path(self.name).name


def pinned(name: str) -> ModelId:
    return ModelId(name, _PINNED[name])


def identify(name: str, report: Report = ignore) -> ModelId:
    """Pin a model that the user named to its present revision."""
    name = _ALIASES.get(name, name)
    if name in _PINNED:
        return pinned(name)
    if (folder := Path(name).expanduser()).is_dir():
        return ModelId(str(folder.resolve()), _hash_weights(folder))
    return ModelId(name, fetch(ModelId(name, "main"), report).name)


def fetch(model: ModelId, report: Report = ignore) -> Path:
    """The folder that holds a model. A cached model causes no network call."""
    if (folder := Path(model.name)).is_absolute():
        if _hash_weights(folder) != model.revision:
            raise UserError(f"The model in {folder} has changed since tuning. Tune again.")
        return folder
    files = [_file(model, name, report) for name in _FILES]
    return files[0].parent


def fetch_whole(name: str, report: Report = ignore) -> tuple[ModelId, Path]:
    """A model whose tokenizer may be in any of transformers' formats, and its folder."""
    if (folder := Path(name).expanduser()).is_dir():
        return ModelId(str(folder.resolve()), _hash_weights(folder, _ESSENTIAL)), folder
    import huggingface_hub as hub

    folder = _file(ModelId(name, "main"), _ESSENTIAL[0], report).parent
    model = ModelId(name, folder.name)
    # The weights come last, so that having them means having the rest.
    if not (folder / _ESSENTIAL[1]).exists():
        with _downloading(model, "tokenizer"):
            for file in _TOKENIZER_FILES:
                with suppress(hub.errors.RemoteEntryNotFoundError):
                    hub.hf_hub_download(
                        name, file, revision=model.revision, tqdm_class=_bar("", ignore)
                    )
        _file(model, _ESSENTIAL[1], report)
    return model, folder


def _hash_weights(folder: Path, needed: tuple[str, ...] = _FILES) -> str:
    if missing := [name for name in needed if not (folder / name).is_file()]:
        raise UserError(f"{folder} lacks {', '.join(missing)}. Name a whole model's folder.")
    with (folder / _FILES[-1]).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file(model: ModelId, name: str, report: Report) -> Path:
    import huggingface_hub as hub

    with _downloading(model, name):
        cached = hub.try_to_load_from_cache(model.name, name, revision=model.revision)
        if isinstance(cached, str):
            return Path(cached)
        hub.logging.set_verbosity_error()
        task = f"Downloading {model.short_name}"
        report(Progress(task))
        # With no network this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model.name, name, revision=model.revision))
        bar = _bar(task, report)
        return Path(hub.hf_hub_download(model.name, name, revision=model.revision, tqdm_class=bar))


@contextmanager
def _downloading(model: ModelId, name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise UserError(f'No folder or Hub model is called "{model.name}". Check it.') from error
    except errors.RemoteEntryNotFoundError as error:
        raise UserError(f"{model.name} has no {name}. Choose a model that has.") from error
    except Exception as error:  # The Hub's client raises many unrelated types.
        if isinstance(error, OSError) and error.filename:
            remedy = (
                f"Cannot write {error.filename}: {error.strerror}. Set HF_HOME to a free folder."
            )
        else:
            remedy = "Check the connection to huggingface.co and try again; it is needed only once."
        raise UserError(f"Could not download {model.name}. {remedy}") from error


def _bar(task: str, report: Report) -> Any:
    """A tqdm class that draws nothing and reports instead."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            if self.total and self.total > 5_000_000:
                report(Progress(task, int(self.n), int(self.total), "bytes"))

    return Bar
