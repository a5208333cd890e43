"""Whole commands of this checkout and of an earlier one, in interleaved rounds.

    python -m benchmarks.release OTHER_CHECKOUT SESSION

SESSION is a long session that both can open, such as one that the earlier checkout's
`benchmarks.waits --keep` has made. Each checkout asks its own built-in populations.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.processes import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("session", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    checkouts = (Path.cwd(), given.other.resolve())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        session = shutil.copy(given.session, scratch / "long.sqlite")
        os.environ["OPMINE_HOME"] = name
        os.environ.pop("PYTHONPATH", None)

        def seconds(checkout: Path, command: tuple[object, ...]) -> float:
            os.chdir(checkout)  # Python then finds that checkout's packages first.
            return run("opmine_tui", *command)[0]

        first = seconds(checkouts[0], ("insights", session))
        print(f"The first insights, with nothing remembered: {first:.1f} s", flush=True)
        commands = (
            ("ask", "I believe in", "-n", 1, "--max-tokens", 1, "--sessions", scratch),
            ("insights", session),
            ("export", session, "--force", "-o", scratch / "report.html"),
        )
        for command in commands:
            rounds = [[seconds(c, command) for c in checkouts] for _ in range(given.rounds)]
            ours, theirs = map(median, zip(*rounds, strict=True))
            print(
                f"{command[0]}: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}×",
                flush=True,
            )


if __name__ == "__main__":
    main()
