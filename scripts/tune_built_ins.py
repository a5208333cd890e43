"""Tune the built-in populations again, on the texts that ship with them.

    python -m scripts.tune_built_ins WORK_FOLDER [NAME ...]

It resumes from WORK_FOLDER, and leaves there a folder for each population, with its replicates,
its card and the owners of its passages. Copy those over the built-in's own, and then run
`scripts.measure_built_ins`, which calibrates them.
"""

import argparse
from pathlib import Path

from engine.core.card import CARD, Card
from engine.core.population import BUILT_IN, OWNERS_FILE
from engine.core.progress import Notify
from engine.corpus.splitting import save_owners
from engine.models import hub
from engine.populations import registry, shipped
from engine.workflows.tuning.making import Maker, prepare
from engine.workflows.tuning.plan import load_recipe
from opmine_tui.display import progress_display

RECIPES = BUILT_IN.with_name("recipes")


def tune(name: str, work: Path, notify: Notify) -> None:
    old, recipe = registry.find(name), load_recipe(RECIPES / f"{name}.toml")
    text = shipped.text_of(old)
    assert text and old.card.corpus
    corpus, base = text.corpus(), hub.identify(recipe.base)
    card = Card(
        name=name,
        label=recipe.label,
        about=recipe.about,
        base=base,
        corpus=old.card.corpus.model_copy(update={"authors": corpus.authors}),
        recipe=recipe.on_card(),
    )
    model, folder, workshop = hub.fetch(base, notify), work / name, work / "checkpoints" / name
    workshop.mkdir(parents=True, exist_ok=True)
    maker = Maker(model, recipe, [corpus], "auto")
    maker.train(prepare(corpus, model, recipe), card, workshop, folder, notify)
    passages = text.passages(range(len(text.texts)))
    save_owners(corpus, card, ((p.text, p.unit) for p in passages), folder / OWNERS_FILE)
    card.save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", default=sorted(p.stem for p in RECIPES.glob("*.toml")))
    options = parser.parse_args()
    with progress_display() as notify:
        for name in options.names:
            if not (options.work / name / CARD).exists():
                tune(name, options.work, notify)


if __name__ == "__main__":
    main()
