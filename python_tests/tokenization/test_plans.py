import numpy as np
import pytest

from rgfast.tokenization import plans
from rgfast.tokenization.sequences import PAD_ID, pad_sequences

STOP, COMMON, RARE, OTHER = range(4)
IS_WORD, INVERSE_FREQUENCY = np.array([False, True, True, True]), np.array([1, 0.1, 0.9, 0.5])


def sample_plans(queries, replies, seed):
    return plans.sample_plans(
        pad_sequences(queries), pad_sequences(replies), IS_WORD, INVERSE_FREQUENCY, seed
    )


def test_a_plan_describes_its_reply_unless_dropped():
    samples = [
        sample_plans([[RARE, STOP]], [[COMMON, COMMON, RARE, STOP]], seed) for seed in range(2000)
    ]
    anchors, plan_ids = (np.concatenate(part) for part in zip(*samples, strict=True))
    assert set(anchors) == {COMMON, RARE}
    assert np.mean(anchors == RARE) == pytest.approx(0.9, abs=0.03)
    expected_parts = [anchors, plans.get_length_row(3)]
    for part, expected, dropped in zip(plan_ids.T, expected_parts, plans.NO_PLAN, strict=True):
        assert ((part == expected) | (part == dropped)).all()
        assert np.mean(part == dropped) == pytest.approx(0.23, abs=0.04)


def test_a_reply_with_no_word_has_no_anchor():
    assert sample_plans([[RARE], []], [[STOP], []], 0)[0].tolist() == [PAD_ID, PAD_ID]


def test_every_length_bucket_has_a_distinct_row():
    lengths = set(plans.get_length_row(range(100)))
    assert sorted([plans.UNSPECIFIED_ROW, plans.ANCHOR_PENDING_ROW, *lengths]) == list(
        range(plans.PLAN_EMBEDDING_COUNT)
    )
