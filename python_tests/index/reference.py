"""A brute-force reference in exact fractions, and random corpora to compare the index on."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from rgfast.corpus import Pair
from rgfast.index import Hits, Index, words

BANDS = [(0.5, 0.9), (0.0, 1.0), (0.7, 0.9), (0.1, 0.3), (1.0, 1.0), (0.5, 0.5), (0.25, 1.0)]


def generate_sentences(
    rng: random.Random, count: int, vocabulary_size: int, max_length: int
) -> list[str]:
    """Skewed word frequencies and many near copies, so that scores are high and often tied."""

    def sample_word() -> str:
        word_id = int(vocabulary_size ** rng.random())
        return f"w{word_id}" if word_id % 5 else f"alongerword{word_id}"

    sentences: list[list[str]] = []
    for _ in range(count):
        if sentences and rng.random() < 0.5:
            mutation_rate = rng.random() * 0.4
            sentences.append(
                [
                    sample_word() if rng.random() < mutation_rate else old
                    for old in rng.choice(sentences)
                ]
            )
        else:
            sentences.append([sample_word() for _ in range(rng.randint(0, max_length))])
    return [" ".join(sentence) for sentence in sentences]


def generate_conversations(
    rng: random.Random, count: int, history_probability: float, vocabulary_size: int = 12
) -> list[Pair]:
    """`count` dialogues of up to 5 distinct pairs, some with a greeting, some with no id."""
    turns = generate_sentences(rng, 6 * count, vocabulary_size, 5)
    pairs = []
    for _ in range(count):
        dialogue = rng.getrandbits(40) if rng.random() < 0.8 else None
        has_history = rng.random() < history_probability
        history = [rng.choice(turns)] if history_probability == 1 or rng.random() < 0.3 else []
        for _ in range(rng.randint(1, 5)):
            utterance, response = rng.choices(turns, k=2)
            metadata = {"shard": rng.choice([0, 0, 0, 1]), "ticket": rng.getrandbits(40)}
            curated = rng.random() < 0.2
            stored_history = history if has_history else ()
            pairs.append(Pair(utterance, response, dialogue, metadata, stored_history, curated))
            history += [utterance, response]
    return pairs


def build_edited_index(pairs: Sequence[Pair]) -> tuple[Index, dict[int, Pair]]:
    """An index of two segments with removed pairs, and its pairs by id."""
    split = len(pairs) * 4 // 5
    index = Index.build(pairs[:split])
    index.add(pairs[split:])
    # Only removals that edit no history keep both segments.
    for id in range(0, len(pairs), 7):
        if not index.remove(id, dry_run=True).edited_ids:
            index.remove(id)
    return index, {id: pairs[id] for id in index.ids().tolist()}


def tag_previous_turn(history: Sequence[str]) -> set[str]:
    return {f"previous {word}" for word in words(history[-1])} if history else set()


class BruteForce:
    def __init__(self, pairs: Mapping[int, Pair]) -> None:
        self.pairs = pairs
        self.sets = {id: set(words(pair.utterance)) for id, pair in pairs.items()}

    def rank_pairs(self, query: str, history: Sequence[str] = ()) -> list[tuple[Fraction, int]]:
        utterance_words = set(words(query))
        two_turn_words = utterance_words | tag_previous_turn(history)
        scored = []
        for id, stored_words in self.sets.items():
            query_words = utterance_words
            if history and self.pairs[id].history:
                query_words = two_turn_words
                stored_words = stored_words | tag_previous_turn(self.pairs[id].history)
            if overlap := len(query_words & stored_words):
                scored.append((Fraction(overlap, len(query_words | stored_words)), id))
        return sorted(scored, key=lambda hit: (-float(hit[0]), hit[1]))

    def leaks(self, query_pair: Pair, id: int) -> bool:
        stored, response_words = self.pairs[id], set(words(query_pair.response))
        if (
            self.sets[id] == set(words(query_pair.utterance))
            and set(words(stored.response)) == response_words
        ):
            return True
        if query_pair.dialogue is None or stored.dialogue is None:
            return self.sets[id] == response_words
        return str(query_pair.dialogue) == str(stored.dialogue)


def select_top_k(
    ranking: Iterable[tuple[Fraction, int]],
    k: int,
    band: tuple[float, float],
    excluded: Callable[[int], bool] = lambda id: False,
) -> list[tuple[int, float]]:
    low, high = (Fraction(str(end)) for end in band)
    row = []
    for score, id in ranking:
        if len(row) == k or score < low:
            break
        if score <= high and not excluded(id):
            row.append((id, float(score)))
    return row + [(-1, 0.0)] * (k - len(row))


def to_rows(hits: Hits) -> list[list[tuple[int, float]]]:
    return [
        list(zip(ids, scores, strict=True))
        for ids, scores in zip(hits.ids.tolist(), hits.scores.tolist(), strict=True)
    ]
