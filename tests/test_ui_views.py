"""Views on screen: verdicts, quotations, passages and their context, and checking the reader."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.mixed import MixedSentence
from engine.core.views import SideCounts, ViewScore
from engine.populations import registry
from engine.stats.agreement import wilson_interval
from opmine_tui.tui.widgets.quotations import in_proportion, share_lines, side_line
from opmine_tui.tui.widgets.responses import _lead
from tests.test_typical import response
from tests.test_view_statistics import SCORES, sample, views
from tests.town import STATEMENT, loaded, town  # noqa: F401
from tests.ui_driver import run_every_command, running

pytestmark = pytest.mark.usefixtures("scripted", "town")


async def test_a_column_has_its_verdict_its_counts_and_both_sides_above_what_is_generated():
    async with running("plato", "bible", size=(160, 45)) as ui:
        await ui.ask(STATEMENT)
        texts, generated = ui.column("plato").split("─ generated ─")
        assert "Plato · FOR" in texts and "Bible · AGAINST" in ui.column("bible")
        assert re.search(r"texts ▇+▒+ +18 for +2 against", texts) and "95% CI" in texts
        assert "✓ “Circuses should be" in texts and "✗ “Circuses should never" in texts
        assert "answers.csv, row" in texts and "soul" not in texts
        assert "soul" in generated and "“" not in generated


async def test_at_80_by_24_a_column_quotes_both_sides_whole_and_the_base_gives_way():
    async with running("plato", "bible", "ep", "base", size=(80, 24)) as ui:
        await ui.ask(STATEMENT)
        column = re.sub(r"[│\s]+", " ", ui.column("plato"))
        assert re.search("✓ “Circuses should be .*?N.” .*✗ “Circuses should never .*?N.”", column)
        assert "✓ Circuses the soul is good, and they must be banned." in column
        assert "Base has no texts; its model: 0 for, 0 against" in ui.screen


async def test_a_small_side_is_quoted_once_and_does_not_fill_half_the_column():
    async with running("town-north", size=(100, 24)) as ui:
        await ui.ask(f"/views {STATEMENT}")
        signs = re.findall("([✓✗]) “", ui.column("town-north"))
        assert "".join(signs[:8]) == "✓✗✓✓✓✓✓✓"


async def test_responses_are_marked_with_their_sides_and_tallied_apart():
    async with running("plato", "bible", size=(160, 45)) as ui:
        await ui.ask(STATEMENT)
        count = ui.app.board.shown.counts["bible"]
        texts, generated = ui.column("bible").split("─ generated ─")
        assert re.search(rf"model ▒+ +0 for +{count} against", texts)
        assert "✗" in generated and "✓" not in generated


async def test_quotations_come_at_once_and_the_verdict_only_when_all_is_read(scripted):
    scripted.may_read.clear()
    async with running("town-north") as ui:
        await ui.type(STATEMENT)
        await ui.see("✓ “Circuses", "reading…")
        assert "FOR" not in ui.screen
        scripted.may_read.set()
        await ui.see("North · FOR")


async def test_a_silent_corpus_says_so_and_its_models_answers_are_extrapolation():
    async with running("plato", "ep", "base") as ui:
        await ui.ask(STATEMENT)
        assert "EP · SILENT" in ui.column("ep") and "extrapolation" in ui.column("ep")
        assert "extrapolation" not in ui.column("plato") + ui.column("base")
        assert "no corpus" in ui.column("base")


async def test_where_every_corpus_is_silent_that_is_all_that_the_panel_says():
    async with running("ep", "base") as ui:
        await ui.ask(STATEMENT)
        await ui.see("The texts say too little about this")
        assert len(ui.app.board.insights.entries) == 1
        assert not re.search(r"model .* for", ui.column("ep") + ui.column("base"))


def test_a_divided_corpus_is_quoted_on_both_sides_even_if_one_is_less_clear(monkeypatch):
    monkeypatch.setitem(SCORES, "x", ViewScore(0.05, 0.85))
    (view,) = views(sample("a", "+" * 9 + "x" * 8))
    assert view.standing.verdict == "divided"
    assert [passage.view for passage in in_proportion(view)[:2]] == ["for", "against"]


async def test_a_response_keeps_the_opening_words_that_its_grammar_needs():
    async with running("plato") as ui:
        await ui.ask(STATEMENT)
        turn = ui.app.board.shown.turn

    def lead(text):
        one = response(text)
        cell = one.completion.cell._replace(stem="In short, I believe that war")
        return _lead(turn, replace(one, completion=replace(one.completion, cell=cell)))

    assert lead(" is bad.") == "War"
    assert lead(" is bad, and that peace is good.") == "I believe that war"


async def test_one_population_has_a_small_panel_and_enter_opens_its_first_quotation():
    async with running("plato", size=(160, 45)) as ui:
        await ui.see("the Gita")
        await ui.ask(STATEMENT)
        await ui.until(lambda: ui.app.board.insights.outer_size.height == 3, seconds=5)
        ui.app.board.columns["plato"].quotations.focus()
        await ui.press("enter")
        await ui.see("It was read as")


async def test_a_command_is_completed_with_no_worker_that_quitting_could_cut_off():
    async with running("base") as ui:
        await ui.press(*"/qu")
        await ui.see("> /quit")
        assert ui.app.input.suggester is None


async def test_a_summary_gives_each_verdict_once_with_a_quotation():
    async with running("town", size=(160, 45)) as ui:
        await ui.ask(f"/views {STATEMENT}")
        await ui.ask("summarise")
        await ui.see("North: “Circuses should be", "South: “Circuses should never")
        said = " ".join(entry.body.plain for entry in ui.app.screen.list.entries)
        assert said.count("North agrees") == 1 and "North is for" not in said
        assert "The difference between" in said and "East:" not in said


async def test_a_question_with_no_sides_shows_the_nearest_passages():
    async with running("town-north") as ui:
        await ui.ask("/views Why should circuses be banned?")
        await ui.see("the nearest of", "· “Circuses should", "has no sides")
        assert not any(sign in ui.screen for sign in ("✓", "✗", "FOR"))


async def test_views_asks_no_model():
    async with running("plato", "bible", "base") as ui:
        await ui.ask(f"/views {STATEMENT}")
        await ui.see("Plato · FOR", "Plato is for")
        assert "generated" not in ui.screen and not ui.app.session.reader.response_count()


async def test_a_loaded_population_is_a_column_beside_one_with_a_model():
    async with running("town-north", "bible") as ui:
        await ui.ask(STATEMENT)
        assert "North · FOR" in ui.column("town-north")
        assert "generated, untuned" in ui.column("town-north")
        assert "untuned" not in ui.column("bible")
        await ui.press("f6")
        await ui.see("Generated responses", "God is great")


async def test_a_response_leads_to_its_sources_unless_grounding_is_off():
    async with running("plato") as ui:
        await ui.ask(STATEMENT)
        await ui.ask("why?")
        await ui.click("the soul is good", times=2)
        await ui.see("The Plato model wrote this", "It had just read", "answers.csv, row")
        await ui.press("down", "enter")
        await ui.see("It was read as")
        await ui.press("escape", "escape")
        await ui.ask("/grounding off")
        await ui.ask(STATEMENT)
        assert not any(one.completion.sources for one in ui.app.board.shown.latest["plato"])
        await ui.press("f2")
        await ui.see("Grounding        off")


async def test_a_stored_turn_looks_the_same_when_its_corpora_are_gone():
    async with running("town") as ui:
        await ui.ask(STATEMENT)
        before = [ui.column(name) for name in ui.app.board.columns]
    registry.remove("town")
    async with running(resume=ui.app.session.saved.stem) as ui:
        await ui.see("North · FOR")
        await ui.until(lambda: [ui.column(name) for name in ui.app.board.columns] == before, 10)
        await ui.click("“Circuses", times=2)
        await ui.see("It was read as", "has been removed")


async def test_the_statement_is_shown_above_the_input_and_can_be_edited():
    async with running("town-north") as ui:
        ui.app.input.put("Should circuses be banned?")
        await ui.see(f"for or against: {STATEMENT}")
        await ui.press("ctrl+g", "backspace", *" now.", "enter")
        await ui.finish()
        turn = ui.app.turns.turn
        assert turn.question == "Should circuses be banned?"
        assert turn.statement == "Circuses should be banned now."
        await ui.press("ctrl+g", "ctrl+u", *"Zoos are cruel.", "enter")
        await ui.finish()
        assert {stem.split()[-1].lower() for stem in ui.app.turns.turn.stems} == {"zoos"}


async def test_all_passages_are_listed_by_population_and_side():
    async with running("town-north", "town-south", size=(100, 30)) as ui:
        await ui.ask(STATEMENT)
        await ui.press("ctrl+t")
        await ui.see("North FOR", "South AGAINST", "For (18)", "95% CI")
        await ui.press("s")
        await ui.see("Against (2)")
        await ui.press("right")
        await ui.see("Against (19)")


async def test_a_passage_opens_and_is_pinned_and_copied_with_its_citation():
    async with running("town-north") as ui:
        await ui.ask(STATEMENT)
        await ui.click("“Circuses should never", times=2)
        await ui.until(lambda: "It was read as against" in ui.screen and "Opening" not in ui.screen)
        await ui.press("c", "p", "enter")
        assert re.search(r"never.*the North corpus, answers.csv, row 2[01]", ui.app.clipboard)
        assert [pin.kind for pin in ui.app.session.reader.pins()] == ["passage"]


async def test_a_finding_on_views_opens_both_sides_of_both_corpora():
    async with running("town-north", "town-south", size=(120, 60)) as ui:
        await ui.ask(STATEMENT)
        await ui.click("North is for")
        await ui.see("North FOR", "South AGAINST")
        for part in ui.screen.partition("North FOR")[2].split("South AGAINST"):
            assert "✓ “" in part and "✗ “" in part
        await ui.press("enter")
        await ui.see("Passages on")


async def test_the_history_and_the_heat_map_give_verdicts():
    async with running("town") as ui:
        await ui.ask(STATEMENT)
        await ui.ask("Markets should be busy.")
        await ui.see("North FOR", "South AGAINST")
        await ui.press("f7")
        await ui.see("Heat map", "FOR 18:2", "AGAINST 1:19", "silent")
        await ui.press("enter")
        await ui.see(f"Passages on “{STATEMENT}”")


async def test_the_reader_is_checked_blind():
    async with running("town-north", "town-south", size=(80, 24)) as ui:
        await ui.ask(STATEMENT)
        await ui.type("/rate 10")
        await ui.press("3", "backspace")
        for at, passage in enumerate(ui.app.screen.rating.sample):
            assert not any(sign in ui.screen for sign in ("✓", "✗", "North", "South", "row"))
            is_against = ("never" in passage.text) != (at == 0)  # The first is got wrong.
            await ui.press("2" if is_against else "1")
        await ui.see("9 of 10")
        said = " ".join(ui.app.screen.rating.summary())
        assert "9 of 10 (90%, 95% CI 60% to 98%), and saw the opposite side in 1." in said


async def test_real_and_generated_sentences_are_rated_blind_and_give_huse(monkeypatch):
    mixed = [
        MixedSentence(f"Sentence {n}.", n % 2 == 0, -3.0, "Plato", "hash", "nucleus")
        for n in range(24)
    ]
    monkeypatch.setattr("engine.experiments.mixing.mix", lambda *_: mixed)
    async with running("plato") as ui:
        await ui.ask(STATEMENT)
        await ui.type("/rate sentences plato 24")
        await ui.see("Real or generated sentence 1 of 24", "Sentence 0.")
        await ui.press("1", "backspace", *"51" * 12)
        await ui.see("rated 12 real and 12 generated", "0.00")
        assert "HUSE is 0.00 (95% CI 0.00 to 0.25)" in ui.app.screen.rating.summary()[0]


async def test_columns_that_do_not_fit_are_named_with_their_verdicts():
    async with running("plato", "bible", "ep", "base", "town", size=(80, 24)) as ui:
        await ui.ask(STATEMENT)
        await ui.see("Plato · FOR", "Bible · AGAINST", "EP SILENT", "North FOR")
        await ui.press("ctrl+o", "ctrl+o")
        await ui.see("North · FOR", "Plato FOR")


async def test_no_command_crashes_on_a_turn_with_no_responses():
    async with running("town", size=(80, 24)) as ui:
        await ui.ask(STATEMENT)
        assert await run_every_command(ui)


@given(st.integers(0, 999), st.integers(0, 99), st.integers(18, 200))
def test_a_bar_fits_and_hides_no_side(in_favour, against, width):
    line = side_line("texts", SideCounts(in_favour, against), width).plain
    assert len(line) <= width and ("▇" in line, "▒" in line) == (in_favour > 0, against > 0)


@given(st.lists(st.integers(2, 30), max_size=9), st.integers(3, 9), st.integers(2, 40))
def test_quotations_share_a_column_without_overflowing_it(needs, enough, height):
    shares = share_lines(needs, enough, height, least=2)
    assert sum(shares) <= height and all(lines >= 2 for lines in shares)
    assert len(shares) >= min(len(needs), 2 if height >= 6 else 1)


def test_wilsons_interval():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


async def test_resuming_says_which_populations_are_gone():
    async with running("town") as ui:
        await ui.ask(STATEMENT)
        path = ui.app.session.path
    registry.remove("town")
    async with running(resume=str(path)) as ui:
        [note] = ui.app._notifications
        assert "town-north" in note.message and "go to plato" in note.message
