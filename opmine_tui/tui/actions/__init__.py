"""What each command does.

The command NAME of a group in `commands.py` is the function `do_NAME` in that group's module here.
"""

from engine.core.population import Population
from engine.populations import registry


def names_of(populations: list[Population]) -> tuple[str, ...]:
    return tuple(population.name for population in populations)


def typed_populations(typed: str) -> list[Population]:
    return registry.find_all(typed.replace(",", " ").split())
