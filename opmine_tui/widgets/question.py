"""The input line, and above it what the input will ask."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.widgets import Input, Static

import prompts
from engine.errors import UserError
from engine.questions.question import Question
from engine.questions.stems import GreetingError
from engine.text import printable
from opmine_tui.colours import BAD
from opmine_tui.line import Closed, understand


class QuestionInput(Input):
    def __init__(self) -> None:
        super().__init__(
            placeholder="Type a question, a topic or the start of a sentence",
            compact=True,
            select_on_focus=False,
        )

    def validate_value(self, value: str) -> str:
        return printable(value)

    def on_input_changed(self) -> None:
        if self.cursor_at_end:  # After a long paste, Input would leave the cursor out of view.
            self.scroll_to(x=self.content_width, animate=False, force=True)

    def _on_paste(self, event: events.Paste) -> None:
        event.text = printable(event.text)  # Input would keep the first line and drop the rest.


class Hint(Static):
    previewing = False  # A preview goes when the input is cleared, and a message stays.

    def on_mount(self) -> None:
        self.suggest()

    def suggest(self) -> None:
        self.say("Try: " + " · ".join(prompts.load("wordings")["examples"]), "dim")

    def _show(self, text: Text, previewing: bool) -> None:
        self.previewing = previewing
        if text != self.content:  # An update lays out the whole screen again.
            self.update(text)

    def say(self, message: str, style: str = "") -> None:
        self._show(Text(printable(message), style), previewing=False)

    def warn(self, message: str) -> None:
        self.say(message, BAD)

    def preview(self, question: str) -> None:
        try:
            asked = understand(question)
        except GreetingError:
            self.suggest()
        except UserError as error:
            self.warn(str(error))
        else:
            self._show(_described(asked), True)
        self.previewing = True


def _described(asked: list[Question] | Closed) -> Text:
    def quoted(texts: Sequence[str]) -> Text:
        return Text(" · ", "dim").join(Text(f'"{printable(text)}"', "not dim") for text in texts)

    if isinstance(asked, Closed):
        return Text.assemble(
            ("after ", "dim"), quoted([asked.stem]), (" weighs ", "dim"), quoted(asked.options)
        )
    halves = (quoted(question.stems) for question in asked)
    return Text.assemble(("asks: ", "dim"), Text(" against ", "dim").join(halves))
