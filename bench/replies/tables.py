"""The paper's tables: train each system on an equal budget, answer the test pairs, and compare.

python -m bench.replies.tables DATA/cornell -o runs/tables --minutes 15 --jobs 2

DATA/cornell holds train, valid and test.jsonl.gz. A system that is already in the output directory
is not trained again, so an interrupted run resumes, and a symlinked model is only evaluated.
"""

import argparse
import json
import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

import rgfast
from bench.replies import generators, report
from bench.replies.retrievers import Ranker, select_by_consensus
from rgfast.config.defaults import resolve_language_defaults
from rgfast.corpus.language import is_chinese
from rgfast.index import words
from testkit.settings import ALWAYS_GENERATE

_NO_KEYWORDS = {"diffkey": False, "simkey": False, "stage1": False}
_NO_RETRIEVAL = {**_NO_KEYWORDS, "k": 1, "pool": 0}
# At the paper's batch of 512 and with the full softmax, a CPU would take a few dozen steps.
_CPU_SIZES = {} if torch.cuda.is_available() else {"batch_size": 32, "sampled_softmax": 256}

# name: arguments of rgfast.train
TRAINED_SYSTEMS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"preset": "paper", **_CPU_SIZES},
    "BERT": {**_NO_RETRIEVAL, "writer": generators.ONE_PASS_BERT},
    "UniLM-style": _NO_RETRIEVAL,
    "RAG-style": {**_NO_KEYWORDS, "k": 2, "writer": generators.RAG},
    "no SIMKEY": {"simkey": False},
    "no DIFFKEY": {"diffkey": False},
    "no stage 1": {"stage1": False},
    "no stop words": {},  # the corpus's most frequent words, set in load_or_train_responder
    **{f"K = {k}": {"k": k} for k in (1, 2, 8, 16)},
}
TABLES = {
    "2": [*list(TRAINED_SYSTEMS)[:5], "Retrieval", "Rtv+Rank", "Consensus"],
    "ablations": ["default", "no SIMKEY", "no DIFFKEY", "no stage 1"],
    "k": ["default", *(name for name in TRAINED_SYSTEMS if name.startswith("K = "))],
    "stop-words": ["default", "no stop words"],
}
_STOP_WORD_COUNT = 50


def read_split(args: argparse.Namespace, split: str) -> list[rgfast.Pair]:
    """Return the pairs of `split` that pass the paper's filter."""
    return rgfast.preprocess(rgfast.read_pairs(args.data / f"{split}.jsonl.gz")).pairs


def load_or_train_responder(args: argparse.Namespace, name: str) -> rgfast.Responder:
    path, settings = args.output / name, TRAINED_SYSTEMS[name] | args.settings
    if not (path / "done").exists() and not path.is_symlink():
        pairs = read_split(args, "train")
        if name == "no stop words":
            counts = Counter(word for pair in pairs for word in words(pair.response))
            settings["stop_words"] = " ".join(
                word for word, _ in counts.most_common(_STOP_WORD_COUNT)
            )
        options = {"max_minutes": args.minutes, "resume": True, "progress": args.jobs == 1}
        rgfast.train(pairs, read_split(args, "valid"), output=path, **options, **settings)
        (path / "done").touch()
    return rgfast.Responder.from_pretrained(path, threads=args.threads, **ALWAYS_GENERATE)


def evaluate_system(args: argparse.Namespace, name: str) -> dict[str, Any]:
    """Return the replies and the evaluation report of system `name`, cached in `args.output`."""
    result_path = args.output / f"{name}.{args.split}.json"
    if result_path.exists():
        return json.loads(result_path.read_text())
    if args.threads:
        torch.set_num_threads(args.threads)
    test_pairs, train_pairs = read_split(args, args.split), read_split(args, "train")
    queries = [pair.utterance for pair in test_pairs]
    default_bert = resolve_language_defaults(is_chinese(test_pairs))["bert"]
    if name in TRAINED_SYSTEMS:
        responder = load_or_train_responder(args, name)
        index, config = responder.index, responder.config
        neighbours = [[]] * len(test_pairs) if config.pool == 0 else None
        replies: Any = responder.respond(
            queries,
            args.jobs == 1,
            history=[pair.history for pair in test_pairs],
            neighbours=neighbours,
        )
    else:
        index, config = rgfast.Index.build(train_pairs), rgfast.Config(pool=50, **args.settings)
        if name == "Rtv+Rank":
            ranker = Ranker(config.bert or default_bert)
            ranker.fit(train_pairs, read_split(args, "valid"), args.minutes)
            replies = ranker.respond(index, queries)
        else:
            replies = select_by_consensus(index, queries, 1 if name == "Retrieval" else 50)
    evaluation = rgfast.metrics.evaluate(
        test_pairs,
        replies,
        index=index,
        config=config,
        vectors=default_bert,
        language_model=args.language_model,
    )
    result = {"report": evaluation, "replies": list(map(str, replies))}
    result_path.write_text(json.dumps(result))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=15, help="training time per system")
    parser.add_argument("--jobs", type=int, default=1, help="parallel systems, one thread each")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["2"])
    parser.add_argument("--systems", nargs="+", help="systems to run; overrides --tables")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--settings", type=json.loads, default={}, help="Config settings, as JSON")
    parser.add_argument("--language-model", help="add perplexity under this model")
    args = parser.parse_args()
    args.threads = 1 if args.jobs > 1 else None
    args.output.mkdir(parents=True, exist_ok=True)

    names = args.systems or list(dict.fromkeys(n for table in args.tables for n in TABLES[table]))
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as executor:
        evaluations = executor.map(evaluate_system, [args] * len(names), names)
        results = dict(zip(names, evaluations, strict=True))
    reports = {name: result["report"] for name, result in results.items()}
    replies = {name: result["replies"] for name, result in results.items()}
    tables = (
        report.format_scores(reports),
        report.format_statistics(reports),
        report.format_keyword_quality(reports),
    )
    print(*tables, report.format_differences(read_split(args, args.split), replies), sep="\n")


if __name__ == "__main__":
    main()
