"""Gives the listener, which understands typed lines, what it needs to know of this machine."""

from collections.abc import Sequence
from functools import lru_cache, partial

from engine.populations import registry
from engine.questions.chat import Listener
from engine.questions.names import Named, Names


def listener(asked: Sequence[str], addressed: Sequence[str] = ()) -> Listener:
    """`asked` are the populations that a question usually goes to, and `addressed` the last's."""
    names = _names(tuple(registry.names()), tuple(asked))
    return Listener(names, tuple(addressed), partial(_is_used, [*asked, *addressed]))


@lru_cache(1)
def _names(_present: tuple[str, ...], asked: tuple[str, ...]) -> Names:
    """The cards are read again only when a population comes or goes."""
    cards = [population.card for population in registry.available()[0]]
    return Names([Named(card.name, card.label, card.family or "") for card in cards], asked)


def _is_used(asked: Sequence[str], word: str) -> bool:
    """Say whether one of the user's own corpora has a word, such as the name of a product."""
    names = {*asked, *(group for name in asked for group in registry.groups_of(name))}
    own = [
        population
        for population in registry.available()[0]
        if population.name in names and not registry.is_built_in(population.name)
    ]
    if not own:
        return False
    from engine.corpus.terms import search_key
    from engine.populations.corpora import frequencies_of  # It brings in SciPy.

    tables = filter(None, map(frequencies_of, own))
    return any(table.count(search_key(word.lower())) > 1 for table in tables)
