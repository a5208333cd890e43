"""Whether `discover` finds what is there, and nothing that is not.

    python -m benchmarks.discover CHECK... --data FOLDER [--work FOLDER]

FOLDER holds groups/, reviews/ and stance/, as docs/discover.md describes. Each check goes through
the engine as a user's command would. What the models give for a text is kept in the work folder, so
that a text which is dealt many times is read once. benchmarks/planted_reviews.py gives the times.
"""

import argparse
import os
import pickle
import random
import tempfile
from pathlib import Path

from benchmarks.verdicts import json_rows, remember
from engine import requests
from engine.core import paths
from engine.core.discovery import Discovered
from engine.corpus.formats.objects import as_json_lines
from engine.corpus.selection import Selection
from engine.populations import registry
from engine.service import Engine
from engine.workflows.discovery import bank
from engine.workflows.measure import MeasuringModels
from engine.workflows.setup import Options

# The 20 statements of groups/platform_statements.tsv, and every other on one of their subjects.
KNOWN_SUBJECTS = (
    *("abortion", "fetus", "gun", "wealthy", "taxes should be cut", "climate", "carbon"),
    *(
        "health care",
        "affordable care",
        "illegal immigrants",
        "unions",
        "same-sex",
        "homosexuality",
    ),
    *("vouchers", "government should be smaller", "government spending", "minimum wage", "drill"),
    *("social security", "regulated less", "united nations", "stem cell", "campaign spending"),
    *("death penalty", "show id", "voting should", "missile defense"),
)
DEALS = 20


def remember_scores(store):
    """Have the sentiment scorer look each text up too."""
    load = MeasuringModels.scorer

    def scorer(measures, name):
        real = load(measures, name)

        def score(texts):
            if new := [text for text in dict.fromkeys(texts) if f"score {text}" not in store]:
                store.update(zip((f"score {text}" for text in new), real.score(new), strict=True))
            return [store[f"score {text}"] for text in texts]

        return real._replace(score=score)

    MeasuringModels.scorer = scorer


class Bench:
    def __init__(self, data, deals):
        self.data, self.deals, self.engine = data, deals, Engine()

    def discover(self, rows=None, names=(), is_kept=True, **columns):
        """Return the last event of a discovery, on some rows or some populations."""
        selection = rows and Selection(
            (), ("text",), ("group",), tables=(as_json_lines(rows),), **columns
        )
        session = requests.SessionRef(folder=paths.home() / "sessions", is_kept=is_kept)
        events = self.engine.run(requests.Discover(session, Options(names), selection=selection))
        *_, last = (event for event in events if isinstance(event, Discovered))
        if not is_kept:
            registry.remove(registry.find(next(iter(last.discovery.labels))).card.family)
        return last


def show(found, most=10):
    """Print the first findings as they came, one for each statement, for a reader to judge."""
    discovery, insights = found.discovery, found.findings.insights
    disputes = {i.source.subject: i for i in reversed(insights) if i.kind == "view"}
    print(f"{len(discovery.statements)} statements tried, and {len(disputes)} disputes:")
    for number, insight in enumerate(sorted(disputes.values(), key=lambda i: i.rank), 1):
        print(f"{number:3}. {insight.claim} (q {insight.q:.3f})")
    for view in found.findings.views:
        if view.subject not in disputes:
            print(f"  agreed: {view.question} {view.label} {view.standing.verdict}")
    print(f"Themes: {', '.join(theme.name for theme in discovery.themes)}")
    for insight in discovery.insights[:most]:
        print(f"  {insight.claim}")


def _platforms(bench):
    return json_rows(bench.data / "groups/us_party_platforms_2000_2016.jsonl")


def platforms(bench):
    show(bench.discover(_platforms(bench)))


def platforms_unknown(bench):
    """The same, with the known statements and their paraphrases taken out of the bank."""
    whole = bank.shipped
    kept = [s for s in whole() if not any(words in s.title.lower() for words in KNOWN_SUBJECTS)]
    print(f"Taken out: {len(whole()) - len(kept)} of {len(whole())}")
    bank.shipped = lambda: kept
    try:
        platforms(bench)
    finally:
        bank.shipped = whole


def addresses(bench):
    rows = json_rows(bench.data / "groups/state_of_the_union.jsonl.gz")
    rows = [row | {"group": row["party"]} for row in rows]
    show(bench.discover(rows, date_column="year"))


def built_ins(bench):
    show(bench.discover(names=("plato", "bible", "ep")))


def _dealt(bench, rows, key, groups, **columns):
    """Deal authors or documents to some groups at random, and count the runs with a finding."""
    keys, failed = sorted({row[key] for row in rows}), 0
    for seed in range(bench.deals):
        order = random.Random(seed).sample(keys, len(keys))
        group = {value: "ABCDEF"[at % groups] for at, value in enumerate(order)}
        dealt = [row | {"group": f"Group {group[row[key]]}"} for row in rows]
        if "date_column" in columns:
            rng = random.Random(-seed)
            dealt = [row | {"date": f"2024-{rng.randint(1, 12):02}-15"} for row in dealt]
        found = bench.discover(dealt, is_kept=False, **columns)
        claims = [insight.claim for insight in found.findings.insights]
        failed += bool(claims)
        tried = f"{len(found.discovery.statements)} statements, {found.discovery.tests} other tests"
        print(f"  deal {seed}: {tried}; {claims or 'nothing'}", flush=True)
    print(f"A finding in {failed} of {bench.deals} runs.")


def dealt_authors(bench):
    """The forum's posts on abortion, whose authors hold strong and opposite views."""
    rows = json_rows(bench.data / "groups/forums.jsonl.gz")
    rows = [row for row in rows if row["topic"] == "abortion"][::3]
    _dealt(bench, rows, "author", 2, author_column="author")


def dealt_reviews(bench):
    """Laptop reviews, in four groups and with random dates."""
    texts = {row["text"] for row in json_rows(bench.data / "stance/semeval2014_laptops.jsonl.gz")}
    _dealt(bench, [{"text": text} for text in sorted(texts)], "text", 4, date_column="date")


CHECKS = (platforms, platforms_unknown, addresses, built_ins, dealt_authors, dealt_reviews)


def main():
    checks = {check.__name__: check for check in CHECKS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir()) / "opmine-discover"
    )
    parser.add_argument("--deals", type=int, default=DEALS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["OPMINE_HOME"] = str(options.work / "home")
    kept = options.work / "remembered.pickle"
    store = pickle.loads(kept.read_bytes()) if kept.exists() else {}
    remember(store)
    remember_scores(store)
    bench = Bench(options.data, options.deals)
    try:
        for name in options.checks:
            print(f"== {name}", flush=True)
            checks[name](bench)
    finally:
        kept.write_bytes(pickle.dumps(store))


if __name__ == "__main__":
    main()
