"""The parts of the screens. Text from users and models reaches them as `Text`, never markup."""

from typing import TYPE_CHECKING, cast

from textual.message_pump import MessagePump

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp


def app_of(part: MessagePump) -> "OpmineApp":
    return cast("OpmineApp", part.app)
