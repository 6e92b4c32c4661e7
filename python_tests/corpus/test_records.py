import json

import datasets
import pandas
import pytest

from rgfast.corpus import Pair, as_pairs, read_pairs
from rgfast.index import Index

RECORDS = [{"Question": "007", "answer": "NA", "id": 1}, {"Question": "é", "answer": "b", "id": 2}]
PAIRS = [Pair("007", "NA", None, {"id": 1}), Pair("é", "b", None, {"id": 2})]


def make_messages(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.json.gz", json.dumps({"version": 1, "data": RECORDS})),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", pandas.DataFrame(RECORDS).to_json()),
        ("a.json", json.dumps(pandas.DataFrame(RECORDS).to_dict("list"))),
        ("a.jsonl", "\r\n".join(map(json.dumps, RECORDS))),
        ("export", "\n".join(map(json.dumps, RECORDS))),
        ("export", json.dumps(RECORDS)),
    ],
)
def test_json_layouts(write_file, name, text, encoding):
    assert read_pairs(write_file(name, text, encoding)) == PAIRS


def test_one_of_several_lists_must_be_chosen(write_file, read_texts):
    path = write_file("a.json", json.dumps({"train": [["a", "b"]], "test": [["c", "d"]]}))
    with pytest.raises(ValueError, match=r"\['train', 'test'\]: choose one with --part"):
        read_pairs(path)
    assert read_texts(path, part="test") == [("c", "d")]


def test_many_records_by_key(write_file):
    pairs = read_pairs(
        write_file("a.json", json.dumps({f"t{n}": RECORDS[0] for n in range(20_000)}))
    )
    assert len(pairs) == 20_000 and pairs[7].metadata == {"key": "t7", "id": 1}


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ("customer support customer support", [("0", "1"), ("2", "3")]),
        ("client agent client agent", [("0", "1"), ("2", "3")]),
        ("user search assistant user", [("0", "2")]),
        ("Ann Bo Ann", [("0", "1"), ("1", "2")]),
    ],
)
def test_other_roles(roles, expected):
    messages = make_messages(*((role, str(n)) for n, role in enumerate(roles.split())))
    assert [(p.utterance, p.response) for p in as_pairs([{"messages": messages}])] == expected


def test_column_options_disable_the_fast_path(write_file, read_texts):
    path = write_file("a.jsonl", '{"utterance": "a", "response": "b"}')
    assert read_texts(path, utterance="response", response="utterance") == [("b", "a")]


def test_missing_values_are_skipped_and_counted(write_file, read_texts, caplog):
    lines = ['{"query": "a"}', '{"query": "b", "reply": null}', '{"query": "c", "reply": 42}']
    assert read_texts(write_file("a.jsonl", "\n".join(lines))) == [("c", "42")]
    assert caplog.text.count("read 1 pair; skipped 2 rows with no response (first at line 1)") == 2
    with pytest.raises(ValueError, match=r"no pairs: .* 'query': specify the name with --response"):
        read_pairs(write_file("a.jsonl", lines[0]))


def test_only_the_assistant_answers_in_a_chat(write_file, read_texts, caplog):
    messages = make_messages(
        ("system", "Be brief."),
        ("assistant", "Welcome."),
        ("user", "Hello."),
        ("user", [{"type": "image_url"}, {"type": "text", "text": "Where is it?"}]),
        ("assistant", None),
        ("tool", "found"),
        ("assistant", "Here."),
        ("user", "When?"),
        ("assistant", "Now."),
        ("user", "Thanks."),
    )
    sharegpt_messages = [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]
    records = [
        {"messages": messages, "ticket": 5},
        {"conversations": sharegpt_messages, "thread_id": "t"},
    ]
    path = write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    assert read_pairs(path) == [
        Pair("Hello.\nWhere is it?", "Here.", 1, {"ticket": 5}, ["Welcome."]),
        Pair("When?", "Now.", 1, {"ticket": 5}, ["Welcome.", "Hello.\nWhere is it?", "Here."]),
        Pair("a", "b", "t"),
    ]
    for reason in ("2 system or tool messages", "1 answer with no", "1 last question"):
        assert reason in caplog.text
    assert len(read_texts(path)) == 3


@pytest.mark.parametrize(
    "document",
    [
        {"messages": make_messages(("user", "a"), ("assistant", "b"))},
        {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]},
        {"conversations": [{"messages": make_messages(("user", "a"), ("assistant", "b"))}]},
        make_messages(("user", "a"), ("assistant", "b")),
        [make_messages(("user", "a"), ("assistant", "b"))],
        [{"dialog": ["a", "b"]}],
    ],
)
def test_one_conversation_in_json(write_file, read_texts, document):
    assert read_texts(write_file("a.json", json.dumps(document))) == [("a", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"query": "a", "reply": "b"},\n]', "line 1: .*trailing comma"),
        ('[{"query": "a", "reply": "b"}, {"query": "a", "reply": []}]', "record 2: 'reply' is a"),
        ('[{"query": "a", "reply": "cut \\ud83d"}]', "cut ' is half of a surrogate"),
        ('{"query": "a", "reply": "b", "x": ' + "[" * 101 + "]" * 101 + "}", "100 levels"),
        pytest.param("[" * 100_000, "100 levels", id="nested"),
    ],
)
def test_invalid_json_error_has_location(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_pairs(write_file("a.json", text))


@pytest.mark.parametrize(
    "make",
    [
        list,
        pandas.DataFrame,
        lambda records: pandas.DataFrame(records).convert_dtypes(),
        lambda records: pandas.DataFrame(records).set_index("id"),
        datasets.Dataset.from_list,
        lambda records: datasets.Dataset.from_list(records).with_format("pandas"),
    ],
)
def test_tables_in_python(make, caplog):
    table = make([*RECORDS, {"Question": "c", "answer": None, "id": 3}])
    assert as_pairs(table) == PAIRS
    assert "skipped 1 row with no response (row 2)" in caplog.text
    assert as_pairs(table, utterance="id", dialogue="question")[0] == Pair("1", "NA", "007")
    index = Index.build(table)
    assert list(index) == PAIRS
    assert index.add(table) == range(2, 2)
    assert index.neighbours(table).ids.shape == (2, 2)


def test_as_pairs_accepts_tuples_and_rejects_other_types():
    assert as_pairs(iter([("a", "b"), Pair("c", "d", 1)])) == [Pair("a", "b"), Pair("c", "d", 1)]
    splits = datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS))
    for invalid in (["ab"], [("a", None)], "train.jsonl", splits):
        with pytest.raises(TypeError):
            as_pairs(invalid)
    with pytest.raises(ValueError, match="among 'x', 'y'"):
        Index.build(pandas.DataFrame({"x": ["a"], "y": ["b"]}))
