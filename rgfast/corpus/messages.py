"""Parse chat messages, and the value of a `history` column, into turns."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rgfast.corpus.values import MAX_DEPTH_MESSAGE, describe_type, parse_text, to_json_value

_USER_ROLES = {"user", "human", "customer"}
_ASSISTANT_ROLES = {"assistant", "gpt", "model", "bot", "agent"}
_IGNORED_ROLES = {"system", "developer", "tool", "function", "function_call", "observation"}
_TEXT_KEYS = ("content", "value", "text")
_LIST_START = re.compile(r"""\[\s*[\["'{“‘]""")


class Turn(NamedTuple):
    speaker: Literal["user", "assistant"] | None  # None if the conversation has no known role
    text: str


def parse_messages(messages: Sequence[Any]) -> tuple[list[Turn], int]:
    """Return the turns, and the number of system and tool messages that were dropped.

    Where roles are known, consecutive messages of one speaker are one turn.
    """
    parsed = list(map(_parse_message, messages))
    roles = {role for role, _ in parsed} - _IGNORED_ROLES
    # If only one side's role is known, as with "customer" and "support", the rest are the other.
    user_roles = roles & _USER_ROLES or roles - _ASSISTANT_ROLES
    assistant_roles = roles & _ASSISTANT_ROLES or roles - _USER_ROLES
    kept = [(role, text) for role, text in parsed if role in user_roles or role in assistant_roles]
    if user_roles == assistant_roles:
        turns = [Turn(None, text) for _, text in kept]
    else:
        turns = [
            Turn("user" if is_user else "assistant", "\n".join(text for _, text in group if text))
            for is_user, group in itertools.groupby(kept, lambda message: message[0] in user_roles)
        ]
    return turns, len(parsed) - len(kept)


def parse_history(value: Any, column: str) -> tuple[str, ...] | None:
    """Return the non-blank turns in a cell of `column`, or None if the cell is empty.

    A cell is a list of texts, of messages or of [question, answer] lists; such a list as JSON; or
    the text of one turn.
    """
    value = to_json_value(value)
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _decode_list(value, column)
    if isinstance(value, dict | bool):
        raise ValueError(f"{column!r} is {describe_type(value)}, not text or a list of turns")
    if not isinstance(value, list):
        text = parse_text(value, column)
        return (text,) if text and text.strip() else None
    messages = [turn for item in value for turn in (item if isinstance(item, list) else [item])]
    for message in messages:
        # A tool call is the only message that has no text.
        if isinstance(message, dict) and message.keys().isdisjoint([*_TEXT_KEYS, "tool_calls"]):
            raise ValueError(f"a turn of {column!r} has no 'content', only {list(message)[:10]}")
    return tuple(turn.text for turn in parse_messages(messages)[0] if turn.text.strip())


def _decode_list(text: str, column: str) -> Any:
    """Decode a list that was saved as text. Text such as "[urgent] Hello" is returned unchanged."""
    source = text.strip()
    try:
        value = json.loads(source, strict=False)
        json.dumps(value, ensure_ascii=False).encode()  # rejects lone surrogates
        return to_json_value(value)
    except RecursionError:
        raise ValueError(MAX_DEPTH_MESSAGE) from None
    except (json.JSONDecodeError, UnicodeEncodeError) as error:
        if not _LIST_START.match(source):
            return text
        # pandas writes a list with `repr`. The comparison rejects NumPy's ['a' 'b'], which Python
        # would evaluate to ['ab'].
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if repr(value := ast.literal_eval(source)) == source:
                return to_json_value(value)
        raise ValueError(
            f"{column!r} is not a valid JSON list ({error}), got {source[:60]!r}: "
            'write it as ["first turn", "second turn"]'
        ) from None


def _parse_message(message: Any) -> tuple[str, str]:
    """Return the lower-case role and the text. Either is "" if it is missing."""
    if not isinstance(message, Mapping):
        return "", parse_text(message, "a turn") or ""
    key = next((key for key in _TEXT_KEYS if key in message), None)
    role = str(message.get("role") or message.get("from") or "").casefold()
    if key is None and not role:
        raise ValueError(
            f"a turn has no 'content', only {list(message)[:10]}; "
            "for a file that is one list of pairs, pass --format json"
        )
    content = message.get(key)
    if isinstance(content, list):  # content parts, which may include images
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return role, parse_text(content, "content") or ""
