"""The defaults that depend on the device, the corpus or the BERT."""

import math
from typing import Any

ENGLISH_BERT, CHINESE_BERT = "google-bert/bert-base-uncased", "google-bert/bert-base-chinese"

# Outside the presets, so that resuming a run which was started without them does not request them.
TEMPLATE_DEFAULTS = {"delexicalize": True, "history_dropout": 0.2, "restrict_words": False}

_MAX_TOKENS_CHOICES = (64, 128, 256)
_MIN_STEP_COUNT, _MAX_EPOCH_COUNT = 1500, 30


def resolve_device_defaults(use_gpu: bool) -> dict[str, Any]:
    return {
        "encoder_width": 256 if use_gpu else 128,
        "encoder_feed_forward": 512 if use_gpu else 256,
        "batch_size": 512 if use_gpu else 32,
        "micro_batch_size": 0 if use_gpu else 96,
        "sampled_softmax": 0 if use_gpu else 256,
    }


def resolve_language_defaults(is_chinese: bool) -> dict[str, Any]:
    """Without `restraint`, nearly half of a Chinese reply would repeat its query."""
    return {"bert": CHINESE_BERT if is_chinese else ENGLISH_BERT, "restraint": float(is_chinese)}


def resolve_learning_rate(hidden_size: int, layer_count: int, batch_size: int) -> float:
    """Return a peak learning rate that falls with the BERT's size and for small batches."""
    batch_scale = math.sqrt(min(batch_size / 128, 1))
    return round(0.5 / hidden_size / math.sqrt(layer_count) * batch_scale, 6)


def resolve_epoch_count(pair_count: int, batch_size: int) -> int:
    """Return one epoch, since responses are soon memorized, or enough for 1,500 steps."""
    return min(max(1, math.ceil(_MIN_STEP_COUNT * batch_size / pair_count)), _MAX_EPOCH_COUNT)


def resolve_max_tokens(response_token_count: int) -> int:
    """Return the smallest of 64, 128 and 256 that holds such a response and two special tokens."""
    fitting = (size for size in _MAX_TOKENS_CHOICES if response_token_count <= size - 2)
    return next(fitting, _MAX_TOKENS_CHOICES[-1])
