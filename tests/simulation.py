"""Populations whose true shares and sentiment are known."""

import itertools

import numpy as np
from scipy import special

from tests.builders import fill

TERMS = ["".join(letters) for letters in itertools.product("qxz", "bcdfg", "jkvw")]
SHARES = np.geomspace(0.01, 0.4, len(TERMS))
PLANTED = TERMS[-10:]


class World:
    """Replicates stray from one truth by `spread` in log-odds, and "a" has ten terms shifted.

    Each stem moves all the populations' terms and mood alike, by `stem_spread`.
    """

    def __init__(self, rng, spread=0.2, shift=0.0, stem_spread=0.0):
        self._rng, self._stem_spread, self._odds, self._moods = rng, stem_spread, {}, {}
        odds = special.logit(SHARES)
        planted = shift * np.isin(TERMS, PLANTED)
        self.truth = dict(zip(TERMS, special.expit(odds + planted) - SHARES, strict=True))
        for name, replicate in itertools.product(("a", "b", "c", "base"), (0, 1)):
            quirks = rng.normal(0, spread, len(TERMS))
            self._odds[name, replicate] = odds + quirks + (planted if name == "a" else 0)
            self._moods[name, replicate] = rng.normal(0, 0.03)

    def answer(self, turn):
        leanings = {stem: self._leaning() for stem in turn.stems}
        shares = {c: special.expit(self._odds[c[:2]] + leanings[c.stem]) for c in turn.draws}

        def write(cell, _):
            present = np.flatnonzero(self._rng.random(len(TERMS)) < shares[cell])
            usual_mood = self._moods[cell[:2]] + leanings[cell.stem][0] / 5
            mood = max(-1, min(1, self._rng.normal(usual_mood, 0.25)))
            return " , ".join(TERMS[at] for at in present), mood

        return fill(turn, write)

    def _leaning(self):
        if not self._stem_spread:
            return np.zeros(len(TERMS))
        return self._rng.normal(0, self._stem_spread, len(TERMS))
