import gzip

import pytest

from rgfast.corpus import iter_pairs, read_pairs
from rgfast.index import Index


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode(encoding) if isinstance(content, str) else content
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write_file


@pytest.fixture
def read_texts():
    """Return the pairs' texts, checking that `read_pairs` and the index agree."""

    def read_texts(path, **options):
        pairs = read_pairs(path, **options)
        assert list(Index.build(iter_pairs(path, **options))) == pairs
        return [(pair.utterance, pair.response) for pair in pairs]

    return read_texts
