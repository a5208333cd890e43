"""Sentiment scorers. The built-in ones give a text a score from -1 to 1."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.analysis.rewording import reworded, with_straight_quotes
from engine.errors import UserError
from engine.model import hub
from engine.progress import Notice, Progress, Report

if TYPE_CHECKING:
    from engine.model.network import Placement

# Sessions and cards store scores under this name, so new weights need a new one.
DEFAULT, TEXTBLOB = "opmine-2", "textblob"
FIRST = "opmine-1"  # The default of the first release, kept for the turns that it scored.
WEIGHTS = Path(__file__).parent / "scorer"  # It has a folder for each of the two.
HEAD = "head.safetensors"
SENTIMENT = "sentiment"
VALUE_OF = "value of "  # In a scorer's name, it comes before the label of a regression head.
_SUPERSEDED = (
    f"Scoring with {FIRST}, which lets a group's name move a score. "
    f'"opmine-tui rescore SESSION --scorer default" moves a session to {DEFAULT}.'
)


class Scorer(NamedTuple):
    name: str
    score: Callable[[Sequence[str]], list[float]]
    revision: str | None = None  # Of a classifier.

    def has_scored(self, name: str | None, versions: Mapping[str, str]) -> bool:
        """Whether scores that were stored under this name and these versions are its own."""
        return name == self.name and self.revision in (None, versions.get(self.name))


def measure_of(scorer: str | None) -> str:
    """What its scores are: sentiment, or as MODEL:LABEL a label's probability or value."""
    _, colon, label = Path(scorer or "").name.rpartition(":")
    if not colon:
        return SENTIMENT
    if label.startswith(VALUE_OF):
        return f'{VALUE_OF}"{label.removeprefix(VALUE_OF)}"'
    return f'probability of "{label}"'


def load_scorer(name: str, device: str | Callable[[], "Placement"], report: Report) -> Scorer:
    """The default, TextBlob, or a transformers classifier by its Hub name or folder."""
    if name.lower() == TEXTBLOB:
        return Scorer(TEXTBLOB, polarities)
    report(Progress("Loading the scorer"))
    from engine.model.device import choose_placement

    place = choose_placement(device, "auto", report) if isinstance(device, str) else device()
    if name.lower() in ("default", DEFAULT, FIRST):
        name = FIRST if name.lower() == FIRST else DEFAULT
        if name == FIRST:
            report(Notice(_SUPERSEDED))
        return Scorer(name, _fitted(name, hub.fetch(hub.pinned(hub.KEYWORD_MODEL), report), place))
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


def _fitted(name: str, base: Path, place: "Placement") -> Callable[[Sequence[str]], list[float]]:
    from safetensors.numpy import load_file

    from engine.model.adapter import load_adapter
    from engine.model.encoder import Encoder

    # The first scorer reads as it always has, so that its new scores compare with its stored ones.
    reword = with_straight_quotes if name == FIRST else reworded
    encoder = Encoder(base, place, load_adapter(WEIGHTS / name), whole=name != FIRST)
    head = load_file(WEIGHTS / name / HEAD)

    def score(texts: Sequence[str]) -> list[float]:
        texts = [reword(text) for text in texts]
        values = encoder(texts) @ head["weight"][0] + head["bias"]
        has_words = [any(map(str.isalnum, text)) for text in texts]
        return [round(value, 4) for value in (values.clip(-1, 1) * has_words).tolist()]

    return score
