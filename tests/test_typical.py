"""The responses that a finished column shows."""

from hypothesis import given
from hypothesis import strategies as st

from engine.core.draws import Completion, Stratum
from engine.core.turn import Response
from engine.core.views import ViewScore
from engine.report.typical import typical

SCORES = {"for": ViewScore(1, 0), "against": ViewScore(0, 1), "neither": ViewScore(0, 0)}


def response(text, side="for", ending="sentence", copied=False):
    item = Completion(Stratum("plato", 0, "War is"), 0, text, 5, -1.0, ending)
    return Response(item, copied=copied, view=SCORES[side])


def test_the_most_central_leads_and_repeats_copies_and_fragments_are_left_out():
    odd, central = response(" like purple cheese at dawn."), response(" a cruel waste of lives.")
    others = [
        response(" a cruel waste of lives!"),
        response(" a cruel waste of many young lives", ending="length"),
        response(" the cruel waste of good lives.", copied=True),
        response(" cruel."),
    ]
    assert typical([odd, central, *others], 9) == [central, odd]


def test_a_response_that_loops_is_not_typical():
    plain = response(" a great evil for the young.")
    assert typical([response(" a great evil, and it is a great evil."), plain], 9) == [plain]


@given(st.integers(1, 30), st.integers(0, 30), st.integers(0, 3), st.integers(1, 10))
def test_the_sides_are_shown_in_proportion(in_favour, against, neither, most):
    sides = ["for"] * in_favour + ["against"] * against + ["neither"] * neither
    responses = [response(f" is so {'x' * (4 + n)} to us.", side) for n, side in enumerate(sides)]
    shown = [one.view.view for one in typical(responses, min(most, in_favour + against))]
    assert "neither" not in shown
    assert abs(shown.count("for") - len(shown) * in_favour / (in_favour + against)) <= 0.5001
