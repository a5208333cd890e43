"""One colour a population, wherever it appears."""

import zlib

GOOD, BAD, WARNING = "#8fd18f", "#f08f8f", "#ffb070"
_FIXED = {"plato": "#7cb7ff", "bible": "#f2c063", "ep": "#5fd7c3", "gita": "#f59ac7"}
_BASE = "#b8bcc8"
_OTHERS = ("#c3a6ff", "#ffa372", "#b5dd6f", "#79dcf2", "#e8a0f0", "#e6e07a")


def colour_of(population: str) -> str:
    if population == "base":
        return _BASE
    return _FIXED.get(population) or _OTHERS[zlib.crc32(population.encode()) % len(_OTHERS)]
