"""One colour a population, in the UI and in reports alike. Each has a dark and a light form."""

import zlib
from collections.abc import Iterable

# On a dark ground, and on a light one. All have a contrast of 4.5 or more.
COLOURS = (
    ("#b8bcc8", "#565b68"),
    ("#7cb7ff", "#1659b5"),
    ("#f2c063", "#835600"),
    ("#5fd7c3", "#006b60"),
    ("#f59ac7", "#ad1f68"),
    ("#c3a6ff", "#6637c4"),
    ("#ffa372", "#a63e00"),
    ("#b5dd6f", "#446a00"),
    ("#79dcf2", "#006684"),
    ("#e8a0f0", "#92249e"),
    ("#e6e07a", "#666100"),
    ("#d9b39a", "#7a4a2b"),
    ("#9aa5f5", "#3a3fb0"),
)
_FIXED = ("base", "plato", "bible", "ep", "gita")


def seats(names: Iterable[str]) -> dict[str, int]:
    """Each one's place in COLOURS. It goes by its name, unless one before it has that place."""
    seated, others = {name: at for at, name in enumerate(_FIXED)}, range(len(_FIXED), len(COLOURS))
    for name in names:
        if name not in seated:
            own = zlib.crc32(name.encode(errors="replace")) % len(others)
            order = [*others[own:], *others[:own]]
            seated[name] = min(order, key=list(seated.values()).count)
    return seated
