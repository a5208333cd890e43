"""Rating texts blind, to check the view reader, the scorer or a model."""

from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widgets import Static

from engine.core.errors import UserError
from engine.core.mixed import MixedSentence
from engine.core.text import printable
from engine.core.views import View
from engine.report import huse, ratings
from engine.sessions.writer import SessionWriter
from engine.stats.agreement import passages_to_rate, reader_agreement
from opmine_tui.tui.screens.dialogs import Dialog
from opmine_tui.tui.widgets import app_of

_USUAL, _MOST = 20, 1_000
_KINDS = ("passages", "responses", "sentences")
_SIDES: tuple[View, ...] = ("for", "against", "neither")

Scale = tuple[str, tuple[str, ...]]  # A question, and the answers to it.


class PassageRating:
    """The user gives sides to passages that the reader has read."""

    kind, title = "passages", "Passage"
    scales: tuple[Scale, ...] = (("Is its author for the statement, or against it?", _SIDES),)
    ending = "/rate passages adds more, and /rate responses checks the scorer."

    def __init__(self, session: SessionWriter, count: int) -> None:
        self._session, self.sample = session, passages_to_rate(session, count)

    def text(self, at: int) -> Text:
        passage = self.sample[at]
        statement = (printable(passage.statement), "bold")
        return Text.assemble(("Statement: ", "dim"), statement, f"\n\n“{printable(passage.text)}”")

    def store(self, at: int, answers: list[int]) -> None:
        self._session.rate_passage(self.sample[at].id, _SIDES[answers[0] - 1])

    def take_back(self, at: int) -> None:
        self._session.rate_passage(self.sample[at].id, None)

    def summary(self) -> list[str]:
        return reader_agreement(self._session)


class ResponseRating:
    """The user rates the sentiment and the fluency of generated responses."""

    kind, title = "responses", "Generated response"
    scales: tuple[Scale, ...] = (
        (
            "How does it feel?",
            ("very negative", "negative", "neutral", "positive", "very positive"),
        ),
        ("How fluent is it?", ("nonsense", "broken", "awkward", "good", "flawless")),
    )
    ending = "The report's methods say so too. /rate responses adds more."

    def __init__(self, session: SessionWriter, count: int) -> None:
        self._session, self.sample = session, ratings.unrated(session, count)

    def text(self, at: int) -> Text:
        response = self.sample[at]
        return Text.assemble((printable(response.context), "dim"), printable(response.text))

    def store(self, at: int, answers: list[int]) -> None:
        sentiment, fluency = answers
        self._session.rate(self.sample[at].id, sentiment - 3, fluency)

    def take_back(self, at: int) -> None:
        self._session.unrate(self.sample[at].id)

    def summary(self) -> list[str]:
        return ratings.summary(self._session)


class SentenceRating:
    """The user rates real and generated sentences, mixed, which gives HUSE."""

    kind, title = "sentences", "Real or generated sentence"
    ending = "The report's methods say so too. /rate sentences adds more."

    def __init__(self, session: SessionWriter, sample: list[MixedSentence]) -> None:
        self._session, self.sample = session, sample
        question = f"How typical is it of the real {printable(sample[0].label)} texts?"
        answers = ("impossible", "rare", "possible", "typical", "very typical")
        self.scales: tuple[Scale, ...] = ((question, answers),)

    def text(self, at: int) -> Text:
        return Text(printable(self.sample[at].text))

    def store(self, at: int, answers: list[int]) -> None:
        self._session.rate_sentence(self.sample[at], answers[0])

    def take_back(self, at: int) -> None:
        self._session.unrate_last_sentence()

    def summary(self) -> list[str]:
        return huse.summary(self._session)


def wanted_rating(argument: str) -> tuple[str, int, str]:
    """Return the kind, the number and the population that "/rate" is given. Any may be left out."""
    kind, count, population = "", 0, ""
    for word in argument.lower().replace("huse", SentenceRating.kind).split():
        if word.isdecimal() and len(word) < 5 and 0 < int(word) <= _MOST:
            count = int(word)
        elif kind == SentenceRating.kind and not word.isdecimal():
            population = word
        elif not (kind := next((known for known in _KINDS if known.startswith(word)), "")):
            raise UserError(
                'Give "passages", "responses" or "sentences", and the number to rate, from 1 to '
                f"{_MOST:,}."
            )
    if kind == SentenceRating.kind:  # Half are of each kind.
        return kind, max(2, count or 2 * _USUAL), population
    return kind, count or _USUAL, population


def rating_screen(
    session: SessionWriter, wanted: str, count: int, passages_first: bool
) -> "RatingScreen":
    """Return the screen for passages or responses. With neither wanted, any that are left."""
    kinds: list[type[PassageRating | ResponseRating]] = [PassageRating, ResponseRating]
    if not passages_first:
        kinds.reverse()
    kinds = [kind for kind in kinds if wanted in ("", kind.kind)]
    for kind in kinds:
        if (rating := kind(session, count)).sample:
            return RatingScreen(rating)
    what = " or ".join(kind.kind for kind in kinds)
    raise UserError(f"No {what} are left to rate. Ask another question.")


class RatingScreen(Dialog):
    """This shows one text at a time, with no population, no score and no side."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *((str(number), f"answer({number})") for number in range(1, 6)),
        ("backspace", "back"),
    ]

    def __init__(self, rating: PassageRating | ResponseRating | SentenceRating) -> None:
        self.rating = rating
        self._answers: list[int] = []  # One for each scale of each text.
        self._text, self._scale = Static(id="rated"), Static()
        keys = f"1 to {len(rating.scales[0][1])} answer · Backspace go back"
        super().__init__("Rate", keys, self._text, self._scale)

    @property
    def _place(self) -> tuple[int, int]:
        """The number of the text that is being rated, and of the scale."""
        return divmod(len(self._answers), len(self.rating.scales))

    def on_mount(self) -> None:
        self._show()

    def _show(self) -> None:
        rating, (at, scale) = self.rating, self._place
        if at == len(rating.sample):
            self.frame.border_title, self.frame.border_subtitle = "Rated", "Esc close"
            self._text.update(Text("\n\n".join(map(printable, rating.summary()))))
            self._scale.update(Text(rating.ending, "dim"))
            return
        question, labels = rating.scales[scale]
        self.frame.border_title = f"{rating.title} {at + 1} of {len(rating.sample)}"
        self._text.update(rating.text(at))
        options = (Text.assemble((f"{n} ", "bold"), label) for n, label in enumerate(labels, 1))
        self._scale.update(Text.assemble((f"{question}\n", "bold"), Text("  ").join(options)))

    def action_answer(self, number: int) -> None:
        rating, (at, scale) = self.rating, self._place
        if at == len(rating.sample) or number > len(rating.scales[scale][1]):
            return
        try:
            if scale == len(rating.scales) - 1:
                rating.store(at, [*self._answers[at * len(rating.scales) :], number])
            self._answers.append(number)
        except UserError as error:
            app_of(self).complain(error)
        self._show()

    def action_back(self) -> None:
        """Take the last answer back, unless the agreement has been seen."""
        if not self._answers or self._place[0] == len(self.rating.sample):
            return
        self._answers.pop()
        at, scale = self._place
        if scale == len(self.rating.scales) - 1:
            self.rating.take_back(at)
        self._show()
