"""The scorers, and measuring a session again."""

import io
import json
from pathlib import Path

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, pipeline

from engine.sessions.reader import Session

# None of these is among the sentences that the default scorer was fitted on.
PRAISE = ("The soup is tasty", "Our neighbours are friendly", "The film was enjoyable")
DENIED = ("The soup isn't tasty", "Our neighbours aren't friendly", "The film wasn't enjoyable")
FACTS = ("The train leaves at six.", "Water boils at 100 degrees.", "Paris is a city in France.")


@pytest.fixture(autouse=True)
def load_models_once(survey, monkeypatch):
    monkeypatch.setattr("engine.survey.Survey", lambda *_, **__: survey)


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


def classifier(folder, labels):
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


def test_a_session_is_measured_again_without_generating(cli):
    quick = ("I believe in", "-p", "bible", "-p", "ep", "-n", 40, "--max-tokens", 6, "--seed", 1)
    path = Path(json.loads(cli("ask", *quick, "--no-analysis", "--json")[1])["session"])

    def stored():
        with Session(path) as session:
            return session.turn(1), list(session.responses(session.turn(1)))

    _, bare = stored()
    assert cli("rescore", path)[0] == 0
    _, scored = stored()
    assert all(r.sentiment is not None for r in scored) and any(r.keywords for r in scored)

    Path("mine.toml").write_text('Names = "Jehovah, God"')
    assert cli("rescore", path, "--scorer", "textblob", "--classes", "mine.toml")[0] == 0
    turn, other = stored()
    assert (turn.scorer, turn.classes) == ("textblob", {"Names": ["Jehovah", "God"]})
    assert [r.sentiment for r in other] == [r.textblob for r in scored]
    assert [r.completion for r in other] == [r.completion for r in bare]
    assert 'Bible mentions the class "Names"' in cli("insights", path, "--all")[1]

    Path("bad.toml").write_text("Names = [1]")
    assert "not a list of words" in cli("rescore", path, "--classes", "bad.toml")[2]
    assert cli("rescore", path, "--scorer", "default", "--classes", "default")[0] == 0
    assert stored()[1] == scored
