"""Closed questions: the exact probability that a stem goes on with each of some options."""

from collections.abc import Iterable, Sequence

from engine.core.population import Population
from engine.core.progress import Notify, Progress
from engine.core.turn import Answer, Choice, Column, now
from engine.models import hub
from engine.questions.question import Closed


def with_bases(populations: Sequence[Population]) -> dict[str, Population]:
    bases = (_base_among(populations, population) for population in populations)
    return {population.name: population for population in (*populations, *bases)}


def _base_among(asked: Iterable[Population], population: Population) -> Population:
    """Return a population's base, under the name that it has if it is asked too."""
    base = population.base
    untuned = (other for other in asked if not other.folder and other.hash == base.hash)
    return next(untuned, base)


def weigh(
    questions: Sequence[Closed], populations: Sequence[Population], device: str, notify: Notify
) -> list[Choice]:
    """Answer closed questions in fp32, with each population's base model beside it."""
    from engine.populations.topics import with_topic

    asked = with_bases(populations)
    local = [population.here() for population in asked.values()] if questions else []
    answers: list[dict[str, Answer]] = [{} for _ in questions]
    for model in dict.fromkeys(population.model for population in local):
        folder = hub.fetch(model, notify)
        notify(Progress("Weighing the options"))
        from engine.models.decoding.backend import LocalBackend, likelihoods
        from engine.models.parity import trusted_placement

        sharing = [population for population in local if population.model == model]
        backend = LocalBackend(folder, trusted_placement(folder, device, "fp32", notify))
        lanes = backend.stack(sharing)
        for question, answered in zip(questions, answers, strict=True):
            for population in sharing:
                name, replicates = population.name, range(len(population.adapters))
                found = [
                    likelihoods(backend.model, lanes.get((name, n), len(lanes)), *question)
                    for n in replicates
                ]
                probabilities = [logs.exp().tolist() for logs in found]
                shares = [logs.softmax(0).tolist() for logs in found]
                base = _base_among(asked.values(), population).name
                answered[name] = Answer(name, population.card.label, base, probabilities, shares)
    # Known by the hash under which it was asked, and described as what answered.
    columns = tuple(
        Column.of(here).model_copy(update={"hash": asked[here.name].hash}) for here in local
    )
    choices = [
        Choice(stem, list(options), {name: answered[name] for name in asked}, columns, now())
        for (stem, options), answered in zip(questions, answers, strict=True)
    ]
    return list(map(with_topic, choices))
