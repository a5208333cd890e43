"""The terminal UI, the commands, and the Python API of docs/python.md."""

from typing import TYPE_CHECKING, Any

from engine.core.errors import UserError

if TYPE_CHECKING:
    from opmine_tui.api import Session, ask, choose, open_session, survey, tune

__all__ = ["Session", "UserError", "ask", "choose", "open_session", "survey", "tune"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that no command waits for it."""
    if name not in __all__:
        raise AttributeError(f"opmine_tui has no {name!r}. It has {', '.join(__all__)}.")
    from opmine_tui import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
