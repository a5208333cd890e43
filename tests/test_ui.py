"""Asking in the UI: the queue, the board, the input line and the commands of a conversation."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import events

from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.progress import Notice, Progress
from engine.sessions.reader import SessionReader
from opmine_tui.tui.request_queue import Queued
from opmine_tui.tui.widgets.entries import wrap
from opmine_tui.wording import for_screen
from tests.ui_driver import running

pytestmark = pytest.mark.usefixtures("scripted")


def stored_turns(ui):
    with SessionReader(ui.app.session.saved) as session:
        return list(session.turns())


async def test_the_first_screen_offers_a_statement_and_a_greeting_asks_nothing():
    async with running() as ui:
        await ui.see("Plato", "Bible", "EP", "Base", "Start here", "> The death penalty is just.")
        await ui.ask("hello")
        assert "Try:" in ui.screen and not ui.app.session.saved


async def test_a_stem_gets_responses_tallies_and_insights():
    async with running("plato", "bible", each=60) as ui:
        await ui.ask("I believe in")
        await ui.see("Bible mentions", "divine", "0% cut", "believe ×", "ready · saved")
        assert ui.screen.count("typical of 60") == 2 and "provisional" not in ui.screen
        assert "generated" not in ui.column("plato") and "the soul is good" in ui.column("plato")


async def test_a_running_turn_shows_drafts_and_esc_keeps_what_has_finished(scripted):
    scripted.pause = 0.02
    async with running("plato", "base", each=5000) as ui:
        await ui.type("We must")
        await ui.see("half a▌", "provisional", "Esc Cancel")
        await ui.press("escape")
        await ui.finish()
        await ui.see("1 ▸ cancelled")
        assert 0 < ui.answered == ui.app.session.reader.response_count() < 10_000


async def test_a_question_waits_behind_a_running_turn(scripted):
    scripted.pause = 0.02
    async with running("plato", each=5000) as ui:
        await ui.type("We must")
        ui.set_decoding(each=2)
        await ui.type("I am")
        await ui.see("Queued: I am", "▌")
        await ui.press("escape")
        await ui.finish()
    assert [turn.status for turn in stored_turns(ui)] == ["cancelled", "complete"]


async def test_esc_takes_back_a_question_that_waits_for_the_models(scripted, monkeypatch):
    scripted.may_read.clear()
    monkeypatch.setattr(scripted, "warm_up", lambda self, *_: self.may_read.wait())
    async with running("plato") as ui:
        await ui.type("We must")
        await ui.see("Queued: We must")
        await ui.press("escape")
        assert not ui.app.queue.is_busy and ui.app.input.value == "We must"


async def test_a_line_that_the_engine_refuses_comes_back_with_the_reason():
    async with running("base") as ui:
        await ui.ask("/views Circuses should be banned.")
        await ui.see("no texts behind")
        assert ui.app.input.value == "/views Circuses should be banned."
    assert not ui.app.session.saved


async def test_lines_typed_ahead_build_on_each_other():
    async with running("plato", "base") as ui:
        for character in "I am\n/add bible\nwhy?\n/turn 9\x15/again greedy\n":
            key = {"\n": "enter", "\x15": "ctrl+u"}.get(character, character)
            ui.app.post_message(events.Key(key, character))
        await ui.until(lambda: ui.app.board.history.count == 4)
        await ui.finish()
    turns = stored_turns(ui)
    assert [(turn.follows, turn.settings.decoder) for turn in turns] == [
        (None, "nucleus"), (1, "nucleus"), (None, "greedy"), (3, "greedy")
    ]  # fmt: skip
    assert [column.name for column in turns[1].columns] == ["plato", "base", "bible"]


async def test_a_questionnaire_given_again_resumes():
    Path("q.txt").write_text("We must\nI am\n")
    async with running("plato") as ui:
        await ui.ask("/survey q.txt")
        await ui.ask("/survey q.txt")
    assert [turn.question for turn in stored_turns(ui)] == ["We must", "I am"]


async def test_odd_text_stays_text():
    async with running("plato") as ui:
        ui.app.post_message(events.Paste('"[/x] [sic] \x1b[2J 😀\nשלום is"'))
        await ui.pilot.pause()
        await ui.press("enter")
        await ui.finish()
        assert "1 ▸ [/x] [sic] ␛[2J 😀 שלום is" in ui.screen and "\x1b" not in ui.screen


async def test_the_arrows_bring_lines_back_and_tab_completes_a_command():
    async with running("plato") as ui:
        await ui.ask("We must")
        await ui.press("up")
        assert ui.app.input.value == "We must"
        await ui.press("ctrl+u", *"/vi", "tab")
        assert ui.app.input.value == "/views "


async def test_the_dialogs_set_who_is_asked_and_how():
    async with running("plato", "bible") as ui:
        await ui.press("f3", "space", "end", "space", "enter")
        await ui.press("f2", "end", "up", "tab", "ctrl+u", *"99", "enter")
        await ui.see("1 to 32")
        await ui.press("ctrl+u", "2", "enter")
        await ui.ask("We must")
        assert list(ui.app.board.columns) == ["bible", "base"] and "beam width=2" in ui.screen


async def test_stems_are_edited_before_they_are_asked():
    async with running("plato") as ui:
        ui.app.input.put('"Cats are"')
        await ui.press("ctrl+g", "enter", *"Cats are not", "ctrl+s")
        await ui.see("never merged")
        await ui.press(*["backspace"] * 7, *"can", "ctrl+s")
        await ui.finish()
    assert stored_turns(ui)[0].stems == ("Cats are", "Cats can")


async def test_edited_classes_are_tallied_again():
    async with running("plato") as ui:
        await ui.ask("We must")
        await ui.type("/classes")
        await ui.press(*"z: banned", "ctrl+s")
        await ui.see("│z   ")
    assert stored_turns(ui)[0].remeasured_at


async def test_new_responses_do_not_pull_a_reader_down(scripted):
    scripted.pause = 0.005
    async with running("plato", each=9000) as ui:
        await ui.type("You are")
        await ui.until(lambda: ui.answered)
        column = ui.app.board.columns["plato"].entries
        await ui.until(lambda: column.max_scroll_y > 20)
        await ui.press("pageup")
        place, count = column.scroll_y, len(column.entries)
        await ui.until(lambda: len(column.entries) > count + 5)
        assert column.scroll_y == place < column.max_scroll_y


async def test_an_earlier_turn_opens_while_one_runs(scripted):
    async with running("plato") as ui:
        await ui.ask("I am")
        scripted.pause = 0.02
        ui.set_decoding(each=9000)
        await ui.type("You are")
        await ui.see("2 ▸ You are", "▌")
        await ui.press("ctrl+up")
        await ui.see('Insights on "I am"')
        assert ui.app.queue.is_answering


async def test_a_resumed_session_shows_and_asks_as_it_left_off():
    async with running("bible", each=6) as ui:
        await ui.ask("We must")
        before = ui.column("bible")
    async with running(resume=ui.app.session.saved.stem) as ui:
        await ui.see('Insights on "We must"')
        await ui.until(lambda: ui.column("bible") == before, 10)
        assert (ui.app.setup.populations, ui.app.setup.settings.each) == (("bible",), 6)


async def test_a_download_is_known_by_its_stage_and_not_by_its_words():
    async with running() as ui:
        await ui.finish()
        ui.app.request_updated(Queued("", None), Progress("Downloading is a word"))
        assert "Meanwhile" not in str(ui.app.hint.content)
        ui.app.request_updated(Queued("", None), Progress("Fetching", stage="downloading"))
        await ui.see("Meanwhile, /example")


def test_remedies_name_the_screens_commands_and_fields():
    error = UserError("No model.", Remedy("Use {}.", Action("tune", ("town",))))
    notice = Notice("Small.", Remedy("Use {} or {}.", Option("compare"), Option("group_column")))
    assert for_screen(error) == 'No model. Use "/tune town".'
    assert for_screen(notice) == "Small. Use F7 or the group column."


@given(st.text("ab 😀語", max_size=80), st.integers(2, 20), st.integers(2, 20))
def test_wrapping_loses_nothing_and_fits(text, first, rest):
    lines = [text[start:end] for start, end in wrap(text, first, rest)]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert cell_len(lines[0]) <= first and all(cell_len(line) <= rest for line in lines[1:])
