import json
import pickle
import random
from dataclasses import replace

import pytest

from python_tests.index.reference import generate_conversations
from rgfast.corpus import Pair, iter_pairs, read_pairs
from rgfast.corpus.linking import MAX_OPEN_DIALOGUES
from rgfast.index import Index


def test_history_and_curated_round_trip(tmp_path):
    pairs = generate_conversations(random.Random(0), 40, 0.7)
    pairs += [Pair("a", "b", 1, history=["", " ", "é\x00\ud83d"][:length]) for length in (1, 2, 3)]
    index = Index.build(pairs[:100])
    index.add(pairs[100:])
    assert list(pickle.loads(pickle.dumps(index))) == list(index) == pairs
    index.save(tmp_path)
    assert [Index.load(tmp_path)[id] for id in range(len(pairs))] == pairs


@pytest.mark.parametrize("method", ["build", "shuffled", "add", "remove"])
def test_storage_is_linear_in_dialogue_length(method, tmp_path):
    def measure_size(pair_count):
        turns = [f"turn {number} " + "." * 500 for number in range(2 * pair_count)]
        pairs = [Pair(*turns[i : i + 2], "d", history=turns[:i]) for i in range(0, len(turns), 2)]
        if method == "shuffled":
            random.Random(0).shuffle(pairs)
        index = Index.build([] if method == "add" else pairs)
        if method == "add":
            for pair in pairs:
                index.add([pair])
        if method == "remove":
            index.remove(range(1, pair_count, 3))
        index.save(tmp_path)
        return (tmp_path / "index.rgfast").stat().st_size

    assert measure_size(100) < 2.2 * measure_size(50)


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("curated", [False, True])
def test_fast_path_matches_read_pairs(seed, curated, tmp_path):
    """Few distinct texts make every linking rule apply; extra keys force the Python parser."""
    rng = random.Random(seed)
    texts = ["", " \u3000", *"abcdefg"[: 1 + 2 * seed]]
    records = []
    for number in range(1500):
        dialogue = number // 12 + rng.randrange(2)
        record = {"utterance": rng.choice(texts), "response": rng.choice(texts)}
        record["dialogue"] = rng.choice([dialogue] * 8 + [str(dialogue), None, ""])
        extra_keys = [
            {"topic": "x"},
            {"curated": True},
            {"history": ["h"]},
            {"history": []},
            {"response": None},
        ]
        records.append(record | rng.choice(extra_keys + [{}] * 20))
        if rng.random() < 0.02:
            records.append({"dialogue": dialogue, "messages": rng.choices("abc", k=4)})
    path = write_json_lines(tmp_path / "pairs.jsonl", records)
    assert list(Index.build(iter_pairs(path, curated=curated))) == read_pairs(path, curated=curated)


def test_fast_path_evicts_the_same_dialogues_as_read_pairs(tmp_path):
    dialogues = [*range(MAX_OPEN_DIALOGUES), 0, "new", 0, 2, 1, 3, 4]
    records = [
        {"utterance": f"u{number}", "response": f"r{number}", "dialogue": dialogue}
        for number, dialogue in enumerate(dialogues)
    ]
    path = write_json_lines(tmp_path / "pairs.jsonl", records)
    assert list(Index.build(iter_pairs(path))) == read_pairs(path)


def test_one_long_dialogue_is_built_added_and_iterated_in_linear_time(tmp_path):
    records = [
        {"utterance": f"t{i}", "response": f"t{i + 1}", "dialogue": 1} for i in range(30_000)
    ]
    path = write_json_lines(tmp_path / "pairs.jsonl", records)
    index = Index.build(iter_pairs(path))
    pairs = list(index)
    assert len(pairs[-1].history) == 29_999
    assert index.add_and_count_duplicates(pairs) == (range(30_000, 30_000), 30_000)


def test_add_skips_only_pairs_identical_in_all_fields():
    pair = Pair("a", "b", 7, {"x": 1, "y": 2}, ["first", "second"])
    changes = [
        {"utterance": "A"},
        {"response": "b "},
        {"dialogue": "7"},
        {"metadata": {"x": 2, "y": 1}},
        {"history": ["other", "second"]},
        {"history": ["second"]},
        {"history": []},
        {"curated": True},
    ]
    variants = [replace(pair, **change) for change in changes]
    index = Index.build([pair, pair])
    assert index.ids().tolist() == [0, 1]
    reordered = replace(pair, metadata={"y": 2, "x": 1})
    assert index.add_and_count_duplicates([reordered, *variants, variants[4]]) == (range(2, 10), 2)
    assert index.add([pair, *variants]) == range(10, 10)
    assert list(index) == [pair, pair, *variants]
    assert index.search("a", 10, (0, 1)).ids.tolist() == [list(range(10))]

    index.remove([0, 1])
    assert index.add([pair]) == range(10, 11)
