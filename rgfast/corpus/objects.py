"""Convert Python objects to pairs: tuples, dicts, a DataFrame or a Dataset."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rgfast.corpus.context import ReadContext
from rgfast.corpus.options import ReadOptions
from rgfast.corpus.pair import Pair, as_pair
from rgfast.corpus.records import parse_record

_BATCH_SIZE = 4096


def as_pairs(
    items: Iterable[Any],
    *,
    utterance: str | None = None,
    response: str | None = None,
    dialogue: str | None = None,
    curated: bool = False,
) -> Sequence[Pair]:
    """Pairs from `Pair`s, `(utterance, response)` tuples or dicts, or from a table's rows.

    A table is a pandas DataFrame or a `datasets.Dataset`. `utterance`, `response` and `dialogue`
    name its columns, and `curated=True` marks every pair. Dicts and rows get their history as the
    rows of a file do. A `Pair` keeps the history that it has.
    """
    options = ReadOptions(
        utterance=utterance, response=response, dialogue=dialogue, curated=curated
    )
    pairs = [as_pair(item, position) for position, item in enumerate(iter_items(items, options))]
    return [replace(pair, curated=True) for pair in pairs] if curated else pairs


def iter_items(items: Iterable[Any], options: ReadOptions | None = None) -> Iterator[Any]:
    """Yield `items`, with each dict or table row replaced by its pairs."""
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError("expected pairs, not one string: read a file with read_pairs(path)")
    if isinstance(items, Mapping):
        raise TypeError(f"expected pairs, not a mapping: choose one of {list(items)[:10]}")
    context = ReadContext(f"the {type(items).__name__}", options or ReadOptions(), "row")
    pair_count = 0
    for row_index, item in enumerate(_iter_rows(items)):
        if isinstance(item, dict):
            try:
                pairs = parse_record(context, row_index, item)
            except ValueError as error:
                error.add_note("In Python, a flag is a keyword of rgfast.as_pairs.")
                raise
            pair_count += len(pairs)
            yield from pairs
        else:
            pair_count += 1
            yield item
    if context.skipped:
        context.finish(pair_count)


def _iter_rows(items: Any) -> Iterable[Any]:
    """Iterate over rows. Tables are duck-typed, to import neither pandas nor datasets."""
    if hasattr(items, "itertuples"):
        if not items.columns.is_unique:
            raise ValueError(
                "two of the DataFrame's columns have the same name: rename or drop one"
            )
        if None not in items.index.names and not items.columns.isin(items.index.names).any():
            items = items.reset_index()  # a named index is a column, such as a ticket number
        names = list(map(str, items.columns))
        cells = items.astype(object).where(items.notna(), None)  # NA, NaT and NaN become None
        return (dict(zip(names, row, strict=True)) for row in cells.itertuples(False, None))
    if hasattr(items, "with_format"):
        return (
            dict(zip(batch, row, strict=True))
            for batch in items.with_format(None).iter(_BATCH_SIZE)
            for row in zip(*batch.values(), strict=True)
        )
    return items
