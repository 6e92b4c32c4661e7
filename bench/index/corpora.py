"""The benchmark's corpora: real ones, and large ones generated from Cornell."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgfast.corpus import read_pairs
from rgfast.index import words
from rgfast.utils.atomic import write_atomically
from testkit.data import CHECKOUT_DIRECTORY, DATA_DIRECTORY

WORK_DIRECTORY = Path(
    os.environ.get("RGFAST_BENCH_DIR", CHECKOUT_DIRECTORY / "build" / "bench-index")
)
SPLIT = os.environ.get("RGFAST_BENCH_SPLIT", "test")  # tune on "valid"

JUMP_PROBABILITY = 0.4
MAX_SPLICE_LENGTH = 50


@dataclass(frozen=True)
class Corpus:
    name: str
    path: Path
    queries: list[str]


def load(name: str) -> Corpus:
    """Generated files are kept in WORK_DIRECTORY for the next run."""
    source = "lccc" if name == "lccc" else "cornell"
    queries = read_utterances(DATA_DIRECTORY / source / f"{SPLIT}.jsonl.gz")
    if name == source:
        return Corpus(name, DATA_DIRECTORY / name / "train.jsonl.gz", queries)

    generate = {
        "1.1M": lambda: generate_spliced(1_100_000),
        "11.3M": lambda: generate_spliced(11_300_000),
        "identical": generate_identical,
        "documents": lambda: generate_documents(5000),
    }[name]
    path = WORK_DIRECTORY / f"{name}-single-turn.jsonl"
    if not path.exists():
        write_pairs(path, generate())
    if name == "identical":
        queries = ["what do you mean", "what do you want", "what do you mean by that"] * 100
    if name == "documents":
        queries = perturb_documents(path, queries)
    return Corpus(name, path, queries)


def read_utterances(path: Path) -> list[str]:
    return [pair.utterance for pair in read_pairs(path)]


def write_pairs(path: Path, texts: Iterable[str]) -> None:
    """Give each utterance a real response and its own dialogue, so that no pair has history."""
    responses = [
        json.dumps(pair.response) for pair in read_pairs(DATA_DIRECTORY / "cornell/train.jsonl.gz")
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as file:
        for index, text in enumerate(texts):
            utterance, response = json.dumps(text), responses[index % len(responses)]
            fields = f'"utterance": {utterance}, "response": {response}, "dialogue": {index}'
            file.write(f"{{{fields}}}\n".encode())


def generate_spliced(count: int) -> Iterator[str]:
    """Generate utterances that follow a real one, and may jump to any occurrence of each word."""
    sentences = [words(text) for text in read_utterances(DATA_DIRECTORY / "cornell/train.jsonl.gz")]
    sentences = [sentence for sentence in sentences if 1 <= len(sentence) <= MAX_SPLICE_LENGTH]
    text = np.array([word for sentence in sentences for word in [*sentence, ""]], dtype=object)
    word_ids = {"": 0}
    tokens = np.array([word_ids.setdefault(word, len(word_ids)) for word in text])
    starts = np.flatnonzero(np.roll(tokens, 1) == 0)
    occurrences = np.argsort(tokens, kind="stable")
    occurrence_counts = np.bincount(tokens)
    first_occurrences = occurrence_counts.cumsum() - occurrence_counts

    rng = np.random.default_rng(0)
    for start in range(0, count, 100_000):
        positions = rng.choice(starts, min(100_000, count - start))
        walks = np.full((len(positions), MAX_SPLICE_LENGTH), -1)
        active_rows = np.arange(len(positions))
        for step in range(MAX_SPLICE_LENGTH):
            walks[active_rows, step] = positions
            word = tokens[positions]
            jump_positions = occurrences[
                first_occurrences[word] + rng.integers(occurrence_counts[word])
            ]
            positions = (
                np.where(rng.random(len(positions)) < JUMP_PROBABILITY, jump_positions, positions)
                + 1
            )
            is_active = tokens[positions] != 0
            active_rows, positions = active_rows[is_active], positions[is_active]
        flat = text[walks[walks >= 0]].tolist()
        ends = (walks >= 0).sum(axis=1).cumsum().tolist()
        yield from (" ".join(flat[begin:end]) for begin, end in zip([0, *ends], ends, strict=False))


def generate_identical() -> Iterator[str]:
    """Cornell, then one utterance a million times."""
    yield from read_utterances(DATA_DIRECTORY / "cornell/train.jsonl.gz")
    yield from ["What do you mean?"] * 1_000_000


def generate_documents(count: int) -> Iterator[str]:
    """Sets of two to four thousand words, each from randomly chosen utterances."""
    sets = [set(words(text)) for text in read_utterances(DATA_DIRECTORY / "cornell/train.jsonl.gz")]
    rng = np.random.default_rng(0)
    for _ in range(count):
        indices = rng.integers(len(sets), size=rng.integers(1200, 3600))
        yield " ".join(sorted(set().union(*(sets[index] for index in indices))))


def perturb_documents(path: Path, unseen: list[str]) -> list[str]:
    """Stored documents with a fifth of their words cut and 100 unseen utterances added."""
    rng = np.random.default_rng(0)
    return [
        " ".join(
            [word for word in text.split() if rng.random() < 0.8] + unseen[offset : offset + 100]
        )
        for offset, text in enumerate(read_utterances(path)[::50])
    ]
