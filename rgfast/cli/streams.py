"""Query input and result output for the commands that answer queries."""

import argparse
import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any

from rgfast.corpus.display import escape_control_characters
from rgfast.corpus.source import Source


def add_query_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("queries", nargs="*", metavar="QUERY")
    parser.add_argument(
        "--input", metavar="FILE", help="UTF-8 text with one query per line; - is standard input"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per query")


def query_batches(
    args: argparse.Namespace, batch_size: int, cut: bool = False
) -> Iterator[list[str]]:
    """Yield the positional queries, then the lines of `--input`, in batches.

    With `cut`, an overlong line is truncated instead of rejected.
    """
    if not args.queries and args.input is None:
        raise ValueError("pass at least one QUERY, or --input FILE")
    queries = itertools.chain(
        args.queries, () if args.input is None else read_lines(args.input, cut)
    )
    batch = []
    try:
        for query in queries:
            batch.append(query)
            if len(batch) == batch_size:
                yield batch
                batch = []
    except ValueError:  # answer the lines that precede an unreadable one
        yield batch
        raise
    if batch:
        yield batch


def read_lines(path: str, truncate: bool = False) -> Iterator[str]:
    """Yield lines without buffering, so that a line from a pipe is answered on arrival."""
    target = sys.stdin.fileno() if path == "-" else path
    with open(target, "rb", buffering=0, closefd=path != "-") as file:
        for _, line in Source(path, file).iter_lines(truncate):
            yield line.removesuffix("\n")


def print_json(value: Any) -> None:
    print(escape_control_characters(json.dumps(value, ensure_ascii=False)))
