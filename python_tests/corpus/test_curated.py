import json

import pandas
import pytest

from rgfast.corpus import Pair, as_pairs, iter_pairs, read_pairs


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["true", "TRUE", " Yes ", "y", "1", "1.0", "'1"], True),
        (["false", "False", "NO", "n", "0", "0.00", ""], False),
    ],
)
def test_curated_column_in_csv(write_file, cells, expected):
    text = "query,reply,Curated\n" + "".join(f"a,b,{cell}\n" for cell in cells)
    assert read_pairs(write_file("a.csv", text)) == [Pair("a", "b", curated=expected)] * len(cells)


@pytest.mark.parametrize("values", [[True, False, None], [1, 0, None]])
def test_curated_column_of_typed_values(write_file, tmp_path, values):
    records = [{"query": "a", "reply": "b", "curated": value} for value in values]
    frame = pandas.DataFrame(records)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    for pairs in [as_pairs(frame), *map(read_pairs, tmp_path.iterdir())]:
        assert pairs == [Pair("a", "b", curated=True), Pair("a", "b"), Pair("a", "b")]


@pytest.mark.parametrize("cell", ["maybe", "2", "0.5"])
def test_invalid_curated_error_has_line_number_and_value(write_file, cell):
    with pytest.raises(ValueError, match=f"line 3: 'curated' must be true, .* got '{cell}'"):
        read_pairs(write_file("a.csv", f"query,reply,curated\na,b,no\nc,d,{cell}\n"))


def test_two_curated_columns_are_rejected(write_file):
    with pytest.raises(ValueError, match="line 1: found the curated columns"):
        read_pairs(write_file("a.csv", "query,reply,curated,curated\na,b,yes,no\n"))


def test_curated_key_applies_to_a_whole_conversation():
    messages = [{"role": role, "content": "a"} for role in ("user", "assistant") * 2]
    pairs = as_pairs([{"messages": messages, "curated": True}, {"turns": ["a", "b"], "curated": 1}])
    assert [(pair.curated, pair.metadata) for pair in pairs] == [(True, {})] * 3


def test_curated_option_marks_every_pair(write_file):
    records = [{"utterance": "a", "response": "b"}, {"query": "a", "reply": "b", "curated": False}]
    path = write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    expected = [Pair("a", "b", curated=True)] * 2
    assert read_pairs(path, curated=True) == expected
    assert list(iter_pairs(path, curated=True).iter_chunks()) == expected
    assert as_pairs([records[1], ("a", "b")], curated=True) == expected


def test_string_is_rejected_as_curated():
    with pytest.raises(TypeError, match="curated must be True or False"):
        Pair("a", "b", curated="no")
    with pytest.raises(TypeError, match="curated must be True or False"):
        as_pairs([("a", "b")], curated="no")
