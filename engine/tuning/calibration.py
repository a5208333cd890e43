"""Measuring how much a population's replicates disagree, as the prior of every later test."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

import prompts
from engine.analysis.sentiment import DEFAULT, TEXTBLOB
from engine.conversation import answer
from engine.decoding.settings import Settings
from engine.insights.replicates import estimate
from engine.insights.rows import Rows, Sample
from engine.populations.card import Calibration
from engine.populations.registry import Population
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.survey import Survey
from engine.turn import Response

RESPONSES = "calibration.sqlite"


def calibrate(population: Population, survey: Survey, path: Path) -> Calibration:
    """The responses are kept in a session at `path`, from which an interrupted run goes on."""
    stems, each = (prompts.load("calibration")[key] for key in ("stems", "responses_per_stem"))
    replicates = len(population.adapters)
    question, settings = (
        Question("Calibration", tuple(stems)),
        Settings.choose(seed=0, each=each * replicates),
    )
    with SessionWriter(path) as session:
        turn, _ = answer(
            survey, session, question, population, settings, "Comparing the replicates"
        )
        return calibration_of(session.responses(turn), replicates, turn.stems)


def calibration_of(
    responses: Iterable[Response], replicates: int, stems: tuple[str, ...]
) -> Calibration:
    rows = {scorer: Rows(replicates, stems) for scorer in (DEFAULT, TEXTBLOB)}
    for response in responses:
        rows[DEFAULT].add(1, response)
        rows[TEXTBLOB].add(1, replace(response, sentiment=response.textblob))
    return estimate(
        {name: Sample(own, np.ones(len(own.table()), bool)) for name, own in rows.items()}
    )
