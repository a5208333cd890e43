"""Prints what each line of a file would do in the conversation. No model is loaded.

python -m benchmarks.chat LINES.txt [POPULATION...]
"""

import sys
from pathlib import Path

from engine.core.errors import UserError
from engine.populations import registry
from engine.questions.chat import Listener, Order, Reply
from engine.questions.question import Asked, Closed
from engine.workflows.chat import listener


def described(hearer: Listener, line: str) -> str:
    """Say in a few words what a line means."""
    try:
        meaning = hearer.hear(line)
    except UserError as error:
        return f"refused: {error}"
    if isinstance(meaning, Reply):
        return f"reply: {meaning.text}" if meaning.is_understood else "not understood"
    whom = "".join(f" @{name}" for name in meaning.populations)
    if isinstance(meaning, Order):
        return f"/{meaning.command} {meaning.argument}".strip() + whom
    if meaning.doubt:
        return f"suggests: {meaning.doubt.line}"
    return " + ".join(map(_question, meaning.questions)) + whom


def _question(asked: Asked) -> str:
    if isinstance(asked, Closed):
        return f"closed: {asked.stem}"
    if not (subject := asked.subject):
        return f"stem: {asked.stems[0]}"
    if not asked.stems:
        return f"quotes: {subject.title}"
    if not subject.statement:
        return f"open: {asked.stems[0]}"
    return f"{'topic' if subject.topic else 'statement'}: {subject.title}"


def main() -> None:
    hearer = listener(sys.argv[2:] or registry.DEFAULTS)
    for line in filter(str.strip, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()):
        print(f"{line}  ->  {described(hearer, line)}")


if __name__ == "__main__":
    main()
