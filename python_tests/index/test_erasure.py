import itertools
import random
from dataclasses import replace

import pytest

from python_tests.index.reference import (
    BruteForce,
    build_edited_index,
    generate_conversations,
    select_top_k,
    to_rows,
)
from rgfast.corpus import Pair, as_pairs
from rgfast.index import Index


def read_saved_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir()).lower()


def create_rows(dialogue, turns):
    """Rows in which each response is the next row's utterance."""
    return as_pairs(
        {"utterance": utterance, "response": response, "dialogue": dialogue}
        for utterance, response in itertools.pairwise(turns)
    )


def test_containing_erases_text_from_every_field(tmp_path):
    pairs = [
        *create_rows(1, ["hello", "who is it", "It is GRETA", "welcome", "thanks", "bye"]),
        Pair("my parcel", "sent", 2, history=["Hi Greta, how can I help?"]),
        Pair("a", "b", 3, {"customer": {"name": "Ｇｒｅｔａ"}}),
        Pair("c", "d", "greta@example.com"),
    ]
    Index.build(pairs, output=tmp_path)
    with Index.edit(tmp_path) as index:
        assert index.find_ids(containing="greta").tolist() == [1, 2, 6, 7]
        assert index.remove(containing="greta") == ([1, 2, 6, 7], [3, 4, 5])
    assert b"greta" not in read_saved_bytes(tmp_path)
    assert [pair.history for pair in Index.load(tmp_path)] == [(), ("hello",), ("hello",), ()]


def test_containing_erases_a_turn_that_belongs_to_no_pair(tmp_path):
    Index.build([Pair("a", "b", history=["Hi Greta"])], output=tmp_path)
    with Index.edit(tmp_path) as index:
        assert index.remove(containing="GRETA") == ([], [0])
        assert not index.has_history
    assert b"greta" not in read_saved_bytes(tmp_path)


@pytest.mark.parametrize(("text", "expected"), [('"hi"\nbob', [0]), ("\x01\\", [0]), ("nbob", [])])
def test_containing_matches_decoded_metadata(text, expected):
    index = Index.build([Pair("a", "b", metadata={"note": 'said "Hi"\nBob\x01\\'})])
    assert index.find_ids(containing=text).tolist() == expected


def test_removing_a_dialogue_or_an_id_erases_its_turns(tmp_path):
    pairs = [
        Pair("question", "answer", 7, history=["greeting"]),
        Pair("hunter2", "topsecret", "other", history=["question"]),
        Pair("more", "done", "other", history=["question", "hunter2", "topsecret"]),
    ]
    Index.build(pairs, output=tmp_path)
    with Index.edit(tmp_path) as index:
        assert index.remove(1, dialogue="7") == ([0, 1], [2])
    assert list(Index.load(tmp_path)) == [replace(pairs[2], history=["question"])]
    for text in (b"greeting", b"answer", b"hunter2", b"topsecret"):
        assert text not in read_saved_bytes(tmp_path)


def remove_by_brute_force(pairs, ids, dialogue, containing):
    def contains(text):
        return containing is not None and containing in text

    removed = {
        id: pair
        for id, pair in pairs.items()
        if id in ids
        or (dialogue is not None and pair.dialogue == dialogue)
        or contains(pair.utterance)
        or contains(pair.response)
    }
    erased = {
        (pair.dialogue, text)
        for pair in removed.values()
        for text in (pair.utterance, pair.response)
    }
    return {
        id: replace(
            pair,
            history=[
                turn
                for turn in pair.history
                if not contains(turn) and (pair.dialogue, turn) not in erased
            ],
        )
        for id, pair in pairs.items()
        if id not in removed
    }


@pytest.mark.parametrize("seed", range(3))
def test_removals_match_brute_force(seed, tmp_path):
    rng = random.Random(seed)
    index, present = build_edited_index(generate_conversations(rng, 80, 0.8, 60))
    for _ in range(12):
        ids = rng.sample(sorted(present), rng.randrange(3))
        dialogue = rng.choice([None, rng.choice(list(present.values())).dialogue])
        containing = rng.choice([None, f"w{rng.randrange(11, 60)}"])
        expected = remove_by_brute_force(present, ids, dialogue, containing)
        edited_ids = [id for id, pair in expected.items() if pair != present[id]]
        removal = index.remove(ids, dialogue=dialogue, containing=containing)
        assert removal == (sorted(present.keys() - expected.keys()), edited_ids)
        present = expected
        assert dict(zip(index.ids().tolist(), index, strict=True)) == present

        query = present[rng.choice(edited_ids or list(present))]
        ranking = BruteForce(present).rank_pairs(query.utterance, query.history)
        hits = index.retrieve(query.utterance, 5, history=query.history)
        assert to_rows(hits) == [select_top_k(ranking, 5, (0, 1))]
        if containing:
            index.save(tmp_path)
            assert list(Index.load(tmp_path)) == list(present.values())


def test_has_history_ignores_removed_pairs():
    index = Index.build([Pair("a", "b"), Pair("c", "d", 1, history=["e"])])
    assert index.has_history
    index.remove(1)
    assert not index.has_history


@pytest.mark.parametrize("options", [{"containing": ""}, {"containing": " \n"}, {"dialogue": ""}])
def test_remove_rejects_empty_criteria(options):
    index = Index.build(["a b"])
    with pytest.raises(ValueError, match="must not be empty"):
        index.remove(0, **options)
    assert len(index) == 1


def test_find_ids_requires_a_criterion():
    with pytest.raises(ValueError, match="dialogue, containing"):
        Index.build(["a"]).find_ids()
