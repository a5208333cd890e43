"""Where things are kept."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

import platformdirs

from engine.core.errors import Option, Remedy, UserError

_OPEN_FILES = Path("/proc/self/fd")


def home() -> Path:
    """The folder of the user's populations, tuning checkpoints and, by default, sessions."""
    chosen = os.environ.get("OPMINE_HOME")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("opmine-tui", False)


def checkpoints() -> Path:
    return home() / "tuning"


def sessions_folder(chosen: Path | None = None) -> Path:
    local = Path("sessions")
    return (chosen or (local if local.is_dir() else home() / "sessions")).expanduser().absolute()


def sqlite_uri(path: PurePath) -> str:
    """Return a file's URI in the form that SQLite takes, which has a network share in its path."""
    uri = (path.absolute() if isinstance(path, Path) else path).as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        remedy = Remedy("Choose another name, or replace it with {}.", Option("force"))
        raise UserError(f"{path} exists.", remedy)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft file that takes the place of `path` only once it is whole. Open it; do not move it.

    On Linux the draft has no name while it is written, so that not even a kill leaves it behind.
    """
    draft, nameless = draft_of(path), _nameless_file(path.parent)
    try:
        if nameless is None:
            yield draft
        else:
            yield (handle := _OPEN_FILES / str(nameless))
            # Python follows the handle to its file only if it is given a descriptor too.
            os.link(handle, draft, src_dir_fd=nameless)
        draft.replace(path)
    finally:
        if nameless is not None:
            os.close(nameless)
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """This process's name for a draft of a file or folder. Drafts of killed runs are removed."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.draft"):
        process = draft.stem.removeprefix(f".{path.name}.")
        if re.fullmatch(r"[0-9]{1,9}", process) and not _is_running(int(process)):
            with suppress(OSError):
                if draft.is_dir():
                    shutil.rmtree(draft)
                else:
                    draft.unlink()
    return path.with_name(f".{path.name}.{os.getpid()}.draft")


def _is_running(process: int) -> bool:
    import psutil

    return psutil.pid_exists(process)


def _nameless_file(folder: Path) -> int | None:
    """The descriptor of a new file with no name, where the system and the disk allow one."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None
