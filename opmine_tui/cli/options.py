"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", value.lower()):
        raise typer.BadParameter("It must be auto, cpu, mps, cuda or cuda:N.")
    return value.lower()


def _precision(value: str) -> str:
    if value.lower() not in ("auto", "fp32", "bf16"):
        raise typer.BadParameter("It must be auto, fp32 or bf16.")
    return value.lower()


Populations = Annotated[
    list[str] | None,
    Option(
        "-p",
        "--population",
        metavar="NAME",
        help="A population to ask; repeat for more. [default: plato, bible, ep, base]",
    ),
]
Device = Annotated[str, Option(callback=_device, help="auto, cpu, mps, cuda or cuda:N.")]
Precision = Annotated[str, Option(callback=_precision, help="auto, fp32 or bf16.")]
Folder = Annotated[
    Path | None, Option("--sessions", metavar="DIR", help="The folder of saved sessions.")
]
SessionName = Annotated[str, Argument(metavar="SESSION", help="A session's name or path.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[
    int | None, Option(help="Fixes the responses. [default: the session's, or random]")
]
Each = Annotated[
    int | None,
    Option(
        "-n",
        "--each",
        help="Responses of each population to each stem. [default: 100 on a CPU, 1,000 on a GPU]",
    ),
]
Scorer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="default, textblob, or a transformers classifier's Hub name or folder.",
    ),
]
Classes = Annotated[
    str | None, Option(metavar="FILE", help='The classes to tally, in TOML, or "default".')
]
Corpus = Annotated[
    list[Path], Argument(metavar="PATH...", help="UTF-8 text files, or folders of them.")
]
Recipe = Annotated[
    Path | None, Option(metavar="FILE", help="Cleaning rules and training settings, in TOML.")
]
Tokens = Annotated[
    int | None, Option(help="The most that each replicate trains on. [default: 150,000]")
]
