"""A population from weights that were tuned elsewhere: a peft adapter, or a whole checkpoint."""

import shutil
from pathlib import Path
from typing import Any

from engine.core.card import GPT2, Card, ModelId, ReplicateFacts
from engine.core.errors import Option, Remedy, UserError
from engine.core.population import MODEL, Population, replicate_folder
from engine.core.progress import Notify, Progress
from engine.models import hub
from engine.populations import registry

_NAME_THE_BASE = Remedy("Name the model that it came from with {}.", Option("base"))
_SHAPE = ("model_type", "n_embd", "n_layer", "hidden_size", "num_layers", "num_hidden_layers")
_GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_layer": 12}


def add(name: str, source: str, base: str | None, notify: Notify) -> Population:
    name, given = registry.check_name(name), Path(source).expanduser()
    given = given.parent if given.is_file() else given
    with registry.claimed([name]), registry.drafting(folder := registry.new_folder(name)) as draft:
        is_adapter = (given / hub.ADAPTER_CONFIG).exists()
        if is_adapter:
            model, sha256 = _adapter(given, base, draft, notify)
        else:
            model, sha256 = _checkpoint(
                str(given) if given.is_dir() else source, base, draft, notify
            )
        kind = "adapter" if is_adapter else "checkpoint"
        card = Card(
            name=name,
            label=name,
            about=f"An added {kind}, unreplicated.",
            origin="adapter" if is_adapter else "checkpoint",
            base=model,
            replicates=[ReplicateFacts(sha256=sha256)],
        )
        card.save(draft)
    return Population(card, folder)


def _adapter(source: Path, base: str | None, draft: Path, notify: Notify) -> tuple[ModelId, str]:
    if not (source / hub.ADAPTER_WEIGHTS).is_file():
        raise UserError(f"{source} lacks {hub.ADAPTER_WEIGHTS}. {hub.NO_PICKLES}")
    named = str(hub.read_json(source / hub.ADAPTER_CONFIG).get("base_model_name_or_path") or "")
    # A folder on another machine says nothing of which model it held.
    if Path(named).is_absolute() and not Path(named).is_dir():
        named = ""
    if not (base or named):
        raise UserError(f"{source} names no base model that is here.", _NAME_THE_BASE)
    model = hub.identify(base or named, notify)
    if base and named and not _is_same(model, named):
        raise UserError(
            f"{source} is an adapter for {named}, not for {base}.",
            Remedy("Leave out {}.", Option("base")),
        )
    config = hub.fetch(model, notify)
    notify(Progress("Checking the adapter"))
    from engine.models.adapters import first_misfit, load_adapter, save_adapter
    from engine.models.network import layer_shapes

    shapes, adapter = layer_shapes(config), load_adapter(source)
    if "lm_head" in adapter:
        raise UserError(f"{source} adapts the output layer. Merge it, and add that checkpoint.")
    if misfit := first_misfit(adapter, shapes):
        raise UserError(
            f"{source} is an adapter for another base: {model.short_name} has no layer like its "
            f"{misfit}.",
            _NAME_THE_BASE,
        )
    save_adapter(adapter, replicate_folder(draft, 0), model.name, model.revision)
    return model, hub.hash_adapter(replicate_folder(draft, 0))


def _is_same(model: ModelId, named: str) -> bool:
    if Path(named).is_dir() and Path(model.name).is_dir():
        return hub.hash_weights(Path(named)) == model.revision
    # A folder may be a copy of a Hub model under any name. Then only the shapes can tell.
    is_copy = Path(named).is_dir() or Path(model.name).is_dir()
    return is_copy or Path(named).name.lower() == model.short_name.lower()


def _checkpoint(source: str, base: str | None, draft: Path, notify: Notify) -> tuple[ModelId, str]:
    checkpoint, folder = hub.locate(source, notify)
    shape = _shape(hub.check_language_model(folder, source))
    base = base or (GPT2.name if shape == _GPT2 else None)
    model = hub.identify(base, notify) if base else None
    if model and shape != _shape(hub.read_json(hub.configuration(model, notify))):
        raise UserError(f"{source} has not the shape of {base}. Name its own base, or none.")
    folder = hub.fetch(checkpoint, notify)
    if not hub.has_tokenizer(folder) and not model:
        raise UserError(f"{source} has no tokenizer.", _NAME_THE_BASE)
    words = hub.fetch(model, notify) if model and not hub.has_tokenizer(folder) else folder
    copied = [folder / name for name in hub.weight_files(folder)]
    copied += [path for name in hub.TOKENIZER_FILES if (path := words / name).is_file()]
    registry.ensure_room(draft, sum(path.stat().st_size for path in copied))
    notify(Progress("Copying the checkpoint"))
    (draft / MODEL).mkdir()
    for path in (folder / hub.CONFIG, *copied):
        shutil.copyfile(path, draft / MODEL / path.name)
    from engine.models.network import load_language_model

    load_language_model(folder, "eager")  # A damaged one is refused now, not when it is asked.
    sha256 = hub.hash_weights(draft / MODEL)
    return model or ModelId(checkpoint.short_name, sha256), sha256


def _shape(config: dict[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in _SHAPE if key in config}
