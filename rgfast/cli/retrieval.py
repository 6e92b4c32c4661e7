"""The commands that build, search and edit an index."""

import argparse
import json
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from rgfast.cli.reading import add_pairs_arguments, read_options
from rgfast.cli.streams import (
    add_query_arguments,
    escape_control_characters,
    print_json,
    query_batches,
)
from rgfast.corpus import Pair, iter_pairs
from rgfast.index import Index
from rgfast.index.directory import resolve_index_directory
from rgfast.index.filters import UntypedValue
from rgfast.index.index import PAPER_BAND
from rgfast.index.reporting import describe_withheld_values

_MAX_HITS_PER_BATCH = 1 << 15

_logger = logging.getLogger(__name__)


def register(commands: argparse._SubParsersAction) -> None:
    def add_command(name: str, run: Callable[..., None], summary: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run=run)
        if run is not _build:
            parser.add_argument("directory", metavar="DIR", help="an index or model directory")
        return parser

    index = add_command("index", _build, "build an index from a file of pairs")
    add_pairs_arguments(index)
    index.add_argument("-o", "--output", metavar="DIR", required=True, help="the index directory")

    search = add_command("search", _search, "find the pairs nearest to each query")
    add_query_arguments(search)
    _add_where_argument(search)
    search.add_argument("-k", type=int, default=2, help="hits for each query (default: 2)")
    search.add_argument(
        "--band",
        type=float,
        nargs=2,
        default=PAPER_BAND,
        metavar=("LOW", "HIGH"),
        help="the scores to keep (default: 0.5 0.9; 0 1 gives the plain nearest pairs)",
    )

    suggest = add_command("suggest", _suggest, "suggest stored responses to each query")
    add_query_arguments(suggest)
    add_conversation_arguments(suggest)
    suggest.add_argument("-n", type=int, default=3, help="answers for each query (default: 3)")
    suggest.add_argument(
        "--min-score", type=float, default=0.3, help="the minimum score (default: 0.3)"
    )

    add = add_command("add", _add, "add pairs to an index or a model")
    add_pairs_arguments(add)

    remove = add_command("remove", _remove, "remove pairs from an index or a model")
    remove.add_argument("ids", type=int, nargs="*", metavar="ID", help="as `search` prints them")
    remove.add_argument(
        "--dialogue", metavar="ID", action=_StoreOnce, help="also remove the pairs of this dialogue"
    )
    remove.add_argument(
        "--containing",
        metavar="TEXT",
        action=_StoreOnce,
        help="also remove the pairs and history turns that contain TEXT, in any letter case",
    )
    remove.add_argument("--dry-run", action="store_true", help="list the pairs and change nothing")


class _StoreOnce(argparse.Action):
    """Rejects a repeated option, whose earlier value would silently not be erased."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option_string} takes one value: run the command once for each")
        setattr(namespace, self.dest, values)


def add_conversation_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--history`, a list in `args.history`, and `--where`, which `parse_where` reads."""
    parser.add_argument(
        "--history",
        nargs="+",
        action="extend",
        default=[],
        metavar="TURN",
        help="the earlier turns of the conversation, oldest first; put it after QUERY",
    )
    _add_where_argument(parser)


def parse_where(args: argparse.Namespace) -> dict[str, str] | None:
    """Return the `where` argument for the `--where` options, or None if there are none."""
    where: dict[str, str] = {}
    for condition in args.where:
        key, separator, value = condition.partition("=")
        if not (key and separator):
            raise ValueError(f"--where must be KEY=VALUE, got {condition!r}")
        if where.setdefault(key, UntypedValue(value)) != value:
            raise ValueError(f"--where has two values for {key!r}: {where[key]!r} and {value!r}")
    return where or None


def _add_where_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="use only pairs with this metadata; repeat it to require several keys",
    )


