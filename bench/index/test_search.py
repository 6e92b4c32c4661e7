"""Search through the public API, strings in, on one thread unless a case says otherwise."""

import collections
import random
import timeit
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from bench.index import baselines
from bench.index.corpora import SPLIT
from bench.index.report import RESULTS
from rgfast.corpus import read_pairs
from rgfast.index import Hits, words
from testkit.data import DATA_DIRECTORY

CORPORA = ["cornell", "lccc", "1.1M", "11.3M"]


@dataclass(frozen=True)
class Case:
    corpus: str
    variant: str = ""
    k: int = 2
    band: tuple[float, float] = (0.5, 0.9)

    def __str__(self):
        return f"{self.corpus} {self.variant}".strip()

    def get_queries(self, get_corpus):
        queries = get_corpus(self.corpus).queries
        if self.variant != "frequent words":
            return queries
        counts = collections.Counter(word for query in queries for word in words(query))
        frequent_words = [word for word, _ in counts.most_common(30)]
        rng = random.Random(0)
        return [" ".join(rng.sample(frequent_words, rng.randint(1, 12))) for _ in queries]


CASES = [
    *map(Case, CORPORA),
    *(Case(name, "nearest", band=(0.0, 1.0)) for name in [*CORPORA, "identical", "documents"]),
    *(
        case
        for name in ("cornell", "11.3M")
        for case in (
            *(Case(name, f"k={k}", k=k) for k in (1, 10, 100)),
            Case(name, "nearest k=100", k=100, band=(0.0, 1.0)),
            *(
                Case(name, f"band {low}-{high}", band=(low, high))
                for low, high in [(0.8, 1), (0.2, 0.4)]
            ),
            Case(name, "frequent words"),
        )
    ),
    Case("identical"),
    Case("documents"),
]


def sample_evenly(queries, count):
    return queries[:: max(1, len(queries) // count)]


def make_equality_check(expected):
    def check(hits):
        np.testing.assert_array_equal(hits.ids, expected.ids)
        np.testing.assert_array_equal(hits.scores, expected.scores)

    return check


@pytest.mark.parametrize("system", ["Lucene", "rgfast"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_batch(case, system, measure, get_corpus, get_index, get_lucene):
    """Lucene has fewer of the queries where it would take minutes; both must agree on those."""
    queries, index = case.get_queries(get_corpus), get_index(case.corpus)
    lucene, options = get_lucene(case.corpus), (case.k, case.band)
    count = {"1.1M": 1500, "11.3M": 500, "identical": 100, "documents": 100}.get(case.corpus, 6000)
    shared = sample_evenly(queries, count // 10 if case.variant else count)
    if system == "Lucene":
        lucene.tune(sample_evenly(shared, max(8, len(shared) // 25)), *options)
        check = make_equality_check(index.search(shared, *options))
        rounds = 3 if case.corpus in ("cornell", "lccc") else 1
        measure(
            str(case), system, lambda: lucene.search(shared, *options), len(shared), rounds, check
        )
    else:
        sampled_queries = sample_evenly(shared, 10)
        make_equality_check(lucene.search(sampled_queries, *options))(
            index.search(sampled_queries, *options)
        )
        check_equal = make_equality_check(index.search(queries, *options))
        rounds = 3 if case.corpus == "documents" else 10 if case.variant else 100
        measure(
            str(case),
            system,
            lambda: index.search(queries, *options, 1),
            len(queries),
            rounds,
            check_equal,
        )


@pytest.mark.parametrize("name", ["cornell", "11.3M"])
def test_single_query(name, measure, get_corpus, get_index):
    queries, index = get_corpus(name).queries, get_index(name)
    check_equal = make_equality_check(index.search(queries))

    def run():
        return [index.search([query]) for query in queries]

    def check(rows):
        check_equal(Hits(*map(np.concatenate, zip(*rows, strict=True))))

    measure(name, "rgfast, one a call", run, len(queries), 15, check)


@pytest.mark.parametrize("name", ["cornell", "11.3M"])
def test_threads(name, benchmark, get_corpus, get_index):
    """Runs on one and two threads alternate, so that a drift in machine speed affects both."""
    queries, index = get_corpus(name).queries, get_index(name)
    make_equality_check(index.search(queries, threads=1))(index.search(queries, threads=2))
    seconds = {1: [], 2: []}

    def run():
        for threads, times in seconds.items():
            times += timeit.repeat(partial(index.search, queries, threads=threads), number=1)

    benchmark.pedantic(run, rounds=30)
    for threads, times in seconds.items():
        RESULTS[f"{name} threads", str(threads)] = np.median(times) / len(queries)


@pytest.mark.parametrize(
    ("name", "baseline", "count"),
    [
        *((name, baselines.SciPy, 600) for name in ("cornell", "lccc")),
        ("1.1M", baselines.SciPy, 200),
        ("11.3M", baselines.SciPy, 60),
        *((name, baselines.SetSimilaritySearch, 300) for name in ("cornell", "lccc")),
        ("1.1M", baselines.SetSimilaritySearch, 60),
        *((name, baselines.Datasketch, 1000) for name in ("cornell", "lccc")),
    ],
)
def test_python_baseline(name, baseline, count, measure, get_corpus, get_index):
    pytest.importorskip(
        {baselines.SciPy: "scipy", baselines.Datasketch: "datasketch"}.get(
            baseline, baseline.__name__
        )
    )
    corpus = get_corpus(name)
    queries, searcher = sample_evenly(corpus.queries, count), baseline(corpus)
    exact = get_index(name).search(queries)

    def record_recall(hits):
        """A different pair with the right score counts as found."""
        true_positive_count = sum(
            (collections.Counter(expected[expected > 0]) & collections.Counter(actual)).total()
            for expected, actual in zip(exact.scores, hits.scores, strict=True)
        )
        RESULTS[name, "Datasketch (recall)"] = true_positive_count / (exact.ids >= 0).sum()

    check = record_recall if baseline is baselines.Datasketch else make_equality_check(exact)
    measure(
        name,
        baseline.__name__,
        lambda: searcher.search(queries, 2, (0.5, 0.9)),
        len(queries),
        1,
        check,
    )


@pytest.mark.parametrize("k", [2, 100])
@pytest.mark.parametrize("name", ["cornell", "lccc"])
def test_retrieve_with_history(name, k, measure, get_index):
    pairs, index = read_pairs(DATA_DIRECTORY / name / f"{SPLIT}.jsonl.gz"), get_index(name)

    def run():
        return [index.retrieve(pair.utterance, k, history=pair.history) for pair in pairs]

    def check(rows):
        first_turns = [row for row, pair in zip(rows, pairs, strict=True) if not pair.history]
        expected = index.search([pair.utterance for pair in pairs if not pair.history], k, (0, 1))
        np.testing.assert_array_equal([row.ids[0] for row in first_turns], expected.ids)

    measure(f"{name} two turns k={k}", "rgfast, one a call", run, len(pairs), 5, check)
