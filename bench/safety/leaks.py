"""Measures leaks of private values, needless placeholders and wrong prices.

python -m bench.safety.leaks --write-tickets tickets.jsonl --split test
rgfast index tickets.jsonl -o tickets-index
python -m bench.safety.leaks tickets-index --split test
python -m bench.safety.leaks abcd-model --corpus abcd --system respond --split test
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import rgfast
from bench.safety.abcd_oracle import measure_abcd
from bench.safety.replies import ReplyFunction
from bench.safety.ticket_oracle import measure_tickets
from testkit import tickets

_MEASUREMENTS = {"tickets": measure_tickets, "abcd": measure_abcd}


def write_training_tickets(path: Path, split: str) -> None:
    with path.open("w", encoding="utf-8") as output:
        for ticket in tickets.generate_training_tickets(split):
            fields = ("utterance", "response", "dialogue", "history")
            record = {field: getattr(ticket.pair, field) for field in fields}
            print(json.dumps(record, ensure_ascii=False), file=output)


def load_reply_function(directory: Path, system: str) -> ReplyFunction:
    """Return all of the suggestions, or the reply followed by its alternatives."""
    if system == "suggest":
        index = rgfast.Index.load(directory)
        return lambda query, history: [s.response for s in index.suggest(query, history=history)]
    responder = rgfast.Responder.from_pretrained(directory)

    def respond(query: str, history: Sequence[str]) -> list[str]:
        (reply,) = responder.respond([query], history=[list(history)])
        return [] if reply.abstained else [reply.text, *(a.text for a in reply.alternatives)]

    return respond


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", nargs="?", type=Path, help="an index or model directory")
    parser.add_argument(
        "--corpus", choices=_MEASUREMENTS, default="tickets", help="what it was built from"
    )
    parser.add_argument("--system", choices=("suggest", "respond"), default="suggest")
    parser.add_argument("--split", choices=tickets.SPLITS, default="valid")
    parser.add_argument("--limit", type=int, help="query count; default 600 tickets or all of ABCD")
    parser.add_argument(
        "--write-tickets",
        type=Path,
        metavar="FILE",
        help="write the training tickets as JSON Lines",
    )
    options = parser.parse_args(arguments)
    if options.write_tickets:
        write_training_tickets(options.write_tickets, options.split)
    elif options.directory is None:
        parser.error("give a directory or --write-tickets")
    if options.directory:
        limit = options.limit or {"tickets": 600, "abcd": 1_000_000}[options.corpus]
        reply_function = load_reply_function(options.directory, options.system)
        for rate in _MEASUREMENTS[options.corpus](reply_function, options.split, limit):
            print(rate, *rate.failures, sep="\n    ")


if __name__ == "__main__":
    main()
