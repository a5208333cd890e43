"""Commands on what is kept: pins, reports and sessions."""

from functools import partial
from pathlib import Path

from textual.command import CommandPalette

from engine.core.errors import UserError
from engine.core.text import printable
from engine.core.turn import Pin
from engine.report.export import check
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.book import EXAMPLE
from opmine_tui.tui.commands.palette import Commands
from opmine_tui.tui.screens.dialogs import Confirm, Prompt
from opmine_tui.tui.screens.pins import PinsScreen
from opmine_tui.tui.screens.sessions import SessionsScreen, renaming
from opmine_tui.tui.widgets.entries import Entries
from opmine_tui.worker import reading
from opmine_tui.worker.helper import Helper
from opmine_tui.worker.messages import Replay

_COPIED = 10


def _marked(app: OpmineApp) -> Pin:
    if not ((entry := app.marked()) and entry.pin):
        raise UserError("Mark an insight or a response first: click it, or use Tab and the arrows.")
    return app.book.pins.get(entry.pin.key, entry.pin)


def _repaint(app: OpmineApp) -> None:
    for screen in app.screen_stack:
        screen.query(Entries).refresh()
        if isinstance(screen, PinsScreen):
            screen.fill()


def do_pin(app: OpmineApp, _: str) -> None:
    pin, _writer = _marked(app), app.book.writer()

    def keep(note: str) -> None:
        app.book.pin(pin._replace(note=note.strip()))
        _repaint(app)

    app.push_screen(Prompt("Pin, with a note if you like", pin.quotation, pin.note, "pin", keep))


def do_unpin(app: OpmineApp, _: str) -> None:
    if (pin := _marked(app)).key not in app.book.pins:
        raise UserError("That is not pinned.")

    def remove() -> None:
        app.book.unpin(pin)
        _repaint(app)

    if pin.note:
        app.push_screen(Confirm("Unpin", f"Its note goes with it: {pin.note}", "unpin", remove))
    else:
        remove()


def do_pins(app: OpmineApp, _: str) -> None:
    app.push_screen(PinsScreen())


def do_copy(app: OpmineApp, _: str) -> None:
    findings = app.board.view and app.board.view.findings
    if isinstance(app.focused, Entries) and app.focused.entries:
        chosen = [app.focused.marked] if app.focused.marked else app.focused.entries
        texts = [
            entry.pin.quotation if entry.pin else entry.gutter.plain + entry.body.plain
            for entry in chosen
        ]
    elif findings and findings.insights and len(app.screen_stack) == 1:
        texts = [insight.text for insight in findings.insights[:_COPIED]]
    else:
        raise UserError("There is no insight to copy. Click a line to mark it, or use Tab.")
    app.copy_to_clipboard("\n".join(map(printable, texts)))
    app.notify("Copied.", timeout=2)


def do_export(app: OpmineApp, name: str) -> None:
    session = app.book.path

    async def write(file: Path, overwrite: bool) -> None:
        app.exporting.append(file)
        app.hint.say(f"Writing {file}…")
        try:
            with Helper() as helper:
                notes = await helper.call(reading.export, session, file, overwrite)
            app.hint.say(f"Written: {file}")
            if notes:
                remedy = '"opmine-tui export" with --passages includes it all.'
                app.notify(printable(" ".join([*notes, remedy])), markup=False, timeout=15)
        except UserError as error:
            app.hint.warn(str(error))
        app.exporting.remove(file)

    def export(typed: str) -> None:
        file = Path(typed.strip().strip("'\"")).expanduser().absolute()
        check(file, True, [session])
        if file.exists():
            about = f"{file} exists."
            confirm = Confirm(
                "Replace it?", about, "replace", lambda: app.attempt(write(file, True))
            )
            app.call_later(app.push_screen, confirm)
        else:
            app.attempt(write(file, False))

    if name:
        export(name)
    else:
        about = "A report to hand in is .html or .md. The responses as data are .csv or .jsonl."
        app.push_screen(Prompt("Export", about, f"{session.stem}.html", "write", export))


def do_sessions(app: OpmineApp, words: str) -> None:
    app.push_screen(SessionsScreen(words))


def do_rename(app: OpmineApp, name: str) -> None:
    path = app.book.writer().path
    if name:
        app.pages.rename(path, name)
    else:
        app.push_screen(renaming(path, partial(app.pages.rename, path)))


def do_new(app: OpmineApp, _: str) -> None:
    app.pages.switch(None)
    app.hint.suggest()


def do_example(app: OpmineApp, _: str) -> None:
    app.pages.switch(EXAMPLE, 1)
    later = app.key_for("later")
    app.hint.say(f"A recording: {later} is its next turn. A question begins your own session.")


def do_replay(app: OpmineApp, _: str) -> None:
    app.book.writer()
    app.desk.submit("/replay", Replay())


def do_palette(app: OpmineApp, _: str) -> None:
    app.push_screen(CommandPalette([Commands], placeholder="Search the commands"))


def do_quit(app: OpmineApp, _: str) -> None:
    app.exit()
