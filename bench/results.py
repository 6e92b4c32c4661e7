"""Records benchmark results, and formats a results file as Markdown tables.

Each result is printed, and appended as one JSON line to the file that RGFAST_RESULTS names.
`python -m bench.results FILE` prints that file's tables.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

SUMMARY_LINES: list[str] = []


def record_result(table: str, case: str, **values: Any) -> None:
    """Record one row of `table`."""
    cells = "; ".join(f"{name} {_format_value(value)}" for name, value in values.items())
    SUMMARY_LINES.append(f"{table}, {case}: {cells}")
    if path := os.environ.get("RGFAST_RESULTS"):
        with Path(path).open("a", encoding="utf-8") as file:
            print(json.dumps({"table": table, "case": case, **values}), file=file)


def record_comparison(table: str, case: str, seconds: Mapping[str, float], **values: Any) -> None:
    """Record rgfast's time, and each peer's as a multiple of it."""
    rgfast_seconds = seconds["rgfast"]
    ratios = {
        f"{name} ×": time / rgfast_seconds for name, time in seconds.items() if name != "rgfast"
    }
    record_result(table, case, **{"rgfast ms": rgfast_seconds * 1e3}, **ratios, **values)


def format_markdown_table(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def format_results(results: Iterable[dict[str, Any]]) -> str:
    tables = defaultdict(list)
    for result in results:
        tables[result.pop("table")].append(result)
    sections = []
    for title, rows in tables.items():
        columns = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[_format_value(row.get(name, "")) for name in columns] for row in rows]
        sections.append(f"## {title}\n\n{format_markdown_table([columns, *cells])}")
    return "\n".join(sections)


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value).replace("|", "\\|")


if __name__ == "__main__":
    with Path(sys.argv[1]).open(encoding="utf-8") as lines:
        print(format_results(map(json.loads, lines)))
