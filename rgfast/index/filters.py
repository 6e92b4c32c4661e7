"""Converts a `where` mapping to the conditions that the extension matches in stored metadata."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rgfast.corpus.values import to_json_value
from rgfast.index.rows import encode_json
from rgfast.index.tokens import encode_utf8

Where = Mapping[str, Any]
# For each key, the accepted JSON members, such as (b'"count":1', b'"count":1.0').
Conditions = tuple[tuple[bytes, ...], ...]

_JSON_NUMBER_OR_BOOLEAN = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_MAX_EXACT_FLOAT_INTEGER = 2**53


class UntypedValue(str):
    """A `where` value that matches this string, or the JSON number or boolean that it spells."""

    __slots__ = ()


def encode_conditions(where: Where) -> Conditions:
    if not isinstance(where, Mapping):
        raise TypeError(f"where must map metadata keys to values, got {type(where).__name__}")
    conditions = []
    for key, value in where.items():
        if not isinstance(key, str):
            raise TypeError(f"where must have str keys, got {key!r}")
        prefix = f"{encode_json(key)}:"
        encoded_values = map(encode_json, _list_equal_values(key, value))
        conditions.append(tuple(encode_utf8(prefix + text) for text in encoded_values))
    return tuple(sorted(conditions))


def _list_equal_values(key: str, value: Any) -> list[Any]:
    """Return the JSON values that equal `value`: 1 equals 1.0, but neither True nor "1"."""
    if isinstance(value, UntypedValue) and _JSON_NUMBER_OR_BOOLEAN.fullmatch(value):
        return [value, *_list_equal_values(key, json.loads(value))]
    value = to_json_value(value)
    if isinstance(value, list | dict):
        raise TypeError(
            f"where[{key!r}] must be a string, a number, a boolean or None, got {value!r:.60}"
        )
    if type(value) in (int, float) and abs(value) <= _MAX_EXACT_FLOAT_INTEGER and value % 1 == 0:
        return [int(value), float(value)]
    return [value]
