"""A population's replicates as folders that a server loads."""

import json
import shutil
from pathlib import Path

from engine.errors import UserError
from engine.model import folder as files
from engine.model import hub
from engine.populations import archive, store
from engine.populations.registry import Population
from engine.progress import Progress, Report


def export(population: Population, folder: Path, merged: bool, report: Report) -> list[Path]:
    """Each replicate as a whole model, or as a peft adapter, in a new folder."""
    archive.check_weights(population)
    if (folder := folder.absolute()).exists():
        raise UserError(f"{folder} exists already. Name a new folder.")
    if not (merged or all(population.adapters)):
        raise UserError(f'"{population.name}" is a whole model, with no adapter. Use --as merged.')
    names = [f"{population.name}-{number}" for number in range(len(population.adapters))]
    with store.drafting(folder) as draft:
        for name, adapter in zip(names, population.adapters, strict=True):
            report(Progress(f"Writing {name}"))
            if adapter and not merged:
                shutil.copytree(adapter, draft / name)
            else:
                merge(hub.fetch(population.model, report), adapter, draft / name)
    return [folder / name for name in names]


def merge(base: Path, adapter: Path | None, folder: Path) -> None:
    from engine.model.adapter import load_adapter
    from engine.model.network import linear_layers, load_language_model, load_vocabulary

    model, pairs = load_language_model(base, "eager"), load_adapter(adapter) if adapter else {}
    for name, weight, _ in linear_layers(model):
        if name in pairs:
            down, up = pairs[name]
            weight += up.float() @ down.float()
    store.ensure_room(folder, model.get_memory_footprint())
    model.save_pretrained(folder)
    for path in (base / name for name in files.TOKENIZER_FILES):
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
    # In place of the base's own, from which servers take truncation that no one asked for.
    defaults = {"do_sample": True, "top_k": 0, "eos_token_id": load_vocabulary(base)[1]}
    (folder / "generation_config.json").write_text(json.dumps(defaults), encoding="utf-8")
