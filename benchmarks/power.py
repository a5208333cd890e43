"""Terms significant between the built-in Bible and EP, by our test and by Fisher's."""

import argparse
from pathlib import Path

from engine.insights.findings import unfolded
from engine.sessions.reader import Session
from engine.sessions.replay import ledger_of
from engine.validation import rivals

PAIR = ("bible", "ep")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("session", type=Path, help="of complete turns, each of a different stem")
    with Session(parser.parse_args().session) as session:
        ledger, ours, fishers = ledger_of(session), 0, 0
        for turn in session.turns():
            found = unfolded(ledger.findings(turn).insights)
            ours += sum(i.kind == "keyword" and set(i.populations) == set(PAIR) for i in found)
            fishers += rivals.by_fisher(list(session.responses(turn)), PAIR)
            print(f"After {turn.question!r}: {ours} against {fishers}")
