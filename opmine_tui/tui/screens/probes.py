"""Which screen shows each of the engine's replies that is not a turn."""

from rich.text import Text

from engine.core.traces import NextTokens, Trace
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.screens.inspector import InspectorScreen
from opmine_tui.tui.screens.next_token import NextTokenScreen
from opmine_tui.tui.widgets.entries import Entry
from opmine_tui.worker.messages import Shown


def open_reply(app: OpmineApp, reply: Shown | Trace | NextTokens) -> None:
    if isinstance(reply, Trace):
        app.push_screen(InspectorScreen(reply))
    elif isinstance(reply, Shown):
        rows = (Entry(Text(row), Text()) for row in reply.table)
        app.push_screen(Page(reply.title, [*rows, *map(Entry.of_line, reply.lines)]))
    elif isinstance(app.screen, NextTokenScreen):
        app.screen.show(reply)
    else:
        app.push_screen(
            NextTokenScreen(reply, app.settings, lambda stem: app.command("next", stem))
        )
