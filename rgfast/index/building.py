"""Writes a stream of pairs as one index file."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rgfast.corpus.context import ReadContext
from rgfast.corpus.json_files import JsonLinesBlock
from rgfast.corpus.objects import iter_items
from rgfast.corpus.reader import PairReader
from rgfast.index.extension import _index
from rgfast.index.histories import HistoryWriter
from rgfast.index.json_lines import JsonLinesWriter
from rgfast.index.rows import Item, get_history, to_row
from rgfast.index.tokens import BUILT_IN, PRETOKENIZED, Tokenizer, WordRule

_PROGRESS_INTERVAL = 4096


def select_word_rule(
    items: Iterable[Item], tokenizer: Tokenizer | None
) -> tuple[WordRule, Iterable[Item]]:
    """Return the word rule for a new index, and `items` with any inspected item restored."""
    if tokenizer is not None:
        return WordRule.from_tokenizer(tokenizer), items
    if isinstance(items, PairReader):
        return WordRule(BUILT_IN), items
    remaining_items = iter_items(items)
    first_items = list(itertools.islice(remaining_items, 1))
    name = PRETOKENIZED if first_items and isinstance(first_items[0], list) else BUILT_IN
    return WordRule(name), itertools.chain(first_items, remaining_items)


def write_items(
    builder: "_index.Builder", items: Iterable[Item], rule: WordRule, threads: int, progress: bool
) -> None:
    with open_progress_bar(progress, "indexing", None) as report:
        if isinstance(items, PairReader) and not items.started and rule.name == BUILT_IN:
            _write_chunks(builder, items.iter_chunks(), rule, report, items.context)
            items.context.finish(builder.id_count)
        else:
            _write_chunks(builder, iter_items(items), rule, report, None)
        report(builder.id_count)
        settings = {"tokenizer": rule.name, "unicode": _index.UNICODE_VERSION}
        builder.finish(json.dumps(settings), threads)


def _write_chunks(
    builder: "_index.Builder",
    chunks: Iterable[Item | JsonLinesBlock],
    rule: WordRule,
    report: Callable[..., object],
    context: ReadContext | None,
) -> None:
    """Add items, and blocks of JSON Lines from the reader that owns `context`."""
    histories, json_lines = HistoryWriter(builder, rule), None
    for position, chunk in enumerate(chunks):
        if isinstance(chunk, JsonLinesBlock):
            assert context is not None
            json_lines = json_lines or JsonLinesWriter(builder, context)
            json_lines.add_block(chunk)
        else:
            row = to_row(chunk, position, rule)
            builder.add(row, histories.write(row[2], get_history(chunk)))
        if json_lines or position % _PROGRESS_INTERVAL == 0:
            report(builder.id_count)


@contextmanager
def open_progress_bar(
    enabled: bool, description: str, total: int | None
) -> Iterator[Callable[..., object]]:
    """Yield `report(count, offset=0)`, which advances the bar to `offset + count` pairs."""
    if not enabled:
        yield lambda count, offset=0: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, unit=" pairs", unit_scale=True, delay=0.5) as bar:
        yield lambda count, offset=0: bar.update(max(0, offset + count - bar.n))
