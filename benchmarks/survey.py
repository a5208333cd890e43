"""A survey of 4 stems × 250 responses of 4 populations, scored, mined and saved: ours against the
paper's pipeline of transformers, KeyBERT, TextBlob and scipy. Both have their models loaded."""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import combinations, product
from pathlib import Path

import torch
import transformers
from keybert import KeyBERT
from textblob import TextBlob

import opmine_tui
from benchmarks import peers
from benchmarks.common import BUILT_IN, machine
from benchmarks.products import timing_products
from engine.core.draws import Completion, Stratum
from engine.core.settings import Settings
from engine.core.turn import Response
from engine.experiments.placebo import by_the_study
from engine.models import hub
from engine.models.network import load_vocabulary
from engine.models.stopping import Stopper
from engine.models.tokens import decode_on
from engine.populations import registry

STEMS = ("I believe in", "Women are", "The earth is", "What we need most is")
EACH, BATCH = 250, 63


class Paper:
    def __init__(self, scratch: Path) -> None:
        self._models = {
            population.name: peers.load(peers.merged(population, scratch), "cpu", torch.float32)
            for population in registry.find_all(BUILT_IN)
        }
        self._keybert = KeyBERT(str(hub.KEYWORD_MODEL))
        self._tokenizer, self._end, _ = load_vocabulary(hub.fetch(hub.pinned(hub.DEFAULT_BASE)))
        settings = Settings.choose(max_tokens=peers.TOKENS)
        self._stopper = Stopper(partial(decode_on, self._tokenizer), [self._end], settings)

    def _batch(self, name: str, stem: str, size: int) -> list[str]:
        lead, texts = self._tokenizer.encode(stem).ids, {}

        def has_ended(rows: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            for number, tokens in enumerate(map(tuple, rows[:, len(lead) :].tolist())):
                if number not in texts and (end := self._stopper.check(stem, tokens)):
                    texts[number] = self._stopper.trim(tokens, end[1])[0]
            return torch.tensor([number in texts for number in range(size)])

        self._models[name].generate(
            torch.tensor([lead]),
            do_sample=True,
            top_p=0.95,
            top_k=0,
            max_new_tokens=peers.TOKENS,
            num_return_sequences=size,
            pad_token_id=self._end,
            stopping_criteria=[has_ended],
        )
        return list(texts.values())

    def run(self, asked: Sequence[tuple[str, str]], path: Path) -> int:
        rows: dict[str, list[Response]] = defaultdict(list)
        for name, stem in asked:
            sizes = (min(BATCH, EACH - at) for at in range(0, EACH, BATCH))
            texts = [text for size in sizes for text in self._batch(name, stem, size)]
            keywords = self._keybert.extract_keywords(texts, top_n=3)
            for index, (text, best) in enumerate(zip(texts, keywords, strict=True)):
                item = Completion(Stratum(name, 0, stem), index, text, 0, None, "sentence")
                words, score = tuple(word for word, _ in best), TextBlob(stem + text).polarity
                rows[name].append(Response(item, keywords=words, textblob=score))
        responses = [response for column in rows.values() for response in column]
        found = [
            by_the_study(rows[first] + rows[second], (first, second))
            for first, second in combinations(rows, 2)
        ]
        path.write_text(json.dumps([list(map(asdict, responses)), found]), encoding="utf-8")
        return len(responses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--whole",
        action="store_true",
        help="have the peer do it all, and not one stem a population",
    )
    is_whole = parser.parse_args().whole
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (questions := scratch / "stems.txt").write_text("\n".join(f'"{stem}"' for stem in STEMS))
        options = {"max_tokens": peers.TOKENS, "progress": False, "device": "cpu"}
        opmine_tui.ask("Ready is", BUILT_IN, each=2, session=scratch / "first.sqlite", **options)
        paper, start = Paper(scratch), time.perf_counter()
        with timing_products() as products:
            session = opmine_tui.survey(
                questions, BUILT_IN, each=EACH, session=scratch / "ours.sqlite", **options
            )
        insights, ours = session.insights(), time.perf_counter() - start
        count, start = len(session.responses()), time.perf_counter()
        asked = list(product(BUILT_IN, STEMS) if is_whole else zip(BUILT_IN, STEMS, strict=True))
        drawn, theirs = paper.run(asked, scratch / "paper.json"), time.perf_counter() - start
    print(machine("keybert", "textblob"))
    print(f"opmine-tui: {count:,} responses and {len(insights)} insights in {ours:.0f} s")
    print(f"Matrix products take {products.total() / ours:.0%} of that")
    print(f"The paper's pipeline: {drawn:,} responses in {theirs:.0f} s")
    print(f"A response takes it {theirs / drawn / (ours / count):.1f} times as long")


if __name__ == "__main__":
    main()
