"""Finding themes, and the tests on them: what they must find, and what must not fool them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from engine.core.insight import Origin
from engine.corpus.themes import _related, find_themes, remarks
from engine.stats.periods import MOST_PERIODS, periods_of
from engine.stats.themes import Coding, ThemeStatistics, significant


def test_synonyms_make_one_theme_and_verdicts_and_names_make_none(survey):
    frames = {
        "The {} tasted great with dinner.": ["beer", "wine"],
        "Typing on the {} feels terrible.": ["keyboard", "keys"],
        "I thought the {} was great.": ["price", "thing"],
        "Ask for {} at the door.": ["Maria"],
    }
    texts = [frame.format(noun) for frame, nouns in frames.items() for noun in nouns * 9]
    texts += ["It is overpriced.", "Far too expensive."]
    found = find_themes(texts, range(len(texts)), [], survey.measures.embed, are_appraisals=True)
    theme_of = {word: name for name, words in found.themes for word in words}
    assert theme_of["beer"] == theme_of["wine"] != theme_of["keys"] == theme_of["keyboard"]
    assert theme_of["overpriced"] == theme_of["expensive"] == "price"
    assert not {"great", "terrible", "thing", "maria"} & theme_of.keys()
    assert [found.themes[at][0] for at in found.themes_in("Their PRICES!")] == ["price"]


def test_a_sentence_that_turns_is_two_remarks():
    assert remarks("Great food but rude staff. We left.") == [
        ("Great food", False),
        ("but rude staff.", False),
        ("We left.", True),
    ]


def findings(population, raised, lean=None, *, period=None, words=None, cluster=None):
    """Test one theme of respondents who have a row each."""
    count, raised = len(population), np.array(raised, bool)
    periods = [] if period is None else [f"month {at}" for at in range(max(period) + 1)]
    coding = Coding(
        np.array(population),
        np.arange(count),
        np.arange(count) if cluster is None else cluster,
        np.zeros(count, int) if period is None else period,
        np.ones(count) if words is None else words,
        raised[:, None],
        (raised * (0 if lean is None else lean)).astype(np.int8)[:, None],
    )
    labels = {name: name for name in "ABCD"[: max(population) + 1]}
    statistics = ThemeStatistics(
        coding, Origin("texts", (1,), labels, counted="respondent"), periods
    )
    tests = []
    for measure in ("theme",) if lean is None else ("theme", "liking", "praise", "complaint"):
        tests += [*statistics.differences(0, "x", measure), *statistics.changes(0, "x", measure)]
    return [test.insight for test in significant(tests)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_only_the_group_that_differs_is_named(rng):
    group = np.arange(1_200) % 4
    lean = np.where(rng.random(1_200) < np.where(group == 2, 0.2, 0.8), 1, -1)
    [found] = findings(group, rng.random(1_200) < 0.5, lean)
    assert found.claim.startswith("“X” is disliked by C, and liked by the others")


def test_writing_more_is_not_raising_a_theme_more(rng):
    group = np.arange(2_000) % 2
    raised = rng.random(2_000) < 0.1 * (1 + group)
    assert findings(group, raised) and not findings(group, raised, words=1.0 + group)


def test_a_few_who_write_often_are_not_many(rng):
    author = np.arange(1_200) // 100
    raised = rng.random(1_200) < np.where(np.isin(author, [0, 2]), 0.9, 0.1)
    assert findings(author % 2, raised) and not findings(author % 2, raised, cluster=author)


def test_hearing_more_from_one_group_is_no_change(rng):
    period = np.arange(3_000) % 6
    group = (rng.random(3_000) < np.where(period < 3, 0.1, 0.9)).astype(int)
    raised = rng.random(3_000) < np.where(group, 0.5, 0.1)
    assert [insight.kind for insight in findings(group, raised, period=period)] == ["theme"]


def test_a_change_in_one_group_and_one_period_is_placed(rng):
    period, group = np.arange(3_600) % 6, np.arange(3_600) // 1_200
    raised = rng.random(3_600) < np.where((group == 1) & (period == 2), 0.6, 0.2)
    [found] = (i for i in findings(group, raised, period=period) if i.periods)
    assert found.claim.startswith("Among B, “X” is raised more in month 2 than at other times")


def two_groups(first, second):
    """Give each respondent's group and whether they raise it, from (raising, all) for each."""
    raised = np.concatenate([np.arange(size) < count for count, size in (first, second)])
    return np.repeat([0, 1], [first[1], second[1]]), raised


def test_respondents_who_count_once_get_the_exact_p():
    [found] = findings(*two_groups((56, 272), (56, 628)))
    exact = fisher_exact([[56, 216], [56, 572]], alternative="greater").pvalue
    assert found.p == pytest.approx(2 * exact)


@pytest.mark.parametrize(
    ("first", "second", "is_shown"),
    [(940, 520, False), (160, 20, False), (400, 100, True), (5_200, 4_000, True)],
)
def test_a_sure_difference_must_also_be_large_enough_to_matter(first, second, is_shown):
    assert bool(findings(*two_groups((first, 20_000), (second, 20_000)))) == is_shown


def test_a_liking_that_very_few_speak_of_is_not_shown():
    group, raised = two_groups((400, 20_000), (400, 20_000))
    lean = np.where(np.arange(40_000) % 10 < np.where(group, 9, 7), 1, -1)
    assert findings(group[raised], raised[raised], lean[raised])
    assert not findings(group, raised, lean)


def test_themes_that_are_alike_are_related():
    centres = np.array([[1, 0, 0], [0, 0, 1], [0.6, 0.8, 0], [0, 1, 0]])
    assert _related(centres) == [(0, 2, 3)]


def test_chance_seldom_gives_a_finding(rng):
    def is_fooled():
        lean, period = rng.choice([1, 1, 1, 0, -1], 200), rng.integers(0, 4, 200)
        return bool(findings(rng.integers(0, 3, 200), rng.random(200) < 0.3, lean, period=period))

    assert sum(is_fooled() for _ in range(60)) <= 2


@given(st.sets(st.dates(), min_size=2, max_size=40))
def test_periods_are_few_and_in_order(days):
    names, period_of = periods_of([day.isoformat() for day in days])
    in_order = [period_of[day.isoformat()] for day in sorted(days)]
    assert in_order == sorted(in_order) and set(in_order) == set(range(len(names)))
    assert len(names) <= MOST_PERIODS


def test_yearly_dates_are_named_by_their_years():
    assert periods_of(["2000-01-01", "2004-01-01", ""])[0] == ["2000", "2004"]
