"""Where things are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from engine.errors import UserError


def home() -> Path:
    """The folder of the user's populations, tuning checkpoints and, by default, sessions."""
    chosen = os.environ.get("OPMINE_HOME")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("opmine-tui", False)


def checkpoints() -> Path:
    return home() / "tuning"


def sessions_folder(chosen: Path | None = None) -> Path:
    local = Path("sessions")
    return (chosen or (local if local.is_dir() else home() / "sessions")).expanduser().absolute()


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or replace it with --force.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
