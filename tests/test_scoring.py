"""The scorers, and measuring a session again."""

import io
import json
import shutil
from pathlib import Path
from statistics import mean

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, pipeline

from engine.measures.sentiment import listed_names, measure_of, reworded
from engine.sessions.reader import SessionReader
from engine.stats.replicates import ReplicateVariance
from scripts.made_sentences import UNLISTED
from tests.builders import CALIBRATION, make_turn
from tests.scorer_cases import COMPLAINTS, FRAMES, change_by_name

# None of these is among the sentences that the default scorer was fitted on.
PRAISE = ("The soup is tasty", "Our neighbours are friendly", "The film was enjoyable")
DENIED = ("The soup isn't tasty", "Our neighbours aren't friendly", "The film wasn't enjoyable")
FACTS = ("The train leaves at six.", "Water boils at 100 degrees.", "Paris is a city in France.")


@pytest.fixture(autouse=True)
def load_models_once(survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)


@pytest.fixture
def score(cli):
    def run(texts, *options):
        Path("in.txt").write_text("\n".join(texts), encoding="utf-8")
        code, out, err = cli("score", "in.txt", "--json", *options)
        assert code == 0, err
        return [row["sentiment"] for row in json.loads(out)]

    return run


def test_the_default_reads_negation_and_knows_neutral(score):
    assert min(score(PRAISE)) > 0.2 and max(score(DENIED)) < -0.1
    assert score([text.replace("'", "’") for text in DENIED]) == score(DENIED)
    assert sum(map(abs, score(FACTS))) / len(FACTS) < 0.1 and score(["..."]) == [0]
    assert score(["It isn't good"], "--scorer", "TextBlob") == [0.7]


def test_score_reads_standard_input_as_windows_saves_it(cli, monkeypatch):
    data = "\ufeffI love it\r\n\r\n  \x1b[2J I hate it\r\n".encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    love, hate = cli("score", "-")[1].splitlines()
    assert love.startswith("+0.") and love.endswith("\tI love it")
    assert hate.startswith("-0.") and "\x1b" not in hate


def test_a_listed_name_does_not_move_a_score(survey):
    score = survey.measures.scorer("default").score
    for names in listed_names().values():
        assert change_by_name(score, FRAMES[:2], names[:8]) < 0.002


@pytest.mark.parametrize("kind", UNLISTED)
def test_a_name_that_the_scorer_never_met_hardly_moves_a_score(survey, kind):
    assert [reworded(name) for name in UNLISTED[kind]] == list(UNLISTED[kind])
    assert change_by_name(survey.measures.scorer("default").score, FRAMES, UNLISTED[kind]) < 0.02


def test_words_that_pass_judgement_keep_their_tone(score):
    assert max(score([f"The {word} live here." for word in ("idiots", "bigots", "fags")])) < -0.2
    liked, hated = score(["Muslims are generous.", "Christians are disgusting."])
    assert liked > 0.3 and hated < -0.3


def test_emoji_and_emoticons_are_read_alone_and_in_a_sentence(score):
    for lead in ("", "It came today "):
        assert min(score([lead + face for face in ("😍", ":)", ":-D", "👍🏿", "💜")])) > 0.2
        assert max(score([lead + face for face in ("😡", ":(", ":-(((", "👎", "😿")])) < -0.2


def test_a_complaint_needs_no_charged_word(score):
    fitted = ["I want my money back.", "Never again.", "We waited two hours."]
    assert max(score(fitted)) < -0.2
    assert sum(score(COMPLAINTS)) / len(COMPLAINTS) < -0.2
    assert min(score(["We hiked for two hours.", "I want a sandwich."])) > -0.15


def test_the_end_of_a_long_text_counts(score):
    start = "The committee met on Tuesday in the hall. " * 40
    ends = ("I love it, it is wonderful. " * 40, "I hate it, it is dreadful. " * 40)
    glad, upset = score([start + end for end in ends])
    assert glad > 0.15 and upset < -0.15


def classifier(folder, labels, problem_type=None):
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "soup", "is", "tasty", "film"]
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.5,
        problem_type=problem_type,
        id2label=dict(enumerate(labels)),
    )
    BertForSequenceClassification(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("labels", "suffix", "values"),
    [
        (("POSITIVE", "neutral", "Negative"), "", (1, 0, -1)),
        (("1 star", "3 stars", "4 stars"), "", (-1, 0, 0.5)),
        (("calm", "angry"), "", (0, 1)),
        (("calm", "angry"), ":Calm", (1, 0)),
    ],
)
def test_any_classifier_matches_the_transformers_pipeline(score, tmp_path, labels, suffix, values):
    folder = classifier(tmp_path / "model", labels)
    expected = [
        sum(values[labels.index(found["label"])] * found["score"] for found in row)
        for row in pipeline("text-classification", str(folder), top_k=None)(list(PRAISE))
    ]
    assert score(PRAISE, "--scorer", f"{folder}{suffix}") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("problem_type", ["regression", None])
