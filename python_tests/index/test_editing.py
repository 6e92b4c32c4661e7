import pickle
import random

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


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_match_brute_force(seed, tmp_path):
    rng = random.Random(seed)
    texts = iter(generate_sentences(rng, 3000, 40, 8))
    index, present, next_id = Index.build([]), {}, 0
    for step in range(40):
        action = rng.choice(["add", "add", "add", "remove", "remove", "save", "pickle"])
        if action == "add":
            pairs = [
                Pair(next(texts), f"r{step} {number}")
                for number in range(rng.choice([0, 1, 3, 60]))
            ]
            ids = index.add(pairs)
            assert ids == range(next_id, next_id + len(pairs))
            present.update(zip(ids, pairs, strict=True))
            next_id = ids.stop
        elif action == "remove":
            ids = rng.sample(sorted(present), rng.randint(0, len(present)) // 2)
            index.remove(ids + ids[:1])
            present = {id: pair for id, pair in present.items() if id not in ids}
        elif action == "save":
            index.save(tmp_path)
            index = Index.load(tmp_path)
        else:
            index = pickle.loads(pickle.dumps(index))

        assert len(index) == len(present)
        assert dict(zip(index.ids().tolist(), index, strict=True)) == present
        reference, band = BruteForce(present), rng.choice(BANDS)
        queries = [next(texts) for _ in range(5)]
        expected = [select_top_k(reference.rank_pairs(query), 4, band) for query in queries]
        assert to_rows(index.search(queries, 4, band)) == expected


def test_pairs_round_trip(tmp_path):
    pairs = [
        Pair("héllo\n\x00", "你好 \ud83d", "d1", {"tags": ["a", 1.5, None], "é": {"b": True}}),
        Pair("", "", -(10**30)),
        Pair("ÿ", "ÿ", "7"),
    ]
    Index.build([*pairs, ("a", "b"), "c"], output=tmp_path)
    assert list(Index.load(tmp_path)) == [*pairs, Pair("a", "b"), Pair("c", "")]


def test_save_erases_removed_pair(tmp_path):
    def read_saved_bytes():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    secrets = [b"hunter2", b"unmistakable", b"topsecret", b"ticket-99", b"alice"]
    private = Pair("hunter2 is unmistakable", "topsecret", "ticket-99", {"user": "alice"})
    Index.build([Pair("it is", "b"), private, Pair("c", "d")], output=tmp_path)
    assert all(secret in read_saved_bytes() for secret in secrets)
    with Index.edit(tmp_path) as index:
        index.remove([1])
    assert not any(secret in read_saved_bytes() for secret in secrets)
    assert Index.load(tmp_path)[2] == Pair("c", "d")


@pytest.mark.parametrize("id", [-1, 1, 3, 2**70])
def test_absent_id_raises_and_changes_nothing(id):
    index = Index.build(["a", "b", "c"])
    index.remove(1)
    with pytest.raises(IndexError, match=f"no pair with id {id}"):
        index[id]
    with pytest.raises(ValueError, match=f"no pair with id {id}"):
        index.remove([0, id])
    assert index.ids().tolist() == [0, 2]


@pytest.mark.parametrize(
    "invalid_item",
    [None, ("a", None), ("a", "b", "c"), Pair("a", "b", 1.5), Pair("a", "b", 1, {"s": {1}})],
)
def test_add_is_atomic_and_names_invalid_item(invalid_item):
    index = Index.build(["a"])
    with pytest.raises(TypeError, match="item 1"):
        index.add([("fine", "fine"), invalid_item])
    assert index.add(["b"]) == range(1, 2)


def test_small_adds_merge_segments():
    index = Index.build([])
    for number in range(200):
        index.add([f"w{number}"])
    assert len(index._store.snapshot.get_segment_sizes()) <= 6
