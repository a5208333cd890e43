"""An experiment's folder, in which finished work is kept and never done again."""

from pathlib import Path

from engine.core.card import CARD, Card
from engine.core.errors import Option, Remedy, UserError, writing
from engine.core.population import Population
from engine.core.progress import Notify
from engine.corpus.document import Corpus
from engine.sessions.writer import SessionWriter
from engine.workflows.tuning.job import Order, tune_corpora
from engine.workflows.tuning.plan import Recipe
from engine.workflows.turns import TurnRunner

ANOTHER_FOLDER = Remedy("Name another folder with {}.", Option("out"))


class Bench:
    """A bench tunes an experiment's populations, and keeps them and its sessions in one folder."""

    def __init__(self, folder: Path, recipe: Recipe, device: str, notify: Notify) -> None:
        self.folder, self.recipe, self.notify = folder.expanduser().absolute(), recipe, notify
        self.runner, self._device = TurnRunner(device, notify=notify), device

    def population(self, name: str, corpus: Corpus) -> Population:
        """Tune a population on a corpus, unless an earlier run has tuned the very same."""
        folder = self.folder / name
        if not (folder / CARD).exists():
            with writing(self.folder, ANOTHER_FOLDER):
                self.folder.mkdir(parents=True, exist_ok=True)
            # Checkpoints go by this name, so that experiments on other corpora leave them alone.
            unique = f"{name}-{corpus.sha256[:8]}"
            order = Order(unique, self.recipe.label or unique, corpus, folder)
            return tune_corpora(unique, [order], self.recipe, self.notify, self._device)[0]
        card = Card.load(folder)
        same_base = self.recipe.base.endswith(card.base.short_name)
        if not (
            card.corpus
            and card.corpus.sha256 == corpus.sha256
            and same_base
            and Recipe(**card.recipe).on_card() == self.recipe.on_card()
        ):
            raise UserError(
                f"{self.folder} holds an experiment with another corpus or recipe.", ANOTHER_FOLDER
            )
        return Population(card, folder)

    def session(self, name: str) -> SessionWriter:
        return SessionWriter(self.folder / f"{name}.sqlite")
