"""The terminal UI, the commands, and the Python API of docs/python.md."""

from typing import TYPE_CHECKING, Any

from engine.core.errors import UserError

if TYPE_CHECKING:
    from opmine_tui.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "Session",
    "UserError",
    "add_population",
    "ask",
    "attach",
    "choose",
    "compare",
    "connect_population",
    "discover",
    "export_population",
    "import_population",
    "lab",
    "load",
    "open_session",
    "passages",
    "populations",
    "preview",
    "remove_population",
    "score",
    "sessions",
    "survey",
    "tune",
    "validate_placebo",
    "validate_planted",
    "views",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that no command waits for it."""
    if name not in __all__:
        raise AttributeError(f"opmine_tui has no {name!r}. It has {', '.join(__all__)}.")
    from opmine_tui import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
