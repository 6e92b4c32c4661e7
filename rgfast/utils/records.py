"""The named records that pass between a decoding strategy, a backend and the model.

`Array` is a NumPy array in a decoding strategy and a torch tensor in the model. A state keeps the
backend's own array type. B is the batch size, and N the number of tokens in one decode step.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class PrefillInputs[Array](NamedTuple):
    context_ids: Array  # [B, 1 + 2K, T]: the query, K retrieved utterances, then their responses
    banned_mask: Array  # [B, 2, T]: tokens of the query and first response that are not keywords
    forced_ids: Array  # [B, F]: keywords that the user adds


class KeywordPrediction[Array](NamedTuple):
    """The output of SAKE and stage 1. Each field is [B, keywords] unless noted."""

    token_ids: Array
    token_type_ids: Array  # 0 for DIFFKEY, 1 for SIMKEY
    source_positions: Array  # in the sentence that each came from; -1 for a forced keyword
    mask: Array
    position_log_probs: Array  # [B, keywords, P]; -inf without stage 1


class LayerKVCache[Array](NamedTuple):
    """One layer's attention keys and values, each [B, heads, tokens, head size]."""

    keys: Array
    values: Array


type KVCache[Array] = Sequence[LayerKVCache[Array]]


class DecodeState[Array](NamedTuple):
    """What autoregressive decoding carries from one step to the next."""

    prefix_ids: Array  # [B, prefix length]: the tokens that the pointer may copy
    previous_ids: Array  # [B, prefix length]: the token before each of those in its sentence
    pointer_keys: Array  # [B, prefix length, pointer size]
    position_offsets: Array  # [B, 1]: BERT's position for the reply's first token
    kv_cache: KVCache[Array]  # the prefix, then every token that a step has read


class DecodeInputs[Array](NamedTuple):
    token_ids: Array  # [B, N]: the last token of each candidate
    positions: Array  # [B, N]: its position in that candidate; 0 for the start token
    plan_ids: Array  # [B, N, 2]: see rgfast.tokenization.plans
    attention_mask: Array  # [B, N, earlier + N], over the reply tokens of all steps so far
    requested_ids: Array  # [B, N, X]: tokens to score, however unlikely they are


class DecodeOutputs[Array](NamedTuple):
    token_ids: Array  # [B, N, C]: `requested_ids`, then the likeliest next tokens
    log_probs: Array  # [B, N, C]


class CanvasInputs[Array](NamedTuple):
    token_ids: Array  # [B, P - 1]: keywords at their positions, and [MASK] elsewhere
    token_type_ids: Array


class CanvasOutputs[Array](NamedTuple):
    token_ids: Array  # [B, P - 1]: the likeliest token at each position


class EmptyState(NamedTuple):
    """The state of a generator that keeps nothing between steps."""


def flatten_record(record: Sequence[Any]) -> list[Any]:
    """Return the record's arrays in field order, with its KV cache expanded layer by layer."""
    arrays = []
    for value in record:
        arrays += flatten_record(value) if isinstance(value, tuple | list) else [value]
    return arrays


def unflatten_record(record_type: Any, arrays: Sequence[Any]) -> Any:
    """Invert `flatten_record`. Only a last field that is named `kv_cache` may be nested."""
    if record_type._fields[-1:] != ("kv_cache",):
        return record_type(*arrays)
    cache_start = len(record_type._fields) - 1
    layers = itertools.batched(arrays[cache_start:], 2)
    return record_type(*arrays[:cache_start], list(itertools.starmap(LayerKVCache, layers)))


def map_record(function: Callable[[Any], Any], record: Sequence[Any]) -> Any:
    """Return a record of the same type with `function` applied to each array."""
    return unflatten_record(type(record), list(map(function, flatten_record(record))))
