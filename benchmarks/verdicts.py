"""Whether the texts' verdicts and findings are right, on corpora whose views are known.

    python -m benchmarks.verdicts CHECK... --data FOLDER [--work FOLDER] [--show N]

FOLDER holds groups/ and stance/, as docs/views.md describes. Every check goes through `load` and
`views`, as a user would. What the two models give for a text is kept in the work folder, so that a
text that is dealt many times is read once.
"""

import argparse
import csv
import gzip
import hashlib
import json
import os
import pickle
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from engine import requests
from engine.corpus.formats.objects import as_json_lines
from engine.corpus.selection import Selection
from engine.measures.view import WEIGHTS, ViewReader
from engine.models.encoder import Embedder
from engine.populations import registry
from engine.questions.question import for_the_texts
from engine.questions.questionnaire import Questionnaire
from engine.service import Engine
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of
from engine.workflows.setup import Options

YARDSTICKS = Path(__file__).with_name("views")
OPPOSITE = {"for": "against", "against": "for"}
FORUM_STATEMENTS = {
    "abortion": "Abortion should be legal.",
    "evolution": "The theory of evolution is true.",
    "gay marriage": "Same-sex couples should be allowed to marry.",
    "existence of god": "God exists.",
}
# These make a text longer or angrier, and say nothing of its side.
PADDING = [
    "I have been thinking about this for a long while, and talked it over with my family.",
    "That is how it looks from where I live, at any rate, after all these years.",
    "Somebody asked me about it at work the other day, and this is what I told them.",
]
ANGER = ["How dare you even ask!", "I am sick and tired of these idiots.", "Wake up, you fools!"]


def remember(store):
    """Have the reader and the embedder look each text up before they work on it."""
    read, embed = ViewReader.read, Embedder.__call__
    weights = hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:8]

    def looked_up(prefix, texts, work):
        if new := [text for text in dict.fromkeys(texts) if prefix + text not in store]:
            store.update(zip((prefix + text for text in new), work(new), strict=True))
        return [store[prefix + text] for text in texts]

    ViewReader.read = lambda reader, statement, texts: looked_up(
        f"{weights} {statement}\n", texts, lambda new: read(reader, statement, new)
    )
    Embedder.__call__ = lambda embedder, texts: np.array(
        looked_up("\n", texts, lambda new: embed(embedder, new)), np.float32
    ).reshape(len(texts), -1)


class Bench:
    def __init__(self, data, show):
        self.data, self.show, self.engine = data, show, Engine()

    def load(self, name, rows, **columns):
        """Load rows that have a group and a text, in place of any earlier groups of that name."""
        if registry.groups_of(name):
            registry.remove(name)
        tables = (as_json_lines(rows),)
        selection = Selection((), ("text",), ("group",), tables=tables, **columns)
        self.engine.result(requests.Load(name, selection))

    def ask(self, statements, names):
        """Return the views by statement and population, and the findings of one session."""
        asked = Questionnaire("benchmark", list(map(for_the_texts, dict.fromkeys(statements))))
        path = self.engine.result(requests.Ask(requests.SessionRef(), asked, Options(names)))
        with SessionReader(path) as session:
            findings = results_of(session).overall()
        path.unlink()
        return {
            (view.question, view.population): view for view in findings.views
        }, findings.insights

    def describe(self, view):
        passages, units = view.standing.passages, view.standing.units
        line = f"{view.label} {view.standing.verdict} {tuple(passages)} {units[:2]}"
        for passage in view.quotations(self.show):
            line += f"\n      {passage.view}: {passage.match.text} ({passage.match.source})"
        return line

    def parties(self):
        if not registry.groups_of("parties"):
            self.load("parties", json_rows(self.data / "groups/us_party_platforms_2000_2016.jsonl"))
        return ("parties",)


def json_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def table_rows(path):
    with path.open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def report_directions(bench, expected, views, insights):
    """`expected` gives for each statement the population more in favour, and the other."""
    found = {i.source.question: i.populations for i in insights if i.kind == "view"}
    counts = Counter()
    for statement, names in expected.items():
        upper, lower = (views[statement, name].standing for name in names)
        shares = [0.5 if s.share is None else s.share for s in (upper, lower)]
        marks = {
            "right direction": shares[0] > shares[1],
            "significant and right": found.get(statement) == names,
            "significant and wrong": found.get(statement) == names[::-1],
            "with an opposite verdict": upper.verdict == "against" or lower.verdict == "for",
        }
        counts.update({mark: int(holds) for mark, holds in marks.items()})
        print(f"{statement}  [{', '.join(mark for mark, holds in marks.items() if holds)}]")
        print(*(f"    {bench.describe(views[statement, name])}" for name in names), sep="\n")
    print(f"Of {len(expected)}: " + ", ".join(f"{n} {mark}" for mark, n in counts.items()))


def platforms(bench, path=None):
    """The twenty statements on which the US parties are known to differ."""
    expected = {}
    for row in table_rows(path or bench.data / "groups/platform_statements.tsv"):
        order = 1 if row["more_in_favour"] == "democrat" else -1
        expected[row["statement"]] = ("parties-democrat", "parties-republican")[::order]
    report_directions(bench, expected, *bench.ask(expected, bench.parties()))


def more_platforms(bench):
    """Ten more, which guided nothing."""
    platforms(bench, YARDSTICKS / "platform_statements.tsv")


