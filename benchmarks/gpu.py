"""Parity and speed on a GPU, for decoding, tuning and the encoders.

    python -m benchmarks.gpu

It needs no network: the models have the real shapes and random weights. It exits with an error if a
result differs from that of fp32 on the CPU by more than rounding.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
import transformers
from torch import Tensor

import prompts
from benchmarks import peers
from benchmarks.peers import OURS, Job
from engine.core.population import Population
from engine.models import hub, parity
from engine.models.adapters import load_adapter
from engine.models.deberta import Deberta
from engine.models.decoding.backend import LocalBackend
from engine.models.encoder import Encoder
from engine.models.network import Placement, choose_placement
from engine.workflows.tuning.learner import Learner
from tests.random_models import RANK, random_model, random_populations

SMOL = transformers.LlamaConfig(
    **{"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30},
    **{"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152},
    **{"tie_word_embeddings": True, "bos_token_id": 0, "eos_token_id": 0},
)
MINILM = transformers.BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6)
DEBERTA = transformers.DebertaV2Config(
    **{"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12},
    **{"num_attention_heads": 12, "pooler_hidden_size": 768, "position_biased_input": False},
    **{"relative_attention": True, "position_buckets": 256, "norm_rel_ebd": "layer_norm"},
    **{"share_att_key": True, "pos_att_type": ["p2c", "c2p"], "vocab_size": 1000},
)
_MOST_ERROR = 0.1  # Of a gradient or an embedding, as a share of its length.


class Bench:
    def __init__(self, place: Placement, scratch: Path, size: int, rounds: int) -> None:
        self.place, self.scratch, self.size, self.rounds = place, scratch, size, rounds
        self.faults: list[str] = []

    def check(self, what: str, gap: float, limit: float) -> None:
        print(f"Parity of {what}: {gap:.2g}, where the limit is {limit}", flush=True)
        if not gap <= limit:
            self.faults.append(what)

    def compare(self, what: str, true: Tensor, found: Tensor) -> None:
        self.check(what, float((found.float().cpu() - true).norm() / true.norm()), _MOST_ERROR)

    def time(self, what: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
        """The first round is not counted. Each call must end by reading a result on the host."""
        runs: tuple[list[float], ...] = ([], [])
        for _ in range(1 + self.rounds):
            for run, seconds in zip((ours, theirs), runs, strict=True):
                start = time.perf_counter()
                run()
                seconds.append(time.perf_counter() - start)
        mine, peer = (median(seconds[1:]) for seconds in runs)
        print(f"{what}: {mine:.3f} s, {peer / mine:.1f}× as fast as transformers in bf16")

    def decoding(self, folder: Path, asked: list[Population]) -> None:
        places = {OURS: self.place}
        if self.place.device.type == "cuda":
            places["with CUDA graphs"] = replace(self.place, graphs=True)
        for place in (replace(self.place, dtype=torch.float32, int8=False), *places.values()):
            self.check(f"decoding in {place}", parity.disagreement(folder, place), parity.MAX_KL)
        engines = {n: peers.Ours(LocalBackend(folder, at), asked) for n, at in places.items()}
        models = [peers.with_peft(asked[0], str(self.place.device))]
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        engines["transformers + peft, bf16"] = peers.Transformers(models, tokenizer)
        for kind in ("nucleus", "top-k"):
            job = Job(f"{kind}, 4 × {self.size}", self.size, {"decoder": kind})
            for engine in engines.values():  # This records the graphs.
                engine.run(job, 0)
            peers.race(job, engines, self.rounds, {})

    def tuning(self, folder: Path, population: Population) -> None:
        batch = torch.randint(300, (max(1, self.size // 32), 129))
        # Tuning is never in fp16, in which small gradients vanish.
        dtype = torch.bfloat16 if self.place.dtype == torch.bfloat16 else torch.float32
        gradients = []
        for place in (parity.EXACT, Placement(self.place.device, dtype)):
            learner = Learner(folder, place, RANK)
            learner.load(load_adapter(population.adapters[0]))
            learner.loss(batch[:1].to(place.device))
            gradients.append(torch.cat([p.grad.flatten() for p in learner.parameters]))
        self.compare(f"tuning in {place}", *gradients)
        peer, batch = peers.with_peft(population, str(place.device)), batch.to(place.device)
        peer.set_requires_grad("default")

        def peer_step() -> float:
            loss = peer(batch, labels=batch, use_cache=False).loss
            loss.backward()
            return loss.item()

        self.time(f"Tuning on {len(batch)} windows", lambda: learner.loss(batch), peer_step)

    @torch.inference_mode()
    def encoders(self) -> None:
        words = prompts.load("precision")["text"].split()
        texts = [" ".join(words[n % 50 :][: 10 + n % 30]) for n in range(self.size)]
        kinds = (transformers.AutoModel, transformers.AutoModelForSequenceClassification)
        small = random_model(self.scratch / "embedder", kinds[0], MINILM)
        large = random_model(self.scratch / "reader", kinds[1], DEBERTA)
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(large)
        ids = tokenizer(texts).input_ids
        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, ids)), batch_first=True)

        def embedder(place: Placement) -> Callable[[], Tensor]:
            encoder = Encoder(small, place)
            return lambda: torch.from_numpy(encoder(texts))

        def reader(place: Placement) -> Callable[[], Tensor]:
            model = Deberta(large, place, examples=ids[:4])
            return lambda: model(ids).cpu()

        tokens = padded.to(self.place.device)
        for ours, kind, folder in zip((embedder, reader), kinds, (small, large), strict=True):
            run, what = ours(self.place), f"the {ours.__name__}"
            self.compare(f"{what} in {self.place}", ours(parity.EXACT)(), run())
            peer = kind.from_pretrained(folder, dtype=torch.bfloat16).to(tokens.device)

            def peer_run(peer: torch.nn.Module = peer) -> Tensor:
                return peer(tokens, attention_mask=(tokens > 0).long())[0][:, 0].cpu()

            self.time(f"{what.capitalize()}, on {len(texts)} texts", run, peer_run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, default=256, help="the texts in one job")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = choose_placement(given.device, "auto", print)
    if place.device.type == "cuda":
        print(torch.cuda.get_device_name(place.device))
    print(f"torch {torch.__version__}, transformers {transformers.__version__}")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(place, scratch := Path(name), given.size, given.rounds)
        folder = random_model(scratch / "base", transformers.AutoModelForCausalLM, SMOL)
        asked = random_populations(hub.identify(str(folder)), 4, scratch)
        bench.decoding(folder, asked)
        bench.tuning(folder, asked[0])
        bench.encoders()
    if bench.faults:
        sys.exit(f"These differ from fp32 on the CPU: {', '.join(bench.faults)}.")


if __name__ == "__main__":
    main()
