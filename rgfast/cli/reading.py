"""The arguments of every command that reads pairs."""

import argparse
from dataclasses import fields
from typing import Any

from rgfast.corpus import ReadOptions


def add_pairs_arguments(parser: argparse.ArgumentParser, description: str = "the pairs") -> None:
    parser.add_argument(
        "pairs",
        metavar="PAIRS",
        help=f"{description}: CSV, TSV, xlsx, JSON, JSON Lines, Parquet, or a directory or a zip",
    )
    group = parser.add_argument_group(
        "reading the pairs", "An error names the flag that is needed."
    )
    for option in fields(ReadOptions):
        name, help = option.name, option.metadata["help"]
        if option.default is False:
            group.add_argument(f"--{name}", action="store_true", help=help)
        elif option.default is True:
            group.add_argument(f"--no-{name}", dest=name, action="store_false", help=help)
        else:
            group.add_argument(f"--{name}", metavar="NAME", help=help)


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in fields(ReadOptions)}
