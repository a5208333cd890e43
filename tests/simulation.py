"""Populations whose true shares and sentiment are known."""

import itertools

import numpy as np
from scipy import special

from tests.builders import fill

TERMS = ["".join(letters) for letters in itertools.product("qxz", "bcdfg", "jkvw")]
SHARES = np.geomspace(0.01, 0.4, len(TERMS))
PLANTED = TERMS[-10:]


class World:
    """Replicates stray from one truth by `spread` in log-odds; "a" has ten terms shifted."""

    def __init__(self, rng, spread=0.2, shift=0.0):
        self._rng, self._shares, self._moods = rng, {}, {}
        odds = special.logit(SHARES)
        planted = shift * np.isin(TERMS, PLANTED)
        self.truth = dict(zip(TERMS, special.expit(odds + planted) - SHARES, strict=True))
        for name, replicate in itertools.product(("a", "b", "c", "base"), (0, 1)):
            own = odds + planted * (name == "a") + rng.normal(0, spread, len(TERMS))
            self._shares[name, replicate] = special.expit(own)
            self._moods[name, replicate] = rng.normal(0, 0.03)

    def answer(self, turn):
        def write(cell, _):
            present = np.flatnonzero(self._rng.random(len(TERMS)) < self._shares[cell[:2]])
            mood = max(-1, min(1, self._rng.normal(self._moods[cell[:2]], 0.25)))
            return " , ".join(TERMS[at] for at in present), mood

        return fill(turn, write)
