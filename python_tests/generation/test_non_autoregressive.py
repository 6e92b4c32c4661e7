import numpy as np

from rgfast.generation.non_autoregressive import assign_keyword_positions
from rgfast.utils.records import KeywordPrediction


def test_the_likelier_keyword_wins_a_position():
    probabilities = [[[0.1, 0.5, 0.3, 0.1], [0.2, 0.7, 0.05, 0.05], [0.97, 0.01, 0.01, 0.01]]]
    mask = np.array([[True, True, False]])
    assert assign_keyword_positions(
        KeywordPrediction(mask, mask, mask, mask, np.log(probabilities))
    ).tolist() == [[-1, 1, 0]]
