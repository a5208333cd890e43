"""Changes the settings by a step, for one who says "shorter" or "more creative"."""

from collections.abc import Callable

from engine.core.settings import Settings
from engine.workflows.setup import GROUNDED_ON_CPU

_USUAL = Settings.choose()
_FEWEST_TOKENS, _MOST_TOKENS = 8, 512
_LONG = 32  # Few responses of one sentence have so many tokens.
# With no temperature, grounded turns have 0.6 and others 1. The first step is beyond both.
_FIRST_COOLER, _FIRST_WARMER = 0.4, 1.1
_STEP, _WARMEST = 0.2, 2.0


def _shorter(settings: Settings) -> Settings:
    if settings.min_tokens:
        half = settings.min_tokens // 2
        return settings.changed(min_tokens=half if half >= _LONG else 0)
    fewest = min(_FEWEST_TOKENS, settings.max_tokens)
    return settings.changed(max_tokens=max(fewest, settings.max_tokens // 2))


def _longer(settings: Settings) -> Settings:
    if settings.max_tokens < _USUAL.max_tokens:
        return settings.changed(max_tokens=min(_USUAL.max_tokens, 2 * settings.max_tokens))
    least = min(_MOST_TOKENS, max(_LONG, 2 * settings.min_tokens))
    most = min(_MOST_TOKENS, max(settings.max_tokens, least + _USUAL.max_tokens))
    return settings.changed(min_tokens=least, max_tokens=most)


def _warmer(settings: Settings) -> Settings:
    if not (now := settings.temperature):
        return settings.changed(temperature=_FIRST_WARMER)
    return settings.changed(temperature=max(now, min(_WARMEST, round(now + _STEP, 2))))


def _cooler(settings: Settings) -> Settings:
    if not settings.samples:  # Nothing is less random than it is already.
        return settings
    if not (now := settings.temperature):
        return settings.changed(temperature=_FIRST_COOLER)
    return settings.changed(temperature=min(now, max(_STEP, round(now - _STEP, 2))))


def _fewer(settings: Settings) -> Settings:
    return settings.changed(each=max(1, (settings.each or GROUNDED_ON_CPU) // 2))


ADJUSTMENTS: dict[str, Callable[[Settings], Settings]] = {
    "shorter": _shorter,
    "longer": _longer,
    "more creative": _warmer,
    "less creative": _cooler,
    "fewer": _fewer,
    "reset": lambda settings: Settings.choose(seed=settings.seed),
}


def described(settings: Settings) -> str:
    """Describe the settings, with the length of a response if it is not the usual one."""
    least, most = settings.min_tokens, settings.max_tokens
    if (least, most) == (_USUAL.min_tokens, _USUAL.max_tokens):
        return settings.describe()
    length = f"{least} to {most} tokens" if least else f"responses cut off at {most} tokens"
    return f"{length} · {settings.describe()}"
