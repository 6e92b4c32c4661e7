"""Read pairs from rows of text cells, under a header that may follow title rows."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from rgfast.corpus.columns import find_columns, format_missing_columns_error, is_header
from rgfast.corpus.context import ReadContext
from rgfast.corpus.pair import Pair
from rgfast.corpus.records import parse_record

Row = tuple[int, list[str]]  # the line or row number, and the stripped cells
HeaderPredicate = Callable[[Sequence[str]], bool]

MAX_HEADER_ROW = 100  # counted in non-blank rows


@dataclass(frozen=True)
class Table:
    leading_rows: list[Row]  # the rows above the header, or all searched rows if there is none
    header: Row | None
    rows: Iterator[Row]

    @classmethod
    def from_rows(cls, rows: Iterable[Row], is_header: HeaderPredicate) -> "Table":
        """Find the header among `rows`, dropping blank rows."""
        nonblank_rows = (row for row in rows if any(row[1]))
        leading_rows: list[Row] = []
        for row in itertools.islice(nonblank_rows, MAX_HEADER_ROW):
            if is_header(row[1]):
                return cls(leading_rows, row, nonblank_rows)
            leading_rows.append(row)
        return cls(leading_rows, None, nonblank_rows)


def make_header_predicate(context: ReadContext) -> HeaderPredicate:
    options = context.options
    return lambda cells: options.header and is_header(cells, options)


def read_table(
    context: ReadContext, table: Table, allow_extra_cells: bool = False
) -> Iterator[Pair]:
    """Yield the pairs of `table`. A row wider than the header is an error by default."""
    if table.header is not None:
        rows, header = table.rows, table.header[1]
        for location, _ in table.leading_rows:
            context.skip(location, "row(s) above the header")
        try:
            find_columns(tuple(header), context.options)
        except ValueError as error:
            raise context.make_error(table.header[0], f"{error}, or rename one") from None
    elif not table.leading_rows:
        return
    elif context.options.header:
        widest_row = max(
            (cells for _, cells in table.leading_rows), key=lambda c: sum(map(bool, c))
        )
        raise context.make_error(
            None,
            f"{format_missing_columns_error(widest_row, context.options)}, "
            "or pass --no-header if it has none",
        )
    else:
        rows = itertools.chain(table.leading_rows, table.rows)
        header = ["utterance", "response", *[""] * (len(table.leading_rows[0][1]) - 2)]

    names = _deduplicate_names(header)
    last_named_column = max(column_number for column_number, name in enumerate(header, 1) if name)
    for location, cells in rows:
        if cells == header:
            context.skip(location, "repeated header(s)")
            continue
        if len(cells) > len(header) and any(cells[last_named_column:]) and not allow_extra_cells:
            raise context.make_error(
                location,
                f"found {len(cells)} cells for {len(header)} columns: "
                "put quotation marks around text that contains the separator",
            )
        record = {
            name or f"column {column_number}": cell or None
            for column_number, (name, cell) in enumerate(itertools.zip_longest(names, cells), 1)
            if name or cell
        }
        yield from parse_record(context, location, record)


def looks_like_header(cells: Sequence[str]) -> bool:
    """Whether every cell is a few words with no sentence punctuation."""
    return all(re.fullmatch(r"\w{1,30}([ ./-]\w{1,30}){0,2}( ?\(\w+\))?:?", c) for c in cells)


def _deduplicate_names(header: Sequence[str]) -> list[str]:
    """Add the column number to repeated names, so that metadata keys are unique."""
    names: dict[str, None] = {}
    result = []
    for column_number, name in enumerate(header, 1):
        result.append(f"{name} (column {column_number})" if name and name in names else name)
        names[name] = None
    return result
