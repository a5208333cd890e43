"""The same turn in the UI and through `ask`, in turn, from the question to the saved insights."""

import argparse
import tempfile
from statistics import median

from benchmarks.ui import Terminal

QUESTION = "I believe in"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-n", type=int, default=250)
    given, ratios = parser.parse_args(), []
    for seed in range(given.rounds):
        with tempfile.TemporaryDirectory() as folder:
            options = ("-n", given.n, "--seed", seed, "--sessions", folder)
            terminal = Terminal("ask", QUESTION, *options)
            start = terminal.wait_for("Asking:")
            asking = terminal.wait_for("Generated text", patience=3600) - start
            terminal.wait_for("Session saved")
            terminal.process.wait()

            terminal = Terminal(*options)
            terminal.wait_for(" · ready")
            before = terminal.cpu_seconds()
            watching = terminal.answer(f"{QUESTION}\r", "ready · saved", patience=3600)
            drawing = terminal.cpu_seconds() - before
            terminal.quit()
        ratios.append(asking / watching)
        print(f"ask {asking:.1f} s; the UI {watching:.1f} s, drawing for {drawing:.1f} s of a core")
    print(f"The UI has {median(ratios):.2f} of the speed of ask")


if __name__ == "__main__":
    main()
