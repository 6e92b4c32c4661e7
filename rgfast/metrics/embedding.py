"""Embedding similarity. The word vectors never come from the model under test."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rgfast.corpus.source import Source, get_suffix, open_source
from rgfast.index import words
from rgfast.metrics.rouge import Words

Vector = NDArray[np.float32]
Vectors = Mapping[str, Vector]
Entry = tuple[str, Callable[[], Vector | None]]  # a word, and a lazy parser of its vector

SIMILARITY_NAMES = ("average", "max", "extrema", "greedy")
_MAX_UNDECODABLE_FRACTION = 0.01  # word2vec truncates long words, even inside a character


def compute_similarities(reply: Words, reference: Words, vectors: Vectors) -> tuple[float, ...]:
    """Return the cosines named by SIMILARITY_NAMES, skipping words with no vector.

    All are 0 if either side has no word with a vector.
    """
    word_vectors = [
        [vectors[word] for word in side if word in vectors] for side in (reply, reference)
    ]
    if not all(word_vectors):
        return (0.0,) * len(SIMILARITY_NAMES)
    reply_matrix, reference_matrix = map(np.stack, word_vectors)

    def pool_extrema(matrix: Vector) -> Vector:
        return np.where(matrix.max(0) >= -matrix.min(0), matrix.max(0), matrix.min(0))

    pools = (lambda matrix: matrix.mean(0), lambda matrix: matrix.max(0), pool_extrema)
    cosines = _normalize(reply_matrix) @ _normalize(reference_matrix).T
    greedy = (cosines.max(0).mean() + cosines.max(1).mean()) / 2
    return *(
        float(_normalize(pool(reply_matrix)) @ _normalize(pool(reference_matrix))) for pool in pools
    ), float(greedy)


def _normalize(vectors: Vector) -> Vector:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def is_vector_file(source: str | os.PathLike[str]) -> bool:
    """Whether `source` is a file rather than a BERT. Raises if a vector file is missing."""
    path = Path(source)
    if path.suffix.lower() in (".txt", ".vec", ".bin", ".gz"):
        path.stat()
    return path.exists() and not path.is_dir()


def load_vectors(source: str | os.PathLike[str], vocabulary: Collection[str]) -> Vectors:
    """Load vectors for `vocabulary` from a file, or from a BERT's name or directory."""
    path = Path(source)
    if not is_vector_file(path):
        return _from_bert(str(source), sorted(vocabulary))
    vectors: dict[str, Vector] = {}
    word_count = undecodable_count = 0
    with open_source(path, errors="replace") as file:
        iter_entries = _iter_binary_entries if get_suffix(path) == ".bin" else _iter_text_entries
        try:
            for name, parse in iter_entries(file):
                word_count, undecodable_count = (
                    word_count + 1,
                    undecodable_count + ("\ufffd" in name),
                )
                folded = [] if "\ufffd" in name else words(name)
                # Files list more frequent forms first, so the first of "The" and "the" is kept.
                is_needed = (
                    len(folded) == 1 and folded[0] in vocabulary and folded[0] not in vectors
                )
                if is_needed and (vector := parse()) is not None:
                    if not np.isfinite(vector).all():
                        raise ValueError(f"the vector of {name!r} is not finite")
                    vectors[folded[0]] = vector
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not a GloVe or word2vec file: {error}") from error
    if undecodable_count > _MAX_UNDECODABLE_FRACTION * word_count:
        raise ValueError(f"{undecodable_count:,} words of {path} are not UTF-8: save it as UTF-8")
    if not vectors:
        raise ValueError(
            f"{path} has a vector for none of these words: pass a file in their language"
        )
    return vectors


def _iter_text_entries(file: Source) -> Iterator[Entry]:
    """Read GloVe text, or word2vec text, which starts with a header line."""
    dimension = 0
    for line_number, line in file.iter_lines():
        name, _, values = line.replace("\t", " ").strip(" \n").partition(" ")
        if name and not dimension:
            dimension = len(values.split())
            if name.isdigit() and values.strip().isdigit():
                dimension = int(values)
                continue
            _parse_text_vector(line_number, values, max(dimension, 1))  # rejects a title line
        if name:
            yield name, partial(_parse_text_vector, line_number, values, dimension)


def _parse_text_vector(line_number: int, values: str, dimension: int) -> Vector | None:
    """Return None if the word contains a space, as a few in GloVe do."""
    fields = values.split()
    try:
        vector = np.array(fields[-dimension:], np.float32)
    except ValueError as error:
        raise ValueError(f"line {line_number} is not a word and its numbers ({error})") from error
    if len(fields) < dimension:
        raise ValueError(f"line {line_number} has {len(fields)} numbers, not {dimension}")
    return vector if len(fields) == dimension else None


def _iter_binary_entries(file: Source) -> Iterator[Entry]:
    count, dimension = map(int, file.stream.readline(64).split())
    for _ in range(count):
        name = bytearray()
        while (byte := file.stream.read(1)) not in (b" ", b""):
            name += byte
        if len(values := file.stream.read(4 * dimension)) < 4 * dimension:
            raise EOFError("unexpected end of file")
        yield name.decode(errors="replace"), np.frombuffer(values, np.float32).copy


def _from_bert(name: str, needed: list[str]) -> Vectors:
    """A word's vector is the mean of its pieces' input embeddings."""
    from rgfast.config import Config
    from rgfast.model import bert
    from rgfast.tokenization.vocabulary import Vocabulary

    table = bert.Bert(bert.pretrained(name, layers=1)).words.weight.detach().numpy()
    table = table - table.mean(0)  # their shared direction would make every cosine high
    vocabulary = Vocabulary(bert.with_tokenizer(Config(bert=name)).for_replies(0))
    encoded = zip(needed, vocabulary.encode(needed), strict=True)
    return {
        word: table[ids].mean(0) for word, ids in encoded if ids and vocabulary.unknown not in ids
    }
