import csv
import datetime
import decimal
import io
import os
import random
import threading

import openpyxl
import pyarrow.parquet
import pytest

from rgfast.corpus import Pair, iter_pairs, read_pairs
from rgfast.corpus.source import MAX_LINE

HEADER = ["Ticket", "Question", "ANSWER"]
ROWS = [["007", "Où, s’il; vous plaît?", 'Hold "on".\nThen wait.'], ["8", "NA", "null"]]
PAIRS = [Pair(question, answer, None, {"Ticket": ticket}) for ticket, question, answer in ROWS]


def make_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def make_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row_number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(row_number, column, value)
                written.number_format = format or written.number_format
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt", "a.csv.gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_separators_encodings_titles_and_blank_rows(write_file, name, encoding, separator):
    rows = [["Export, March; all"], [], HEADER, ROWS[0], ["", " ", ""], ROWS[1], []]
    text = make_csv(rows, delimiter=separator, lineterminator="\n").replace("\n", "\r\n")
    assert read_pairs(write_file(name, text, encoding)) == PAIRS


def test_random_text_round_trips_through_csv(write_file):
    rng = random.Random(0)
    for _ in range(200):
        cells = ["".join(rng.choices('ab ,;\t|"\n\\é你\x85\u2028', k=6)) for _ in range(6)]
        rows = [(f'"{q}?', f"{a}!".lstrip()) for q, a in zip(cells[::2], cells[1::2], strict=True)]
        text = make_csv([["input", "output"], *rows], delimiter=rng.choice(",;\t"))
        assert read_pairs(write_file("a.csv", text)) == [Pair(*row) for row in rows]


@pytest.mark.parametrize(("encoding", "answer"), [("gbk", "你好"), ("cp1252", "It’s €5")])
def test_a_code_page_is_never_guessed(write_file, read_texts, encoding, answer):
    path = write_file("a.csv", "query,reply\n" + "a,b\n" * 30_000 + f"c,{answer}\n", encoding)
    with pytest.raises(ValueError, match=r"line 30002: the text is not utf-8.*--encoding"):
        read_pairs(path)
    assert read_texts(path, encoding=encoding)[-1] == ("c", answer)


def test_skipped_rows_are_counted_by_reason(write_file, caplog):
    text = "Title\npost,reply\na,b\nc,\n\nd\n,e\n\ufeffpost,reply\nf,g\n"
    reader = iter_pairs(write_file("a.csv", text))
    assert list(reader) == [Pair("a", "b"), Pair("f", "g")]
    assert reader.skipped.total() == 5
    assert caplog.messages[0].endswith(
        "a.csv: read 2 pairs; skipped 2 rows with no response (first at line 4); 1 row above the "
        "header (line 1); 1 row with no utterance (line 7); 1 repeated header (line 8)"
    )


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("Frage,Lösung\na,b\n", "'Frage', 'Lösung'.*--utterance and --response", "frage lösung"),
        ("Frage\tLösung\na\tb\n", "--utterance and --response", "Frage Lösung"),
        ("instruction,input,output\na,x,b\n", "'instruction' or 'input'.*--utt", "instruction"),
        ("query,reply,answer\na,x,b\n", "'reply' or 'answer'.*--response", "query answer"),
        ("reply,answer\na,b\n", "no utterance column", "reply"),
    ],
)
def test_options_resolve_ambiguous_columns(write_file, read_texts, text, message, options):
    with pytest.raises(ValueError, match=message):
        read_pairs(path := write_file("a.csv", text))
    names = dict(zip(["utterance", "response"], options.split(), strict=False))
    assert read_texts(path, **names) == [("a", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,reply\na,b\nc,Well, no\n", "line 3: found 3 cells for 2 columns"),
        ("query,reply,\nc,Well, no,\n", "line 2: found 4 cells"),
        ('query,reply\na,"b\nc,d\ne,"f"\n', "line 2: malformed quoted cell"),
        ('query,reply\na,b\nc,"cut sh', "line 3: malformed quoted cell"),
        ("query,reply,reply\na,b,c\n", "line 1: the response could be.*rename"),
        ("query,reply\n", "contains no pairs"),
        ("", "contains no pairs"),
        pytest.param("query,reply\na," + "b" * MAX_LINE, "line 2: .*limit", id="long"),
    ],
)
def test_malformed_table_is_rejected(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_pairs(write_file("a.csv", text))


def test_an_answer_may_be_longer_than_the_csv_modules_limit(write_file, read_texts):
    answer = "word\n" * 100_000 + "end"
    assert read_texts(write_file("a.csv", f'query,reply\na,"{answer}"')) == [("a", answer)]


def test_other_columns_are_all_kept(write_file):
    path = write_file("a.csv", "Thread ID,query,reply,tag,tag,,case\nt1,a,b,x,y,z,\n")
    rest = {"tag": "x", "tag (column 5)": "y", "column 6": "z"}
    assert read_pairs(path) == [Pair("a", "b", "t1", {**rest, "case": None})]
    assert read_pairs(path, dialogue="TAG")[0].dialogue == "x"
    with pytest.raises(ValueError, match="no 'session' column"):
        read_pairs(path, dialogue="session")


def test_tables_with_no_header_or_no_quoting(write_file, read_texts):
    raw = '"Hi" you said?\tI did.\n"Bye"\tSee you.\n'
    expected = [('"Hi" you said?', "I did."), ('"Bye"', "See you.")]
    assert read_texts(write_file("a.txt", raw)) == expected
    assert read_texts(write_file("a.txt", make_csv(expected, delimiter="\t"))) == expected
    assert read_texts(write_file("a.txt", '"Hi?"\t"Yes."\n')) == read_texts(
        write_file("b.txt", "Hi?\tYes.\t\n")
    )
    with pytest.raises(ValueError, match="--no-quotes"):
        read_pairs(path := write_file("a.tsv", "query\treply\n" + raw))
    assert read_texts(path, quotes=False) == expected
    with pytest.raises(ValueError, match="--no-header"):
        read_pairs(path := write_file("a.csv", "a,b,7\n"))
    assert read_pairs(path, header=False) == [Pair("a", "b", None, {"column 3": "7"})]


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=[make_csv([HEADER, *ROWS]).encode()])
    writer.start()
    assert read_pairs(path) == PAIRS
    writer.join()


