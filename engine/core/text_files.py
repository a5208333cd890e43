"""Files as text, gzipped or not, within the size limit."""

import gzip
import hashlib
import io
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from engine.core.errors import UserError

MAX_BYTES = 1_000_000_000
_BLOCK = 2**23
# What Excel and Notepad save text in, on Windows and on a Mac, in the most used locales.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "latin-1", "mac-roman", "cp1251", "cp932", "gb18030"),
)
_SAVE_AS_TEXT = "Save it as text in UTF-8."


class UnreadableError(UserError):
    """A file gives no text at all. If it is one of a folder's, the others can still be read."""


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def too_large() -> UserError:
    return UserError(f"The text is over {MAX_BYTES / 10**6:,.0f} MB. Use a sample of it.")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the path and the file.") from error


def measure(path: Path, room: int) -> tuple[str, int]:
    """Give the hash and the size of a file's unpacked bytes."""
    digest, size = hashlib.sha256(), 0
    with open_bytes(path) as file:
        if path.stat().st_size > room:
            raise too_large()
        while block := file.read(_BLOCK):
            digest.update(block)
            if (size := size + len(block)) > room:
                raise too_large()
    return digest.hexdigest(), size


def check_size(path: Path, size: int, limit: int, remedy: str) -> None:
    """Refuse a file that unpacks to more bytes than its format's limit."""
    if size > limit:
        raise UnreadableError(f"{path} unpacks to over {limit / 10**6:,.0f} MB. {remedy}")


def read_whole(stream: IO[bytes], path: Path, limit: int, remedy: str) -> bytes:
    """Read the bytes of a file whose format must be held in memory, within that format's limit."""
    data = stream.read(limit + 1)
    check_size(path, len(data), limit, remedy)
    return data


@contextmanager
def as_text(file: IO[bytes], name: object) -> Iterator[io.TextIOWrapper]:
    """Decode a file that can be rewound. Every kind of line end becomes "\\n"."""
    import chardet

    head = file.read(_BLOCK)
    encoding = chardet.detect(head, max_bytes=_BLOCK, include_encodings=_ENCODINGS)["encoding"]
    file.seek(0)
    # ASCII is a part of UTF-8, and the rest of a long file may need the whole of it.
    text = io.TextIOWrapper(file, "utf-8" if encoding in (None, "ascii") else encoding)
    try:
        if b"\0" in head and not text.encoding.lower().startswith("utf-16"):
            line = head.count(b"\n", 0, head.index(b"\0")) + 1
            raise UserError(
                f"{name} has a NUL character on line {line:,}, so it may be binary, or in an "
                f"unknown encoding. {_SAVE_AS_TEXT}"
            )
        yield text
    except UnicodeDecodeError as error:
        raise UserError(
            f"In {name}, line {_line_of(error, file):,} has a byte "
            f"(0x{error.object[error.start]:02X}) that is not {text.encoding.upper()}, as the text "
            f"before it is. The file is damaged, or mixes encodings. {_SAVE_AS_TEXT}"
        ) from error


def _line_of(error: UnicodeDecodeError, file: IO[bytes]) -> int:
    """Find the line on which reading has just failed."""
    position = file.tell() - len(error.object) + error.start
    file.seek(0)
    before = file.read(position)
    return 1 + (before.count(b"\n") or before.count(b"\r"))


def read_text(path: Path) -> str:
    with open_bytes(path) as file:
        return read_stream(file, path)


def read_stream(stream: IO[bytes], name: object = "The input") -> str:
    if len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise too_large()
    with as_text(io.BytesIO(data), name) as text:
        return text.read()


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        remedy = 'Correct that place. A line is name = value, and text goes in "quotes".'
        raise UserError(f"{path} is not valid TOML: {error}. {remedy}") from error
    except RecursionError as error:
        raise UserError(
            f"{path} has lists or tables nested too deeply to read. Check its brackets."
        ) from error
