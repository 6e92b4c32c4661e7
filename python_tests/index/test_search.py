import random

import numpy as np
import pytest

from python_tests.index.reference import (
    BANDS,
    BruteForce,
    generate_sentences,
    select_top_k,
    to_rows,
)
from rgfast.corpus import Pair
from rgfast.index import Index


@pytest.mark.parametrize(
    ("count", "vocabulary_size", "max_length"),
    [
        pytest.param(3000, 12, 6, id="few words, long lists, many ties"),
        pytest.param(1500, 3000, 25, id="sentences with shared planes"),
        pytest.param(300, 400, 130, id="paragraphs"),
        pytest.param(80, 20_000, 1500, id="documents"),
    ],
)
def test_ids_scores_and_tie_order_equal_brute_force(count, vocabulary_size, max_length):
    rng = random.Random(count)
    texts = generate_sentences(rng, count + 30, vocabulary_size, max_length)
    corpus = texts[:count]
    queries = texts[count:] + generate_sentences(rng, 10, 2 * vocabulary_size, 8) + corpus[:3]
    index = Index.build(corpus)
    reference = BruteForce({id: Pair(text, "") for id, text in enumerate(corpus)})
    rankings = [reference.rank_pairs(query) for query in queries]
    for band in BANDS:
        for k, threads in [(1, 1), (2, 3), (100, 2)]:
            expected = [select_top_k(ranking, k, band) for ranking in rankings]
            assert to_rows(index.search(queries, k, band, threads)) == expected


def test_band_bounds_are_inclusive():
    ten = list("abcdefghij")
    index = Index.build([" ".join(ten[:size]) for size in (10, 9, 7, 6, 5, 4)])
    query = [" ".join(ten)]
    assert to_rows(index.search(query, 4, (0.7, 0.9))) == [[(1, 0.9), (2, 0.7), (-1, 0), (-1, 0)]]
    assert index.search(query, 9).ids[0, :5].tolist() == [1, 2, 3, 4, -1]


def test_unknown_words_count_once_in_the_union():
    hits = Index.build(["a b"]).search("a b zebra zebra unquestionably unquestionably", 1, (0, 1))
    assert to_rows(hits) == [[(0, 0.5)]]


def test_empty_sets_match_nothing():
    assert (Index.build(["", "?!", "a"]).search(["", "...", "b"], band=(0, 1)).ids == -1).all()
    assert to_rows(Index.build([]).search(["a"], k=1)) == [[(-1, 0.0)]]


def test_shapes_and_types():
    index = Index.build(["a b"])
    hits = index.search([], k=3)
    assert (hits.ids.shape, hits.ids.dtype, hits.scores.dtype) == ((0, 3), np.int64, np.float64)
    assert index.search("a b").ids.shape == (1, 2)
    assert index.search(np.array(["a", "b"]), k=np.int64(1)).ids.tolist() == [[0], [0]]
    assert index.search(iter(["a", ["a"]]), k=1).ids.tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must"),
        ({"k": 10**9}, "k must"),
        ({"band": (0.9, 0.5)}, "band"),
        ({"band": (50, 90)}, "band"),
        ({"band": (float("nan"), 1)}, "band"),
        ({"band": (0.5,)}, "band"),
        ({"threads": 0}, "threads"),
    ],
)
def test_search_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        Index.build(["a"]).search(["a"], **options)


@pytest.mark.parametrize("query", [None, 3, b"a", [1, 2]])
def test_search_rejects_non_text_queries(query):
    with pytest.raises(TypeError, match=r"text or a list of tokens|token must be a string"):
        Index.build(["a"]).search([query])


def test_max_set_size_is_enforced():
    largest = " ".join(f"w{number}" for number in range(65_535))
    index = Index.build([largest, "w1"])
    assert to_rows(index.search([largest, "w1"], 2, (0, 1))) == [
        [(0, 1.0), (1, 1 / 65_535)],
        [(1, 1.0), (0, 1 / 65_535)],
    ]
    half = " ".join(largest.split()[:32_768])
    assert index.search(half, 1, (0, 1)).scores.tolist() == [[32_768 / 65_535]]
    with pytest.raises(ValueError, match="65,535 distinct words"):
        index.search([largest + " more"])
    with pytest.raises(ValueError, match="pair 1 has more than 65,535"):
        Index.build(["a", largest + " more"])


def test_suggest_returns_distinct_responses_with_sources():
    pairs = [Pair("how do I reset it", "Hold the button.")] * 100 + [
        Pair("how do I reset it", "hold the BUTTON"),
        Pair("how do I reset it", " "),
        Pair("how do I reset", "Unplug it.", "t7", {"agent": 3}),
        Pair("how do I", "👍"),
        Pair("how do I", "👎"),
        Pair("where is it", "Here."),
    ]
    index = Index.build(pairs)
    suggestions = index.suggest("How do I reset it?", n=9)
    assert [(item.id, item.score, item.response) for item in suggestions] == [
        (0, 1.0, "Hold the button."),
        (102, 0.8, "Unplug it."),
        (103, 0.6, "👍"),
        (104, 0.6, "👎"),
    ]
    assert suggestions[1].source == pairs[102]
    assert index.suggest("How do I reset it?", n=2) == suggestions[:2]
    assert index.suggest("How do I reset it?", min_score=0.9) == suggestions[:1]
    assert index.suggest("nothing alike") == []
