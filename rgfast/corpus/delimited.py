"""Read CSV and TSV files."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rgfast.corpus.context import ReadContext
from rgfast.corpus.pair import Pair
from rgfast.corpus.segmentation import remove_word_segmentation
from rgfast.corpus.source import MAX_LINE, Source
from rgfast.corpus.tables import (
    MAX_HEADER_ROW,
    HeaderPredicate,
    Row,
    Table,
    looks_like_header,
    make_header_predicate,
    read_table,
)

_SEPARATORS = "\t;,|"  # in tie-breaking order: the least common in text first
_QUOTED = re.compile(r'^"[^"\t]*"\t"[^"\t]*"$|(^|\t)"[^"\t]*(""[^"\t]*)+"(\t|$)')


def read_delimited(context: ReadContext, source: Source, suffix: str) -> Iterator[Pair]:
    options, is_header = context.options, make_header_predicate(context)
    if _is_headerless_tsv(source.head, is_header, options.header) and not options.column_names:
        if options.header:
            context.log_warning(
                "no header found; reading each line as an utterance, a tab and a response"
            )
        # A .txt corpus has no quoted cells, unless it was saved from a spreadsheet.
        quotes = options.quotes and (suffix != ".txt" or any(map(_QUOTED.search, source.head)))
        context.options = replace(options, header=False, quotes=quotes)
        table = read_delimited_table(context, source, make_header_predicate(context))
        return remove_word_segmentation(context, read_table(context, table))
    return read_table(context, read_delimited_table(context, source, is_header))


def read_delimited_table(context: ReadContext, source: Source, is_header: HeaderPredicate) -> Table:
    """Parse with the separator that yields a header, or else that splits the most lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    def score_separator(separator: str) -> tuple[bool, int]:
        rows = _parse_head(source.head, separator)
        return any(map(is_header, rows)), sum(len(cells) > 1 for cells in rows)

    lines = (line for _, line in source.iter_lines())
    return Table.from_rows(
        _iter_rows(context, lines, max(_SEPARATORS, key=score_separator)), is_header
    )


def _is_headerless_tsv(head: list[str], is_header: HeaderPredicate, may_have_header: bool) -> bool:
    """Whether `head` has two tab-separated columns and no row that could be a header."""
    rows = [line.strip("\n").split("\t") for line in head[:MAX_HEADER_ROW]]
    complete_rows = rows[:-1] or rows
    return (
        bool(rows)
        and all(len(cells) >= 2 and not any(cells[2:]) for cells in complete_rows)
        and all(map(str.strip, rows[0][:2]))  # a title row has one cell
        and not (may_have_header and looks_like_header([cell.strip(' "') for cell in rows[0][:2]]))
        and not any(map(is_header, _parse_head(head, "\t")))
    )


def _parse_head(head: list[str], separator: str) -> list[list[str]]:
    rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
    return list(itertools.islice(rows, MAX_HEADER_ROW))


def _iter_rows(context: ReadContext, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if context.options.quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line_number = 1
    try:
        for cells in reader:
            yield line_number, [cell.strip() for cell in cells]
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise context.make_error(
            line_number,
            f"malformed quoted cell ({error}): close its quotation marks, "
            "or pass --no-quotes if they are ordinary text in this file",
        ) from error
