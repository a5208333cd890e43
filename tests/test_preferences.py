import pytest

from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.core.turn import Analysis
from engine.measures.classes import parsed, written
from opmine_tui import preferences
from opmine_tui.tui.launch import plan_launch


def write(text):
    preferences.path().parent.mkdir(exist_ok=True)
    preferences.path().write_text(text)


def test_the_command_locates_a_file_that_changes_nothing(cli):
    code, out, _ = cli("settings")
    assert (code, out) == (0, f"{preferences.path()}\n")
    assert preferences.load() == preferences.Preferences()


def test_saved_defaults_apply_and_comments_survive():
    write(
        'theme = "Light" # mine\npopulations = ["Gita"]\n[decoding]\ndecoder = "top-k"\ntop-k = 9\n'
        '[keys]\nmap = "Ctrl-T, F2"\ndecoder = ""'
    )
    preferences.save(scorer="textblob", classes={"a b": ["x"]})
    launch = plan_launch(each=5)
    assert "# mine" in preferences.path().read_text()
    assert (launch.theme, launch.populations[0].name) == ("light", "gita")
    assert (launch.setup.settings.top_k, launch.setup.settings.each) == (9, 5)
    assert launch.setup.analysis == Analysis("textblob", {"a b": ["x"]})
    assert (launch.keymap["map"], launch.keymap["decoder"]) == (["ctrl+t", "f2"], [])


@pytest.mark.parametrize(
    ("saved", "given", "decoding"),
    [
        ({"decoder": "top-k", "top_k": 9}, {"temperature": 0.5}, "top-k k=9 T=0.5"),
        ({"decoder": "top-k", "top_k": 9}, {"decoder": "nucleus"}, "nucleus p=0.95"),
        ({"top_p": 0.5}, {"beams": 2}, "beam width=2"),
        ({"beams": 2}, {"top_p": 0.5}, "nucleus p=0.5"),
    ],
)
def test_another_decoder_brings_only_its_own_default(saved, given, decoding):
    changed = Settings.choose(each=7, **saved).changed(**given)
    assert (changed.decoding, changed.each) == (decoding, 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("theme = dark", "line 1.*Correct"),
        ('theme = "blue"', "theme: .*'dark' or 'light'"),
        ("each = 5", r"each: no such key.*\[decoding\]"),
        ("[decoding]\ntopk = 5", r'\[decoding\]: .*Did you mean "top_k"'),
        ("[decoding]\ntop_p = 5", r"\[decoding\]: .*at most 1"),
        ('[classes]\nx = ["a*"]', r'\[classes\], "x" .*write out each form'),
        ('[keys]\ninsight = "f9"', r'\[keys\], insight: .*Did you mean "insights"'),
        ('[keys]\nmap = "m"', r"\[keys\], map: .*Use one such as"),
        ('[keys]\nmap = "ctrl+m"', r"\[keys\], map: .*as Enter"),
        ('[keys]\nmap = "f9"\npins = "F9"', r"\[keys\], map: .*key of sessions"),
        ('populations = ["plto"]', 'populations: .*Did you mean "plato"'),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_remedy(text, message):
    write(text)
    with pytest.raises(UserError, match=rf"settings\.toml.*{message}"):
        plan_launch()


def test_classes_as_they_are_edited():
    assert parsed(written(Analysis().classes)) == Analysis().classes
    assert parsed('a: x; y z\n\n b = ["w"] ') == {"a": ["x", "y z"], "b": ["w"]}
    for text, message in (
        ("a = x\njust words", "line 2"),
        ("a = x\na = y", "two lines"),
        ("", "no class"),
    ):
        with pytest.raises(UserError, match=message):
            parsed(text)
