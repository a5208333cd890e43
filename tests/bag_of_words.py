"""A stand-in for the search model, under which texts are alike if they share long words."""

import re
import zlib

import numpy as np


def embed(texts):
    vectors = np.full((len(texts), 384), 1e-6, np.float32)
    for row, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"[a-z]{5,}", text.lower()):
            row += np.random.default_rng(zlib.crc32(word.encode())).normal(size=384)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
