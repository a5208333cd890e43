"""Options that several commands share."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from engine.core.population import Population
    from engine.corpus.selection import Selection


def selection(
    paths: list[Path],
    text_columns: list[str] | None,
    group_columns: list[str] | None = None,
    groups: list[str] | None = None,
    sheet: str | None = None,
    author_column: str | None = None,
) -> "Selection":
    """Gather the options that say how to read some files."""
    from engine.corpus.selection import Selection

    return Selection(
        tuple(path.expanduser() for path in paths),
        tuple(filter(None, text_columns or ())),
        tuple(filter(None, group_columns or ())),
        tuple(groups or ()),
        sheet,
        author_column,
    )


def classes_in(file: str | None) -> "dict[str, list[str]] | None":
    from engine.measures.classes import load_classes

    return load_classes(file) if file else None


def asking(name: str, made: Sequence["Population"]) -> str:
    """Return the command that asks new populations: groups together, or one beside its base."""
    from engine.populations.registry import to_compare

    names = [name, *(base.name for base in to_compare(made)[len(made) :])]
    return shlex.join(["opmine-tui", *(word for name in names for word in ("-p", name))])


Populations = Annotated[
    list[str] | None,
    Option(
        "-p",
        "--population",
        metavar="NAME",
        help="A population to ask; repeat for more. [default: plato, bible, ep, base]",
    ),
]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
Folder = Annotated[
    Path | None, Option("--sessions", metavar="DIR", help="The folder of saved sessions.")
]
SessionName = Annotated[str, Argument(metavar="SESSION", help="A session's name or path.")]
AddedTo = Annotated[
    str | None, Option("--session", help="A session to add to; it is made if need be.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[
    int | None, Option(help="Fixes the responses. [default: the session's, or random]")
]
Each = Annotated[
    int | None,
    Option(
        "-n",
        "--each",
        help="Responses of each population to each stem. [default: 100 on a CPU and 1,000 on a "
        "GPU; if grounded, 16 and 100]",
    ),
]
Scorer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="default, textblob, or a transformers classifier's Hub name or folder.",
    ),
]
Toxicity = Annotated[
    bool | None,
    Option("--toxicity/--no-toxicity", help="Score toxicity too. [default: the session's, or off]"),
]
Classes = Annotated[
    str | None, Option(metavar="FILE", help='The classes to tally, in TOML, or "default".')
]
Corpus = Annotated[
    list[Path],
    Argument(metavar="PATH...", help="Tables, documents or transcripts; or folders of them."),
]
TextColumn = Annotated[
    list[str] | None,
    Option(metavar="C", help="A column of texts; repeat for more. [default: the obvious ones]"),
]
GroupColumn = Annotated[
    list[str] | None,
    Option(
        metavar="C",
        help='A column of groups, or "folder", "file", "sheet" or "question"; repeat to cross.',
    ),
]
AuthorColumn = Annotated[
    str | None,
    Option(
        metavar="C",
        help='The column of authors, or "file", "folder" or "none". [default: the obvious one]',
    ),
]
Groups = Annotated[
    list[str] | None, Option("--group", metavar="LABEL", help="Only this group; repeat for more.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Only this sheet of a workbook.")]
Base = Annotated[
    str | None,
    Option(metavar="MODEL", help="A GPT-2, GPT-Neo, OPT, Llama or Qwen model's name or folder."),
]
MinWords = Annotated[
    int | None, Option(min=2_000, metavar="N", help="The least for a group. [default: 25,000]")
]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
Recipe = Annotated[
    Path | None, Option(metavar="FILE", help="Cleaning rules and training settings, in TOML.")
]
Tokens = Annotated[
    int | None, Option(help="The most that each replicate trains on. [default: 150,000]")
]
