import gzip
import pickle
import random
import resource
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from python_tests.index.reference import generate_sentences, to_rows
from rgfast.corpus import Pair
from rgfast.index import DamagedIndexError, Index

TEXTS = generate_sentences(random.Random(0), 4000, 2000, 12)


@pytest.fixture
def file(tmp_path):
    Index.build(TEXTS, output=tmp_path)
    return tmp_path / "index.rgfast"


def read_results(directory):
    index = Index.load(directory)
    return to_rows(index.search(TEXTS[::20], 3, (0, 1))), index[0], index[3999]


def test_bit_flip_raises_or_returns_correct_results(file):
    original_bytes, expected = file.read_bytes(), read_results(file.parent)
    rng = random.Random(0)
    errors = 0
    for offset in [
        *range(0, 784, 19),
        *rng.sample(range(len(original_bytes)), 60),
        len(original_bytes) - 1,
    ]:
        file.write_bytes(
            original_bytes[:offset]
            + bytes([original_bytes[offset] ^ 4])
            + original_bytes[offset + 1 :]
        )
        try:
            assert read_results(file.parent) == expected
        except DamagedIndexError as error:
            assert str(file) in str(error)
            errors += 1
    assert errors > 80


def test_corruption_is_detected_on_read_and_on_save(file, tmp_path_factory):
    content = file.read_bytes()
    offset = content.index(max(TEXTS[2000:], key=len).encode(), 70_000)
    file.write_bytes(content[:offset] + b"?" + content[offset + 1 :])
    index = Index.load(file.parent)
    assert index[0].utterance == TEXTS[0]
    with pytest.raises(DamagedIndexError, match="checksum"):
        list(index)
    with pytest.raises(DamagedIndexError, match="checksum"):
        index.save(tmp_path_factory.mktemp("copy"))


@pytest.mark.parametrize("length", [0, 5, 300, 70_000, -1])
def test_load_rejects_truncated_file(file, length):
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(DamagedIndexError, match="truncated"):
        Index.load(file.parent)


def test_load_rejects_newer_format(file):
    content = file.read_bytes()
    file.write_bytes(content[:8] + b"\x63" + content[9:])
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        Index.load(file.parent)


def load_fixture(version, directory):
    saved = Path(__file__).with_name(f"format_{version}.rgfast.gz")
    (directory / "index.rgfast").write_bytes(gzip.decompress(saved.read_bytes()))
    return Index.load(directory)


def test_format_1_stays_readable(tmp_path):
    """The file is the saved form of these pairs, and must never be written again."""
    index = load_fixture(1, tmp_path)
    assert list(index) == [
        Pair("Where is my extraordinary parcel?", "On its way.", "d1", {"topic": "post"}),
        Pair("我的包裹在哪里", "在路上", 2),
        Pair(" ".join(f"w{number}" for number in range(300)), "many words"),
        Pair("w1 w150 w280 w299", "few words"),
        Pair("where is my parcel, my extraordinary parcel", "Lost."),
    ]
    assert to_rows(index.search(["my extraordinary parcel", "包裹在哪里", "w150 w280 w299"])) == [
        [(0, 0.6), (5, 0.6)],
        [(2, 5 / 7), (-1, 0.0)],
        [(4, 0.75), (-1, 0.0)],
    ]


@pytest.mark.parametrize("is_edited", [False, True])
def test_format_1_supports_every_operation_and_saves_as_format_2(is_edited, tmp_path):
    index = load_fixture(1, tmp_path)
    pairs = list(index)
    assert not index.has_history
    assert index.find_exact("where is my  extraordinary parcel?", {"topic": "post"}) == 0
    assert to_rows(index.retrieve("w1 w150 w280 w299", 1, history=["hi"])) == [[(4, 1.0)]]
    if is_edited:
        pairs.append(Pair("yes", "Done.", history=["Cancel it?"], curated=True))
        assert index.add(pairs) == range(6, 7)
        assert index.remove(containing="包裹").removed_ids == [2]
        del pairs[1]
    index.save(tmp_path)
    assert (tmp_path / "index.rgfast").read_bytes()[8] == 2
    assert list(Index.load(tmp_path)) == pairs


