"""Compute all metrics for one system's replies to test pairs."""

import os
import statistics
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.corpus import Pair, as_pairs
from rgfast.index import Index, words
from rgfast.metrics import embedding
from rgfast.metrics.keywords import compute_keyword_quality
from rgfast.metrics.response_statistics import compute_response_statistics
from rgfast.metrics.rouge import Words, rouge_l, rouge_n

if TYPE_CHECKING:
    from rgfast.inference import Reply

_SHUFFLE_COUNT, _RESAMPLE_COUNT = 10, 1000
_PERPLEXITY_SAMPLE_SIZE = 500


def evaluate(
    pairs: Iterable[Pair | tuple[str, str]],
    replies: "Sequence[str] | Sequence[Reply]",
    *,
    index: Index | None = None,
    config: Config | None = None,
    vectors: str | os.PathLike[str] | None = None,
    language_model: str | None = None,
) -> dict[str, Any]:
    """Score one reply for each pair. docs/evaluation.md defines the metrics.

    The training pairs' `index`, searched with `config`'s K and band, adds the metrics about
    retrieval. `vectors` adds embedding similarity, and `language_model` adds perplexity.
    """
    test_pairs, config = as_pairs(pairs), config or Config()
    if len(test_pairs) != len(replies) or not test_pairs:
        raise ValueError(f"got {len(replies):,} replies for {len(test_pairs):,} pairs")
    texts = [str(reply) for reply in replies]
    hypotheses, queries = list(map(words, texts)), [words(pair.utterance) for pair in test_pairs]
    references = [words(pair.response) for pair in test_pairs]

    scores = _compute_rouge_scores(hypotheses, references)
    if vectors is not None:
        word_vectors = embedding.load_vectors(
            vectors, {word for text in hypotheses + references for word in text}
        )
        rows = [
            embedding.compute_similarities(*sides, word_vectors)
            for sides in zip(hypotheses, references, strict=True)
        ]
        scores |= dict(zip(embedding.SIMILARITY_NAMES, np.array(rows).T, strict=True))
    report: dict[str, Any] = {
        "pairs": len(test_pairs),
        "scores": _compute_bootstrap_intervals(scores),
    }

    retrieved = None
    if index is not None:
        utterances = [pair.utterance for pair in test_pairs]
        retrieval_count = max(config.k, config.pool)
        nearest = [
            index.retrieve(
                pair.utterance,
                retrieval_count,
                history=pair.history if config.use_history else (),
                band=config.search_band,
            )
            .ids[0]
            .tolist()
            for pair in test_pairs
        ]
        retrieved = [[words(index[id].response) for id in ids if id >= 0] for ids in nearest]
        has_hit = index.search(utterances, 1, config.band).ids[:, 0] >= 0
        for name, mask in [("with_hit", has_hit), ("without_hit", ~has_hit)]:
            means = {
                key: float(values[mask].mean()) for key, values in scores.items() if mask.any()
            }
            report[name] = {"pairs": int(mask.sum()), **means}
        report["in_training"] = statistics.fmean(_is_indexed(index, pair) for pair in test_pairs)
    report["replies"] = compute_response_statistics(hypotheses, queries, retrieved)
    report["references"] = compute_response_statistics(references, queries, retrieved)

    if language_model is not None:
        from rgfast.metrics.perplexity import LanguageModel

        scorer, step = LanguageModel(language_model), -(-len(test_pairs) // _PERPLEXITY_SAMPLE_SIZE)
        for name, side in [
            ("replies", texts),
            ("references", [pair.response for pair in test_pairs]),
        ]:
            report[name]["perplexity"] = statistics.median(
                scorer.compute_perplexities(side[::step])
            )
    if model_replies := [reply for reply in replies if not isinstance(reply, str)]:
        report["keywords"] = compute_keyword_quality(model_replies, references)
    return report


def _compute_rouge_scores(
    hypotheses: Sequence[Words], references: Sequence[Words]
) -> dict[str, NDArray]:
    def score_pairs(metric: Any, replies: Iterable[Words] = hypotheses) -> NDArray:
        return 100 * np.array(list(map(metric, replies, references)))

    generator = np.random.default_rng(0)
    orders = (generator.permutation(len(hypotheses)).tolist() for _ in range(_SHUFFLE_COUNT))
    shuffled_scores = np.mean(
        [score_pairs(rouge_n, (hypotheses[i] for i in order)) for order in orders], 0
    )
    rouge_1 = score_pairs(rouge_n)
    return {
        "rouge_1": rouge_1,
        "rouge_2": score_pairs(lambda reply, reference: rouge_n(reply, reference, 2)),
        "rouge_l": score_pairs(rouge_l),
        "lift": rouge_1 - shuffled_scores,
    }


def _compute_bootstrap_intervals(scores: dict[str, NDArray]) -> dict[str, dict[str, float]]:
    """Return each score's mean and 95% bootstrap interval over the pairs."""
    table, generator = np.stack(list(scores.values()), 1), np.random.default_rng(0)
    means = [
        table[generator.integers(len(table), size=len(table))].mean(0)
        for _ in range(_RESAMPLE_COUNT)
    ]
    columns = zip(
        table.mean(0).tolist(), *np.quantile(means, [0.025, 0.975], axis=0).tolist(), strict=True
    )
    return {
        name: {"mean": mean, "low": low, "high": high}
        for name, (mean, low, high) in zip(scores, columns, strict=True)
    }


def _is_indexed(index: Index, pair: Pair) -> bool:
    """Whether an indexed pair has the same words on both sides."""
    utterance, response, k = words(pair.utterance), words(pair.response), 16
    while (ids := index.search([pair.utterance], k, (1.0, 1.0)).ids[0])[-1] >= 0:
        k *= 16
    matches = (index[id] for id in ids[ids >= 0].tolist())
    return any(words(p.response) == response and words(p.utterance) == utterance for p in matches)
