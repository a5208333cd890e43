"""Any transformers text classifier as a scorer."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import transformers

from engine.core.errors import UserError, did_you_mean
from engine.core.progress import Notify
from engine.measures.sentiment import VALUE_OF
from engine.models import hub
from engine.models.memory import fitting, in_batches, windows
from engine.models.network import Placement, load_frozen

_MOODS = {"neg": -1.0, "neu": 0.0, "pos": 1.0}
_MOOD = re.compile(r"(very[ _])?(neg|neu|pos)(?:ative|tral|itive)?")
_STARS = re.compile(r"([1-5]) stars?")
_MAX_TOKENS = 512

_Head = Literal["one label", "any labels", "regression"]


class Classifier:
    """A classifier scores its labels' expected sentiment, or as MODEL:LABEL one's probability.

    A regression head has no probabilities, and gives the value that it predicts.
    """

    @fitting()
    def __init__(self, wanted: str, place: Placement, notify: Notify) -> None:
        model, colon, label = wanted.rpartition(":")
        if not colon or Path(wanted).expanduser().is_dir():
            model, label = wanted, ""
        source, folder = hub.locate(model, notify)
        self.revision = source.revision
        config = _load(transformers.AutoConfig, folder, model)
        if not any("SequenceClassification" in kind for kind in config.architectures or ()):
            raise UserError(f'"{model}" is not a text classifier. Name one, or "textblob".')
        labels = [str(name).lower() for _, name in sorted(config.id2label.items())]
        self._head = _head_of(config.problem_type, labels)
        values = None if label or self._head == "regression" else _moods(labels)
        if values is None:
            usual = labels[-1] if self._head == "one label" else labels[0]
            label = label.lower().removeprefix(VALUE_OF) or usual
            if label not in labels:
                raise UserError(
                    f'{model} has no label "{label}".{did_you_mean(label, labels)} '
                    f"Its labels are {', '.join(labels)}."
                )
            values = [float(name == label) for name in labels]
        if self._head == "regression":
            label = VALUE_OF + label
        self.name = f"{source.name}:{label}" if label else source.name
        folder = hub.fetch(source, notify)
        self._values = torch.tensor(values)
        self._tokenizer = _load(transformers.AutoTokenizer, folder, model)
        self._limit = min(_MAX_TOKENS, self._tokenizer.model_max_length)
        self._model = load_frozen(transformers.AutoModelForSequenceClassification, folder, None)
        self._model.to(place.device)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[float]:
        if not texts:
            return []
        encoded = self._tokenizer(list(texts), return_special_tokens_mask=True, verbose=False)
        parts = windows(
            zip(encoded.input_ids, encoded.special_tokens_mask, strict=True), self._limit
        )
        logits = in_batches(parts.ids, self._logits, self._model.device)
        if self._head == "regression":
            outputs = parts.mean(logits)
        elif self._head == "one label":
            outputs = parts.mean(logits.softmax(-1))
        else:  # A long text has a label such as "toxic" if any part of it does.
            outputs = parts.greatest(logits.sigmoid())
        return [round(score, 4) for score in (outputs @ self._values).tolist()]

    def _logits(self, texts: list[list[int]]) -> torch.Tensor:
        pad, width = self._model.config.pad_token_id, max(map(len, texts))
        if pad is None and len(texts) > 1:
            return torch.cat([self._logits([text]) for text in texts])
        tokens = torch.tensor([text + [pad] * (width - len(text)) for text in texts])
        mask = torch.arange(width) < torch.tensor(list(map(len, texts)))[:, None]
        device = self._model.device
        return self._model(tokens.to(device), attention_mask=mask.to(device)).logits


def _head_of(problem_type: str | None, labels: list[str]) -> _Head:
    """transformers trains a lone output by regression, unless its settings say otherwise."""
    if problem_type == "regression" or (problem_type is None and labels == ["label_0"]):
        return "regression"
    if problem_type == "multi_label_classification" or len(labels) == 1:
        return "any labels"
    return "one label"


def _load(auto_class: Any, folder: Path, name: str) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError, KeyError, TypeError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f'Cannot load "{name}": {reason}. Choose another scorer.') from error


def _moods(labels: list[str]) -> list[float] | None:
    """Return each label's place from -1 to 1, if they all name a sentiment."""
    if all(stars := list(map(_STARS.fullmatch, labels))):
        return [(int(match[1]) - 3) / 2 for match in stars if match]
    if len(labels) > 1 and all(moods := list(map(_MOOD.fullmatch, labels))):
        values = [_MOODS[match[2]] * (2 if match[1] else 1) for match in moods if match]
        return [value / max(map(abs, values)) for value in values]
    return None
