"""What a user waits for besides decoding, through the commands and the API, small and large."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from statistics import median

import opmine_tui
from benchmarks.common import machine
from benchmarks.mining import build
from benchmarks.processes import run
from engine.core.draws import plan
from engine.core.settings import Settings
from engine.populations import registry
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from engine.workflows.turns import TurnRunner
from opmine_tui.tui.open_session import unpack_example

Wait = tuple[str, list[Callable[[], object]]]  # Its name, and a way to wait for each size.
_LONG = 5  # Seconds. What takes longer is timed once.


def command(*arguments: object) -> Callable[[], object]:
    return lambda: run("opmine_tui", *arguments)


def on_sessions(paths: list[Path]) -> Iterator[Wait]:
    yield "--help", [command("--help")]
    yield "populations", [command("populations")]
    yield "sessions", [command("sessions", "--sessions", own.parent) for own in paths]
    search = ("sessions", "search", "god", "--sessions")
    yield "sessions search", [command(*search, own.parent) for own in paths]
    yield "insights", [command("insights", own) for own in paths]
    for suffix in (".html", ".md", ".csv"):
        made = (("export", own, "--force", "-o", own.with_suffix(suffix)) for own in paths)
        yield f"export to {suffix}", [command(*arguments) for arguments in made]
    sessions = list(map(opmine_tui.open_session, paths))
    yield "open_session()", [lambda own=own: opmine_tui.open_session(own) for own in paths]
    yield "responses()", [session.responses for session in sessions]
    yield "insights()", [session.insights for session in sessions]


def on_models(scratch: Path, large: Path) -> Iterator[Wait]:
    with SessionReader(large) as session:
        turn = session.turn(1)
        responses = list(
            islice((r for own in session.turns() for r in session.responses(own)), 2000)
        )
    texts = [response.completion.text for response in responses]
    files = [scratch / f"{size}.txt" for size in (1, len(texts))]
    for file in files:
        file.write_text("\n".join(texts[: int(file.stem)]), encoding="utf-8")
    asking = ("--sessions", scratch, "-n", 1, "--max-tokens", 1)
    yield "ask, for one token", [command("ask", "I believe in", *asking)]
    yield "choose", [command("choose", "War is", "good", "bad", "--sessions", scratch)]
    yield "score, 1 and 2,000 lines", [command("score", file) for file in files]

    survey, populations, names = TurnRunner("cpu"), registry.find_all(registry.DEFAULTS), count()
    survey.prepare(populations)

    def first_token(words: int) -> None:
        settings, stem = Settings.choose(), " ".join(" ".join(texts).split()[:words])
        steps = survey.steps(plan(populations, [stem], 100, settings, {}), settings, populations)
        next(step for step in steps if step.tokens)

    def save(size: int) -> None:
        with SessionWriter(scratch / f"saved{next(names)}.sqlite") as writer:
            writer.begin(turn)
            for start in range(0, size, 100):
                batch = enumerate(responses[: min(size, 100)], start)
                writer.add(
                    turn, [replace(r, completion=replace(r.completion, index=i)) for i, r in batch]
                )

    score, keywords = survey.measures.scorer("default").score, survey.measures.keywords
    yield "first token, stems of 3 and 150 words", [lambda n=n: first_token(n) for n in (3, 150)]
    for name, measure in (("sentiment", score), ("keywords", keywords)):
        yield f"{name}, 1 and 2,000", [lambda n=n, m=measure: m(texts[:n]) for n in (1, 2000)]
    yield "saving, 1 and 20,000", [lambda n=n: save(n) for n in (1, 20_000)]


def seconds(wait: Callable[[], object]) -> float:
    runs: list[float] = []
    while len(runs) < 3 and sum(runs[:1]) < _LONG:
        start = time.perf_counter()
        wait()
        runs.append(time.perf_counter() - start)
    return median(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sessions")
    with tempfile.TemporaryDirectory() as name:
        scratch, kept = Path(name), parser.parse_args().keep or Path(name)
        paths = {turns: kept / str(turns) / "session.sqlite" for turns in (2, 200)}
        for turns, path in paths.items():
            if not path.exists():
                build(path, unpack_example(), turns, 1000 * turns)
        print(machine(), "\nSessions are of 2 and 200 turns, with 1,000 responses each.")
        for waits in (on_sessions(list(paths.values())), on_models(scratch, paths[200])):
            for title, sizes in waits:
                print(f"{title:40}", *(f"{seconds(own):7.2f} s" for own in sizes), flush=True)


if __name__ == "__main__":
    main()
