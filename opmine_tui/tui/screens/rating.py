"""Rating random responses blind: with no population, no score and no agreement until the end."""

from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widgets import Static

from engine.core.errors import UserError
from engine.core.text import printable
from engine.report import ratings
from engine.sessions.writer import SessionWriter
from opmine_tui.tui.screens.dialogs import Dialog
from opmine_tui.tui.widgets import app_of

_SCALES = (
    ("How does it feel?", ("very negative", "negative", "neutral", "positive", "very positive")),
    ("How fluent is it?", ("nonsense", "broken", "awkward", "good", "flawless")),
)


class RatingScreen(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        *((str(number), f"answer({number})") for number in range(1, 6)),
        ("backspace", "back"),
    ]

    def __init__(self, session: SessionWriter, count: int) -> None:
        self._session, self._sample = session, ratings.unrated(session, count)
        if not self._sample:
            raise UserError("No scored response is left to rate. Ask another question.")
        self._answers: list[int] = []  # Two for each response.
        self._text, self._scale = Static(id="rated"), Static()
        super().__init__("Rate", "1 to 5 answer · Backspace go back", self._text, self._scale)

    def on_mount(self) -> None:
        self._show()

    def _show(self) -> None:
        at, scale = divmod(len(self._answers), 2)
        if at == len(self._sample):
            self.frame.border_title, self.frame.border_subtitle = "Rated", "Esc close"
            self._text.update(Text("\n\n".join(map(printable, ratings.summary(self._session)))))
            self._scale.update(Text("The report's methods say so too. /rate adds more.", "dim"))
            return
        _, context, text = self._sample[at]
        question, labels = _SCALES[scale]
        self.frame.border_title = f"Generated response {at + 1} of {len(self._sample)}"
        self._text.update(Text.assemble((printable(context), "dim"), printable(text)))
        options = (Text.assemble((f"{n} ", "bold"), own) for n, own in enumerate(labels, 1))
        self._scale.update(Text.assemble((f"{question}\n", "bold"), Text("  ").join(options)))

    def action_answer(self, number: int) -> None:
        at, scale = divmod(len(self._answers), 2)
        if at < len(self._sample):
            try:
                if scale:
                    self._session.rate(self._sample[at].id, self._answers[-1] - 3, number)
                self._answers.append(number)
            except UserError as error:
                app_of(self).complain(error)
            self._show()

    def action_back(self) -> None:
        """Not from the end, where the agreement has been seen."""
        if 0 < len(self._answers) < 2 * len(self._sample):
            self._answers.pop()
            if len(self._answers) % 2:
                self._session.unrate(self._sample[len(self._answers) // 2].id)
            self._show()
