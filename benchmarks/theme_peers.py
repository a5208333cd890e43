"""Whether themes and their sides agree with people's labels of aspects, beside BERTopic's topics.

    python -m benchmarks.theme_peers themes|bertopic|sides --data FOLDER

`bertopic` needs `pip install bertopic`. Both methods get the 3,041 sentences of SemEval-2014's
restaurant reviews, and the same embedding model. A time includes the loading of libraries.
"""

import argparse
import gzip
import json
import os
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

ASPECTS = ("food", "service", "price", "ambience")  # The fifth label is "anecdotes/miscellaneous".


def restaurants(data):
    """Give each distinct sentence's aspects, with the side that people saw on each."""
    root = ElementTree.parse(data / "reviews/semeval2014_restaurants_train.xml").getroot()
    return {
        sentence.findtext("text"): {
            label.get("category"): label.get("polarity")
            for label in sentence.iter("aspectCategory")
        }
        for sentence in root
    }


def discovered(texts):
    """Give each text's themes with their sides, as a user's discovery does."""
    import opmine_tui

    with tempfile.TemporaryDirectory() as home:
        os.environ["OPMINE_HOME"] = home
        rows = [{"text": text} for text in texts]
        session = opmine_tui.discover(rows, session=f"{home}/s.sqlite", likes=True, progress=False)
        documents, words = session.documents(), {t["theme"]: t["words"] for t in session.themes()}
    by_row = {int(row["source"].rpartition(" ")[2]) - 1: row for row in documents}
    rows = [by_row.get(at, {"themes": []}) for at in range(len(texts))]
    return [{theme: row[f"theme: {theme}"] for theme in row["themes"]} for row in rows], words


def bertopic(texts):
    from bertopic import BERTopic
    from umap import UMAP

    from engine.models import hub

    folder = hub.fetch(hub.pinned(hub.KEYWORD_MODEL))
    reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0)
    model = BERTopic(embedding_model=str(folder), umap_model=reducer)  # Its defaults, with a seed.
    topics, _ = model.fit_transform(texts)
    assigned = model.reduce_outliers(texts, topics, strategy="c-tf-idf")
    return [[{topic} - {-1} for topic in found] for found in (topics, assigned)]


def agreement(name, found, labels):
    """Name each theme by its commonest label in half of the rows, and test that in the rest."""
    right, claimed, true = Counter(), Counter(), Counter()
    for half in (0, 1):
        votes = defaultdict(Counter)
        for themes, aspects in zip(found[half::2], labels[half::2], strict=True):
            for theme in themes:
                votes[theme].update(list(aspects))
        aspect_of = {theme: counts.most_common(1)[0][0] for theme, counts in votes.items()}
        for themes, aspects in zip(found[1 - half :: 2], labels[1 - half :: 2], strict=True):
            said = {aspect_of.get(theme) for theme in themes}
            claimed.update(said)
            true.update(list(aspects))
            right.update(said & aspects.keys())
    f1 = {aspect: 2 * right[aspect] / (claimed[aspect] + true[aspect]) for aspect in ASPECTS}
    hits, said, there = (sum(counts[a] for a in ASPECTS) for counts in (right, claimed, true))
    print(
        f"{name}: {len({theme for themes in found for theme in themes})} themes; precision "
        f"{hits / said:.2f}, recall {hits / there:.2f}, mean F1 {sum(f1.values()) / len(f1):.2f} "
        f"({', '.join(f'{aspect} {value:.2f}' for aspect, value in f1.items())})"
    )


def sides(data):
    """Compare the side of the remark that holds each labelled target with people's label."""
    from engine.corpus.themes import remarks
    from engine.measures.sentiment import load_scorer
    from engine.workflows.discovery.coding import SIDED

    score = load_scorer("default", "auto", lambda _: None).score
    for name in ("mams", "semeval2014_laptops"):
        with gzip.open(data / f"stance/{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            rows = [row for row in map(json.loads, lines) if row["split"] == "test"]
        parts = [
            next((p for p, _ in remarks(row["text"]) if row["target"] in p), row["text"])
            for row in rows
        ]
        counts = Counter(
            (row["label"], "neither" if abs(value) < SIDED else "for" if value > 0 else "against")
            for row, value in zip(rows, score(parts), strict=True)
        )
        same = counts["for", "for"] + counts["against", "against"]
        sided = same + counts["for", "against"] + counts["against", "for"]
        labels = Counter(row["label"] for row in rows)
        print(
            f"{name}, {len(rows):,} targets: a side is given to "
            f"{sided / (labels['for'] + labels['against']):.0%} of those that have one, and is "
            f"right in {same / sided:.0%}; and to "
            f"{1 - counts['neither', 'neither'] / labels['neither']:.0%} of the neutral ones"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=("themes", "bertopic", "sides"))
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    if options.check == "sides":
        return sides(options.data)
    labelled = restaurants(options.data)
    texts, labels = list(labelled), list(labelled.values())
    started, cpu = time.monotonic(), time.process_time()
    if options.check == "themes":
        found, words = discovered(texts)
        results = {"discover": found}
        print("; ".join(f"{theme} ({', '.join(used[:4])})" for theme, used in words.items()))
    else:
        results = dict(
            zip(("BERTopic", "with its outliers assigned"), bertopic(texts), strict=True)
        )
    print(f"{time.monotonic() - started:.0f} s, and {time.process_time() - cpu:.0f} s of CPU")
    for name, found in results.items():
        agreement(name, found, labels)


if __name__ == "__main__":
    main()
