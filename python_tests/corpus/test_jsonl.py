import gzip
import json
import random

import pytest

from rgfast.corpus import Pair, iter_pairs, read_pairs
from rgfast.corpus.source import MAX_LINE
from rgfast.index import Index

VALID_LINE = b'{"utterance": "a", "response": "b"}\n'


def read_through_index(path):
    """Takes the extension's fast path wherever it accepts a line."""
    return list(Index.build(iter_pairs(path)))


@pytest.fixture(params=[read_pairs, read_through_index])
def read(request):
    return request.param


@pytest.mark.parametrize("name", ["pairs.jsonl", "pairs.jsonl.gz"])
def test_bom_crlf_blank_lines_and_escapes(read, name, tmp_path):
    content = (
        '\ufeff{"utterance": "Hi\u2028there\u0085", "response": "你好", "dialogue": "d1"}\r\n'
        "\r\n   \n"
        '{"dialogue":7,"response":"\\ud83d\\ude00\\n\\"\\\\\\/","utterance":"\\u00e9"}\n'
        '{"utterance": "", "response": " x ", "dialogue": null, "tags": ["a"]}\n'
        '{"utterance": "a", "response": "b", "dialogue": ""}\n'
        '\t{"utterance": "a", "response": "b", "dialogue": 8.0}'
    ).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert read(tmp_path / name) == [
        Pair("Hi\u2028there\u0085", "你好", "d1"),
        Pair("é", '😀\n"\\/', 7),
        Pair("", " x ", None, {"tags": ["a"]}),
        Pair("a", "b"),
        Pair("a", "b", 8),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "a"}', "no utterance or response column among 'text'"),
        (b'{"utterance": "a", "response": {}}', "'response' is an object"),
        (b'{"utterance": "a", "response": "b", "dialogue": [1]}', "'dialogue' is a list"),
        (b'{"utterance": "a", "response": "b", "dialogue": 1.5}', "'dialogue' is a number with"),
        (b'{"utterance": "a", "response": "b", "response": "c"}', "'response' appears twice"),
        (b'{"utterance": "a", "response": "b', "not one JSON object"),
        (VALID_LINE.strip() * 2, "not one JSON object"),
        (b'"a"', "a string, not an object"),
        (b'{"utterance": "caf\xe9", "response": "b"}', "not utf-8.*--encoding"),
        (b'{"utterance": "\\ud83d", "response": "b"}', "half of a surrogate pair"),
        pytest.param(b"[" * 100_000, "nested more deeply", id="nested"),
        pytest.param(b"x" * (MAX_LINE + 1), "longer than the limit", id="long"),
    ],
)
def test_invalid_line_error_has_line_number_and_cause(read, line, cause, tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_bytes(VALID_LINE + b"\n" + line + b"\n" + VALID_LINE)
    with pytest.raises(ValueError, match=f"pairs.jsonl, line 3: .*{cause}"):
        read(path)


def test_lines_are_counted_across_blocks_and_may_reach_the_limit(read, tmp_path):
    path = tmp_path / "pairs.jsonl"
    longest = VALID_LINE.replace(b'"b"', b'"' + b"b" * (MAX_LINE - len(VALID_LINE) + 2) + b'"')
    path.write_bytes(longest + VALID_LINE + longest * 2 + b"oops\n")
    with pytest.raises(ValueError, match="line 5: not one JSON object"):
        read(path)


@pytest.mark.parametrize(
    "content", [gzip.compress(VALID_LINE * 9)[:-6], VALID_LINE], ids=["truncated", "uncompressed"]
)
def test_invalid_gzip_file_is_rejected(read, content, tmp_path):
    (tmp_path / "pairs.jsonl.gz").write_bytes(content)
    with pytest.raises(ValueError, match="not a valid gzip file"):
        read(tmp_path / "pairs.jsonl.gz")


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n"])
def test_an_empty_file_is_an_error(read, content, tmp_path):
    (tmp_path / "pairs.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match="contains no pairs"):
        read(tmp_path / "pairs.jsonl")


def test_the_fast_path_agrees_with_the_reader_on_mutated_lines(tmp_path):
    rng = random.Random(0)
    path = tmp_path / "pairs.jsonl"

    def get_result_or_error(read):
        try:
            return read(path)
        except ValueError as error:
            return str(error)

    accepted_count = 0
    for _ in range(2000):
        text = "".join(rng.choices('ab "\\/\t\x7fé你😀', k=rng.randint(0, 12)))
        fields = {"utterance": text, "response": text[::-1], "dialogue": rng.choice([10, "", text])}
        line = bytearray(json.dumps(fields, ensure_ascii=rng.random() < 0.5).encode())
        for _ in range(rng.randint(0, 2)):
            offset = rng.randrange(len(line))
            inserted = rng.choices(b'"\\{},: \r\t0-.eud\x80\xc0\xed\xff', k=rng.randint(0, 1))
            line[offset : offset + rng.randint(0, 1)] = inserted
        path.write_bytes(line)
        assert get_result_or_error(read_through_index) == get_result_or_error(read_pairs), line
        accepted_count += isinstance(get_result_or_error(read_pairs), list)
    assert 500 < accepted_count < 1700


def test_index_accepts_partly_consumed_reader(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_bytes(VALID_LINE * 3)
    pairs = iter_pairs(path)
    assert next(pairs) == Pair("a", "b")
    assert len(Index.build(pairs)) == 2
    with pytest.raises(FileNotFoundError):
        iter_pairs(tmp_path / "missing.jsonl")
