"""A discovery in the conversation: its disputes, its themes, and the way from each to its texts."""

import re

import pytest

import opmine_tui
from engine.questions.statements import stated
from engine.workflows.discovery import bank
from tests.shop import BRIDGE, MARKET, debate, reviews, stand_ins, write_table  # noqa: F401
from tests.ui_driver import InThread, run_every_command, running

pytestmark = pytest.mark.usefixtures("scripted", "stand_ins")


@pytest.fixture(autouse=True)
def models(survey, monkeypatch):
    monkeypatch.setattr(InThread, "models", survey)
    monkeypatch.setattr(survey, "warm_up", lambda *_: None)


async def test_a_dispute_opens_as_a_turn_and_a_stored_discovery_looks_the_same(monkeypatch):
    monkeypatch.setattr(bank, "shipped", lambda: [stated(BRIDGE), stated(MARKET)])
    opmine_tui.load("town", debate(), group_column="side", progress=False)
    async with running("town") as ui:
        await ui.ask("what do they disagree about?")
        await ui.see("They disagree", f"≠ {BRIDGE}  north FOR", f"= {MARKET}")
        assert ui.app.turns.number == 1 < ui.app.board.history.count
        found = ui.screen.partition("╭─ Found")[2].partition("╰")[0]
        await ui.click(f"≠ {BRIDGE}")
        await ui.see("north · FOR", "south · AGAINST", "“Bridge rebuilt: never", "Esc goes back")
        await ui.press("escape")
        await ui.see("They disagree")
    async with running(resume=ui.app.session.saved.stem) as ui:
        await ui.ask("/turn 1")
        await ui.see(*found.splitlines()[1:4])
        assert await run_every_command(ui)


async def test_the_form_takes_dates_and_filters_and_likes_open_their_quotations():
    write_table("shop.csv", reviews())
    async with running("plato", size=(120, 45)) as ui:
        ui.app.texts_form = {"path": "shop.csv", "group-column": "segment", "date-column": "date"}
        ui.app.texts_form["where"] = "segment!=East"
        await ui.press("f5", "enter")
        await ui.see("F5 loads it as")
        await ui.press("f5")
        await ui.see("The next question goes to")
        await ui.ask("What do they like and dislike?")
        assert sorted(ui.app.board.columns) == ["shop-north", "shop-south"]
        assert re.search(r"✗ price +\d+%", ui.column("shop-north"))
        assert re.search(r"✓ price +\d+%", ui.column("shop-south"))
        await ui.click("is liked less from")
        await ui.see("Theme: delivery", "Over time", "Jul 2024", "✗ “The delivery was bad")
