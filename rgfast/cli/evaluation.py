"""`rgfast evaluate`, `rgfast sheet` and `rgfast ratings`."""

import argparse
from typing import Any

import rgfast
from rgfast.cli.reading import add_pairs_arguments, read_options
from rgfast.cli.streams import escape_control_characters, print_json, read_lines
from rgfast.config.defaults import resolve_language_defaults
from rgfast.corpus.language import is_chinese

_REPLIES_HELP = "UTF-8 text with one reply per line, in the pairs' order"


def register(commands: argparse._SubParsersAction) -> None:
    evaluate = commands.add_parser("evaluate", help="score a model's replies, or those in a file")
    evaluate.add_argument(
        "directory", metavar="DIR", help="a model directory, or an index with --replies"
    )
    add_pairs_arguments(evaluate, "the test pairs")
    evaluate.add_argument("--replies", metavar="FILE", help=_REPLIES_HELP)
    evaluate.add_argument(
        "--vectors",
        metavar="SOURCE",
        help="a GloVe or word2vec file, a BERT, or none (default: pretrained BERT-base)",
    )
    evaluate.add_argument(
        "--language-model", metavar="NAME", help="add perplexity under this model"
    )
    evaluate.add_argument("--device", help="the device that runs the model")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    evaluate.set_defaults(run=_run_evaluate)

    sheet = commands.add_parser("sheet", help="export a blind sheet for people to rate replies")
    add_pairs_arguments(sheet, "the test pairs")
    sheet.add_argument(
        "replies", nargs="+", metavar="REPLIES", help=f"for each system: {_REPLIES_HELP}"
    )
    sheet.add_argument("-o", "--output", metavar="DIR", required=True)
    sheet.add_argument("-n", type=int, default=200, help="queries to sample (default: 200)")
    sheet.set_defaults(run=_run_sheet)

    ratings = commands.add_parser("ratings", help="summarise filled rating sheets, as JSON")
    ratings.add_argument("key", metavar="KEY", help="the key.json that came with the sheet")
    ratings.add_argument("sheets", nargs="+", metavar="SHEET", help="one for each rater")
    ratings.set_defaults(run=lambda a: print_json(rgfast.metrics.summarise_sheets(a.key, a.sheets)))


def _run_evaluate(args: argparse.Namespace) -> None:
    from rgfast.metrics.embedding import is_vector_file

    if args.vectors:
        is_vector_file(args.vectors)  # a mistyped path fails before the slow generation
    pairs, config = rgfast.read_pairs(args.pairs, **read_options(args)), None
    replies: Any
    if args.replies:
        index, replies = rgfast.Index.load(args.directory), list(read_lines(args.replies))
    else:
        responder = rgfast.Responder.from_pretrained(args.directory, args.device)
        index, config = responder.index, responder.config
        queries, histories = [p.utterance for p in pairs], [p.history for p in pairs]
        replies = responder.respond(queries, progress=True, history=histories, min_confidence=0)
    vectors = args.vectors or resolve_language_defaults(is_chinese(pairs))["bert"]
    report = rgfast.metrics.evaluate(
        pairs,
        replies,
        index=index,
        config=config,
        vectors=None if vectors == "none" else vectors,
        language_model=args.language_model,
    )
    print_json(report) if args.json else _print_report(report)


def _print_report(report: dict[str, Any]) -> None:
    def print_row(name: str, *cells: float | str) -> None:
        print(
            f"{name:26}"
            + "".join(f"{c:>13}" if isinstance(c, str) else f"{c:13.3f}" for c in cells)
        )

    parts = report["with_hit"], report["without_hit"]
    print_row("", "mean", "95% from", "to", "with a hit", "without")
    print_row("pairs", f"{report['pairs']:,}", "", "", *(f"{part['pairs']:,}" for part in parts))
    for name, score in report["scores"].items():
        print_row(name, *score.values(), *(part.get(name, "") for part in parts))
    print()
    print_row("", "replies", "references")
    for name, value in report["replies"].items():
        print_row(name, value, report["references"][name])
    print()
    for name, value in {**report.get("keywords", {}), "in_training": report["in_training"]}.items():
        print_row(name, value)


def _run_sheet(args: argparse.Namespace) -> None:
    queries = [pair.utterance for pair in rgfast.read_pairs(args.pairs, **read_options(args))]
    systems = {path: list(read_lines(path)) for path in args.replies}
    rgfast.metrics.export_sheet(queries, systems, args.output, args.n)
    output_directory = escape_control_characters(args.output)
    print(f"give each rater a copy of {output_directory}/sheet.csv, and keep key.json")
