"""Read Excel workbooks, with each cell as text."""

import datetime
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rgfast.corpus.context import ReadContext
from rgfast.corpus.source import Source
from rgfast.corpus.tables import HeaderPredicate, Row, Table
from rgfast.corpus.values import to_json_value

_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")
_LOAD_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
    OSError,
)


def read_workbook_table(context: ReadContext, source: Source, is_header: HeaderPredicate) -> Table:
    """Read the sheet that the `part` option names, or the only one with a header."""
    import openpyxl

    content = io.BytesIO(source.stream.read())
    with _translate_load_errors(context):
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if (part := context.options.part) is not None:
        if part not in sheets:
            raise context.make_error(None, f"no sheet {part!r}: pass --part one of {[*sheets]}")
        sheets = {part: sheets[part]}

    tables = {
        name: Table.from_rows(_iter_rows(context, sheet), is_header)
        for name, sheet in sheets.items()
    }
    nonempty_sheets = [name for name, table in tables.items() if table.header or table.leading_rows]
    choices = [name for name in nonempty_sheets if tables[name].header] or nonempty_sheets
    if len(choices) > 1:
        raise context.make_error(None, f"found the sheets {choices}: choose one with --part")
    if not choices:
        return Table.from_rows([], is_header)
    if others := [name for name in nonempty_sheets if name != choices[0]]:
        context.log_warning(f"reading the sheet {choices[0]!r}; {others} lack the columns")
    context.unit = "row"
    return tables[choices[0]]


def _iter_rows(context: ReadContext, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would truncate the table
    rows = sheet.iter_rows()
    for row_number in itertools.count(1):
        with _translate_load_errors(context):
            if (cells := next(rows, None)) is None:
                return
            texts = ["" if cell.value is None else _format_cell(cell).strip() for cell in cells]
        yield row_number, texts


def _format_cell(cell: Any) -> str:
    """Return the cell's text as it was typed, from its value and number format."""
    value = cell.value
    if cell.data_type == "e":  # a formula that failed, such as #REF!
        return ""
    if isinstance(value, str):
        text = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        return text.replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if "%" in cell.number_format:
            return f"{100 * value:.15g}%"
        digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        is_zero_padded = re.fullmatch("0+", cell.number_format)
        return digits.zfill(len(cell.number_format)) if is_zero_padded else digits
    is_date = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return to_json_value(value.date() if is_date else value)


@contextmanager
def _translate_load_errors(context: ReadContext) -> Iterator[None]:
    """Raise ValueError for a corrupt file, and hide openpyxl's unsupported-feature warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _LOAD_ERRORS as error:
        cause = f"not a valid workbook: save it again as .xlsx, with no password ({error})"
        raise context.make_error(None, cause) from error
