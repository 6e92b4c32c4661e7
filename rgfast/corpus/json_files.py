"""Read JSON and JSON Lines files."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from rgfast.corpus import layouts
from rgfast.corpus.columns import is_header
from rgfast.corpus.context import ReadContext
from rgfast.corpus.pair import Pair
from rgfast.corpus.records import parse_record
from rgfast.corpus.segmentation import remove_word_segmentation
from rgfast.corpus.source import Source
from rgfast.corpus.values import MAX_DEPTH_MESSAGE

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SPACE = re.compile(r"[\s\ufeff]*")


@dataclass(frozen=True)
class JsonLinesBlock:
    """Complete raw lines of JSON Lines, for the C++ parser of the index.

    `parse` links a row to the earlier rows of its dialogue, but only to those that it has parsed.
    """

    lines: bytes
    parse: Callable[[int, bytes], list[Pair]]  # takes a line's 0-based index in the block

    def __iter__(self) -> Iterator[Pair]:
        for line_index, line in enumerate(self.lines.split(b"\n")):
            yield from self.parse(line_index, line)


def read_json_lines(context: ReadContext, source: Source) -> Iterator[Pair | JsonLinesBlock]:
    def decode_line(line_number: int, line: bytes) -> list[Any]:
        try:
            text = line.decode().removeprefix("\ufeff")  # concatenated files keep their BOMs
        except UnicodeDecodeError as error:
            raise source.make_decode_error(line_number, error) from error
        if not text or text.isspace():
            return []
        try:
            record = _DECODER.decode(text)
            return [_check_surrogates(record) if _SURROGATE_ESCAPE.search(text) else record]
        except json.JSONDecodeError as error:
            cause = (
                f"not one JSON object ({_describe_error(error)}); JSON Lines has one per line, "
                "each ended by a line feed, and other JSON needs --format json"
            )
            raise context.make_error(line_number, cause) from None
        except (ValueError, RecursionError) as error:
            raise context.make_error(line_number, _describe_error(error)) from None

    def decode_block(first_line_number: int, block: bytes) -> Iterator[tuple[int, Any]]:
        for line_number, line in enumerate(block.split(b"\n"), first_line_number):
            for record in decode_line(line_number, line):
                yield line_number, record

    def parse(first_line_number: int, line_index: int, line: bytes) -> list[Pair]:
        records = decode_line(first_line_number + line_index, line)
        return parse_record(context, first_line_number + line_index, records[0]) if records else []

    remaining_blocks = source.iter_utf8_blocks()
    for first_block in remaining_blocks:
        for _, record in decode_block(*first_block):
            blocks = itertools.chain([first_block], remaining_blocks)
            if isinstance(record, dict) and not _is_convokit(context, record):
                return (
                    JsonLinesBlock(lines, partial(parse, first_line_number))
                    for first_line_number, lines in blocks
                )
            return _parse_records(
                context, (item for block in blocks for item in decode_block(*block))
            )
    return iter(())


def read_json(context: ReadContext, source: Source) -> Iterator[Pair]:
    """Read one JSON document, or concatenated ones such as JSON Lines in a .json file."""
    text, values = source.read_text(), []
    try:
        offset = 0
        while (offset := _SPACE.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
            value, offset = _DECODER.raw_decode(text, offset)
            values.append(value)
        if _SURROGATE_ESCAPE.search(text):
            _check_surrogates(values)
    except json.JSONDecodeError as error:
        raise context.make_error(error.lineno, f"invalid JSON ({_describe_error(error)})") from None
    except (ValueError, RecursionError) as error:
        raise context.make_error(None, _describe_error(error)) from None
    context.unit = "record"
    records = _extract_records(context, values[0]) if len(values) == 1 else values
    return _parse_records(context, enumerate(records, 1))


def _extract_records(context: ReadContext, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        is_records = isinstance(document, list) and not _is_one_conversation(document)
        return document if is_records else [document]
    if is_header(list(document), context.options):
        # A column-oriented table, as pandas and `datasets` write it, or a single record.
        if all(isinstance(column, list) for column in document.values()):
            document = {name: dict(enumerate(column)) for name, column in document.items()}
        if not all(isinstance(column, dict) for column in document.values()):
            return [document]
        labels = dict.fromkeys(label for column in document.values() for label in column)
        return [{name: column.get(label) for name, column in document.items()} for label in labels]
    if document and all(isinstance(value, dict) for value in document.values()):
        return [{"key": key, **record} for key, record in document.items()]

    list_names = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], list | dict)
    ]
    if (part := context.options.part) in list_names:
        return document[part]
    if part is not None or len(list_names) > 1:
        raise context.make_error(None, f"found the lists {list_names[:10]}: choose one with --part")
    is_wrapper = list_names and not _is_one_conversation(document[list_names[0]])
    return document[list_names[0]] if is_wrapper else [document]


def _is_one_conversation(items: list[Any]) -> bool:
    """Whether `items` is a list of turns rather than of records."""
    first = items[0] if items else None
    keys = set(first) if isinstance(first, dict) else set()
    return isinstance(first, str) or {"role", "content"} <= keys or {"from", "value"} <= keys


def _parse_records(context: ReadContext, records: Iterator[tuple[int, Any]]) -> Iterator[Pair]:
    for first in records:
        numbered = itertools.chain([first], records)
        if _is_convokit(context, first[1]):
            return layouts.read_convokit(context, numbered)
        pairs = (pair for item in numbered for pair in parse_record(context, *item))
        return remove_word_segmentation(context, pairs) if isinstance(first[1], list) else pairs
    return iter(())


def _is_convokit(context: ReadContext, record: Any) -> bool:
    return (
        isinstance(record, dict)
        and {"id", "text"} <= record.keys()
        and not record.keys().isdisjoint(layouts.CONVOKIT_PARENT_KEYS)
        and not is_header(list(record), context.options)
    )


def _check_surrogates(value: Any) -> Any:
    """Return `value`. Raises UnicodeEncodeError if it contains a lone surrogate."""
    json.dumps(value, ensure_ascii=False).encode()
    return value


def _describe_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
        invalid_syntax = re.search(r"```|^\s*(#|//)|,\s*[]}]", near)
        hint = "; JSON allows no code fence, comment or trailing comma" if invalid_syntax else ""
        return f"{error.msg}: column {error.colno}, near {near!r}{hint}"
    if isinstance(error, UnicodeEncodeError):
        before = error.object[max(error.start - 30, 0) : error.start]
        return f"a \\u escape after {before!r} is half of a surrogate pair"
    return MAX_DEPTH_MESSAGE if isinstance(error, RecursionError) else str(error)


def _reject_duplicate_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(items)
    if len(fields) < len(items):
        duplicate = next(key for key, _ in items if fields.pop(key, items) is items)
        raise ValueError(f"the key {duplicate!r} appears twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys)
