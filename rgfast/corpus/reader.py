"""Read pairs from a path, choosing the parser by the file's name and first lines."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from rgfast.corpus import layouts
from rgfast.corpus.context import ReadContext
from rgfast.corpus.delimited import read_delimited
from rgfast.corpus.json_files import JsonLinesBlock, read_json, read_json_lines
from rgfast.corpus.options import ReadOptions
from rgfast.corpus.pair import Pair
from rgfast.corpus.parquet import read_parquet
from rgfast.corpus.paths import (
    CORNELL_CONVERSATIONS,
    CORNELL_LINES,
    find_existing_path,
    find_sibling_file,
    resolve_corpus_file,
)
from rgfast.corpus.segmentation import remove_word_segmentation
from rgfast.corpus.source import File, Source, get_suffix, open_source
from rgfast.corpus.tables import make_header_predicate, read_table
from rgfast.corpus.workbook import read_workbook_table

_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsm": "xlsx",
    ".xlsx": "xlsx",
}
_UNSUPPORTED_SUFFIXES = {
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".docx",
    ".pdf",
    ".tar",
    ".tgz",
    ".bz2",
    ".xz",
}


def read_pairs(path: str | os.PathLike[str], **options: Any) -> Sequence[Pair]:
    """Read every pair of a file, a directory or a zip. docs/corpus.md lists the formats.

    `options` are those of `ReadOptions`. Rows that hold no pair are counted in a logged warning.
    Ambiguous or malformed input raises a ValueError that names the location and the fix.
    """
    return list(iter_pairs(path, **options))


def iter_pairs(path: str | os.PathLike[str], **options: Any) -> "PairReader":
    """The same as `read_pairs`, one pair at a time."""
    return PairReader(Path(path), ReadOptions(**options))


class PairReader(Iterator[Pair]):
    """One pass over a corpus."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        find_existing_path(path)  # a missing file fails here and not at the first read
        self.path = path
        self.started = False
        self.context = ReadContext(str(path), options)
        self._pairs = self._read_pairs()

    @property
    def skipped(self) -> Counter[str]:
        """The number of items skipped so far, by reason."""
        return self.context.skipped

    def __next__(self) -> Pair:
        return next(self._pairs)

    def iter_chunks(self) -> Iterator[Pair | JsonLinesBlock]:
        """Yield pairs or raw blocks for the index. The caller then calls `context.finish`."""
        self.started = True
        options = self.context.options
        with ExitStack() as files:
            for chunk in _read_chunks(self.context, resolve_corpus_file(self.path, files), files):
                if options.curated:
                    yield from (replace(pair, curated=True) for pair in _iter_chunk(chunk))
                elif options.column_names:  # the C++ parser knows only the canonical names
                    yield from _iter_chunk(chunk)
                else:
                    yield chunk

    def _read_pairs(self) -> Iterator[Pair]:
        if self.started:
            return
        pair_count = 0
        for chunk in self.iter_chunks():
            for pair in _iter_chunk(chunk):
                pair_count += 1
                yield pair
        self.context.finish(pair_count)


def _iter_chunk(chunk: Pair | JsonLinesBlock) -> Iterable[Pair]:
    return chunk if isinstance(chunk, JsonLinesBlock) else (chunk,)


def _read_chunks(
    context: ReadContext, file: File, files: ExitStack
) -> Iterator[Pair | JsonLinesBlock]:
    def open_file(file: File, encoding: str | None = None) -> Source:
        return files.enter_context(open_source(file, context.options.encoding or encoding))

    def find_file_pair(first: str, second: str, current_name: str) -> list[File]:
        return [
            file if name == current_name else find_sibling_file(file, current_name, name)
            for name in (first, second)
        ]

    context.name, name = str(file), file.name.removesuffix(".gz")
    if context.options.format is None:
        if name in (CORNELL_LINES, CORNELL_CONVERSATIONS):
            paths = find_file_pair(CORNELL_LINES, CORNELL_CONVERSATIONS, name)
            context.name = str(paths[1])
            return layouts.read_cornell(
                context, *(open_file(path, layouts.CORNELL_ENCODING) for path in paths)
            )
        if suffix_match := re.search("[._](post|response)$", name):
            sources = map(open_file, find_file_pair("post", "response", suffix_match[1]))
            return remove_word_segmentation(context, layouts.read_line_aligned(context, *sources))
        if get_suffix(file) in _UNSUPPORTED_SUFFIXES:
            raise context.make_error(None, "unsupported format: save the pairs as .xlsx or .csv")

    source = open_file(file)
    file_format = context.options.format or _FORMAT_BY_SUFFIX.get(get_suffix(file))
    match file_format or _detect_format(source):
        case "jsonl":
            return read_json_lines(context, source)
        case "json":
            return read_json(context, source)
        case "parquet":
            return read_parquet(context, source)
        case "xlsx":
            table = read_workbook_table(context, source, make_header_predicate(context))
            return read_table(context, table, allow_extra_cells=True)
        case "dailydialog":
            return layouts.read_dailydialog(context, source)
        case "douban":
            return remove_word_segmentation(context, layouts.read_douban(context, source))
        case _:
            return read_delimited(context, source, get_suffix(file))


def _detect_format(source: Source) -> str:
    """Infer the format from the first lines, for a name such as train.txt."""
    start = "".join(source.head[:3]).lstrip()
    if re.match(r'\{ *"|\[ *"', start):
        return "jsonl"
    if re.match(r'\{\s*"|\[\s*(\{|\[\s*")', start):
        return "json"
    if layouts.END_OF_TURN in start.partition("\n")[0]:
        return "dailydialog"
    complete_lines = source.head[:-1] or source.head
    return (
        "douban"
        if complete_lines and all(map(layouts.DOUBAN_LINE.match, complete_lines))
        else "csv"
    )
