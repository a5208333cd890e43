"""Whose corpora a turn searches for neighbours."""

from collections.abc import Sequence

from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.populations.registry import Population
from engine.populations.texts import texts_of


def searching(populations: Sequence[Population], settings: Settings) -> list[Population]:
    """An untuned model has no corpus, and goes without. Any other must have its own at hand."""
    found = [own for own in populations if settings.knn and own.folder and not own.card.server]
    for population in found:
        try:
            texts_of(population)
        except UserError as error:
            remedy = "Or leave that population out, or turn neighbours off."
            raise UserError(f"Nearest neighbours (kNN) are on. {error} {remedy}") from error
    return found
