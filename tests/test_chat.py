"""Lines of conversation: what they mean, and what they do in the UI, in a command and in Python."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opmine_tui
from benchmarks.chat import described
from engine.core.errors import UserError
from engine.core.settings import DECODERS, Settings
from engine.populations.registry import DEFAULTS
from engine.questions.chat import Asking, Listener
from engine.questions.names import Named, Names
from engine.questions.question import understand
from engine.workflows.chat import listener
from opmine_tui.tui.adjustments import ADJUSTMENTS
from tests.test_ui import stored_turns
from tests.town import STATEMENT, loaded, town  # noqa: F401
from tests.ui_driver import running


def table(name):
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


def test_each_line_does_what_it_says():
    hearer, expected = listener(DEFAULTS), table("chat_lines")
    found = {line: described(hearer, line) for line in expected}
    for line, meaning in expected.items():
        if meaning.startswith("reply:"):
            found[line] = found[line][: len(meaning)]
    assert found == expected


def test_plain_statements_questions_and_stems_are_left_as_they_are():
    typed, hearer = table("typed_lines"), listener(DEFAULTS)
    lines = [line for kind in ("sentences", "stems", "statements", "open") for line in typed[kind]]
    lines.remove("what do employees complain about")  # It asks for a discovery.
    assert {line: hearer.hear(line) for line in lines} == {
        line: Asking(understand(line)) for line in lines
    }


PARTIES = Names(
    [
        Named("us-democratic", "Democratic", "us"),
        Named("us-republican", "Republican", "us"),
        Named("staff-women", "Women", "staff"),
    ],
    ["us-democratic", "us-republican"],
)


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("what do the Democrats think about guns?", "topic: guns @us-democratic"),
        ("democrats vs republicans on taxes", "topic: taxes @us-democratic @us-republican"),
        ("Does the Republican party support unions?", "topic: unions @us-republican"),
        ("What do women say about pay?", "topic: pay @staff-women"),
        ("What do you think of women?", "topic: women"),
        ("Women are", "stem: Women are"),
        ("tell us about war", "topic: war"),
    ],
)
def test_a_users_groups_are_known_by_their_labels(line, meaning):
    assert described(Listener(PARTIES), line) == meaning


def test_they_are_those_who_were_last_named_unless_that_was_one():
    pair, one = listener(DEFAULTS, ["plato", "gita"]), listener(DEFAULTS, ["plato"])
    assert described(pair, "do they agree on war?") == "topic: war @plato @gita"
    assert described(pair, "What do you think of war?") == "topic: war"
    assert described(one, "what do they disagree about?") == "/discover"
    assert described(one, "what about war?") == "topic: war @plato"


def test_a_word_of_the_users_corpus_is_no_misspelling():
    assert described(Listener(PARTIES), "the frigde") == "suggests: the fridge"
    assert described(Listener(PARTIES, (), "frigde".__eq__), "the frigde") == "topic: the frigde"


WORDS = """compare plato bible the and on about what do they think of show me quotes war , ? . :
more why ask " | {x} {topic} democrasy according to please is not @ 😀 ..."""


@settings(deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join) | st.text(max_size=30))
def test_any_line_has_a_meaning_or_a_message(line):
    try:
        meaning = Listener(Names([Named("plato", "Plato"), Named("bible", "Bible")])).hear(line)
    except UserError as error:
        assert str(error)
    else:
        assert set(getattr(meaning, "populations", ())) <= {"plato", "bible"}
        assert not isinstance(meaning, Asking) or meaning.questions


def asked(turns):
    return [(turn.subject.title, [column.name for column in turn.columns]) for turn in turns]


@pytest.mark.usefixtures("scripted", "town")
async def test_a_conversation_in_the_ui():
    async with running("base") as ui:
        await ui.ask("compare the north and the south on zoos and circuses")
        await ui.ask("what about parks?")
        await ui.ask("thanks!")
        await ui.see("You are welcome")
        await ui.ask("North, what do you think of hospitels?")
        await ui.see("may be misspelt")
        await ui.press("enter")
        await ui.finish()
        await ui.ask("and the south?")
        await ui.ask("summarise")
        await ui.see("Summary", "1 ▸ zoos", "4 ▸ hospitals")
        await ui.press("down", "enter")
        await ui.see('Insights on "zoos"')
    both = ["town-north", "town-south"]
    assert asked(stored_turns(ui)) == [
        (t, both) for t in ("zoos", "circuses", "parks", "hospitals")
    ]


@pytest.mark.usefixtures("scripted", "town")
async def test_a_setting_is_changed_and_an_export_waits_for_its_question():
    async with running("town") as ui:
        await ui.ask("give me 3 answers each from now on")
        await ui.ask("everyone but the east: should circuses be banned? and then save to r.md")
        await ui.see("Written:")
    assert asked(turns := stored_turns(ui)) == [(STATEMENT, ["town-north", "town-south"])]
    assert turns[0].settings.each == 3 and "Circuses should" in Path("r.md").read_text("utf-8")


@pytest.mark.usefixtures("scripted")
async def test_shorter_and_more_creative_change_the_settings():
    async with running("base") as ui:
        await ui.ask("way too long")
        await ui.ask("be more creative")
        await ui.see("cut off at 32 tokens", "T=1.1")
        assert (ui.app.setup.settings.max_tokens, ui.app.setup.settings.temperature) == (32, 1.1)


@given(st.sampled_from(DECODERS), st.lists(st.sampled_from(list(ADJUSTMENTS)), max_size=12))
def test_any_run_of_adjustments_leaves_settings_that_can_be_used(decoder, steps):
    chosen = Settings.choose(decoder, seed=1)
    for step in steps:
        chosen = ADJUSTMENTS[step](chosen)
    assert chosen.seed == 1 and chosen.min_tokens <= chosen.max_tokens


@pytest.mark.usefixtures("scripted", "town")
def test_a_conversation_through_the_command_and_python(cli):
    session = opmine_tui.ask("show me quotes about zoos from the north", progress=False)
    assert [(row["population"], row["turn"]) for row in session.views()] == [("town-north", 1)]
    assert cli("ask", "and the south?", "--session", session.path)[0] == 0
    status, printed, _ = cli("ask", "summarise", "--session", session.path, "--json")
    assert status == 0 and json.loads(printed) == session.summary()
    assert "north" in (said := session.summary()[0]["sentences"][0].lower()) and "south" in said
    with pytest.raises(UserError, match="goes on from an earlier question"):
        opmine_tui.ask("why?")
    with pytest.raises(UserError, match="did not understand"):
        opmine_tui.ask("asdfgh")
