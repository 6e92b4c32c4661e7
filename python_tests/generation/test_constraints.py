import random

import numpy as np
import pytest

from rgfast.generation.constraints import ConstraintTracker, satisfies_constraints
from rgfast.generation.interfaces import DecodingRequest
from rgfast.tokenization.sequences import find_subsequence

UNCONSTRAINED_IDS, MAX_LENGTH = range(5), 14
IS_LITERAL = np.arange(9) >= len(UNCONSTRAINED_IDS)


def sample_sequence(request, rng):
    """Return a random sequence that the tracker allows, or None if no token is allowed."""
    tracker = ConstraintTracker(request, IS_LITERAL, MAX_LENGTH)
    while True:
        constraints = tracker.get_constraints()
        token_ids = {
            *constraints.allowed_ids,
            *([] if constraints.is_exclusive else UNCONSTRAINED_IDS),
        } - {*constraints.banned_ids}
        if len(tracker.token_ids) == MAX_LENGTH or (constraints.can_end and rng.random() < 0.1):
            return tracker.token_ids if constraints.can_end else None
        if not token_ids:
            return None
        tracker.append_token(rng.choice(sorted(token_ids)))


@pytest.mark.parametrize("seed", range(4))
def test_any_allowed_sequence_is_valid_and_has_only_complete_literals(seed):
    rng, finished_count = random.Random(seed), 0

    def sample_phrases(token_ids, max_count):
        lengths = (rng.randint(1, 4) for _ in range(rng.randint(0, max_count)))
        return list({tuple(rng.choices(token_ids, k=length)) for length in lengths})

    for _ in range(1000):
        literals = [
            phrase for phrase in sample_phrases(range(9), 4) if IS_LITERAL[list(phrase)].any()
        ]
        forced = sample_phrases(range(9), 2)
        banned = [
            b
            for b in sample_phrases(UNCONSTRAINED_IDS, 2)
            if not any(find_subsequence(b, r) for r in forced)
        ]
        request = DecodingRequest(0, literals=literals, forced=forced, banned=banned)
        if (sequence := sample_sequence(request, rng)) is None:
            continue
        finished_count += 1
        assert satisfies_constraints(sequence, request), (request, sequence)
        covered = {
            start + i
            for phrase in literals + forced
            for start in find_subsequence(phrase, sequence)
            for i in range(len(phrase))
        }
        assert {i for i, token_id in enumerate(sequence) if IS_LITERAL[token_id]} <= covered, (
            request,
            sequence,
        )
    assert finished_count >= 985  # a ban can block a forced word at the last position that fits it