def _build(args: argparse.Namespace) -> None:
    if (index_directory := resolve_index_directory(args.output)) != Path(args.output):
        raise FileExistsError(
            f"{args.output} is a model directory: to replace its pairs, pass -o {index_directory}"
        )
    pairs = iter_pairs(args.pairs, **read_options(args))
    index = Index.build(pairs, output=args.output, progress=True)
    print(f"indexed {len(index):,} pairs in {escape_control_characters(args.output)}")
    _logger.info(describe_withheld_values(index))


def _search(args: argparse.Namespace) -> None:
    index = Index.load(args.directory)
    k, band, where = min(args.k, len(index) + 1), tuple(args.band), parse_where(args)
    for queries in query_batches(args, 1 + _MAX_HITS_PER_BATCH // max(k, 1)):
        hits = index.search(queries, k, band, where=where)
        for query, ids, scores in zip(
            queries, hits.ids.tolist(), hits.scores.tolist(), strict=True
        ):
            results = [
                (id, score, index[id]) for id, score in zip(ids, scores, strict=True) if id >= 0
            ]
            _print_result(args, query, "hits", results, f"no pair scores {band[0]} to {band[1]}")


def _suggest(args: argparse.Namespace) -> None:
    index, where = Index.load(args.directory), parse_where(args)
    for (query,) in query_batches(args, 1):
        suggestions = index.suggest(
            query, args.n, args.min_score, history=args.history, where=where
        )
        results = [
            (item.id, item.score, replace(item.source, response=item.response))
            for item in suggestions
        ]
        _print_result(
            args, query, "suggestions", results, f"no answer scores {args.min_score} or more"
        )


def _add(args: argparse.Namespace) -> None:
    with Index.edit(args.directory) as index:
        pairs = iter_pairs(args.pairs, **read_options(args))
        ids, duplicate_count = index.add_and_count_duplicates(pairs, progress=True)
    print(
        f"added {len(ids):,} pairs"
        + (f" with ids {ids[0]} to {ids[-1]}" if ids else "")
        + (f"; skipped {duplicate_count:,} already stored" if duplicate_count else "")
    )


def _remove(args: argparse.Namespace) -> None:
    if not args.ids and args.dialogue is None and args.containing is None:
        raise ValueError("pass at least one ID, --dialogue ID or --containing TEXT")
    with (
        nullcontext(Index.load(args.directory))
        if args.dry_run
        else Index.edit(args.directory) as index
    ):
        pair_count = len(index)
        removed_ids, edited_ids = index.remove(
            args.ids, dialogue=args.dialogue, containing=args.containing, dry_run=args.dry_run
        )
    summary = f"{len(removed_ids):,} pairs"
    if edited_ids:
        summary += f", and turns from the history of {len(edited_ids):,} others"
    left_count = pair_count - len(removed_ids)
    if not args.dry_run:
        print(f"removed {summary}; {left_count:,} are left")
        return
    for id in removed_ids:
        print(_format_pair(id, index[id]))
    for id in edited_ids:
        print(f"(history only) {_format_pair(id, index[id])}")
    print(f"would remove {summary}; {left_count:,} would be left")


def _print_result(
    args: argparse.Namespace,
    query: str,
    key: str,
    results: list[tuple[int, float, Pair]],
    empty_message: str,
) -> None:
    if args.json:
        print_json({"query": query, key: [pair_as_json(*hit) for hit in results]})
        return
    lines = [f"{score:.3f}  {_format_pair(id, pair)}" for id, score, pair in results]
    print("\n  ".join([escape_control_characters(query), *(lines or [f"({empty_message})"])]))


def _format_pair(id: int, pair: Pair) -> str:
    return escape_control_characters(f"#{id}  {pair.utterance}  ->  {pair.response}")


def pair_as_json(id: int, score: float, pair: Pair) -> dict[str, Any]:
    # NaN and infinity, which Python writes but JSON lacks, become null.
    metadata = pair.metadata and json.loads(
        json.dumps(pair.metadata), parse_constant=lambda _: None
    )
    return {
        "id": id,
        "score": score,
        "utterance": pair.utterance,
        "response": pair.response,
        "dialogue": pair.dialogue,
        "metadata": metadata,
        "history": list(pair.history),
        "curated": pair.curated,
    }
