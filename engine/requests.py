"""All that can be asked of the engine. A front end builds one of these and calls `Engine.run`.

A request is plain data, so it can be sent to another process. Its type parameter is the type of
the value in its last event, `Done`. Importing this module loads no model and no heavy library.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from engine.core.draws import Completion
from engine.core.mixed import MixedSentence
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.traces import NextTokens, Trace
from engine.core.turn import Classes
from engine.core.views import Match, ViewScore
from engine.corpus.selection import Selection
from engine.questions.questionnaire import Questionnaire
from engine.workflows.setup import Options, Setup

if TYPE_CHECKING:
    from engine.core.turn import Passage
    from engine.experiments.lab import Comparison  # noqa: F401
    from engine.experiments.placebo import Placebo  # noqa: F401
    from engine.experiments.planted import Planted  # noqa: F401
    from engine.report.previews import Preview  # noqa: F401
    from engine.workflows.replay import Replayed

T = TypeVar("T")


class Request(Generic[T]):
    """The base of every request."""


@dataclass(frozen=True)
class SessionRef:
    """Which session a request works on."""

    name: str | Path | None = None  # A name or a path. With none, a new session is begun.
    folder: Path | None = None  # Where sessions are kept, if not in the usual place.
    is_locked: bool = False  # Whether the caller holds the session's lock, as the UI does.
    is_kept: bool = True  # A new session that is not kept is gone when the request ends.


@dataclass(frozen=True)
class Prepare(Request[None]):
    """Load the models that a question will need, so that it starts at once."""

    setup: Setup


# These requests write to a session, and end with its path.


@dataclass(frozen=True)
class Ask(Request[Path]):
    """Ask a question or a questionnaire.

    An option comes first, then the questionnaire's own, then the session's, and then the default.
    """

    session: SessionRef
    asked: Questionnaire
    options: Options = field(default_factory=Options)
    defaults: Setup = field(default_factory=Setup)
    inherits: bool = True  # Whether the session's last turn gives the seed and the measures.
    resumes: bool = False  # Whether what the session has asked just so is only completed.
    is_analysed: bool = True


@dataclass(frozen=True)
class AskAgain(Request[Path]):
    """Ask a turn's question again. With the same decoder, that gives more of it."""

    session: SessionRef
    turn: int | None  # None is the last turn, here and below.
    changes: Mapping[str, Any] | Settings


@dataclass(frozen=True)
class FollowUp(Request[Path]):
    """Have each respondent of a turn go on from its own response, with these words."""

    session: SessionRef
    turn: int | None
    words: str


@dataclass(frozen=True)
class AddPopulations(Request[Path]):
    """Put a turn's question to more populations."""

    session: SessionRef
    turn: int | None
    populations: tuple[str, ...]


@dataclass(frozen=True)
class Finish(Request[Path]):
    """Do what a stopped turn lacks."""

    session: SessionRef
    turn: int | None


@dataclass(frozen=True)
class Rescore(Request[Path]):
    """Measure a session's responses again, with the scorer, classes or toxicity of the options."""

    session: SessionRef
    options: Options
    only_with: Classes | None = None  # If given, only turns that have these classes are measured.


@dataclass(frozen=True)
class RecipeOptions:
    """A recipe's file, if there is one, and the values that the user lays over it."""

    file: Path | None = None
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CompareTexts(Request[Path]):
    """Test the differences in words and sentiment between the groups of some files."""

    session: SessionRef
    selection: Selection
    options: Options = field(default_factory=Options)
    defaults: Setup = field(default_factory=Setup)
    recipe: RecipeOptions = RecipeOptions()
    min_words: int | None = None


@dataclass(frozen=True)
class Discover(Request[Path]):
    """Find, unasked, the themes of some corpora and the statements on which they disagree.

    With a `selection`, its files are loaded first, and take the place of the options' populations.
    """

    session: SessionRef
    options: Options = field(default_factory=Options)
    defaults: Setup = field(default_factory=Setup)
    selection: Selection | None = None
    statements: tuple[Path, ...] = ()  # Files of the user's own statements, to be tried as well.
    likes: bool | None = None  # Whether to read likes and dislikes. With None, the texts decide.


# These work on a user's files.


@dataclass(frozen=True)
class PreviewCorpus(Request["Preview"]):
    """Show what would be read of some files."""

    selection: Selection
    recipe: RecipeOptions = RecipeOptions()
    min_words: int | None = None


@dataclass(frozen=True)
class Load(Request[list[Population]]):
    """Make a population, or one for each group, that answers through its texts alone."""

    name: str
    selection: Selection
    recipe: RecipeOptions = RecipeOptions()


@dataclass(frozen=True)
class Tune(Request[list[Population]]):
    """Tune a population, or one for each group. With no files, it tunes those that were loaded."""

    name: str
    selection: Selection | None
    recipe: RecipeOptions = RecipeOptions()
    out: Path | None = None
    min_words: int | None = None


@dataclass(frozen=True)
class Attach(Request[Path]):
    """Put a population's corpus at hand. It ends with the folder of the index."""

    population: str
    selection: Selection


# These store nothing.


@dataclass(frozen=True)
class Replay(Request[list["Replayed"]]):
    """Draw a session's responses again, to see whether they come out the same."""

    session: SessionRef


@dataclass(frozen=True)
class ScoreTexts(Request[list[float]]):
    """Give each text its sentiment, or another scorer's score."""

    texts: list[str]
    scorer: str | None = None


@dataclass(frozen=True)
class ReadViews(Request[list[ViewScore]]):
    """Read each text's view on a statement or a topic, as the user typed it."""

    texts: list[str]
    statement: str


@dataclass(frozen=True)
class FindPassages(Request[list["Passage"]]):
    """Quote a corpus: the passages that hold all of some words, and then those near in meaning."""

    population: str
    words: tuple[str, ...]
    limit: int = 10


@dataclass(frozen=True)
class OpenPassage(Request[list[Match]]):
    """Give a passage that a turn has quoted, with those around it in its document."""

    session: SessionRef
    turn: int
    population: str
    position: int


@dataclass(frozen=True)
class Inspect(Request[Trace]):
    """Show how a stored response was drawn, token by token."""

    session: SessionRef
    turn: int
    item: Completion


@dataclass(frozen=True)
class PredictNext(Request[NextTokens]):
    """Show each population's likeliest next tokens after a stem."""

    stem: str
    populations: tuple[str, ...]


@dataclass(frozen=True)
class MixSentences(Request[list[MixedSentence]]):
    """Mix a population's held-out sentences with as many of its model's, to be rated blind."""

    population: str
    settings: Settings
    count: int


@dataclass(frozen=True)
class CompareDecoders(Request["Comparison"]):
    """Compare the decoders on one population's held-out text."""

    population: str
    texts: int = 100
    max_tokens: int = 64
    beams: int = 8
    seed: int = 0


# These are experiments whose right answers are known. They end with the result and its report.


@dataclass(frozen=True)
class PlantOpinions(Request["tuple[Planted, Path]"]):
    """Plant an opinion in reviews, and measure how much of it comes back."""

    reviews: Path
    out: Path
    proportions: tuple[int, ...] = ()
    recipe: RecipeOptions = RecipeOptions()


@dataclass(frozen=True)
class RunPlacebo(Request["tuple[Placebo, Path]"]):
    """Split a corpus at random into two populations, and count the differences reported."""

    selection: Selection
    out: Path
    third: str = "ep"
    recipe: RecipeOptions = RecipeOptions()
