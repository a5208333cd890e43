"""Vectors compressed to a few bytes each, by product quantisation along their main axes."""

import zipfile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from engine.core.errors import UserError

_CENTRES = 256  # A byte names one of them.
_ROUNDS = 6
_SAMPLE = 20_000


class Quantised(NamedTuple):
    """A vector is about `mean`, plus one centre for each of its bytes, laid along the `axes`."""

    mean: np.ndarray  # [dimension]
    axes: np.ndarray  # [byte, width, dimension]
    centres: np.ndarray  # [byte, centre, width]
    codes: np.ndarray  # [vector, byte]

    def similarities(self, queries: np.ndarray) -> np.ndarray:
        """Estimate the products [vector, query], for queries [query, dimension]."""
        tables = self.centres @ (self.axes @ queries.T)  # [byte, centre, query]
        parts = (table[codes] for table, codes in zip(tables, self.codes.T, strict=True))
        return sum(parts, queries @ self.mean)

    def save(self, path: Path) -> None:
        arrays = {"mean": self.mean, "codes": self.codes}
        for name, values in (("axes", self.axes), ("centres", self.centres)):
            step = np.abs(values).max() / 127
            arrays |= {name: np.rint(values / step).astype(np.int8), f"{name}_step": step}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as file:
                axes, centres = (file[name] * file[f"{name}_step"] for name in ("axes", "centres"))
                return cls(file["mean"], axes, centres, file["codes"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is missing or damaged. Install opmine-tui again.") from error


def quantise(vectors: np.ndarray, size: int, width: int) -> Quantised:
    """Compress vectors to `size` bytes each. A byte stands for `width` of their main axes.

    The axes are turned, in rounds, so that the centres fit better (Ge and others, 2013).
    """
    from sklearn.cluster import KMeans

    mean, rng = vectors.mean(0), np.random.default_rng(0)
    sample = rng.permutation(vectors)[:_SAMPLE] - mean
    main_axes = np.linalg.eigh(sample.T @ sample)[1].T[-size * width :]
    axes = main_axes.reshape(width, size, -1).swapaxes(0, 1)  # Each byte gets strong and weak ones.
    count = min(_CENTRES, len(sample))
    centres = sample[:count] @ axes.swapaxes(1, 2)
    for _ in range(_ROUNDS):
        parts = sample @ axes.swapaxes(1, 2)  # [byte, vector, width]
        fits = [
            KMeans(count, init=start, max_iter=4).fit(part)
            for start, part in zip(centres, parts, strict=True)
        ]
        centres = np.stack([fit.cluster_centers_ for fit in fits])
        fitted = np.hstack([fit.cluster_centers_[fit.labels_] for fit in fits])
        left, _, right = np.linalg.svd(fitted.T @ sample, full_matrices=False)
        axes = (left @ right).reshape(size, width, -1)
    parts = (vectors - mean) @ axes.swapaxes(1, 2)
    codes = [fit.predict(part) for fit, part in zip(fits, parts, strict=True)]
    return Quantised(mean, axes, centres, np.stack(codes, 1).astype(np.uint8))
