"""Detect Chinese corpora, to choose the pretrained BERT."""

import re
from collections.abc import Sequence

from rgfast.corpus.pair import Pair

HAN = "[\u4e00-\u9fff]"


def is_chinese(pairs: Sequence[Pair]) -> bool:
    """Whether a sample has more Han characters than Latin words."""
    sample = " ".join(pair.utterance for pair in pairs[:: 1 + len(pairs) // 1000])
    return len(re.findall(HAN, sample)) > len(re.findall("[A-Za-z]+", sample))
