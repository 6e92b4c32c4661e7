"""Formats the systems' evaluation reports as Markdown tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bench.results import format_markdown_table
from rgfast import Pair
from rgfast.index import words
from rgfast.metrics import rouge_n

Report = dict[str, Any]  # from rgfast.metrics.evaluate

_SCORE_NAMES = ("rouge_1", "rouge_2", "rouge_l", "lift", "average", "max", "greedy")


def format_scores(reports: Mapping[str, Report]) -> str:
    """Format the paper's metrics and lift, with the 95% half-interval of ROUGE-1 and lift."""
    names = [name for name in _SCORE_NAMES if name in next(iter(reports.values()))["scores"]]
    rows = [["", *names, "dist_1", "dist_2"]]
    for system, report in reports.items():
        cells = [system]
        for name in names:
            score = report["scores"][name]
            cells.append(f"{score['mean']:.{1 if name in _SCORE_NAMES[:4] else 3}f}")
            if name in ("rouge_1", "lift"):
                cells[-1] += f" ± {(score['high'] - score['low']) / 2:.1f}"
        rows.append(cells + [f"{report['replies'][name]:.3f}" for name in ("dist_1", "dist_2")])
    return format_markdown_table(rows)


def format_statistics(reports: Mapping[str, Report]) -> str:
    references = next(iter(reports.values()))["references"]
    names = [name for name in references if not name.startswith("dist")]
    rows = [["", *names]]
    for system, report in reports.items():
        rows.append([system, *(f"{report['replies'][name]:.3g}" for name in names)])
    return format_markdown_table(
        [*rows, ["references", *(f"{references[name]:.3g}" for name in names)]]
    )


def format_keyword_quality(reports: Mapping[str, Report]) -> str:
    selected = {k: v["keywords"] for k, v in reports.items() if any(v.get("keywords", {}).values())}
    rows = [[system, *(f"{x:.3f}" for x in rates.values())] for system, rates in selected.items()]
    return format_markdown_table([["", *next(iter(selected.values()))], *rows]) if selected else ""


def format_differences(pairs: Sequence[Pair], replies: Mapping[str, Sequence[str]]) -> str:
    """Compare the first system with every other system in ROUGE-1, by a paired bootstrap."""
    references = [words(pair.response) for pair in pairs]
    rouge_scores = {
        system: 100 * np.array(list(map(rouge_n, map(words, texts), references)))
        for system, texts in replies.items()
    }
    first_system, *other_systems = rouge_scores
    bootstrap_indices = np.random.default_rng(0).integers(len(pairs), size=(1000, len(pairs)))
    rows = [[f"{first_system} minus", "rouge_1", "95% interval"]]
    for system in other_systems:
        difference = rouge_scores[first_system] - rouge_scores[system]
        low, high = np.quantile(difference[bootstrap_indices].mean(1), [0.025, 0.975])
        rows.append([system, f"{difference.mean():+.2f}", f"{low:+.2f} to {high:+.2f}"])
    return format_markdown_table(rows)
