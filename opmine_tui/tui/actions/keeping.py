"""The commands that keep pins, reports and sessions."""

from pathlib import Path

from textual.command import CommandPalette

from engine.core.errors import UserError
from engine.core.text import printable
from engine.core.turn import Pin
from engine.report.export import check
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.open_session import unpack_example
from opmine_tui.tui.screens.dialogs import Confirm, Prompt
from opmine_tui.tui.screens.help import PaletteCommands
from opmine_tui.tui.screens.sessions import PinsScreen, SessionsScreen, rename, rename_prompt
from opmine_tui.tui.widgets.entries import Entries
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries
from opmine_tui.worker.client import Worker

_COPIED = 10  # With nothing marked, so many of the leading insights are copied.


def _marked_pin(app: OpmineApp) -> Pin:
    if not ((entry := app.marked()) and entry.pin):
        raise UserError(
            "Mark a passage, an insight or a response first: click it, or use Tab and the arrows."
        )
    return app.session.pins.get(entry.pin.key, entry.pin)


def _redraw_pins(app: OpmineApp) -> None:
    for screen in app.screen_stack:
        screen.query(Entries).refresh()
        if isinstance(screen, PinsScreen):
            screen.fill()


def do_pin(app: OpmineApp, _: str) -> None:
    def keep(note: str) -> None:
        app.session.pin(pin._replace(note=note.strip()))
        _redraw_pins(app)

    pin = _marked_pin(app)
    app.session.writer()  # It refuses the example before a note is typed.
    app.push_screen(Prompt("Pin, with a note if you like", pin.quotation, pin.note, "pin", keep))


def do_unpin(app: OpmineApp, _: str) -> None:
    def remove() -> None:
        app.session.unpin(pin)
        _redraw_pins(app)

    if (pin := _marked_pin(app)).key not in app.session.pins:
        raise UserError("That is not pinned.")
    if pin.note:
        app.push_screen(Confirm("Unpin", f"Its note goes with it: {pin.note}", "unpin", remove))
    else:
        remove()


def do_pins(app: OpmineApp, _: str) -> None:
    app.push_screen(PinsScreen())


def do_copy(app: OpmineApp, _: str) -> None:
    findings = app.board.shown.findings if app.board.shown else None
    if marked := app.marked():
        texts = [marked.copied]
    elif isinstance(app.focused, Entries) and app.focused.entries:
        texts = [entry.copied for entry in app.focused.entries]
    elif findings and findings.insights and not app.has_dialog:
        texts = [insight.text for insight in findings.insights[:_COPIED]]
    else:
        raise UserError("There is no insight to copy. Click a line to mark it, or use Tab.")
    app.copy_to_clipboard("\n".join(map(printable, texts)))
    app.notify("Copied.", timeout=2)


def do_export(app: OpmineApp, name: str) -> None:
    def export(typed: str) -> None:
        file = Path(typed.strip().strip("'\"")).expanduser().absolute()
        check(file, True, [session])
        exists = file.exists()

        def write() -> None:
            app.attempt(_write(app, session, file, overwrite=exists))

        if exists:
            app.call_later(app.show, Confirm("Replace it?", f"{file} exists.", "replace", write))
        else:
            write()

    session = app.session.path
    is_ending = name.startswith(".") and name[1:].isalpha()  # As in "/export .docx".
    if name and not is_ending:
        export(name)
    else:
        offered = session.stem + (name or ".html")
        about = (
            "A report to hand in is .html, .docx or .md. For a PDF, print the .html. "
            "Data is .xlsx, .csv or .jsonl."
        )
        app.push_screen(Prompt("Export", about, offered, "write", export))


async def _write(app: OpmineApp, session: Path, file: Path, overwrite: bool) -> None:
    app.exporting.append(file)
    app.hint.say(f"Writing {file}…")
    try:
        with Worker() as worker:  # A long session would keep the shared reader busy.
            left_out = await worker.call(queries.export, session, file, overwrite)
        app.hint.say(f"Written: {file}")
        if left_out:
            app.notify(printable(for_screen(left_out)), markup=False, timeout=15)
    except UserError as error:
        app.hint.warn(for_screen(error))
    app.exporting.remove(file)


def do_sessions(app: OpmineApp, words: str) -> None:
    app.push_screen(SessionsScreen(words))


def do_rename(app: OpmineApp, name: str) -> None:
    path = app.session.writer().path
    if name:
        rename(app, path, name)
    else:
        app.push_screen(rename_prompt(app, path))


def do_new(app: OpmineApp, _: str) -> None:
    app.open_session(None)
    app.hint.suggest()


def do_example(app: OpmineApp, _: str) -> None:
    app.open_session(unpack_example(), 1)
    later = app.key_for("later")
    app.hint.say(f"A recording: {later} is its next turn. A question begins your own session.")


def do_palette(app: OpmineApp, _: str) -> None:
    app.push_screen(CommandPalette([PaletteCommands], placeholder="Search the commands"))


def do_quit(app: OpmineApp, _: str) -> None:
    app.exit()
