"""Compares a model's int8 and fp32 replies: `python -m bench.replies.precision DIR PAIRS`."""

import argparse
import operator
import statistics

import rgfast
from bench.replies import report
from rgfast import metrics
from testkit.settings import ALWAYS_GENERATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_directory")
    parser.add_argument("pairs")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--language-model", help="adds perplexity")
    args = parser.parse_args()

    pairs = rgfast.preprocess(rgfast.read_pairs(args.pairs)).pairs
    texts, reports = {}, {}
    for name, precision in [("int8", "auto"), ("fp32", "fp32")]:
        responder = rgfast.Responder.from_pretrained(
            args.model_directory,
            "cpu",
            threads=args.threads,
            precision=precision,
            **ALWAYS_GENERATE,
        )
        replies = responder.respond([pair.utterance for pair in pairs], progress=True)
        texts[name] = list(map(str, replies))
        reports[name] = metrics.evaluate(
            pairs,
            replies,
            index=responder.index,
            config=responder.config,
            language_model=args.language_model,
        )
    tables = (
        report.format_scores(reports),
        report.format_statistics(reports),
        report.format_keyword_quality(reports),
    )
    print(*tables, report.format_differences(pairs, texts), sep="\n")
    match_rate = statistics.fmean(map(operator.eq, *texts.values()))
    print(f"the same reply to {match_rate:.0%} of {len(pairs):,} queries")


if __name__ == "__main__":
    main()
