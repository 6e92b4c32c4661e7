"""Parse one record: a row with named columns, or a whole conversation."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rgfast.corpus.columns import Columns, find_columns, format_missing_columns_error
from rgfast.corpus.context import ReadContext
from rgfast.corpus.history import as_history
from rgfast.corpus.messages import parse_history, parse_messages
from rgfast.corpus.pair import Pair
from rgfast.corpus.values import (
    describe_type,
    parse_boolean,
    parse_dialogue_id,
    parse_text,
    to_json_value,
)


class _OptionalFields(NamedTuple):
    """The fields of a `Pair` after its two texts. `history` is None if the record has none."""

    dialogue: str | int | None
    metadata: dict[str, Any]
    history: Sequence[str] | None = None
    curated: bool = False


def parse_record(context: ReadContext, location: int, record: Any) -> list[Pair]:
    """Return the pairs of `record`. A conversation with no id takes `location` as its id.

    A row's history may depend on earlier rows, so records must be parsed in order.
    """
    try:
        if isinstance(record, dict):
            return _parse_columns(context, location, record)
        if isinstance(record, list):
            return _parse_conversation(context, location, record, _OptionalFields(None, {}))
        raise ValueError(f"got {describe_type(record)}, not an object or a list of turns")
    except ValueError as error:
        raise context.make_error(location, error) from None


def pair_adjacent_turns(
    context: ReadContext,
    location: int,
    turns: Sequence[str | None],
    dialogue: str | int,
    metadata: Mapping[str, Any] | None = None,
    history: Sequence[str] = (),
    curated: bool = False,
) -> Iterator[Pair]:
    """Pair each turn with the next. `history` precedes `turns`. An empty turn is in no pair."""
    if len(turns) < 2:
        context.skip(location, "dialogue(s) of fewer than two turns")
    history = as_history(history)
    for utterance, response in itertools.pairwise(turns):
        if utterance and response and not (utterance.isspace() or response.isspace()):
            yield Pair(utterance, response, dialogue, dict(metadata or {}), history, curated)
        else:
            context.skip(location, "pair(s) with an empty or missing turn")
        history = history.add_turns(utterance)


def _parse_columns(context: ReadContext, location: int, record: dict[Any, Any]) -> list[Pair]:
    options = context.options
    columns = find_columns(tuple(record), options)
    if options.dialogue and columns.dialogue is None:
        raise ValueError(format_missing_columns_error(list(record), options))

    if columns.utterance is not None and columns.response is not None:
        utterance = parse_text(record[columns.utterance], columns.utterance)
        response = parse_text(record[columns.response], columns.response)
        if utterance is not None and response is not None:
            dialogue, metadata, history, curated = _parse_optional_fields(
                record, columns, columns.utterance, columns.response
            )
            history = context.linker.link_row(dialogue, utterance, response, history)
            return [Pair(utterance, response, dialogue, metadata, history, curated)]
        context.skip(location, f"row(s) with no {'utterance' if utterance is None else 'response'}")
        return []
    for key in columns.turns:
        if isinstance(messages := to_json_value(record[key]), list | None):
            fields = _parse_optional_fields(record, columns, key)
            return _parse_conversation(context, location, messages or [], fields)
    # An export may omit the key of an empty field. If both are absent, the names are wrong.
    if columns.utterance is None and columns.response is None:
        raise ValueError(format_missing_columns_error(list(record), options))
    context.error_hint = context.error_hint or format_missing_columns_error(list(record), options)
    context.skip(location, f"row(s) with no {'response' if columns.utterance else 'utterance'}")
    return []


def _parse_optional_fields(
    record: dict[Any, Any], columns: Columns, *text_columns: str
) -> _OptionalFields:
    """Parse every column but `text_columns`. Those that are no field of `Pair` are metadata."""
    remaining = {key: value for key, value in record.items() if key not in text_columns}
    dialogue, history, curated = None, None, False
    if columns.dialogue is not None and columns.dialogue in remaining:
        dialogue = parse_dialogue_id(remaining.pop(columns.dialogue), columns.dialogue)
    if columns.history is not None:
        history = parse_history(remaining.pop(columns.history), columns.history)
    if columns.curated is not None:
        curated = parse_boolean(remaining.pop(columns.curated), columns.curated)
    metadata = {str(key): to_json_value(value) for key, value in remaining.items()}
    return _OptionalFields(dialogue, metadata, history, curated)


def _parse_conversation(
    context: ReadContext, location: int, messages: list[Any], fields: _OptionalFields
) -> list[Pair]:
    """Pair each assistant turn with the user's turn before it or, with no roles, adjacent turns."""
    dialogue = location if fields.dialogue is None else fields.dialogue
    metadata, history, curated = fields.metadata, as_history(fields.history or ()), fields.curated
    turns, dropped_count = parse_messages(messages)
    for _ in range(dropped_count):
        context.skip(location, "system or tool message(s)")
    if not turns or turns[0].speaker is None:
        texts = [turn.text for turn in turns]
        return list(
            pair_adjacent_turns(context, location, texts, dialogue, metadata, history, curated)
        )

    pairs, question = [], ""
    for speaker, text in turns:
        if speaker == "user":
            question = text
            continue
        if question.strip() and text.strip():
            pairs.append(Pair(question, text, dialogue, dict(metadata), history, curated))
        else:
            context.skip(location, "answer(s) with no text or no question")
        history = history.add_turns(question, text)
    if turns[-1].speaker == "user":
        context.skip(location, "last question(s) with no answer")
    return pairs
