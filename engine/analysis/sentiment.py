"""Sentiment scorers. Each gives a text a score from -1 to 1."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import UserError
from engine.model import hub
from engine.progress import Progress, Report

if TYPE_CHECKING:
    from engine.model.network import Placement

# Sessions and cards store scores under this name, so new weights need a new one.
DEFAULT, TEXTBLOB = "opmine-1", "textblob"
WEIGHTS = Path(__file__).parent / "scorer"
HEAD = WEIGHTS / "head.safetensors"


class Scorer(NamedTuple):
    name: str
    score: Callable[[Sequence[str]], list[float]]
    revision: str | None = None  # Of a classifier.


def plain(text: str) -> str:
    return text.replace("’", "'").replace("‘", "'").replace("“", '"').replace("”", '"')


def measure_of(scorer: str | None) -> str:
    """What its scores are: sentiment, or as MODEL:LABEL the probability of a label."""
    _, colon, label = Path(scorer or "").name.rpartition(":")
    return f'probability of "{label}"' if colon else "sentiment"


def load_scorer(name: str, device: str | Callable[[], "Placement"], report: Report) -> Scorer:
    """The default, TextBlob, or a transformers classifier by its Hub name or folder."""
    if name.lower() == TEXTBLOB:
        return Scorer(TEXTBLOB, polarities)
    report(Progress("Loading the scorer"))
    from engine.model.device import choose_placement

    place = choose_placement(device, "auto", report) if isinstance(device, str) else device()
    if name.lower() in (DEFAULT, "default"):
        return Scorer(DEFAULT, _fitted(hub.fetch(hub.pinned(hub.KEYWORD_MODEL), report), place))
    from engine.analysis.classifier import Classifier

    try:
        classifier = Classifier(name, place, report)
    except UserError as error:
        built_in = f'The built-in ones are "default" and "{TEXTBLOB}".'
        raise UserError(f'Cannot use the scorer "{name}". {error} {built_in}') from error
    return Scorer(classifier.name, classifier, classifier.revision)


def polarities(texts: Sequence[str]) -> list[float]:
    from textblob.en import polarity

    return [float(polarity(text)) for text in texts]


def _fitted(folder: Path, place: "Placement") -> Callable[[Sequence[str]], list[float]]:
    from safetensors.numpy import load_file

    from engine.model.adapter import load_adapter
    from engine.model.encoder import Encoder

    encoder, head = Encoder(folder, place, load_adapter(WEIGHTS)), load_file(HEAD)

    def score(texts: Sequence[str]) -> list[float]:
        values = encoder([plain(text) for text in texts]) @ head["weight"][0] + head["bias"]
        has_words = [any(map(str.isalnum, text)) for text in texts]
        return [round(value, 4) for value in (values.clip(-1, 1) * has_words).tolist()]

    return score
