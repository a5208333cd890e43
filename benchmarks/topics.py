"""How many of ten unrelated topics have the same term among their first three word findings.

Each topic is ranked as if it were the only question of its session. A session that exists already
is read as it is.
"""

import argparse
from collections import Counter
from pathlib import Path

import opmine_tui
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of

TOPICS = (
    "war", "slavery", "democracy", "toothpaste", "marriage",
    "money", "music", "farming", "medicine", "the sea",
)  # fmt: skip
POPULATIONS = ("plato", "bible", "ep", "gita", "base")
FIRST = 3


def main(path: Path, each: int, seed: int) -> None:
    if not path.exists():
        for topic in TOPICS:
            opmine_tui.ask(topic, POPULATIONS, each=each, seed=seed, session=path, progress=False)
    topics_of_term: Counter[str] = Counter()
    with SessionReader(path) as session:
        results = results_of(session).responses
        for turn in session.turns():
            first = results.findings(turn).insights[:FIRST]
            named = (f"{i.term or i.kind} ({' over '.join(i.labels)})" for i in first)
            print(f"{turn.question}: {', '.join(named)}")
            topics_of_term.update({insight.term for insight in first if insight.term})
    print("Most often:", ", ".join(f"{term} ×{n}" for term, n in topics_of_term.most_common(5)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the session, which is made if it does not exist")
    parser.add_argument("--each", type=int, default=30, help="responses to each stem")
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))
