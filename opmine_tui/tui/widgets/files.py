"""A tree of the folders and files that a corpus can be read from."""

from collections.abc import Iterable
from pathlib import Path

from rich.text import Text, TextType
from textual.widgets import DirectoryTree

from engine.core.text import printable
from engine.core.text_files import suffix
from engine.corpus.reader import READABLE


class FileTree(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        visible = (path for path in paths if not path.name.startswith((".", "~$", "__")))
        return [path for path in visible if suffix(path) in READABLE or self._safe_is_dir(path)]

    def process_label(self, label: TextType) -> Text:
        return Text(printable(str(label)))
