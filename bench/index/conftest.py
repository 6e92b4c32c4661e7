import functools

import pytest

from bench.index import corpora, lucene, report
from rgfast.corpus import iter_pairs
from rgfast.index import Index


@pytest.fixture(scope="session")
def get_corpus():
    if not corpora.DATA_DIRECTORY.is_dir():
        pytest.skip(f"no dialogue data in {corpora.DATA_DIRECTORY}: set RGFAST_DATA")
    return functools.cache(corpora.load)


@pytest.fixture(scope="session")
def get_index_directory(get_corpus):
    """Builds each index once a run, so that it is never an older version's."""

    @functools.cache
    def build(name):
        directory = corpora.WORK_DIRECTORY / f"rgfast-{name}"
        Index.build(iter_pairs(get_corpus(name).path), output=directory)
        return directory

    return build


@pytest.fixture(scope="session")
def get_index(get_index_directory):
    return functools.cache(lambda name: Index.load(get_index_directory(name)))


@pytest.fixture(scope="session")
def get_lucene(get_corpus):
    if not lucene.AVAILABLE:
        pytest.skip("Lucene is missing: see bench/index/requirements.txt")
    servers = {}

    def serve(name):
        if name not in servers:
            servers[name] = lucene.Lucene(get_corpus(name))
        return servers[name]

    yield serve
    for server in servers.values():
        server.close()


@pytest.fixture
def measure(benchmark):
    """Time `run`, validate its result with `check`, then record the median time per item."""

    def measure(case, system, run, items=1, rounds=1, check=lambda result: None):
        benchmark.group = case
        result = benchmark.pedantic(run, rounds=rounds)
        check(result)
        seconds = benchmark.stats.stats.median / items
        benchmark.extra_info["seconds_per_item"] = report.RESULTS[case, system] = seconds
        return result

    return measure


def pytest_terminal_summary(terminalreporter):
    if report.RESULTS:
        terminalreporter.section("index: time for one item, and targets")
        terminalreporter.line("\n".join(report.format_lines()))
