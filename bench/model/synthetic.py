"""Synthetic pairs with the lengths of Cornell's, for a machine that lacks the corpus."""

import numpy as np

from rgfast import Pair

# Quantile: token count, for the responses of Cornell's filtered training pairs, truncated to 62.
LENGTH_QUANTILES = {0: 1, 0.1: 3, 0.2: 5, 0.3: 7, 0.4: 8, 0.5: 10, 0.6: 13, 0.7: 16, 0.8: 21}
LENGTH_QUANTILES |= {0.9: 31, 0.95: 39, 0.98: 50, 0.99: 57, 1: 62}
PUNCTUATION_FRACTION = 0.27  # of the tokens in those responses
WORDS = [f"w{rank}" for rank in range(30_000)]


def generate_pairs(pair_count: int, seed: int = 0) -> list[Pair]:
    """Words follow Zipf's law, and each is one token for a BERT made with WORDS."""
    generator = np.random.default_rng(seed)
    quantiles, token_counts = zip(*LENGTH_QUANTILES.items(), strict=True)
    lengths = np.interp(generator.random(2 * pair_count), quantiles, token_counts)
    end_offsets = lengths.round().astype(int).cumsum()
    zipf_weights = 1 / np.arange(1, len(WORDS) + 1) ** 1.15
    tokens = generator.choice(WORDS, end_offsets[-1], p=zipf_weights / zipf_weights.sum())
    is_punctuation = generator.random(len(tokens)) < PUNCTUATION_FRACTION
    tokens[is_punctuation] = generator.choice(list(".,'?"), is_punctuation.sum())
    texts = [" ".join(sentence) for sentence in np.split(tokens, end_offsets[:-1])]
    return [Pair(*pair) for pair in zip(texts[::2], texts[1::2], strict=True)]
