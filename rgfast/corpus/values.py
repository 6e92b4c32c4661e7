"""Convert cell values to text, dialogue ids, booleans and metadata."""

import datetime
import math
import re
from collections.abc import Mapping
from typing import Any

MAX_DEPTH = 100
MAX_DEPTH_MESSAGE = f"the value is nested more deeply than the limit of {MAX_DEPTH} levels"

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}


def to_json_value(value: Any, depth: int = 1) -> Any:
    """Convert `value` to JSON types, in which an index stores it. NaN becomes None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, list | tuple | Mapping):
        if depth >= MAX_DEPTH:
            raise ValueError(MAX_DEPTH_MESSAGE)
        if isinstance(value, Mapping):
            return {str(key): to_json_value(item, depth + 1) for key, item in value.items()}
        return [to_json_value(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return to_json_value(value.tolist(), depth)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def parse_text(value: Any, column: str) -> str | None:
    """Convert a scalar to text, since a response may be a bare number."""
    if type(value) is str:
        return value
    value = _narrow_to_int(to_json_value(value))
    if isinstance(value, list | dict):
        raise ValueError(f"{column!r} is {describe_type(value)}, not text")
    return None if value is None else str(value)


def parse_dialogue_id(value: Any, column: str) -> str | int | None:
    value = _narrow_to_int(to_json_value(value))
    if type(value) not in (str, int, type(None)):
        raise ValueError(f"{column!r} is {describe_type(value)}, not a string or an integer")
    return None if value == "" else value


def parse_boolean(value: Any, column: str) -> bool:
    """Convert true, yes, 1 and their opposites, in any letter case. An empty cell is false."""
    value = to_json_value(value)
    text = "" if value is None else normalize_integer(str(value).strip().casefold())
    if text not in _BOOLEANS:
        raise ValueError(
            f"{column!r} must be true, false, yes, no, 1, 0 or empty, got {value!r:.60}"
        )
    return _BOOLEANS[text]


def normalize_integer(cell: str) -> str:
    """Convert "1.0", "1,00", "01" or "'1" to "1". Other cells are unchanged."""
    match = re.fullmatch(r"'?\+?(\d{1,9})(?:[.,]0{1,2})?", cell)
    return str(int(match[1])) if match else cell


def describe_type(value: Any) -> str:
    descriptions = {
        type(None): "null",
        bool: "true or false",
        int: "a number",
        float: "a number with a fraction",
        str: "a string",
        list: "a list",
    }
    return descriptions.get(type(value), "an object")


def _narrow_to_int(value: Any) -> Any:
    """Convert 7.0 to 7: pandas stores an integer column with missing values as floats."""
    is_integer = type(value) is float and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_integer else value
