"""The `rgfast` command. Results go to standard output, everything else to standard error."""

import argparse
import errno
import io
import logging
import os
import sys
from collections.abc import Sequence

from rgfast.cli import demo, evaluation, explaining, info, responding, retrieval, training
from rgfast.cli.streams import escape_control_characters


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="rgfast", description="Retrieval-guided response generation."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (info, retrieval, training, responding, explaining, evaluation, demo):
        group.register(commands)
    args, remaining_arguments = parser.parse_known_args(argv)
    # argparse takes only the queries that come before the first option.
    trailing_parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS, prog=parser.prog, add_help=False
    )
    if "queries" in args:
        trailing_parser.add_argument("queries", nargs="*", action="extend", metavar="QUERY")
    trailing_parser.parse_args(remaining_arguments, args)

    _set_up_streams()
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Let the flush at exit succeed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"rgfast: {escape_control_characters(_format_error(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _set_up_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")  # the C locale could print few corpora
    handler = logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("rgfast").setLevel(logging.INFO)
    # The hub's client would log every retry before the one-line error.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


class _EscapingFormatter(logging.Formatter):
    """A message may quote a file's name or its text."""

    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().format(record), keep="\n")


def _format_error(error: Exception) -> str:
    """The system's own errors name a cause and no remedy."""
    if not isinstance(error, OSError) or error.filename is None:
        return str(error)
    is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "free some space" if is_disk_full else "check the path"
    return f"{error.filename}: {error.strerror}: {remedy}"
