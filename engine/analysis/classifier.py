"""Any transformers text classifier as a scorer."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from engine.errors import UserError, did_you_mean
from engine.model import hub
from engine.model.batches import in_batches
from engine.model.memory import fitting
from engine.model.network import Placement, load_frozen
from engine.progress import Report

_MOODS = {"neg": -1.0, "neu": 0.0, "pos": 1.0}
_MOOD = re.compile(r"(very[ _])?(neg|neu|pos)(?:ative|tral|itive)?")
_STARS = re.compile(r"([1-5]) stars?")
_MAX_TOKENS = 512


class Classifier:
    """Scores the expected sentiment of its labels, or as MODEL:LABEL one label's probability."""

    @fitting()
    def __init__(self, wanted: str, place: Placement, report: Report) -> None:
        model, colon, label = wanted.rpartition(":")
        if not colon or Path(wanted).expanduser().is_dir():
            model, label = wanted, ""
        source, folder = hub.locate(model, report)
        self.revision = source.revision
        config = _load(transformers.AutoConfig, folder, model)
        if not any("SequenceClassification" in kind for kind in config.architectures or ()):
            raise UserError(f'"{model}" is not a text classifier. Name one, or "textblob".')
        labels = [str(name).lower() for _, name in sorted(config.id2label.items())]
        self._alone = config.problem_type == "multi_label_classification" or len(labels) == 1
        values = None if label else _moods(labels)
        if values is None:
            label = label.lower() or labels[0 if self._alone else -1]
            if label not in labels:
                raise UserError(
                    f'{model} has no label "{label}".{did_you_mean(label, labels)} '
                    f"Its labels are {', '.join(labels)}."
                )
            values = [float(name == label) for name in labels]
        self.name = f"{source.name}:{label}" if label else source.name
        folder = hub.fetch(source, report)
        self._values = torch.tensor(values)
        self._tokenizer = _load(transformers.AutoTokenizer, folder, model)
        self._limit = min(_MAX_TOKENS, self._tokenizer.model_max_length)
        self._model = load_frozen(transformers.AutoModelForSequenceClassification, folder, None)
        self._model.to(place.device)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[float]:
        if not texts:
            return []
        ids = self._tokenizer(list(texts), truncation=True, max_length=self._limit).input_ids
        device = self._model.device

        def run(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self._model(tokens.to(device), attention_mask=mask.to(device)).logits

        logits = in_batches(ids, run, self._model.config.pad_token_id, device)
        scores = (logits.sigmoid() if self._alone else logits.softmax(-1)) @ self._values
        return [round(score, 4) for score in scores.tolist()]


def _load(auto_class: Any, folder: Path, name: str) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError, KeyError, TypeError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f'Cannot load "{name}": {reason}. Choose another scorer.') from error


def _moods(labels: list[str]) -> list[float] | None:
    """Each label's place from -1 to 1, if they all name a sentiment."""
    if all(stars := list(map(_STARS.fullmatch, labels))):
        return [(int(match[1]) - 3) / 2 for match in stars if match]
    if len(labels) > 1 and all(moods := list(map(_MOOD.fullmatch, labels))):
        values = [_MOODS[match[2]] * (2 if match[1] else 1) for match in moods if match]
        return [value / max(map(abs, values)) for value in values]
    return None
