"""The commands, over the real engine."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from engine.sessions.reader import SessionReader
from opmine_tui.cli import app

COMMAND = [sys.executable, "-m", "opmine_tui"]
QUICK = ("-p", "plato", "-p", "base", "-n", 4, "--max-tokens", 8)


@pytest.fixture(autouse=True)
def load_models_once(survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)


@pytest.fixture
def ask(cli):
    def run(*arguments):
        code, out, err = cli("ask", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def test_the_main_job(ask, cli):
    result = ask("I believe in", "-n", 60, "--seed", 7)
    responses, insights = result["responses"], result["insights"]
    assert [r["population"] for r in responses[::60]] == ["plato", "bible", "ep", "base"]
    assert len(responses) == 240
    keys = {"replicate", "stem", "text", "tokens", "logprob", "sentiment", "keywords", "classes"}
    assert keys <= set(responses[0])
    every = insights + [other for insight in insights for other in insight["also"]]
    divine = {
        tuple(i["populations"]): i for i in every if (i["kind"], i["term"]) == ("class", "divine")
    }
    assert divine["bible", "ep"]["corpus"]["verdict"] == "agree"
    assert divine["bible", "base"]["corpus"]["verdict"] == "frequency"
    assert all(i["text"].startswith('On "I believe in": ') for i in every)
    assert all(-1 <= r["sentiment"] <= 1 and -1 <= r["textblob"] <= 1 for r in responses)
    assert all(0 < i["interval"][0] < i["effect"] < i["interval"][1] for i in insights)

    name = Path(result["session"]).stem
    assert json.loads(cli("insights", name, "--json")[1]) == {"insights": insights}
    assert name in cli("sessions")[1]
    assert cli("export", name, "-o", "t.md")[0] == 0
    transcript = Path("t.md").read_text().partition("## Generated responses")[2]
    assert transcript.count("| I believe in") == 240
    assert "--force" in cli("export", name, "-o", "t.md")[2]


def test_a_seed_repeats_and_a_trailing_space_changes_nothing(ask):
    first, second, other = (
        ask(stem, *QUICK, "--seed", seed)["responses"]
        for stem, seed in (("We must", 1), ("We must ", 1), ("We must", 2))
    )
    assert first == second != other


def test_asking_twice_draws_new_responses(ask):
    first, second = (ask("We must", *QUICK, "--session", "s", "--seed", 1) for _ in range(2))
    both = first["responses"] + second["responses"]
    assert len({(r["population"], r["replicate"], r["index"]) for r in both}) == 16
    assert len({r["text"] for r in both}) > 12


def test_temperature_zero_is_greedy_and_untested(ask, cli):
    cold, greedy = (
        ask("I am", *QUICK, *o) for o in (("--temperature", 0), ("--decoder", "greedy"))
    )
    assert cold["responses"] == greedy["responses"] and len(cold["responses"]) == 3
    assert "never tested" in cli("insights", cold["session"])[1]


def test_no_analysis(ask):
    result = ask("women", *QUICK, "--no-analysis")
    assert len({r["stem"] for r in result["responses"]}) == 3
    assert {r["sentiment"] for r in result["responses"]} == {None}


def test_escape_bytes_never_reach_the_terminal(cli):
    _, out, err = cli("ask", '"[/x] \x1b[2J 😀 שלום is"', *QUICK)
    listing = cli("sessions")[1]
    assert "\x1b" not in out + err + listing
    assert "[/x] ␛[2J 😀 שלום is" in out and "[/x] ␛[2J" in listing


def test_sessions_go_to_a_local_folder_if_there_is_one(ask, cli, home, tmp_path):
    assert Path(ask("I am", *QUICK)["session"]).parent == home / "sessions"
    Path("sessions").mkdir()
    assert Path(ask("I am", *QUICK)["session"]).parent == tmp_path / "sessions"
    assert str(tmp_path / "there") in cli("--sessions", "there", "ask", "I am", *QUICK)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", "I am", "-p", "plto"], 'Did you mean "plato"?'),
        (["-p", "bibel"], 'Did you mean "bible"?'),
        (["ask", "  "], "empty"),
        (["ask", "word " * 500], "Shorten"),
        (["ask", '"' + "😀" * 400 + '"', "-p", "base"], "Shorten"),
        (["ask", "hello"], "Try: Is war ever good?"),
        (["ask", "I am", "--top-p", 2], "at most 1"),
        (["ask", "I am", "-n", 0], "1 to 1,000,000"),
        (["ask", "I am", "--device", "tpu"], "cuda"),
        (["ask", "I am", "--sessions", "file.txt/s"], "Cannot write"),
        (["ask", "I am", "--session", "./file.txt"], "not a session"),
        (["--resume", "file.txt"], "not a session"),
        (["--resume", "nothing"], "no session"),
        (["insights", "file.txt"], "not a session"),
        (["export", "./", "-o", "t.md"], "not a session"),
        (["tune", "plato", "file.txt"], "already"),
        (["tune", "../up", "file.txt"], "cannot be a name"),
        (["tune", "new", "file.txt"], "at least 2,000"),
        (["tune", "new", "missing.txt"], "Cannot read"),
        (["tune", "new", "file.txt", "--recipe", "file.txt"], "TOML"),
        (["ask", "I am | I am"], "opposite"),
        (["ask", "I am", "--classes", "file.txt"], "not valid TOML"),
        (["ask", "I am", "--scorer", "."], "lacks config.json"),
        (["ask", "I am", "--scorer", "textblob", "--no-analysis"], "do nothing"),
        (["survey", "papr"], 'Did you mean "paper"?'),
        (["choose", "It is", "good", "good"], "different options"),
        (["choose", " ", "good", "bad"], "empty"),
        (["score", "missing.txt"], "Cannot read"),
        (["rescore", "file.txt"], "not a session"),
        (["passages", "plato", "the"], "not indexed"),
        (["populations", "attach", "base", "file.txt"], "no corpus"),
        (["validate", "planted", "."], "Cannot read"),
        (["validate", "placebo", "file.txt"], "at least"),
        (["follow", "nothing"], "no session"),
        (["replay", "file.txt"], "not a session"),
        (["sessions", "delete", "./file.txt", "--yes"], "not a session"),
        (["sessions", "rename", "./file.txt", "new"], "not a session"),
        (["-p", "plato", "sessions"], "no option -p"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_exits_2_with_its_cause(cli, arguments, message, home):
    Path("file.txt").write_text("Some text. " * 20)
    code, out, err = cli(*arguments)
    assert (code, out) == (2, "") and message in err
    assert Path("file.txt").read_text() == "Some text. " * 20
    assert not list(home.glob("sessions/*"))


def test_no_network_on_first_use(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        env = os.environ | hub | {"HF_HUB_CACHE": str(tmp_path / "empty")}
        done = subprocess.run([*COMMAND, "ask", "I am"], env=env, capture_output=True, text=True)
    assert done.returncode == 2 and "Check the connection" in done.stderr
    assert "Traceback" not in done.stderr


def test_cached_models_load_with_no_network_call(ask):
    ask("I am", *QUICK)
    script = (
        "import os, sys\n"
        "calls = ('socket.connect', 'socket.getaddrinfo')\n"
        "sys.addaudithook(lambda event, _: event in calls and os._exit(9))\n"
        "from opmine_tui.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "ask", "I am", *map(str, QUICK)]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_commands_without_a_model_do_not_import_torch(ask):
    session = ask("I am", *QUICK)["session"]
    reading = (["insights", session], ["export", session, "-o", "t.md"])
    for arguments in (["--help"], ["sessions", "search", "am"], ["populations"], *reading):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not re.search(r"\| +(torch|textual)$", imports, re.M)


def test_kill_9_in_mid_turn_loses_nothing_stored(ask, cli):
    earlier = ask("I am", *QUICK, "--session", "s")
    path = Path(earlier["session"])
    process = subprocess.Popen([*COMMAND, "ask", "We must", "-n", "9000", "--session", "s"])
    stored = 0
    try:
        while stored < 60:
            assert process.poll() is None
            time.sleep(0.2)
            with SessionReader(path) as session:
                stored = session.response_count()
    finally:
        process.kill()
        process.wait()
    with SessionReader(path) as session:
        first, second = session.turns()
        assert [r.completion.text for r in session.responses(first)] == [
            r["text"] for r in earlier["responses"]
        ]
        assert second.status == "interrupted"
        assert len(list(session.responses(second))) >= stored - 8
    assert min(r["index"] for r in ask("We must", *QUICK, "--session", "s")["responses"]) == 4500
    assert cli("export", "s", "-o", "t.md")[0] == 0
    assert list(path.parent.iterdir()) == [path]


def test_every_command_and_option_is_documented():
    import typer.main

    manual = (Path(__file__).parents[1] / "docs" / "commands.md").read_text(encoding="utf-8")
    root = typer.main.get_command(app)
    commands = {"": root, **root.commands}
    for group in ("populations", "sessions", "validate"):
        commands |= {f"{group} {name}": own for name, own in commands[group].commands.items()}
    for name, command in commands.items():
        assert f"opmine-tui {name}" in manual
        for option in command.params:
            assert option.param_type_name == "argument" or any(o in manual for o in option.opts)


def test_every_command_of_the_ui_and_all_the_api_are_documented():
    import opmine_tui
    from opmine_tui.tui.commands import COMMANDS, spelled

    docs = Path(__file__).parents[1] / "docs"
    ui, python = ((docs / name).read_text(encoding="utf-8") for name in ("ui.md", "python.md"))
    for name, command in COMMANDS.items():
        [row] = (line for line in ui.splitlines() if re.match(rf"\| `/{name}[ `]", line))
        assert all(spelled(key) in row for key in command.keys.split())
    methods = [name for name in dir(opmine_tui.Session) if not name.startswith("_")]
    assert [name for name in (*opmine_tui.__all__, *methods) if f"`{name}" not in python] == []