FORMAT_2_PAIRS = [
    Pair("Where is my parcel?", "Which order?", "d1", {"topic": "post", "a": 1}),
    Pair("The blue shirt", "On its way.", "d1", {}, ["Where is my parcel?", "Which order?"]),
    Pair("我的包裹在哪里", "在路上", 2, {}, ["你好"], curated=True),
    Pair("👍", "Glad to help.", curated=True),
]


def test_format_2_stays_readable(tmp_path):
    """The file is the saved form of FORMAT_2_PAIRS, and must never be written again."""
    index = load_fixture(2, tmp_path)
    assert list(index) == FORMAT_2_PAIRS
    assert to_rows(index.search("blue shirt", 1)) == [[(1, 2 / 3)]]
    assert to_rows(index.retrieve("my shirt", 2, history=["which order"])) == [[(1, 0.5), (0, 0.2)]]
    queries = [
        "Where is my parcel?",
        "WHERE is my parcel?",
        "The blue shirt",
        "我的包裹在哪里",
        "👍",
    ]
    assert list(map(index.find_exact, queries)) == [0, 0, None, 2, 3]
    assert not index.add(FORMAT_2_PAIRS)


def test_saving_an_unedited_index_copies_its_bytes(tmp_path):
    Index.build(FORMAT_2_PAIRS, output=tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "a/index.rgfast").read_bytes() == (tmp_path / "b/index.rgfast").read_bytes()


def test_uncommitted_trailing_bytes_are_ignored_and_not_saved(file):
    expected, content = read_results(file.parent), file.read_bytes()
    file.write_bytes(content + b"a killed append")
    assert read_results(file.parent) == expected
    Index.load(file.parent).save(file.parent)
    assert file.read_bytes() == content


def test_the_file_does_not_depend_on_the_thread_count(file, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    Index.build(TEXTS, output=other, threads=5)
    assert (other / file.name).read_bytes() == file.read_bytes()


def test_open_reader_is_unaffected_by_save(file):
    file.chmod(0o600)
    reader = Index.load(file.parent)
    Index.build(["something else"]).save(file.parent)
    assert [pair.utterance for pair in reader] == TEXTS
    assert len(Index.load(file.parent)) == 1
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_full_disk_preserves_old_index(file):
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    index = Index.load(file.parent)
    index.add(["more"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"File too large.*{file.parent}"):
            index.save(file.parent)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == before
    assert index[4000].utterance == "more"


def test_killed_writer_preserves_old_index(file):
    script = """
import os, sys, rgfast
def pairs():
    yield from ["halfwritten " * 1000] * 1000
    os.kill(os.getpid(), 9)
rgfast.Index.build(pairs(), output=sys.argv[1])
"""
    expected = read_results(file.parent)
    assert subprocess.run([sys.executable, "-c", script, file.parent]).returncode == -signal.SIGKILL
    assert read_results(file.parent) == expected

    def has_partial_file():
        return any(b"halfwritten" in path.read_bytes() for path in file.parent.iterdir())

    assert has_partial_file()
    Index.load(file.parent).save(file.parent)
    assert not has_partial_file()


def test_saved_index_pickles_as_path_until_replaced(file):
    index = Index.load(file.parent)
    by_path = pickle.dumps(index)
    assert len(by_path) < 2000
    assert len(pickle.loads(by_path)) == 4000

    Index.build(["something else"]).save(file.parent)
    with pytest.raises(ValueError, match="changed since it was pickled"):
        pickle.loads(by_path)
    assert len(pickle.loads(pickle.dumps(index))) == 4000


def test_an_index_holds_no_file_descriptors(file):
    before = len(list(Path("/dev/fd").iterdir()))
    indexes = [Index.load(file.parent), Index.build(["a"])]
    indexes[0].add(["b"])
    assert len(list(Path("/dev/fd").iterdir())) == before
