import copy
import itertools
import json
import pickle
import tracemalloc

import datasets
import pandas
import pytest

from rgfast.corpus import Pair, as_pairs, read_pairs
from rgfast.corpus.history import History
from rgfast.corpus.linking import MAX_OPEN_DIALOGUES


def make_rows(rows, dialogue=1):
    """Each word of `rows` is a row: the utterance's letter, then the response's."""
    return [{"utterance": u, "response": r, "dialogue": dialogue} for u, r in rows.split()]


def join_histories(pairs):
    return " ".join("".join(pair.history) or "-" for pair in pairs)


def dump_json_lines(records):
    return "\n".join(map(json.dumps, records))


def test_history_behaves_as_a_tuple():
    history, expected = History("abc"), ("a", "b", "c")
    history.add_turns("d")
    assert history == expected and expected == history and history != ("a", "b")
    assert (repr(history), hash(history)) == (repr(expected), hash(expected))
    assert (history[-1], history[-2:], history[::-1]) == ("c", ("b", "c"), ("c", "b", "a"))
    assert "d" not in history and list(reversed(history)) == ["c", "b", "a"]
    assert history + expected == expected + history == expected * 2
    assert pickle.loads(pickle.dumps(history)) == copy.deepcopy(history) == expected
    with pytest.raises(IndexError, match="3 turns"):
        history[3]


def test_branches_of_a_history_are_independent():
    root = History("a")
    first, second = root.add_turns("b", "c"), root.add_turns("b", None, " ", "d")
    assert (root, first, second) == (("a",), ("a", "b", "c"), ("a", "b", "d"))
    assert first.starts_with(root) and second.starts_with(root) and not second.starts_with(first)


def test_pair_is_equal_for_any_sequence_of_turns():
    pairs = [Pair("a", "b", history=kind("xy")) for kind in (list, tuple, History)]
    assert pairs[0] == pairs[1] == pairs[2] and len(set(pairs)) == 1


@pytest.mark.parametrize("history", ["hello", "", b"hello", None, {"a"}, {"a": "b"}, ["a", 1]])
def test_pair_rejects_invalid_history(history):
    with pytest.raises(TypeError, match="history"):
        Pair("a", "b", history=history)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param("ab cd ef", "- ab abcd", id="questions and answers"),
        pytest.param("ab bc cd", "- a ab", id="overlapping rows"),
        pytest.param("ab ac aa ad", "- - - -", id="alternative answers"),
        pytest.param("ab cd ce fg", "- ab ab abce", id="later alternatives"),
        pytest.param("ab bc ad de", "- a - a", id="branch at the opening turn"),
        pytest.param("ab bc cd be ef", "- a ab a ab", id="branch at a later turn"),
        pytest.param("ab ac bd ce", "- - a a", id="breadth first"),
        pytest.param("ab bc ef fg", "- a - e", id="missing row"),
        pytest.param("ab ba ac", "- a ab", id="response repeats the opening turn"),
        pytest.param("ab cd ef cg bh", "- ab abcd abcdef abcdefcg", id="repeated texts"),
    ],
)
def test_rows_of_a_dialogue_are_linked(rows, expected):
    assert join_histories(as_pairs(make_rows(rows))) == expected


def test_rows_with_no_dialogue_and_pair_objects_are_not_linked():
    assert join_histories(as_pairs(make_rows("ab bc", None))) == "- -"
    assert join_histories(as_pairs([Pair("a", "b", 1), Pair("b", "c", 1)])) == "- -"


def test_interleaved_dialogues_are_linked_separately():
    rows = itertools.chain(*zip(make_rows("ab cd", 0), make_rows("wx yz", "0"), strict=True))
    assert join_histories(as_pairs(rows)) == "- - ab wx"


@pytest.mark.parametrize(
    ("other_count", "expected"), [(MAX_OPEN_DIALOGUES - 1, ("a", "b")), (MAX_OPEN_DIALOGUES, ())]
)
def test_least_recently_seen_dialogue_is_evicted(other_count, expected):
    first, last = make_rows("ab cd", "ticket")
    others = [row for index in range(other_count) for row in make_rows("xy", index)]
    assert as_pairs([first, *others, last])[-1].history == expected


def test_every_source_of_rows_gives_the_same_history(write_file, tmp_path):
    rows = make_rows("ab cd", "first") + make_rows("ef fg", "second")
    frame = pandas.DataFrame(rows)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    write_file("a.csv", frame.to_csv(index=False))
    write_file("a.json", json.dumps(rows))
    write_file("a.jsonl", dump_json_lines(rows))
    results = [
        *map(read_pairs, tmp_path.iterdir()),
        *map(as_pairs, (rows, frame, datasets.Dataset.from_list(rows))),
    ]
    assert list(map(join_histories, results)) == ["- ab - e"] * 8


MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "It's late."},
    {"role": "assistant", "content": "你好"},
]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["It's late.", "", "你好"], ("It's late.", "你好")),
        (MESSAGES, ("It's late.", "你好")),
        ([["a", "b"], ["c", None]], ("a", "b", "c")),
        ("Hello, again", ("Hello, again",)),
        ("[urgent] Hello", ("[urgent] Hello",)),
        (42, ("42",)),
        ([], ()),
        (None, ()),
    ],
)
def test_history_column(write_file, value, expected):
    record = {"query": "q", "reply": "r", "History": value}
    json_cell = json.dumps(value) if isinstance(value, list) else value
    paths = [
        write_file("a.jsonl", json.dumps(record)),
        write_file("a.json", json.dumps(record)),
        write_file("repr.csv", pandas.DataFrame([record]).to_csv(index=False)),
        write_file(
            "a.csv", pandas.DataFrame([record | {"History": json_cell}]).to_csv(index=False)
        ),
    ]
    for pairs in [as_pairs([record]), *map(read_pairs, paths)]:
        assert pairs == [Pair("q", "r", history=expected)]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('["a", "b"', "not a valid JSON list"),
        ("['a' 'b']", "not a valid JSON list"),
        ("[“a”, “b”]", "not a valid JSON list"),
        ('["\\ud83d"]', "not a valid JSON list"),
        ({"a": "b"}, "is an object"),
        ([{"role": "user", "message": "a"}], "has no 'content'"),
        ([[["a"]]], "is a list, not text"),
        pytest.param("[" * 100_000, "100 levels", id="nested"),
    ],
)
def test_invalid_history_error_has_line_number(write_file, value, message):
    records = [{"query": "q", "reply": "r", "history": history} for history in ([], value)]
    with pytest.raises(ValueError, match=f"line 2: .*{message}"):
        read_pairs(write_file("a.jsonl", dump_json_lines(records)))


def test_history_column_overrides_earlier_rows():
    rows = make_rows("ab cd ef gh")
    for row, history in zip(rows, [["x"], None, [], ""], strict=True):
        row["history"] = history
    assert join_histories(as_pairs(rows)) == "x xab - ef"


def test_history_key_precedes_a_conversation():
    assert join_histories(as_pairs([{"history": ["x"], "turns": ["a", "b", "c"]}])) == "x xa"


def test_history_column_may_be_chosen_as_the_utterance():
    assert as_pairs([{"history": "a", "reply": "b"}], utterance="history") == [Pair("a", "b")]


def test_history_omits_empty_turns():
    assert join_histories(as_pairs([{"turns": ["a", "b", " ", "c", "d"]}])) == "- ab"


def test_convokit_history_follows_the_reply_chain(write_file):
    parents = {"d": "c", "f": "e", "e": "b", "c": "b", "b": "a", "a": None, "x": "y", "y": "x"}
    records = [{"id": id, "reply-to": parent, "text": id} for id, parent in parents.items()]
    pairs = read_pairs(write_file("utterances.jsonl", dump_json_lines(records)))
    assert join_histories(pairs[:5]) == "ab ab a a -"
    assert [pair.response for pair in pairs[5:]] == ["x", "y"]


def test_word_segmentation_is_removed_from_history(write_file):
    dialogues = [["你 好", "早 安", "吃 了", "没 有"], ["下 雨", "带 伞", "好 的"]]
    pairs = read_pairs(write_file("a.json", json.dumps(dialogues)))
    assert join_histories(pairs) == "- 你好 你好早安 - 下雨"


@pytest.mark.parametrize("layout", ["list", "chat", "rows", "alternatives", "convokit"])
def test_long_dialogue_takes_linear_memory(write_file, layout):
    turns = [f"你 好 {index}" for index in range(5000)]
    exchanges = list(itertools.batched(turns, 2))
    roles = itertools.cycle(["user", "assistant"])
    records = {
        "list": [turns],
        "chat": [{"messages": [{"role": next(roles), "content": turn} for turn in turns]}],
        "rows": [{"query": u, "reply": r, "dialogue": 1} for u, r in exchanges],
        "alternatives": [
            {"query": u, "reply": reply, "dialogue": 1} for u, r in exchanges for reply in ("x", r)
        ],
        "convokit": [
            {"id": index, "reply-to": index - 1, "text": turn} for index, turn in enumerate(turns)
        ][::-1],
    }[layout]
    path = write_file("a.jsonl", dump_json_lines(records))
    tracemalloc.start()
    try:
        pairs = read_pairs(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert max(len(pair.history) for pair in pairs) == len(turns) - 2
    assert peak_bytes < 2000 * len(turns)  # copies would take at least 10,000 bytes per turn
    assert len(pickle.dumps(pairs)) < 200 * len(turns)


def test_original_weibo_excerpt_has_no_history(dialogue_data):
    assert not any(pair.history for pair in read_pairs(dialogue_data / "formats" / "weibo_stc"))
