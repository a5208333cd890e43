"""Finding a model's files, in a folder or on the Hub, and checking them without loading torch."""

import hashlib
import io
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from engine.core.card import DEFAULT_MODEL, GPT2, SMOL, ModelId
from engine.core.errors import Action, Remedy, UserError
from engine.core.progress import Notice, Notify, Progress, ignore

CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
GENERATION_CONFIG = "generation_config.json"  # Only its end tokens are used.
TOKENIZER_FILES = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt", "vocab.json",
    "merges.txt", "sentencepiece.bpe.model", "spm.model", "spiece.model", GENERATION_CONFIG,
)  # fmt: skip
SHARD = re.compile(r"[\w-]+\.safetensors")
NO_PICKLES = (
    "Weights in .bin or .pt files are pickles, which can run code, and are never loaded. If you "
    "trust them, save them again as safetensors with save_pretrained, and name that folder."
)
_ARCHITECTURES = ("gpt2", "gpt_neo", "opt", "llama", "qwen2", "qwen3")

DEFAULT_BASE = DEFAULT_MODEL.name
KEYWORD_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILMENT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
_PINNED = {
    ENTAILMENT_MODEL: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    GPT2.name: GPT2.revision,
    SMOL.name: SMOL.revision,
    KEYWORD_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_GPT2_SIZES = ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl")
_ALIASES = {name: f"openai-community/{name}" for name in _GPT2_SIZES} | {
    "distilgpt2": "distilbert/distilgpt2"
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged. Name a whole model's folder.") from error


def weight_files(folder: Path) -> list[str]:
    """Name the files of weights that a folder should hold: one, or an index and its shards."""
    if (folder / WEIGHTS).exists() or not (folder / INDEX).exists():
        return [WEIGHTS]
    shards = sorted(set(map(str, dict(read_json(folder / INDEX).get("weight_map", {})).values())))
    if not shards or not all(map(SHARD.fullmatch, shards)):
        raise UserError(f"{folder / INDEX} names no safetensors beside it. {NO_PICKLES}")
    return [INDEX, *shards]


def missing_files(folder: Path) -> list[str]:
    return [name for name in (CONFIG, *weight_files(folder)) if not (folder / name).is_file()]


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("tokenizer.json", "merges.txt"))


def hash_weights(folder: Path) -> str:
    """Return the SHA-256 of a whole model's weights, or say why the folder holds none."""
    if (folder / ADAPTER_CONFIG).exists():
        raise UserError(
            f"{folder} holds an adapter, not a whole model.",
            Remedy("{} takes it.", Action("populations add")),
        )
    if missing := missing_files(folder):
        pickled = any(path.suffix in (".bin", ".pt") for path in folder.iterdir())
        remedy = NO_PICKLES if pickled and WEIGHTS in missing else "Name a whole model's folder."
        raise UserError(f"{folder} lacks {', '.join(missing)}. {remedy}")
    digest = hashlib.sha256()
    for name in weight_files(folder):
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def hash_adapter(folder: Path) -> str:
    """Return the SHA-256 of an adapter's weights, or an empty string if a file is missing."""
    if not all((folder / name).is_file() for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS)):
        return ""
    return hashlib.sha256((folder / ADAPTER_WEIGHTS).read_bytes()).hexdigest()


def check_language_model(folder: Path, name: object) -> dict[str, Any]:
    """Return a model's configuration, provided that the engine can run it rightly and safely."""
    config = read_json(folder / CONFIG)
    if (kind := config.get("model_type")) not in _ARCHITECTURES:
        raise UserError(f"{name} is a {kind} model. Use GPT-2, GPT-Neo, OPT, Llama or Qwen.")
    if any(map(config.get, ("auto_map", "quantization_config", "transformers_weights"))):
        raise UserError(
            f"{name} is quantised, or needs code of its own, which is never run. Use its plain "
            "weights."
        )
    if feature := _ignored_feature(config):
        raise UserError(
            f"{name} has {feature}, which the engine would ignore, and so give wrong "
            "probabilities. Use another model."
        )
    return config


def _ignored_feature(config: dict[str, Any]) -> str | None:
    """Name a feature that is left out, as when Mistral or Gemma is saved as a Llama model."""
    if config.get("attn_logit_softcapping") or config.get("final_logit_softcapping"):
        return "a soft cap on its logits"
    window, longest = config.get("sliding_window"), config.get("max_position_embeddings")
    if not window or config.get("use_sliding_window") is False:
        return None
    if isinstance(window, int) and isinstance(longest, int) and window >= longest:
        return None  # No text is long enough to reach its edge.
    return "a sliding window of attention"


def pinned(name: str) -> ModelId:
    """Identify one of the models that the engine itself uses, at the revision that was tested."""
    return ModelId(name, _PINNED[name])


