"""Map column names, or JSON keys, to the fields of a pair."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rgfast.corpus.options import ReadOptions

# A record with both "instruction" and "input" is ambiguous, so the user must choose one.
UTTERANCE_NAMES = ("utterance", "query", "question", "post", "prompt", "input", "instruction")
RESPONSE_NAMES = ("response", "reply", "answer", "output", "completion")
DIALOGUE_NAMES = ("dialogue", "dialogue_id", "dialog_id", "conversation_id", "thread_id")
TURN_LIST_NAMES = ("messages", "conversations", "conversation", "dialog", "dialogue", "turns")

_MAX_LISTED_NAMES = 12


def normalize_column_name(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@dataclass(frozen=True)
class Columns:
    """Each field's column name as the file spells it, or None if the column is missing."""

    utterance: str | None
    response: str | None
    dialogue: str | None
    history: str | None
    curated: str | None
    turns: tuple[str, ...]  # columns that may hold a list of turns


def is_header(names: Sequence[object], options: ReadOptions) -> bool:
    return bool(
        _match_names(names, options.utterance, UTTERANCE_NAMES)
        and _match_names(names, options.response, RESPONSE_NAMES)
    )


@functools.lru_cache(maxsize=1024)
def find_columns(names: tuple[str, ...], options: ReadOptions) -> Columns:
    """Match `names` to fields. Raises ValueError if two columns match one field."""
    # The canonical names take precedence over their synonyms.
    has_canonical_names = {"utterance", "response"} <= set(names)

    def find_column(
        role: str, explicit_name: str | None, default_names: Sequence[str], other_name: str | None
    ) -> str | None:
        reserved = {
            *_match_names(names, other_name, ()),
            *_match_names(names, options.dialogue, ()),
        }
        matches = _match_names(
            [n for n in names if n not in reserved],
            explicit_name,
            [role] if has_canonical_names else default_names,
        )
        if len(matches) > 1:
            raise ValueError(
                f"the {role} could be {' or '.join(map(repr, matches))}: choose with --{role}"
            )
        return matches[0] if matches else None

    def find_optional_column(role: str) -> str | None:
        """A column that an option assigns to another field is not a candidate."""
        if role in map(normalize_column_name, options.column_names):
            return None
        matches = _match_names(names, None, [role])
        if len(matches) > 1:
            raise ValueError(f"found the {role} columns {matches}: delete one")
        return matches[0] if matches else None

    dialogues = _match_names(names, options.dialogue, DIALOGUE_NAMES)
    names_text_column = options.utterance or options.response
    turn_columns = [] if names_text_column else _match_names(names, None, TURN_LIST_NAMES)
    return Columns(
        find_column("utterance", options.utterance, UTTERANCE_NAMES, options.response),
        find_column("response", options.response, RESPONSE_NAMES, options.utterance),
        dialogues[0] if dialogues else None,
        find_optional_column("history"),
        find_optional_column("curated"),
        tuple(turn_columns),
    )


def format_missing_columns_error(names: Sequence[object], options: ReadOptions) -> str:
    """List the required columns missing from `names`, and the flags that specify them."""
    required = [
        ("utterance", options.utterance, UTTERANCE_NAMES),
        ("response", options.response, RESPONSE_NAMES),
    ]
    if options.dialogue:
        required.append(("dialogue", options.dialogue, DIALOGUE_NAMES))
    missing = {
        role: explicit_name
        for role, explicit_name, default_names in required
        if not _match_names(names, explicit_name, default_names)
    }
    listed_names = ", ".join(repr(str(name)[:40]) for name in names[:_MAX_LISTED_NAMES])
    columns = " or ".join(
        repr(explicit_name) if explicit_name else role for role, explicit_name in missing.items()
    )
    flags = " and ".join(f"--{role}" for role in missing)
    return f"there is no {columns} column among {listed_names}: specify the name with {flags}"


def _match_names(
    names: Sequence[object], explicit_name: str | None, default_names: Sequence[str]
) -> list:
    if explicit_name is not None and explicit_name in names:
        return [name for name in names if name == explicit_name]
    accepted = default_names if explicit_name is None else [normalize_column_name(explicit_name)]
    return [name for name in names if normalize_column_name(name) in accepted]
