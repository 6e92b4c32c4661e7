"""The Python baselines, each with rgfast's `search(queries, k, band)` and word splitting."""

from array import array
from collections.abc import Iterable

import numpy as np

from bench.index.corpora import Corpus
from rgfast.corpus import iter_pairs
from rgfast.index import Hits, words


def iter_word_sets(corpus: Corpus) -> Iterable[set[str]]:
    return (set(words(pair.utterance)) for pair in iter_pairs(corpus.path))


def select_top_k(scored_candidates: Iterable[tuple[np.ndarray, np.ndarray]], k: int, band) -> Hits:
    """Hits from each query's candidate ids and their scores."""
    rows = []
    for ids, scores in scored_candidates:
        in_band = (scores > 0) & (scores >= band[0]) & (scores <= band[1])
        ids, scores = ids[in_band], scores[in_band]
        best = np.lexsort((ids, -scores))[:k]
        padding = (0, k - len(best))
        rows.append((np.pad(ids[best], padding, constant_values=-1), np.pad(scores[best], padding)))
    return Hits(*map(np.array, zip(*rows, strict=True)))


def rescore(sets: list[set[str]], query: set[str], ids: list[int]):
    shared = np.array([len(query & sets[id]) for id in ids], dtype=np.int64)
    sizes = np.array([len(sets[id]) for id in ids], dtype=np.int64)
    return np.array(ids, dtype=np.int64), shared / (len(query) + sizes - shared)


class SciPy:
    """Every overlap, as the product of two sparse matrices of ones."""

    def __init__(self, corpus: Corpus) -> None:
        self.columns: dict[str, int] = {}
        matrix = self._build_matrix(
            [self.columns.setdefault(word, len(self.columns)) for word in word_set]
            for word_set in iter_word_sets(corpus)
        )
        self.sizes = np.diff(matrix.indptr)
        self.by_word = matrix.T.tocsr()

    def _build_matrix(self, rows: Iterable[list[int]]):
        from scipy.sparse import csr_array

        columns, ends = array("i"), array("i", [0])
        for row in rows:
            columns.extend(row)
            ends.append(len(columns))
        ones = np.ones(len(columns), np.int16)
        return csr_array((ones, columns, ends), shape=(len(ends) - 1, len(self.columns)))

    def _score_batch(self, sets: list[set[str]]):
        known = (
            [self.columns[word] for word in word_set if word in self.columns] for word_set in sets
        )
        overlaps = self._build_matrix(known) @ self.by_word
        for query, begin, end in zip(sets, overlaps.indptr, overlaps.indptr[1:], strict=False):
            ids, shared = overlaps.indices[begin:end], overlaps.data[begin:end]
            yield ids, shared / (len(query) + self.sizes[ids] - shared)

    def search(self, queries: list[str], k: int, band) -> Hits:
        sets = [set(words(query)) for query in queries]
        batches = (
            self._score_batch(sets[offset : offset + 16]) for offset in range(0, len(sets), 16)
        )
        return select_top_k((row for batch in batches for row in batch), k, band)


class SetSimilaritySearch:
    def __init__(self, corpus: Corpus, low: float = 0.5) -> None:
        from SetSimilaritySearch import SearchIndex

        self.sets = list(iter_word_sets(corpus))
        self.ids = [id for id, word_set in enumerate(self.sets) if word_set]
        self.index = SearchIndex([self.sets[id] for id in self.ids], "jaccard", low)

    def search(self, queries: list[str], k: int, band) -> Hits:
        def score_candidates(query: set[str]):
            matches = self.index.query(query) if query else []
            return rescore(self.sets, query, [self.ids[index] for index, _ in matches])

        return select_top_k((score_candidates(set(words(query))) for query in queries), k, band)


class Datasketch:
    """MinHash LSH with 128 permutations. Its candidates are scored exactly, but some are missed."""

    def __init__(self, corpus: Corpus, low: float = 0.5) -> None:
        from datasketch import MinHashLSH

        self.sets = list(iter_word_sets(corpus))
        self.index = MinHashLSH(threshold=low, num_perm=128)
        for id, sketch in enumerate(self._compute_sketches(self.sets)):
            self.index.insert(id, sketch, check_duplication=False)

    @staticmethod
    def _compute_sketches(sets: list[set[str]]):
        from datasketch import MinHash

        encoded = ([word.encode() for word in word_set] for word_set in sets)
        return MinHash.generator(encoded, num_perm=128)

    def search(self, queries: list[str], k: int, band) -> Hits:
        sets = [set(words(query)) for query in queries]
        scored_candidates = (
            rescore(self.sets, query, self.index.query(sketch) if query else [])
            for query, sketch in zip(sets, self._compute_sketches(sets), strict=True)
        )
        return select_top_k(scored_candidates, k, band)