def test_a_workbook_gives_the_same_pairs(write_file, caplog):
    content = make_workbook(Notes=[["Read me"]], Data=[["Title"], [], HEADER, ROWS[0], [], ROWS[1]])
    assert read_pairs(write_file("a.xlsx", content)) == PAIRS
    assert "['Notes'] lack the columns" in caplog.text


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (42.0, "42"),
        (0.1 + 0.2, "0.3"),
        ((7, "000"), "007"),
        ((0.07, "0%"), "7%"),
        (True, "TRUE"),
        (datetime.date(2024, 3, 1), "2024-03-01"),
        ("one_x000D_\ntwo", "one\ntwo"),
    ],
)
def test_a_workbooks_cells_read_as_typed(write_file, read_texts, cell, text):
    rows = [["query", "reply"], ["a", cell], ["failed", "#REF!"]]
    assert read_texts(write_file("a.xlsx", make_workbook(Data=rows))) == [("a", text)]


def test_one_of_several_sheets_must_be_chosen(write_file):
    path = write_file("a.xlsx", make_workbook(May=[HEADER, ROWS[0]], June=[HEADER, ROWS[1]]))
    for options in ({}, {"part": "July"}):
        with pytest.raises(ValueError, match=r"(?=.*--part).*'May', 'June'"):
            read_pairs(path, **options)
    assert read_pairs(path, part="June") == PAIRS[1:]


def test_parquet_metadata_becomes_json(tmp_path, read_texts):
    columns = {
        "prompt": ["007", "b"],
        "output": ["NA", None],
        "when": [datetime.datetime(2024, 3, 1, 9), None],
        "cost": [decimal.Decimal("1.50"), None],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    assert read_texts(path) == [("007", "NA")]
    assert read_pairs(path)[0].metadata == {"when": "2024-03-01T09:00:00", "cost": "1.50"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "not a valid workbook"),
        ("a.parquet", "not a valid Parquet file"),
        ("a.zip", "not a valid zip"),
        ("a.xls", "save the pairs as .xlsx"),
    ],
)
def test_unreadable_binary_file_error_has_file_name(write_file, name, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_pairs(write_file(name, make_workbook(Data=[HEADER])[:-40]))
