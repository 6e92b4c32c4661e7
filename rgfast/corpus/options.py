"""Options for reading a file of pairs."""

import io
from dataclasses import dataclass, field
from typing import Any

FORMATS = ("csv", "json", "jsonl", "xlsx", "parquet", "dailydialog", "douban")


def _make_option(help: str, default: bool | None = None) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True, kw_only=True, eq=False)  # a cache key for each row: hashed by identity
class ReadOptions:
    """The keywords of `read_pairs`. Every command that reads pairs has a flag for each."""

    utterance: str | None = _make_option("the column of questions, if it has a non-standard name")
    response: str | None = _make_option("the column of answers, if it has a non-standard name")
    dialogue: str | None = _make_option("the column of conversation ids")
    encoding: str | None = _make_option("for text that is not Unicode, such as gbk or cp1252")
    part: str | None = _make_option("the workbook's sheet, or the JSON object's list, to read")
    format: str | None = _make_option(f"overrides the file's extension: {', '.join(FORMATS)}")
    header: bool = _make_option("the table has no header: take its first two columns", True)
    quotes: bool = _make_option("quotation marks in a CSV or TSV file are ordinary text", True)
    curated: bool = _make_option(
        "the responses are written for everyone: no value is private", False
    )

    def __post_init__(self) -> None:
        if self.curated not in (False, True):
            raise TypeError(f"curated must be True or False, got {self.curated!r}")
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {self.format!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"unknown encoding {self.encoding!r}: pass one such as gbk or cp1252"
            ) from None

    @property
    def column_names(self) -> list[str]:
        """The column names that were passed explicitly."""
        return [name for name in (self.utterance, self.response, self.dialogue) if name]
