"""Writing a document to a file."""

from collections.abc import Iterable
from pathlib import Path

from engine.errors import UserError, writing
from engine.paths import replacing

_REMEDY = "Choose a folder that exists and that you can write to."


def check(path: Path, overwrite: bool, sources: Iterable[Path] = ()) -> None:
    """Before any work. What the document is made from is never replaced."""
    if path.suffix.lower() not in (".md", ".markdown"):
        raise UserError(f"Cannot export to {path}: the format is Markdown. End the name in .md.")
    with writing(path, _REMEDY):
        path.absolute().parent.stat()
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Choose another name, or replace it with --force.")
        if path.resolve() in map(Path.resolve, sources):
            raise UserError(f"{path} is what the report is made from. Choose another name.")


def write(path: Path, lines: Iterable[str], overwrite: bool) -> None:
    check(path, overwrite)
    with (
        writing(path, _REMEDY),
        replacing(path) as draft,
        draft.open("w", encoding="utf-8") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)
