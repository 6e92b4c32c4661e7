"""Abstention rates of a model or an index of ABCD's training file.

Run `python -m bench.abstention MODEL_OR_INDEX_DIRECTORY --split valid|test`.
"""

import argparse
import random
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import rgfast
from rgfast.index import Index
from rgfast.index.confidence import CoverageEstimator
from rgfast.index.directory import MODEL_SUBDIRECTORY
from testkit.data import DATA_DIRECTORY

MIN_CORNELL_WORD_COUNT = 6
NEIGHBOUR_COUNT = 96

Histories = Sequence[Sequence[str]]


def load_query_sets(split: str, limit: int | None) -> dict[str, tuple[list[str], Histories]]:
    """Return the queries and their histories for each row of the report."""
    generator = random.Random(0)
    abcd_pairs, cornell_pairs = (
        list(rgfast.read_pairs(DATA_DIRECTORY / corpus / f"{split}.jsonl.gz"))
        for corpus in ("abcd", "cornell")
    )
    generator.shuffle(abcd_pairs)
    generator.shuffle(cornell_pairs)
    turns = [pair.utterance for pair in abcd_pairs[:limit]]
    histories = [pair.history for pair in abcd_pairs]
    lines = [
        pair.utterance
        for pair in cornell_pairs
        if len(pair.utterance.split()) >= MIN_CORNELL_WORD_COUNT
    ][:limit]
    long_histories = [history for history in histories if len(history) >= 2]
    return {
        "ABCD turns, with history": (turns, histories[:limit]),
        "ABCD turns, no history": (turns, [()] * len(turns)),
        "Cornell lines, no history": (lines, [()] * len(lines)),
        "Cornell lines, ABCD history": (lines, generator.choices(long_histories, k=len(lines))),
    }


def compute_model_abstentions(
    responder: "rgfast.Responder", queries: list[str], histories: Histories
) -> list[bool]:
    return [reply.abstained for reply in responder.respond(queries, history=histories)]


def compute_index_abstentions(index: Index, queries: list[str], histories: Histories) -> list[bool]:
    estimator = CoverageEstimator(index)
    abstentions = []
    for query, history in zip(queries, histories, strict=True):
        (ids,), (scores,) = index.retrieve(query, NEIGHBOUR_COUNT, history=history)
        neighbours = [(score, index[i]) for i, score in zip(ids, scores, strict=True) if i >= 0]
        confidence = estimator.estimate_confidence(query, history, neighbours)
        abstentions.append(confidence < rgfast.Config().min_confidence)
    return abstentions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a model directory or an index directory")
    parser.add_argument("--split", choices=["valid", "test"], default="valid")
    parser.add_argument("--limit", type=int, help="the maximum number of queries in each row")
    args = parser.parse_args()

    compute_abstentions: Callable[[list[str], Histories], list[bool]]
    if (args.directory / MODEL_SUBDIRECTORY).is_dir():
        responder = rgfast.Responder.from_pretrained(args.directory)
        compute_abstentions = partial(compute_model_abstentions, responder)
    else:
        compute_abstentions = partial(compute_index_abstentions, Index.load(args.directory))
    print("| queries | count | abstained |\n| --- | --- | --- |")
    for name, (queries, histories) in load_query_sets(args.split, args.limit).items():
        rate = statistics.fmean(compute_abstentions(queries, histories))
        print(f"| {name} | {len(queries):,} | {rate:.1%} |")


if __name__ == "__main__":
    main()
