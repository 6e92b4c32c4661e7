import csv

import krippendorff
import numpy as np
import openpyxl
import pytest

from rgfast.metrics import export_sheet, summarise_sheets
from rgfast.metrics.rating import compute_ordinal_alpha

QUERIES = [f"query {index}" for index in range(30)]


@pytest.fixture
def rows(tmp_path):
    export_sheet(QUERIES, {"alpha": ["好"] * 30, "beta": ["=1+1"] * 30}, tmp_path, count=10)
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write_filled_sheet(path, rows, good, bad, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        graded = [[*row[:3], *(good if row[2] == "好" else bad)] for row in rows[1:]]
        csv.writer(file, **dialect).writerows([["Ratings"], rows[0], *graded, []])
    return path


def test_sheet_is_blind_shuffled_and_escaped(rows, tmp_path):
    replies = [row[2] for row in rows[1:]]
    assert sorted(replies) == ["'=1+1"] * 10 + ["好"] * 10
    assert replies != sorted(replies) and len(set(replies[::2])) == 2
    assert "alpha" not in str(rows)
    with pytest.raises(FileExistsError):
        export_sheet(QUERIES, {"alpha": QUERIES}, tmp_path)


def test_filled_sheets_give_means_and_agreement(rows, tmp_path):
    first = write_filled_sheet(tmp_path / "a.csv", rows, (4, 3), (1, 2))
    second = write_filled_sheet(tmp_path / "b.csv", rows, (4, 4), (1, ""), "gbk", delimiter=";")
    summary = summarise_sheets(tmp_path / "key.json", [first, second])
    assert summary["fluency"]["alpha"] == 1
    assert summary["relevance"]["systems"] == {
        "alpha": {"mean": 3.5, "items": 10},
        "beta": {"mean": 2, "items": 10},
    }


def test_invalid_grade_error_has_line_number(rows, tmp_path):
    with pytest.raises(ValueError, match=r"a\.csv, line 3: fluency must be 1, 2, 3 or 4, not '5'"):
        summarise_sheets(
            tmp_path / "key.json", [write_filled_sheet(tmp_path / "a.csv", rows, (5, 1), (5, 1))]
        )


@pytest.mark.parametrize("seed", range(5))
def test_alpha_agrees_with_the_krippendorff_package(seed):
    grades = np.random.default_rng(seed).choice([1, 2, 3, 4, np.nan], (3, 25))
    items = [column[~np.isnan(column)].astype(int) for column in grades.T]
    assert compute_ordinal_alpha(items) == pytest.approx(
        krippendorff.alpha(grades, level_of_measurement="ordinal")
    )


@pytest.mark.parametrize(
    "format_number", ["{}.0".format, "{},00".format, " 0{} ".format, "'{}".format]
)
def test_spreadsheet_number_formats(rows, tmp_path, format_number):
    clean = write_filled_sheet(tmp_path / "a.csv", rows, (4, 3), (1, 2))
    reformatted = [rows[0], *([format_number(row[0]), *row[1:]] for row in rows[1:])]
    saved = write_filled_sheet(
        tmp_path / "b.csv", reformatted, (format_number(4), "３"), (1, 2), "utf-16", delimiter="\t"
    )
    key = tmp_path / "key.json"
    assert summarise_sheets(key, [saved]) == summarise_sheets(key, [clean])


def test_a_sheet_saved_as_a_workbook(rows, tmp_path):
    book = openpyxl.Workbook()
    for row in [rows[0], *([int(row[0]), "", "", 4.0, None] for row in rows[1:])]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    summary = summarise_sheets(tmp_path / "key.json", [tmp_path / "a.xlsx"])
    assert summary["fluency"]["systems"]["beta"] == {"mean": 4, "items": 10}


def test_sheet_escapes_control_characters(tmp_path):
    export_sheet(["a\r=1+1"], {"alpha": ["b\x1b[2J"]}, tmp_path)
    assert rb'"a\r=1+1","b\u001b[2J"' in (tmp_path / "sheet.csv").read_bytes()
