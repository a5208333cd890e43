"""Writing a session to a file."""

from pathlib import Path

from engine.errors import UserError, writing
from engine.paths import replacing
from engine.report.markdown import transcript
from engine.sessions.reader import Session


def export(session: Session, path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() not in (".md", ".markdown"):
        raise UserError(f"Cannot export to {path}: the format is Markdown. End the name in .md.")
    with writing(path, "Choose a folder that exists and that you can write to."):
        if path.exists() and (not overwrite or path.samefile(session.path)):
            raise UserError(f"{path} exists. Choose another name, or replace it with --force.")
        with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in transcript(session))
