"""Read Parquet files."""

from collections.abc import Iterator

from rgfast.corpus.context import ReadContext
from rgfast.corpus.pair import Pair
from rgfast.corpus.records import parse_record
from rgfast.corpus.source import Source

_BATCH_SIZE = 4096


def read_parquet(context: ReadContext, source: Source) -> Iterator[Pair]:
    import pyarrow.parquet

    context.unit = "row"
    try:
        batches = pyarrow.parquet.ParquetFile(source.stream).iter_batches(_BATCH_SIZE)
        for row_number, record in enumerate(
            (row for rows in batches for row in rows.to_pylist()), 1
        ):
            yield from parse_record(context, row_number, record)
    except (pyarrow.ArrowException, OSError) as error:
        cause = f"not a valid Parquet file: export it again ({error})"
        raise context.make_error(None, cause) from error
