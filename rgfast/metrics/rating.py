"""The paper's human evaluation: a blind sheet to fill in, and the summary of filled ones."""

import csv
import json
import os
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rgfast.corpus import ReadOptions
from rgfast.corpus.columns import normalize_column_name
from rgfast.corpus.context import ReadContext
from rgfast.corpus.delimited import read_delimited_table
from rgfast.corpus.display import escape_control_characters
from rgfast.corpus.source import get_suffix, open_source
from rgfast.corpus.values import normalize_integer
from rgfast.corpus.workbook import read_workbook_table

AnyPath = str | os.PathLike[str]

ASPECTS = ("fluency", "relevance")
_GRADES = ("1", "2", "3", "4")
SHEET_FILE, KEY_FILE = "sheet.csv", "key.json"


def export_sheet(
    queries: Sequence[str], systems: Mapping[str, Sequence[str]], output: AnyPath, count: int = 200
) -> None:
    """Write sheet.csv for the raters, and key.json, which maps each row to its system."""
    if count < 1:
        raise ValueError(f"count must be at least 1, got {count}")
    for name, replies in systems.items():
        if len(replies) != len(queries):
            raise ValueError(f"{name} has {len(replies):,} replies for {len(queries):,} queries")
    generator = random.Random(0)
    query_indices = generator.sample(range(len(queries)), min(count, len(queries)))
    rows = [(query_index, name) for query_index in query_indices for name in systems]
    generator.shuffle(rows)

    output_directory = Path(output)
    if (output_directory / SHEET_FILE).exists() or (output_directory / KEY_FILE).exists():
        raise FileExistsError(
            f"{output_directory} already contains a rating sheet: choose a new directory"
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    key = {str(item): name for item, (_, name) in enumerate(rows, 1)}
    (output_directory / KEY_FILE).write_text(json.dumps(key), encoding="utf-8")
    with (output_directory / SHEET_FILE).open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file, quoting=csv.QUOTE_ALL)
        sheet.writerow(["item", "query", "reply", *ASPECTS])
        for item, (query_index, name) in enumerate(rows, 1):
            texts = queries[query_index], systems[name][query_index]
            sheet.writerow([item, *map(_escape_cell, texts), "", ""])


def _escape_cell(cell: str) -> str:
    """Stop a spreadsheet from evaluating "=1+1" or reformatting "007" and "1/2"."""
    text = escape_control_characters(cell)
    return text if text[:1].isalpha() else "'" + text


def summarise_sheets(key: AnyPath, sheets: Iterable[AnyPath]) -> dict[str, Any]:
    """Each system's mean grades, and Krippendorff's ordinal alpha. Each sheet is one rater's."""
    try:
        system_by_item = dict(json.loads(Path(key).read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{key} is not the {KEY_FILE} of a rating sheet") from error
    grades: dict[str, defaultdict[str, list[int]]] = {name: defaultdict(list) for name in ASPECTS}
    for sheet in sheets:
        for item, aspect, grade in _read_sheet(Path(sheet), system_by_item):
            grades[aspect][item].append(grade)

    def summarise_aspect(items: Mapping[str, list[int]]) -> dict[str, Any]:
        means = defaultdict(list)
        for item, item_grades in items.items():
            means[system_by_item[item]].append(statistics.fmean(item_grades))
        systems = {
            n: {"mean": statistics.fmean(m), "items": len(m)} for n, m in sorted(means.items())
        }
        return {"systems": systems, "alpha": compute_ordinal_alpha(items.values())}

    return {aspect: summarise_aspect(grades[aspect]) for aspect in ASPECTS}


def _read_sheet(path: Path, system_by_item: Mapping[str, str]) -> Iterable[tuple[str, str, int]]:
    def is_header(cells: Sequence[str]) -> bool:
        return {"item", *ASPECTS} <= set(map(normalize_column_name, cells))

    context, seen = ReadContext(str(path), ReadOptions()), set()
    read_sheet_table = read_workbook_table if get_suffix(path) == ".xlsx" else read_delimited_table
    # Only names and digits are read, so the rest may be in any code page.
    with open_source(path, errors="replace") as source:
        table = read_sheet_table(context, source, is_header)
        if table.header is None:
            raise ValueError(
                f"{path} has no item, fluency and relevance columns: use {SHEET_FILE}'s"
            )
        header = list(map(normalize_column_name, table.header[1]))
        if any(header.count(name) > 1 for name in ("item", *ASPECTS)):
            raise context.make_error(
                table.header[0], "a column is repeated: use one sheet per rater"
            )
        for location, row in table.rows:
            cells = dict(zip(header, row, strict=False))
            item = normalize_integer(cells.get("item", ""))
            if item not in system_by_item or item in seen:
                raise context.make_error(location, f"item {item!r} is repeated, or not in the key")
            seen.add(item)
            for aspect in ASPECTS:
                if grade := normalize_integer(cells.get(aspect, "")):
                    if grade not in _GRADES:
                        raise context.make_error(
                            location, f"{aspect} must be 1, 2, 3 or 4, not {grade!r}"
                        )
                    yield item, aspect, int(grade)


def compute_ordinal_alpha(items: Iterable[Sequence[int]]) -> float | None:
    """Krippendorff's alpha: 1 is full agreement and 0 is chance.

    Returns None if no item is rated twice, or if all grades are equal.
    """
    coincidences = np.zeros((len(_GRADES), len(_GRADES)))
    for item_grades in items:
        if len(item_grades) > 1:
            counts = np.bincount(np.array(item_grades) - 1, minlength=len(_GRADES))
            coincidences += (np.outer(counts, counts) - np.diag(counts)) / (len(item_grades) - 1)
    totals = coincidences.sum(0)
    ranks = totals.cumsum() - totals / 2
    distances = (ranks[:, None] - ranks) ** 2
    expected = (np.outer(totals, totals) * distances).sum()
    return (
        float(1 - (totals.sum() - 1) * (coincidences * distances).sum() / expected)
        if expected
        else None
    )
