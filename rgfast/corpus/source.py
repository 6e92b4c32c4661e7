"""An open file, plain, gzipped or in a zip, as bytes or as numbered lines."""

import codecs
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import Any

File = Path | zipfile.Path

MAX_LINE = 1 << 24  # characters; bytes in JSON Lines
_BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 16


def get_suffix(file: File) -> str:
    """Return the lower-case extension, ignoring a final ".gz"."""
    return PurePath(file.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_source(
    file: File, encoding: str | None = None, errors: str = "strict"
) -> Iterator["Source"]:
    """Open `file`. `encoding` applies if it has no BOM, and `errors` is as for `open`."""
    try:
        with ExitStack() as stack:
            try:
                stream: Any = stack.enter_context(file.open("rb"))
            except RuntimeError as error:  # encrypted, or an unsupported compression method
                raise ValueError(f"cannot open {file}: unpack the zip first ({error})") from error
            if file.name.lower().endswith(".gz"):
                stream = stack.enter_context(gzip.open(stream))
            yield Source(str(file), stream, encoding, errors)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        kind = "zip" if isinstance(file, zipfile.Path) else "gzip"
        raise ValueError(f"{file} is not a valid {kind} file: copy it again ({error})") from error


class Source:
    """A stream that is read once, sequentially, so it may be a pipe."""

    def __init__(
        self, name: str, stream: Any, encoding: str | None = None, errors: str = "strict"
    ) -> None:
        self.name, self._errors = name, errors
        self.stream = io.BufferedReader(stream, _HEAD_BYTES)
        self._head = self.stream.peek()
        detected = json.detect_encoding(self._head)  # UTF-8, -16 or -32, by the first bytes
        has_bom = detected in ("utf-8-sig", "utf-16", "utf-32")
        self.encoding = detected if has_bom else encoding or detected

    @cached_property
    def head(self) -> list[str]:
        """The first non-blank lines, for format detection. The last may be truncated."""
        text = io.StringIO(self._head.decode(self.encoding, "replace"), newline=None)
        return [line for line in text if line.strip()]

    def iter_lines(self, truncate: bool = False) -> Iterator[tuple[int, str]]:
        """Yield `(line_number, line)`, with every line ending translated to "\\n".

        A line longer than MAX_LINE raises ValueError, unless `truncate` is set.
        """
        text, line_number = self._open_text(), 0
        try:
            for line_number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                part = line
                while len(part) > MAX_LINE and not part.endswith("\n"):
                    if not truncate:
                        raise self._make_length_error(line_number, "characters")
                    part = text.readline(MAX_LINE + 1)
                yield line_number, line.removeprefix("\ufeff")  # concatenated files keep their BOMs
        except UnicodeDecodeError as error:
            raise self.make_decode_error(line_number + 1, error) from error

    def read_text(self) -> str:
        try:
            return self._open_text().read()
        except UnicodeDecodeError as error:
            raise self.make_decode_error(1, error) from error

    def iter_utf8_blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield `(first_line_number, complete_lines)`. UTF-8 input is not validated."""
        if not codecs.lookup(self.encoding).name.startswith("utf-8"):
            yield from ((line_number, line.encode()) for line_number, line in self.iter_lines())
            return
        line_number = 1
        while block := self.stream.read(_BLOCK_BYTES):
            # Only the last line can be over the limit, since the rest fit in the block.
            last_start = block.rfind(b"\n") + 1
            block += self.stream.readline(MAX_LINE + 1)
            if len(block) - last_start - block.endswith(b"\n") > MAX_LINE:
                raise self._make_length_error(
                    line_number + block.count(b"\n", 0, last_start), "bytes"
                )
            yield line_number, block
            line_number += block.count(b"\n")

    def make_decode_error(self, first_line: int, error: UnicodeDecodeError) -> ValueError:
        line = first_line + error.object.count(b"\n", 0, error.start)
        return ValueError(
            f"{self.name}, line {line}: the text is not {self.encoding.removesuffix('-sig')}: "
            "save it as UTF-8 or, for a file of pairs, pass its --encoding, "
            "such as cp1252 (Western) or gbk (Chinese)"
        )

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.stream, self.encoding, self._errors)

    def _make_length_error(self, line_number: int, unit: str) -> ValueError:
        return ValueError(
            f"{self.name}, line {line_number}: longer than the limit of {MAX_LINE:,} {unit}"
        )
