"""Session files: their names, their folder and the lock that gives each one writer."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from engine.core.errors import Action, Option, Remedy, UserError, did_you_mean, writing

SUFFIX = ".sqlite"
REMEDY = Remedy("Name another folder with {}.", Option("sessions"))
# SQLite keeps these beside a database. A kill leaves them there, with questions and responses in.
_SQLITE_ENDINGS = ("-journal", "-wal", "-shm")
_SAFE_NAME = re.compile(r'(?!\.)[^/\\:*?"<>|\x00-\x1f\x7f-\x9f]{1,100}')


def session_files(folder: Path) -> list[Path]:
    """Return the sessions of a folder, the newest first."""
    return sorted(folder.glob(f"*{SUFFIX}"), key=lambda path: path.lstat().st_mtime, reverse=True)


def locate(session: str, folder: Path) -> Path:
    """The file that a name or a path stands for, whether or not it exists yet."""
    if not session.strip() or len(Path(session).name.encode(errors="replace")) > 200:
        raise UserError("A session's name must have 1 to 200 characters. Choose another.")
    given = Path(session).expanduser()
    named = folder / (session.removesuffix(SUFFIX) + SUFFIX)
    is_path = given.name != session or (given.is_file() and not named.exists())
    return given.absolute() if is_path else named


def existing(session: str, folder: Path) -> Path:
    path = locate(session, folder)
    if not path.exists():
        hint = did_you_mean(session, (file.stem for file in session_files(folder)))
        remedy = Remedy("{} lists them.", Action("sessions"))
        raise UserError(f"There is no session at {path}.{hint}", remedy)
    return path


def ensure_writable(folder: Path) -> None:
    with writing(folder, REMEDY):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def claim_name(folder: Path, question: str) -> Path:
    """Make an empty file named for the time and the first question."""
    words = re.findall(r"[a-z0-9]+", question.lower())
    name = "-".join([f"{datetime.now():%Y-%m-%d-%H%M}", *words[:6]])[:60]
    ensure_writable(folder)
    for number in count(1):
        path = folder / f"{name}{'' if number == 1 else f'-{number}'}{SUFFIX}"
        with writing(folder, REMEDY), suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def is_unnamed(path: Path) -> bool:
    """Whether it still has the name that `claim_name` made up."""
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d-\d{4}[a-z0-9-]*", path.stem))


def _lock_file(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name}.lock")


@contextmanager
def sole_writer(path: Path, wait: float = 1.0) -> Iterator[None]:
    """The system releases this lock if its holder is killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(_lock_file(path))
    with writing(path.parent, REMEDY):
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise UserError(
                f"{path} is open in another opmine-tui. Quit that one, or use another session."
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            _lock_file(path).unlink()
        lock.release()


def has_writer(path: Path) -> bool:
    if not _lock_file(path).exists():
        return False
    try:
        with sole_writer(path, wait=0):
            return False
    except UserError:
        return True


def rename(path: Path, name: str) -> Path:
    """Rename a session within its folder. Nothing is replaced."""
    name = name.strip().removesuffix(SUFFIX)
    if not _SAFE_NAME.fullmatch(name) or len(name.encode(errors="replace")) > 190:
        raise UserError(
            f'"{name}" cannot be a name, since it is a file\'s too. Use 1 to 100 characters, '
            'with no dot first and none of / \\ : * ? " < > |'
        )
    with sole_writer(path), writing(path.parent, REMEDY):
        if (target := path.with_name(name + SUFFIX)).exists() and not target.samefile(path):
            raise UserError(f'There is a session "{name}" already. Choose another name.')
        if not target.exists():
            remove(target)  # SQLite would apply an earlier session's journal to this one.
        path.rename(target)
        for old, new in zip(_side_files(path), _side_files(target), strict=True):
            with suppress(FileNotFoundError):
                old.replace(new)
        return target


def delete(path: Path) -> None:
    with sole_writer(path), writing(path.parent, "Check the folder's permissions."):
        remove(path)


def remove(path: Path) -> None:
    """Remove a session's file and all that is kept beside it. The caller holds its lock."""
    for file in (*_side_files(path), path):
        file.unlink(missing_ok=True)


def findings_file(path: Path) -> Path:
    """Return where a large session's findings are kept, once they have been worked out."""
    return path.with_name(f"{path.name}-findings")


def _side_files(path: Path) -> list[Path]:
    return [findings_file(path), *(path.with_name(path.name + end) for end in _SQLITE_ENDINGS)]
