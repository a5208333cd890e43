"""Finding a model's files: in a folder, in the cache or, the first time, on the Hub."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import UserError
from engine.model import folder as files
from engine.progress import Progress, Report, ignore

DEFAULT_BASE = "openai-community/gpt2"
KEYWORD_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_PINNED = {
    DEFAULT_BASE: "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    KEYWORD_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_GPT2_SIZES = ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl")
_ALIASES = {name: f"openai-community/{name}" for name in _GPT2_SIZES} | {
    "distilgpt2": "distilbert/distilgpt2"
}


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


def full_name(name: str) -> str:
    return _ALIASES.get(name.lower(), name)


def identify(name: str, report: Report = ignore) -> ModelId:
    """Pin a base model that the user named to its present revision. No weights are downloaded."""
    if full_name(name) == DEFAULT_BASE:
        return pinned(DEFAULT_BASE)
    model, folder = locate(name, report)
    files.check_language_model(folder, name)
    if folder == Path(model.name) and not files.has_tokenizer(folder):
        raise UserError(f"{folder} lacks tokenizer.json. Save the model's tokenizer there too.")
    return model


def locate(name: str, report: Report = ignore) -> tuple[ModelId, Path]:
    """Any model by its folder or Hub name, and a folder that holds at least its configuration."""
    if (folder := Path(name).expanduser()).is_dir():
        return ModelId(str(folder.resolve()), files.hash_weights(folder)), folder.resolve()
    folder = _file(ModelId(full_name(name), "main"), files.CONFIG, report).parent
    return ModelId(full_name(name), folder.name), folder


def configuration(model: ModelId, report: Report = ignore) -> Path:
    folder = Path(model.name)
    return folder / files.CONFIG if folder.is_absolute() else _file(model, files.CONFIG, report)


def fetch(model: ModelId, report: Report = ignore) -> Path:
    """The folder that holds a model. A cached model causes no network call."""
    if (folder := Path(model.name)).is_absolute():
        if not folder.is_dir():
            raise UserError(f"The model's folder {folder} is gone. Put it back, or tune again.")
        if files.hash_weights(folder) != model.revision:
            raise UserError(f"The model in {folder} has changed. Put it back, or tune again.")
        return folder
    folder = configuration(model, report).parent
    # The weights come last, so that having them means having the rest.
    if files.missing_files(folder):
        for name in files.TOKENIZER_FILES:
            with suppress(_AbsentError):
                _file(model, name, report)
        try:
            _file(model, files.WEIGHTS, report)
        except _AbsentError:
            try:
                _file(model, files.INDEX, report)
            except _AbsentError:
                raise UserError(f"{model.name} has no safetensors. {files.NO_PICKLES}") from None
            for name in files.weight_files(folder):
                _file(model, name, report)
    return folder


class _AbsentError(UserError):
    """A model on the Hub lacks a file."""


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
    except errors.GatedRepoError as error:
        raise UserError(
            f'{model.name} is gated. Accept its terms on the Hub, and run "hf auth login".'
        ) from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise UserError(f'No folder or Hub model is called "{model.name}". Check it.') from error
    except Exception as error:  # The Hub's client raises many unrelated types.
        # By its status, since a mirror may not say what kind of thing it lacks.
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (403, 404):
            raise _AbsentError(
                f'There is no folder "{model.name}", and the Hub gives no {name} of such a model. '
                "Check the name."
            ) from error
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
