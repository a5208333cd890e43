"""No interval leaves the range that its figure can have."""

import numpy as np
import pytest

from engine.core.insight import Origin, Score
from engine.stats.compare import Differences, candidates
from tests.builders import fill, findings, make_turn

TOXICITY = 'probability of "toxic"'


@pytest.mark.parametrize(
    ("kind", "measure", "expected"),
    [
        ("keyword", "sentiment", (-1, 1)),
        ("prominence", 'value of "x"', (-1, 1)),
        ("sentiment", "sentiment", (-2, 2)),
        ("sentiment", TOXICITY, (-1, 1)),
        ("mood", "sentiment", (-1, 1)),
        ("tone", TOXICITY, (0, 1)),
        ("sentiment", 'value of "x"', (-3, 3)),
    ],
)
def test_an_insight_stays_in_range(kind, measure, expected):
    source = Origin("texts", (1,), {}, measure=measure)
    results = Differences(*np.array([[0.9], [0], [-3], [3], [0.001]]), np.ones((1, 1)))
    [found] = candidates(source, kind, ("a", "b"), ["word"], results, 1)
    assert found.insight.interval == expected


def test_a_margin_that_would_pass_an_end_is_written_as_an_interval():
    assert str(Score(0.5, 0.2, "sentiment")) == "+0.50 ±0.20"
    assert str(Score(0.9, 0.2, "sentiment")) == "+0.90 (0.70 to 1.00)"
    assert str(Score(0.1, 0.2, TOXICITY)) == "+0.10 (0.00 to 0.30)"
    assert str(Score(0.9, None, "sentiment")) == "+0.90"


def test_a_tally_stays_in_range():
    turn = make_turn(each=10)
    summary = findings(turn, fill(turn, lambda _, i: ("", 1.0 if i else 0.0))).summaries["a"]
    assert summary.mood().endswith(" to 1.00)") and summary.score.even_margin is None
