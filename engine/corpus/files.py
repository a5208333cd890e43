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

from engine.errors import UserError

MAX_BYTES = 1_000_000_000
_BLOCK = 2**23
_CHAOS = 0.2  # Almost any bytes can be read as Windows-1252, but not as plausible text.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # What Excel and Notepad save English text in.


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
    """The hash and the size of a file's unpacked bytes."""
    digest, size = hashlib.sha256(), 0
    with open_bytes(path) as file:
        if path.stat().st_size > room:
            raise too_large()
        while block := file.read(_BLOCK):
            digest.update(block)
            if (size := size + len(block)) > room:
                raise too_large()
    return digest.hexdigest(), size


@contextmanager
def as_text(file: IO[bytes], name: object) -> Iterator[io.TextIOWrapper]:
    """The text of a file that can be rewound. Every kind of line end becomes "\\n"."""
    from charset_normalizer import from_bytes

    refusal = UserError(f"{name} is binary, or in an unknown encoding. Save it as text in UTF-8.")
    head = bytearray(file.read(_BLOCK))
    while head and head[-1] > 127 and (more := file.read(2)):  # End on a whole character.
        head += more
    # The first that fits, and not the library's best: it would reject UTF-8 for one garbled word.
    fits = from_bytes(
        bytes(head), cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=1e9
    )
    found = min(fits, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if not found or "\0" in str(found) or (found.encoding == "cp1252" and found.chaos > _CHAOS):
        raise refusal
    file.seek(0)
    try:
        yield io.TextIOWrapper(file, found.encoding.replace("utf_8", "utf-8-sig"))
    except UnicodeError as error:
        raise refusal from error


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
