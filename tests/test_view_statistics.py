"""Verdicts, and the tests of differences in view and in attention, on samples made by hand."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.core.turn import Column
from engine.core.views import CorpusSample, Match, ReadPassage, Subject, ViewScore
from engine.populations import registry
from engine.sessions.writer import SessionWriter
from engine.stats.session import results_of
from engine.stats.views import compare_views, corpus_view, note_on, standing_of
from tests.builders import fill, make_turn

SCORES = {"+": ViewScore(0.95, 0.0), "-": ViewScore(0.0, 0.95), "0": ViewScore(0.0, 0.0)}
SCORES |= {"f": ViewScore(0.6, 0.1), "a": ViewScore(0.1, 0.6)}  # These are unclear.
SUBJECT = Subject("Zoos are good.", "Zoos are good.")


def sample(name, units, **more):
    """`units` has a string for each author, with +, - or 0 for each of their passages."""
    passages = tuple(
        ReadPassage(Match(f"row {unit}", f"{name} {unit} {at}", unit, unit, 0.5), SCORES[sign])
        for unit, signs in enumerate(units)
        for at, sign in enumerate(signs)
    )
    return CorpusSample(name, passages, len(passages), 1000, "author", **more)


def views(*samples, number=1, subject=SUBJECT):
    turn = replace(make_turn([s.population for s in samples]), number=number, subject=subject)
    return [corpus_view(turn, one) for one in samples]


@pytest.mark.parametrize(
    ("units", "verdict"),
    [
        ("+" * 12 + "-", "for"),
        ("-" * 6, "against"),
        ("+-" * 10, "divided"),
        ("+" * 60 + "-" * 40, "divided"),
        ("", "silent"),
        ("++", "silent"),
        ("+++--", "silent"),
        ("+" * 4 + "0" * 95, "silent"),
        ("f" * 40, "silent"),
        ("-" * 9 + "f" * 9, "against"),
        ("+" * 13 + "-" * 3 + "a" * 40, "for"),
        ("++--" + "fa" * 12, "silent"),
        (["+" * 50], "silent"),
    ],
)
def test_a_verdict_needs_a_clear_majority_of_enough_authors(units, verdict):
    assert standing_of(sample("a", units)).verdict == verdict


def test_a_finding_reads_as_a_view_and_puts_the_more_favourable_first():
    [found] = compare_views(views(sample("a", "-" * 20 + "+"), sample("b", ["++"] * 9 + ["-"])))
    assert (found.kind, found.populations) == ("view", ("b", "a"))
    assert found.claim == 'B is for "Zoos are good", 18 passages to 1; A is against it, 20 to 1'
    assert found.interval[0] < found.effect < found.interval[1] <= 1


def test_where_every_side_is_certain_p_is_that_of_fishers_exact_test():
    [found] = compare_views(views(sample("a", "+" * 12 + "-" * 4), sample("b", "+" * 4 + "-" * 12)))
    assert found.p == pytest.approx(stats.fisher_exact([[12, 4], [4, 12]]).pvalue, rel=0.25)


def test_a_difference_past_what_deals_can_resolve_gets_a_smaller_p_but_not_too_small():
    [found] = compare_views(views(sample("a", "+" * 20), sample("b", "-" * 20)))
    assert stats.fisher_exact([[20, 0], [0, 20]]).pvalue < found.p < 1e-8


def test_a_group_that_is_merely_vaguer_does_not_differ():
    rng, found = random.Random(0), 0
    for _ in range(300):
        clear = sample("a", rng.choices("+-", k=10))
        vague = sample("b", rng.choices("+-", k=5) + rng.choices("fa", k=40))
        found += bool(compare_views(views(clear, vague)))
    assert found <= stats.binom.ppf(0.95, 300, 0.05)  # A rate of 5% would seldom give more.


def test_two_groups_on_one_side_do_not_differ_however_many_they_are():
    both = views(sample("a", "-" * 400), sample("b", "-" * 280 + "+" * 120))
    assert compare_views(both) == []
    assert "no significant difference" in note_on(both, [])


def test_one_author_cannot_make_a_finding():
    both = views(sample("a", ["+" * 90]), sample("b", "-" * 30))
    assert compare_views(both) == []
    assert "texts of A say too little" in note_on(both, [])


def test_authors_in_both_groups_are_compared_with_themselves():
    before, after = "+" * 17 + "-" * 13, "+" * 8 + "-" * 22  # Nine of thirty changed their minds.
    apart = views(sample("a", before), sample("b", after))
    paired = views(sample("a", before, authorship="x"), sample("b", after, authorship="x"))
    assert compare_views(paired)[0].p == pytest.approx(2 * 0.5**9, rel=0.3)
    assert all(found.p > 0.02 for found in compare_views(apart))


def test_asking_again_is_not_a_second_finding():
    a, b = sample("a", "+" * 9), sample("b", "-" * 9)
    once, twice = views(a, b), views(a, b) + views(a, b, number=2)
    assert [i.q for i in compare_views(twice)] == [i.q for i in compare_views(once)]


def test_speaking_more_of_a_subject_is_a_kind_of_its_own():
    often, seldom = (tuple((n + at % 2, 100) for at in range(20)) for n in (9, 0))
    topic = Subject("zoos", "I am in favor of zoos.", "zoos")
    [found] = compare_views(
        views(sample("a", "", clusters=seldom), sample("b", "", clusters=often), subject=topic)
    )
    assert (found.kind, found.populations) == ("attention", ("b", "a"))
    assert found.claim == "B speaks more of zoos than A, in 95 of 1,000 passages against 5.0"


def sessions_with_a_finding(shares, statements, runs=100):
    rng, count = random.Random(0), 0
    for _ in range(runs):
        asked = []
        for number in range(statements):
            groups = [
                sample(
                    name, [rng.choices("+-", [p, 1 - p])[0] * rng.randint(1, 3) for _ in range(40)]
                )
                for name, p in zip("ab", shares, strict=True)
            ]
            asked += views(*groups, number=number + 1, subject=Subject(str(number), "It is so."))
        count += bool(compare_views(asked))
    return count / runs


def test_an_even_split_seldom_gives_a_finding_and_a_wide_one_nearly_always(monkeypatch):
    monkeypatch.setattr("engine.stats.views._DEALS", (1_000,))
    assert sessions_with_a_finding((0.5, 0.5), statements=5) <= 0.05
    assert sessions_with_a_finding((0.75, 0.25), statements=1) >= 0.95


@given(*[st.lists(st.text("+-0", min_size=1, max_size=3), max_size=25)] * 2)
def test_turning_every_side_round_mirrors_the_verdicts_and_the_finding(first, second):
    def turned(units):
        return [signs.translate(str.maketrans("+-", "-+")) for signs in units]

    plain = views(sample("a", first), sample("b", second))
    mirrored = views(sample("a", turned(first)), sample("b", turned(second)))
    opposite = {"for": "against", "against": "for"}
    verdicts = [view.standing.verdict for view in plain]
    assert [v.standing.verdict for v in mirrored] == [opposite.get(v, v) for v in verdicts]
    for found, other in zip(compare_views(plain), compare_views(mirrored), strict=True):
        assert found.populations == other.populations[::-1] and found.p == pytest.approx(other.p)


def test_the_smaller_side_is_quoted_first_only_where_it_is_very_clear(monkeypatch):
    monkeypatch.setitem(SCORES, "x", ViewScore(0.05, 0.85))
    doubtful, plain = views(sample("a", "+" * 20 + "xx"), sample("b", "+" * 20 + "x--"))
    assert [passage.view for passage in doubtful.quotations(2)] == ["for", "for"]
    assert [passage.view for passage in plain.quotations(2)] == ["for", "for", "against"]
    assert len(doubtful.clearest("against")) == 2


def test_a_corpus_that_speaks_of_the_subject_in_other_words_is_no_extrapolation(tmp_path):
    turn = replace(make_turn(("plato", "bible"), stems=("The penalty is",)), subject=SUBJECT)
    columns = tuple(Column.of(registry.find(column.name)) for column in turn.columns)
    turn = replace(turn, columns=columns, status="complete")
    with SessionWriter(tmp_path / "s.sqlite") as session:
        session.begin(turn)
        session.add(turn, fill(turn, lambda cell, _: " god" if cell[0] == "bible" else " it"))
        assert results_of(session).overall().insights[0].extrapolated == ["bible"]
        session.add_passages(turn, sample("bible", "+" * 12))
        assert results_of(session).overall().insights[0].extrapolated == []
        assert results_of(session).findings(turn).insights[0].extrapolated == []


@given(*[st.text("++--fa0", min_size=4, max_size=40)] * 2)
def test_no_finding_has_an_interval_that_holds_zero(first, second):
    for insight in compare_views(views(sample("a", first), sample("b", second))):
        assert insight.interval[0] > 0


def test_a_divided_population_is_quoted_on_both_sides(monkeypatch):
    monkeypatch.setitem(SCORES, "p", ViewScore(0.85, 0.0))  # It is clear, and not very clear.
    [view] = views(sample("a", "p" * 8 + "-" * 9))
    assert view.standing.verdict == "divided"
    assert [passage.view for passage in view.quotations(1)] == ["against", "for"]