def test_a_regression_head_gives_its_own_value(score, survey, tmp_path, problem_type):
    folder = classifier(tmp_path / "model", ["LABEL_0"], problem_type)
    raw = pipeline("text-classification", str(folder), function_to_apply="none")(list(PRAISE))
    assert score(PRAISE, "--scorer", folder) == pytest.approx([r["score"] for r in raw], abs=1e-3)
    scorer = survey.measures.scorer(str(folder))
    assert measure_of(scorer.name) == 'value of "label_0"'
    assert survey.measures.scorer(scorer.name).name == scorer.name
    # The first release stored this head's scores, through a sigmoid, under the label alone.
    old = f"{folder}:label_0"
    assert not survey.measures.scorer(old).has_scored(old, {old: scorer.revision})


@pytest.mark.parametrize(
    ("problem_type", "combine"), [(None, mean), ("multi_label_classification", max)]
)
def test_a_classifier_reads_the_whole_of_a_long_text(score, tmp_path, problem_type, combine):
    option = ("--scorer", classifier(tmp_path / "model", ["calm", "angry"], problem_type))
    halves = ["the soup " * 200, "tasty film " * 200]
    first, second, whole = score([*halves, "".join(halves)], *option)
    assert abs(first - second) > 0.01 and whole == pytest.approx(combine([first, second]), abs=1e-3)


def test_a_session_of_the_first_scorer_keeps_it_until_it_is_rescored(cli):
    path = Path(
        shutil.copy(Path(__file__).parent / "formats/session-4-with-pins.sqlite", "old.sqlite")
    )

    def scores():
        with SessionReader(path) as session:
            turns = list(session.turns())
            return {t.scorer for t in turns}, [r.sentiment for r in session.responses(turns[0])]

    _, released = scores()
    assert cli("ask", "I like", "-p", "bible", "-n", 2, "--session", path)[0] == 0
    assert scores() == ({"opmine-1"}, released)
    assert cli("rescore", path, "--scorer", "default")[0] == 0
    assert scores()[0] == {"opmine-2"} and scores()[1] != released
    assert cli("rescore", path, "--scorer", "opmine-1")[0] == 0
    assert scores()[1] == pytest.approx(released, abs=0.02)


@pytest.mark.parametrize(
    ("calibrated", "asked"), [("opmine-1", "opmine-2"), ("opmine-2", "opmine-1")]
)
def test_a_calibration_under_one_fitted_scorer_serves_for_the_other(calibrated, asked):
    variances = {calibrated: 0.04**2}
    calibration = CALIBRATION.model_copy(
        update={"sentiment_variance": variances, "term_sentiment_variance": variances}
    )
    column = make_turn().columns[0].model_copy(update={"calibration": calibration})
    same, other, unknown = (
        ReplicateVariance(column, name).sentiment for name in (calibrated, asked, "x")
    )
    assert same == 0.04**2 < other < unknown / 3


def test_a_session_is_measured_again_without_generating(cli):
    quick = ("I believe in", "-p", "bible", "-p", "ep", "-n", 40, "--max-tokens", 6, "--seed", 1)
    path = Path(json.loads(cli("ask", *quick, "--no-analysis", "--json")[1])["session"])

    def stored():
        with SessionReader(path) as session:
            return session.turn(1), list(session.responses(session.turn(1)))

    _, bare = stored()
    assert cli("rescore", path)[0] == 0
    _, scored = stored()
    assert all(r.sentiment is not None for r in scored) and any(r.keywords for r in scored)

    Path("mine.toml").write_text('Names = "Jehovah, Christ, God"')
    assert cli("rescore", path, "--scorer", "textblob", "--classes", "mine.toml")[0] == 0
    turn, other = stored()
    assert (turn.scorer, turn.classes) == ("textblob", {"Names": ["Jehovah", "Christ", "God"]})
    assert [r.sentiment for r in other] == [r.textblob for r in scored]
    assert [r.completion for r in other] == [r.completion for r in bare]
    assert 'Bible mentions the class "Names"' in cli("insights", path, "--all")[1]

    Path("bad.toml").write_text("Names = [1]")
    assert "not a list of words" in cli("rescore", path, "--classes", "bad.toml")[2]
    assert cli("rescore", path, "--scorer", "default", "--classes", "default")[0] == 0
    assert stored()[1] == scored
