"""`rgfast respond`."""

import argparse
import logging
import sys
from typing import TYPE_CHECKING, Any

import rgfast
from rgfast.cli.retrieval import add_conversation_arguments, pair_as_json, parse_where
from rgfast.cli.streams import (
    add_query_arguments,
    escape_control_characters,
    print_json,
    query_batches,
)

if TYPE_CHECKING:
    from rgfast.inference import Reply

_QUERY_BATCH_SIZE = 512

_logger = logging.getLogger(__name__)


def register(commands: argparse._SubParsersAction) -> None:
    respond = commands.add_parser("respond", help="write a reply to each query")
    respond.add_argument("model_directory", metavar="DIR", help="a model directory")
    add_query_arguments(respond)
    add_conversation_arguments(respond)
    help_text = "abstain below this confidence; 0 never abstains (default: the model's setting)"
    respond.add_argument("--min-confidence", type=float, metavar="C", help=help_text)
    respond.add_argument("--fallback", metavar="TEXT", help="the text of a reply that abstains")
    respond.add_argument("--device", help="such as cpu; by default, a GPU if there is one")
    respond.add_argument("--threads", type=int, metavar="N", help="by default, every core")
    help_text = "auto is int8 on a CPU and fp32 on a GPU; fp16 is for a GPU"
    respond.add_argument(
        "--precision", choices=["auto", "fp32", "fp16"], default="auto", help=help_text
    )
    for flag, quantifier in [("--force", "every"), ("--ban", "no")]:
        help_text = f"a word or phrase that {quantifier} reply contains; may be repeated"
        respond.add_argument(flag, action="append", default=[], metavar="WORD", help=help_text)
    respond.add_argument("--sample", action="store_true", help="use a new random seed each time")
    respond.set_defaults(run=_run_respond)


def _run_respond(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    responder = rgfast.Responder.from_pretrained(
        args.model_directory,
        args.device,
        threads=args.threads,
        precision=args.precision,
        fallback=args.fallback,
    )
    options = {name: getattr(args, name) for name in ("min_confidence", "force", "ban", "sample")}
    where, abstained_count = parse_where(args), 0
    with tqdm(desc="responding", unit=" queries", disable=args.input is None) as bar:
        for queries in query_batches(args, _QUERY_BATCH_SIZE, cut=True):
            histories = [args.history] * len(queries)
            replies = responder.respond(queries, history=histories, where=where, **options)
            abstained_count += sum(reply.abstained for reply in replies)
            with tqdm.external_write_mode():
                for reply in replies:
                    print_json(_format_reply(reply)) if args.json else print(
                        escape_control_characters(reply.text)
                    )
                sys.stdout.flush()
            bar.update(len(replies))
    if abstained_count:
        _logger.info(
            f"abstained on {abstained_count:,} queries that the corpus does not cover; "
            "--min-confidence 0 answers all"
        )


def _format_reply(reply: "Reply") -> dict[str, Any]:
    retrieved = [
        {**pair_as_json(hit.id, hit.score, hit.pair), "band": hit.band} for hit in reply.retrieved
    ]
    alternatives = list(map(vars, reply.alternatives))
    return {**vars(reply), "retrieved": retrieved, "alternatives": alternatives}
