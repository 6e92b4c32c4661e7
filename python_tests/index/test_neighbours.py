import random
from dataclasses import replace

import pytest

from python_tests.index.reference import BruteForce, generate_sentences, select_top_k, to_rows
from rgfast.corpus import Pair
from rgfast.index import Index
from rgfast.index.neighbours import NeighbourJob


def generate_dialogues(rng, count, id_probability):
    """Chains of turns over few words, with long stretches of copies."""
    turns = generate_sentences(rng, count + 1, 9, 4)
    pairs = []
    for turn in range(count):
        dialogue = turn // 7 if rng.random() < id_probability else None
        pair = Pair(turns[turn], turns[turn + 1], dialogue)
        copy_count = 20 if rng.random() < 0.03 else 1
        pairs += [replace(pair, metadata={"row": len(pairs) + i}) for i in range(copy_count)]
    return pairs


@pytest.mark.parametrize("id_probability", [0, 0.5, 1])
@pytest.mark.parametrize("band", [(0.5, 0.9), (0.0, 1.0)])
def test_neighbours_equal_brute_force(id_probability, band):
    rng = random.Random(4)
    pairs = generate_dialogues(rng, 160, id_probability)
    index = Index.build(pairs[:140])
    index.add(pairs[140:])
    index.remove([3, 141])
    reference = BruteForce({id: pair for id, pair in enumerate(pairs) if id not in (3, 141)})

    def expected(pair):
        return select_top_k(
            reference.rank_pairs(pair.utterance), 3, band, lambda id: reference.leaks(pair, id)
        )

    stored = [expected(pair) for pair in pairs]
    stored[3] = stored[141] = [(-1, 0.0)] * 3
    assert to_rows(index.neighbours(k=3, band=band)) == stored
    query_pairs = rng.sample(pairs, 40) + generate_dialogues(rng, 20, id_probability)
    assert to_rows(index.neighbours(query_pairs, 3, band, threads=2)) == list(
        map(expected, query_pairs)
    )


def test_neighbours_exclude_each_leak_reason():
    query_pair = Pair("how are you", "How are YOU?", "d")
    index = Index.build(
        [
            query_pair,
            Pair("How are you?", "you are... how", "other"),  # a copy
            Pair("how are they", "fine", "d"),  # its dialogue
            Pair("how are you", "fine"),  # perhaps the next turn
            Pair("how are you", "fine", "other"),
        ]
    )
    assert index.neighbours([query_pair], band=(0, 1)).ids.tolist() == [[4, -1]]


def test_single_dialogue_corpus_matches_only_other_dialogues():
    pairs = [Pair("a b", "c", 1), Pair("a b d", "e", 1)]
    index = Index.build(pairs)
    assert index.neighbours(k=1).ids.tolist() == [[-1], [-1]]
    assert index.neighbours([pairs[0], Pair("a b", "c", 2)], k=1).ids.tolist() == [[-1], [1]]


def test_cache_is_invalidated_by_content_and_corruption(tmp_path, monkeypatch):
    runs = []
    run = NeighbourJob.run
    monkeypatch.setattr(NeighbourJob, "run", lambda *args: runs.append(1) or run(*args))
    pairs = generate_dialogues(random.Random(1), 50, 1)

    def is_computed(index, *args, **options):
        runs.clear()
        hits = index.neighbours(*args, **options, cache=tmp_path)
        computed = bool(runs)
        assert to_rows(hits) == to_rows(index.neighbours(*args, **options, cache=False))
        return computed

    index = Index.build(pairs)
    assert is_computed(index)
    assert not is_computed(Index.build(pairs))
    (cached,) = tmp_path.iterdir()
    content = bytearray(cached.read_bytes())
    content[300] ^= 1
    cached.write_bytes(content)
    assert is_computed(index)

    assert is_computed(index, k=3)
    assert is_computed(index, band=(0, 1))
    assert is_computed(index, pairs[:9])
    assert not is_computed(index, pairs[:9])
    assert is_computed(index, pairs[1:10])
    index.remove(0)
    assert is_computed(index, pairs[1:10])
    assert len(list(tmp_path.iterdir())) == 4
