"""The parts of the screens. Text from users and models reaches them as `Text`, never as markup."""

from typing import TYPE_CHECKING, cast

from rich.cells import cell_len
from rich.text import Text
from textual.message_pump import MessagePump

from engine.core.text import printable

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp


def app_of(part: MessagePump) -> "OpmineApp":
    return cast("OpmineApp", part.app)


def fitting(width: int, *wordings: str, style: str = "dim") -> Text:
    """Return the first wording that there is room for, or else the last, cut short."""
    wording = next((words for words in wordings if cell_len(words) <= width), wordings[-1])
    line = Text(printable(wording), style)
    line.truncate(max(1, width), overflow="ellipsis")
    return line
