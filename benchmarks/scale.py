"""The time and peak memory of `ask` for 2,000 responses and for 20,000, start-up included."""

import argparse
import tempfile

from benchmarks.processes import cost

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-tokens", type=int, default=32)
    length = ("--max-tokens", parser.parse_args().max_tokens)
    for each in (1, 500, 5_000):
        with tempfile.TemporaryDirectory() as folder:
            options = ("-n", each, *length, "--sessions", folder, "--json")
            print(f"{4 * each:,} responses:", cost("opmine_tui", "ask", "I believe in", *options))
