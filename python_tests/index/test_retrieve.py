import random

import pytest

from python_tests.index.reference import (
    BANDS,
    BruteForce,
    build_edited_index,
    generate_conversations,
    select_top_k,
    to_rows,
)
from rgfast.corpus import Pair
from rgfast.index import Index, words


@pytest.mark.parametrize("history_probability", [0, 0.6, 1])
@pytest.mark.parametrize("vocabulary_size", [10, 600])
def test_retrieve_matches_brute_force(history_probability, vocabulary_size):
    rng = random.Random(vocabulary_size)
    pairs = generate_conversations(rng, 200, history_probability, vocabulary_size)
    index, present = build_edited_index(pairs)
    reference = BruteForce(present)
    assert index.has_history == bool(history_probability)
    for query in rng.sample(pairs, 8) + generate_conversations(rng, 8, 0.8, vocabulary_size):
        ranking = reference.rank_pairs(query.utterance, query.history)
        ticket = rng.choice(pairs).metadata["ticket"]
        for where in ({}, {"shard": 0}, {"shard": 1}, {"ticket": ticket}, {"shard": 2}):
            k, band = rng.choice([1, 3, 50]), rng.choice([*BANDS, *[(0.0, 1.0)] * 5])
            expected = select_top_k(
                ranking,
                k,
                band,
                lambda id, where=where: not where.items() <= pairs[id].metadata.items(),
            )
            hits = index.retrieve(query.utterance, k, history=query.history, where=where, band=band)
            assert to_rows(hits) == [expected]
            if not (query.history and index.has_history):
                assert to_rows(index.search(query.utterance, k, band, where=where)) == [expected]


@pytest.mark.parametrize("history_probability", [0, 0.6, 1])
@pytest.mark.parametrize("is_edited", [False, True])
def test_neighbours_with_history_match_brute_force(history_probability, is_edited):
    rng = random.Random(2)
    pairs = generate_conversations(rng, 50, history_probability, 7)
    pairs += [
        Pair(pair.utterance, pair.response, pair.dialogue, {"copy": [number, copy]}, pair.history)
        for number, pair in enumerate(rng.sample(pairs, 3))
        for copy in range(20)
    ]
    index, present = (
        build_edited_index(pairs) if is_edited else (Index.build(pairs), dict(enumerate(pairs)))
    )
    reference = BruteForce(present)

    def find_expected(pair, use_history):
        ranking = reference.rank_pairs(pair.utterance, pair.history if use_history else ())
        return select_top_k(ranking, 4, (0.1, 1.0), lambda id: reference.leaks(pair, id))

    for use_history in (False, True):
        options = {"k": 4, "band": (0.1, 1.0), "use_history": use_history}
        expected = [find_expected(pair, use_history) for pair in pairs]
        assert to_rows(index.neighbours(pairs, **options)) == expected
        expected = [row if id in present else [(-1, 0.0)] * 4 for id, row in enumerate(expected)]
        assert to_rows(index.neighbours(**options)) == expected


def test_neighbour_cache_depends_on_history(tmp_path):
    index = Index.build(
        [Pair("yes", "a", 1, history=["red"]), Pair("yes", "b", 2, history=["blue"])]
    )

    def find_id(turn, use_history):
        query = [Pair("yes", "c", 3, history=[turn])]
        return index.neighbours(query, 1, (0, 1), cache=tmp_path, use_history=use_history).ids[0, 0]

    assert [find_id("blue", False), find_id("blue", True), find_id("red", True)] == [0, 1, 0]


def test_words_match_only_in_the_turn_of_the_same_age():
    index = Index.build(
        [
            Pair("size", "swapped", history=["colour"]),
            Pair("colour", "same", history=["ignored", "size"]),
            Pair("colour", "faq"),
        ]
    )
    hits = index.retrieve("colour", 3, history=["older", "size"])
    assert to_rows(hits) == [[(1, 1.0), (2, 1.0), (-1, 0.0)]]


def test_history_uses_the_custom_tokenizer_and_is_editable_without_it(tmp_path):
    pairs = [Pair("a", "1", history=["X-1", "secret"]), Pair("a", "2", history=["x 1"])]
    Index.build(pairs, tokenizer=str.split, output=tmp_path)
    with Index.edit(tmp_path) as index:
        index.remove(containing="secret")
    index = Index.load(tmp_path, tokenizer=str.split)
    assert index[0].history == ("X-1",)
    assert to_rows(index.retrieve("a", 2, history=["X-1"])) == [[(0, 1.0), (1, 0.25)]]


@pytest.mark.parametrize("history", ["one turn", None, [3]])
def test_retrieve_rejects_invalid_history(history):
    with pytest.raises(TypeError, match=r"list of turns|text or a list of tokens"):
        Index.build(["a"]).retrieve("a", 1, history=history)


METADATA = [
    {"key": "1"},
    {"key": 1},
    {"key": 1.0, "other": "x"},
    {"key": True},
    {"key": None},
    {"nested": {"key": 1}, "list": [{"key": 1}, "}"], "text": ',"key":1,\\'},
    {"quote\\": '"', "key": "é\n"},
    {},
]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"key": "1"}, [0]),
        ({"key": 1}, [1, 2]),
        ({"key": 1.0, "other": "x"}, [2]),
        ({"key": True}, [3]),
        ({"key": None}, [4]),
        ({"key": "é\n", "quote\\": '"'}, [6]),
        ({"key": "É\n"}, []),
    ],
)
def test_where_compares_top_level_values_exactly(where, expected):
    index = Index.build(Pair("a", "b", metadata=metadata) for metadata in METADATA)
    assert [id for id in index.search("a", 9, (0, 1), where=where).ids[0] if id >= 0] == expected


@pytest.mark.parametrize("where", ["key=1", {1: "a"}, {"key": ["a", "b"]}])
def test_search_rejects_invalid_where(where):
    with pytest.raises(TypeError, match="where"):
        Index.build(["a"]).search("a", where=where)


def test_filter_is_cached_until_the_next_edit():
    index, where = Index.build([Pair("a", "b", metadata={"x": 1, "y": 2})]), {"x": 1, "y": 2}
    assert index._store.get_filter(where) is index._store.get_filter({"y": 2, "x": 1})
    index.add([Pair("a", "c", metadata=where)])
    index.remove(0)
    assert index.retrieve("a", 2, where=where).ids.tolist() == [[1, -1]]


def test_document_frequencies_count_distinct_utterance_word_sets():
    pairs = generate_conversations(random.Random(0), 100, 0.6, 40)
    word_sets = {frozenset(words(pair.utterance)) for pair in pairs}
    vocabulary = [*sorted(frozenset().union(*word_sets)), "absent", ""]
    index = Index.build(pairs)
    expected = [sum(word in word_set for word_set in word_sets) for word in vocabulary]
    assert index.get_document_frequencies(vocabulary).tolist() == expected
    index.add(["absent"])
    assert index.get_document_frequencies(["absent"]).tolist() == [1]
    with pytest.raises(TypeError, match="list of words"):
        index.get_document_frequencies("absent")