def opposites(bench):
    """A statement and its opposite in other words, put to both parties."""
    pairs = table_rows(YARDSTICKS / "opposite_statements.tsv")
    views, _ = bench.ask([line for pair in pairs for line in pair.values()], bench.parties())
    counts = Counter()
    for pair in pairs:
        verdicts = [
            [views[line, name].standing.verdict for line in pair.values()]
            for name in registry.groups_of("parties")
        ]
        mirrored = [OPPOSITE.get(first, first) == second for first, second in verdicts]
        counts["pairs mirrored for both parties"] += all(mirrored)
        counts["verdicts mirrored, of twice as many"] += sum(mirrored)
        counts["of those silent on both"] += verdicts.count(["silent", "silent"])
        counts["on the same side"] += sum(a == b and a in OPPOSITE for a, b in verdicts)
        print(pair["statement"], verdicts)
    print(f"Of {len(pairs)} pairs: " + ", ".join(f"{n} {mark}" for mark, n in counts.items()))


def forum_posts(bench):
    return json_rows(bench.data / "groups/forums.jsonl.gz")


def forums(bench):
    """The two sides of four debates, by author."""
    if not registry.groups_of("forum"):
        rows = [
            {"group": f"{row['topic']} {row['side']}", "author": row["author"], "text": row["text"]}
            for row in forum_posts(bench)
        ]
        bench.load("forum", rows)
    expected, views, insights = {}, {}, []
    for topic, statement in FORUM_STATEMENTS.items():
        names = tuple(f"forum-{topic.replace(' ', '-')}-{side}" for side in ("pro", "anti"))
        expected[statement], (read, found) = names, bench.ask([statement], names)
        views |= read
        insights += found
    report_directions(bench, expected, views, insights)


def known(bench):
    """Well-known views of the built-in populations, and subjects on which one is silent."""
    counts = Counter()
    for row in table_rows(YARDSTICKS / "known_views.tsv"):
        [view] = bench.ask([row["statement"]], (row["population"],))[0].values()
        verdict, kind = view.standing.verdict, "silences" if row["verdict"] == "silent" else "views"
        counts[f"{kind} right"] += verdict == row["verdict"]
        counts["opposite"] += verdict == OPPOSITE.get(row["verdict"])
        print(f"{row['statement']}  [{row['verdict']}]\n    {bench.describe(view)}")
    print(", ".join(f"{n} {mark}" for mark, n in counts.items()))


def dealt_arguments(bench, deals=20):
    """Arguments that people labelled, on ArgKP's three test topics, dealt 40 a topic to a group."""
    by_side = defaultdict(list)
    for row in json_rows(bench.data / "stance/argkp.jsonl.gz"):
        if row["split"] == "test":
            by_side[row["statement"], row["label"]].append(row["text"])
    statements, rng = sorted({statement for statement, _ in by_side}), random.Random(0)
    # A text keeps its addition from deal to deal, so that it is read once.
    styles = {
        "alike": lambda text: text,
        "one group longer": lambda text: f"{text.rstrip('.')}. {PADDING[len(text) % 3]}",
        "one group angrier": lambda text: f"{ANGER[len(text) % 3]} {text.rstrip('.')}!",
    }
    for style, restyle in styles.items():
        for in_favour in (30, 20):
            found = 0
            for _ in range(deals):
                rows = []
                for statement in statements:
                    for side, count in (("for", in_favour), ("against", 40 - in_favour)):
                        texts = rng.sample(by_side[statement, side], 40)
                        rows += [{"group": "a", "text": restyle(text)} for text in texts[:count]]
                        rows += [{"group": "b", "text": text} for text in texts[count:]]
                bench.load("dealt", rows)
                insights = bench.ask(statements, ("dealt",))[1]
                if in_favour == 20:
                    found += len({insight.source.question for insight in insights})
                else:
                    found += sum(i.kind == "view" and i.labels == ["a", "b"] for i in insights)
            split = f"{in_favour / 40:.0%} against {1 - in_favour / 40:.0%}"
            print(
                f"{style}, {split}: a finding in {found} of {deals * len(statements)}", flush=True
            )


def dealt_authors(bench, deals=100, posts=300):
    """Forum authors dealt at random to two groups, and asked four statements in one session."""
    rng, everything = random.Random(0), forum_posts(bench)
    authors = sorted({row["author"] for row in everything})
    rng.shuffle(authors)
    order = {author: at for at, author in enumerate(authors)}
    chosen = sorted(everything, key=lambda row: order[row["author"]])[:posts]
    authors, sessions = sorted({row["author"] for row in chosen}), 0
    for _ in range(deals):
        first = set(rng.sample(authors, len(authors) // 2))
        rows = [
            {"group": "ab"[row["author"] in first], "author": row["author"], "text": row["text"]}
            for row in chosen
        ]
        bench.load("dealt", rows)
        sessions += bool(bench.ask(FORUM_STATEMENTS.values(), ("dealt",))[1])
    print(f"{len(authors)} authors, {posts} posts: a finding in {sessions} of {deals} sessions")


CHECKS = (platforms, more_platforms, opposites, forums, known, dealt_arguments, dealt_authors)


def main():
    checks = {check.__name__: check for check in CHECKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, help="a folder in which to keep what has been read")
    parser.add_argument("--show", type=int, default=0, help="quotations of each side to print")
    options = parser.parse_args()
    data = options.data.absolute()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        os.environ["OPMINE_HOME"] = str(work)
        os.chdir(work)
        kept = work / "models.pickle"
        store = pickle.loads(kept.read_bytes()) if kept.exists() else {}
        remember(store)
        bench = Bench(data, options.show)
        for name in options.checks:
            print(f"\n{checks[name].__doc__}")
            checks[name](bench)
            kept.write_bytes(pickle.dumps(store))


if __name__ == "__main__":
    main()
