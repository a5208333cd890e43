"""Measuring how much a population's replicates disagree, as the prior of every later test."""

import prompts
from engine.analysis.sentiment import SCORER, sentiments
from engine.decoding.draws import Cell, plan
from engine.decoding.local import LocalBackend
from engine.decoding.settings import Settings
from engine.insights.counts import Counts, Sample
from engine.insights.replicates import estimate
from engine.populations.card import Calibration
from engine.populations.registry import Population
from engine.progress import Progress, Report
from engine.turn import Response


def calibrate(population: Population, backend: LocalBackend, report: Report) -> Calibration:
    stems, each = (prompts.load("calibration")[key] for key in ("stems", "responses_per_stem"))
    replicates = range(len(population.adapters))
    settings = Settings.choose(seed=0)
    draws = plan([population], stems, each * len(replicates), settings, {})
    counts = {cell: Counts() for cell in draws}
    done = 0
    for step in backend.generate([population], draws, settings):
        for completion, score in zip(step.finished, sentiments(step.finished), strict=True):
            counts[completion.cell].add(Response(completion, score))
        done += len(step.finished)
        report(Progress("Comparing the replicates", done, each * len(draws), "responses"))
    cells = [[counts[Cell(population.name, n, stem)] for stem in stems] for n in replicates]
    return estimate(Sample(cells), SCORER)
