"""KeyBERT keywords, with embeddings that are computed quickly and kept."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import sklearn
import torch
from sklearn.feature_extraction.text import CountVectorizer

from engine.corpus.terms import lemmas
from engine.models.encoder import Encoder

_PER_RESPONSE = 3
_KEPT_WORDS = 30_000
# These parts of KeyBERT are not used, and would import transformers and more, which takes seconds.
_UNUSED = {
    "keybert._llm": "KeyLLM",
    "keybert.llm._base": "BaseLLM",
    "keybert.backend._sentencetransformers": "SentenceTransformerBackend",
}


class _StandIn:
    """This takes the place of a class of which nothing is used."""

    def __init__(self, *_: object) -> None:
        pass


def _import_keybert() -> tuple[Any, Any]:
    """Import KeyBERT with stand-ins for those parts. Whoever imports it next gets it whole."""
    is_new = "keybert" not in sys.modules
    if is_new:
        for module, name in _UNUSED.items():
            sys.modules[module] = SimpleNamespace(**{name: _StandIn})  # type: ignore[assignment]
    try:
        from keybert import KeyBERT
        from keybert.backend import BaseEmbedder
    finally:
        for module in list(sys.modules) if is_new else ():
            if module.partition(".")[0] == "keybert":
                del sys.modules[module]
    return KeyBERT, BaseEmbedder


KeyBERT, BaseEmbedder = _import_keybert()


class _WordEmbedder(BaseEmbedder):  # type: ignore[misc,valid-type]
    """This keeps words' embeddings, since KeyBERT asks for every word on every call."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self._encoder = encoder
        self._known: dict[str, np.ndarray] = {}

    def embed(self, documents: Sequence[str], verbose: bool = False) -> np.ndarray:
        if len(self._known) > _KEPT_WORDS:
            self._known.clear()
        if new := [word for word in documents if word not in self._known]:
            self._known.update(zip(new, self._encoder(new), strict=True))
        return np.stack([self._known[word] for word in documents])


class Keywords:
    """This picks the words that best stand for each text, by KeyBERT."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._keybert = KeyBERT(_WordEmbedder(self._encoder))

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """Return up to three lemmas of each text, best first."""
        wordy = [text for text in dict.fromkeys(texts) if lemmas(text)]
        if not wordy:
            return [()] * len(texts)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            ranked = self._keybert.extract_keywords(
                wordy,
                vectorizer=CountVectorizer(analyzer=lemmas),
                doc_embeddings=self._encoder(wordy),
                top_n=_PER_RESPONSE,
            )
        # For one document KeyBERT returns its list bare.
        found = dict(zip(wordy, ranked if len(wordy) > 1 else [ranked], strict=True))
        return [tuple(word for word, _ in found.get(text, ())) for text in texts]