def full_name(name: str) -> str:
    """Expand a short name such as "gpt2" to the model's name on the Hub."""
    return _ALIASES.get(name.lower(), name)


def identify(name: str, notify: Notify = ignore) -> ModelId:
    """Pin a base model that the user named to its present revision. No weights are downloaded."""
    if full_name(name) in (GPT2.name, SMOL.name):
        return pinned(full_name(name))
    model, folder = locate(name, notify)
    check_language_model(folder, name)
    if folder == Path(model.name) and not has_tokenizer(folder):
        raise UserError(f"{folder} lacks tokenizer.json. Save the model's tokenizer there too.")
    return model


def locate(name: str, notify: Notify = ignore) -> tuple[ModelId, Path]:
    """Identify any model by its folder or Hub name, and return a folder with its configuration."""
    if (folder := Path(name).expanduser()).is_dir():
        return ModelId(str(folder.resolve()), hash_weights(folder)), folder.resolve()
    folder = _file(ModelId(full_name(name), "main"), CONFIG, notify).parent
    return ModelId(full_name(name), folder.name), folder


def configuration(model: ModelId, notify: Notify = ignore) -> Path:
    """Return the path of a model's config.json, downloading it if need be."""
    folder = Path(model.name)
    return folder / CONFIG if folder.is_absolute() else _file(model, CONFIG, notify)


def fetch(model: ModelId, notify: Notify = ignore) -> Path:
    """Return the folder that holds a model, downloading it only if it is not in the cache."""
    if (folder := Path(model.name)).is_absolute():
        if not folder.is_dir():
            raise UserError(f"The model's folder {folder} is gone. Put it back, or tune again.")
        if hash_weights(folder) != model.revision:
            raise UserError(f"The model in {folder} has changed. Put it back, or tune again.")
        return folder
    if download := _downloads.pop(model, None):
        download.watch(notify)
    return _downloaded(model, notify)


def _downloaded(model: ModelId, notify: Notify) -> Path:
    folder = configuration(model, notify).parent
    # The weights come last, so that having them means having the rest.
    if missing_files(folder):
        for name in TOKENIZER_FILES:
            with suppress(_AbsentError):
                _file(model, name, notify)
        try:
            _file(model, WEIGHTS, notify)
        except _AbsentError:
            try:
                _file(model, INDEX, notify)
            except _AbsentError:
                raise UserError(f"{model.name} has no safetensors. {NO_PICKLES}") from None
            for name in weight_files(folder):
                _file(model, name, notify)
    return folder


def is_at_hand(model: ModelId) -> bool:
    """Say whether `fetch` would have nothing to download."""
    import huggingface_hub as hub

    if Path(model.name).is_absolute():
        return True
    config = hub.try_to_load_from_cache(model.name, CONFIG, revision=model.revision)
    return isinstance(config, str) and not missing_files(Path(config).parent)


def fetch_ahead(model: ModelId) -> None:
    """Begin to download a model in the background. A later `fetch` waits for it."""
    if model not in _downloads and not is_at_hand(model):
        _downloads[model] = _Download(model)
        _downloads[model].start()


class _Download(threading.Thread):
    """This download keeps its progress for whoever comes to wait for it."""

    def __init__(self, model: ModelId) -> None:
        super().__init__(daemon=True)
        self._model = model
        self._latest: Progress | Notice | None = None

    def run(self) -> None:
        with suppress(UserError):  # `fetch` tries again, and reports what is wrong.
            _downloaded(self._model, self._keep)

    def _keep(self, event: Progress | Notice) -> None:
        self._latest = event

    def watch(self, notify: Notify) -> None:
        while self.is_alive():
            if self._latest:
                notify(self._latest)
            self.join(0.2)


_downloads: dict[ModelId, _Download] = {}


class _AbsentError(UserError):
    """A model on the Hub lacks a file."""


def _file(model: ModelId, name: str, notify: Notify) -> Path:
    import huggingface_hub as hub

    with _downloading(model, name):
        cached = hub.try_to_load_from_cache(model.name, name, revision=model.revision)
        if isinstance(cached, str):
            return Path(cached)
        hub.logging.set_verbosity_error()
        task = f"Downloading {model.short_name}"
        notify(Progress(task, stage="downloading"))
        # With no network this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model.name, name, revision=model.revision))
        bar = _bar(task, notify)
        return Path(hub.hf_hub_download(model.name, name, revision=model.revision, tqdm_class=bar))


@contextmanager
def _downloading(model: ModelId, name: str) -> Iterator[None]:
    """Turn the errors of the Hub's client into ones that say what to do."""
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


def _bar(task: str, notify: Notify) -> Any:
    """Make a tqdm class that draws nothing and reports its progress instead."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            if self.total and self.total > 5_000_000:
                notify(Progress(task, int(self.n), int(self.total), "bytes", stage="downloading"))

    return Bar
