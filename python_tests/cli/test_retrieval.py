import json
import math
import os
import subprocess
import sys

import pytest

from rgfast.cli import main
from rgfast.corpus import Pair
from rgfast.index import Index

PAIRS = [
    {"utterance": "How do I reset my router?", "response": "Hold the button.", "cost": math.nan},
    {"utterance": "How do I reset my password?", "response": "Use\x1b[2J the\nlink."},
    {"utterance": "Where is my parcel?", "response": "On its way.", "dialogue": 4},
]


@pytest.fixture
def pairs_file(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text("".join(json.dumps(pair) + "\n" for pair in PAIRS))
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.fixture
def index_directory(run, pairs_file, tmp_path):
    assert "indexed 3 pairs" in run("index", pairs_file, "-o", tmp_path / "model" / "index")
    return tmp_path / "model" / "index"


def test_search_prints_hits_with_control_characters_escaped(run, index_directory):
    assert run("search", index_directory, "how do I reset my", "hello").splitlines() == [
        "how do I reset my",
        "  0.833  #0  How do I reset my router?  ->  Hold the button.",
        "  0.833  #1  How do I reset my password?  ->  Use\\u001b[2J the\\nlink.",
        "hello",
        "  (no pair scores 0.5 to 0.9)",
    ]


def test_json_has_a_line_for_each_query(run, index_directory, tmp_path):
    (tmp_path / "queries.txt").write_text("my router\n\n")
    options = ["--input", tmp_path / "queries.txt", "-k", 1, "--band", 0, 1, "--json"]
    first, second = map(json.loads, run("search", index_directory, *options).splitlines())
    assert first["hits"] == [
        {
            "id": 0,
            "score": 1 / 3,
            "utterance": "How do I reset my router?",
            "response": "Hold the button.",
            "dialogue": None,
            "metadata": {"cost": None},
            "history": [],
            "curated": False,
        }
    ]
    assert second == {"query": "", "hits": []}


def test_suggest(run, index_directory):
    result = json.loads(run("suggest", index_directory, "where is my parcel", "--json"))
    assert [item["response"] for item in result["suggestions"]] == ["On its way."]
    assert "no answer scores 0.3" in run("suggest", index_directory, "hello")


def test_add_and_remove_accept_model_directory(run, index_directory, pairs_file):
    model = index_directory.parent
    (model / "config.json").write_text("{}")
    assert run("add", model, pairs_file) == "added 0 pairs; skipped 3 already stored\n"
    assert run("add", model, pairs_file, "--curated") == "added 3 pairs with ids 3 to 5\n"
    assert "4 are left" in run("remove", model, 0, 2)
    assert "no pair with id 2" in run("remove", model, 1, 2, status=1)
    assert Index.load(index_directory).ids().tolist() == [1, 3, 4, 5]
    assert "#5" in run("suggest", model, "where is my parcel")


def test_invalid_input_file_changes_nothing(run, index_directory, pairs_file, tmp_path):
    before = {path.name: path.read_bytes() for path in index_directory.iterdir()}
    pairs_file.write_text(pairs_file.read_text() + "oops\n")
    assert "line 4" in run("add", index_directory, pairs_file, status=1)
    assert "line 4" in run("index", pairs_file, "-o", index_directory, status=1)
    assert {path.name: path.read_bytes() for path in index_directory.iterdir()} == before
    run("index", pairs_file, "-o", tmp_path / "new", status=1)
    assert not (tmp_path / "new").exists()


def test_commands_reject_unrelated_directory(run, pairs_file, tmp_path):
    assert "contains other files" in run("index", pairs_file, "-o", tmp_path, status=1)
    assert "is a file" in run("index", pairs_file, "-o", pairs_file, status=1)
    assert "contains no index" in run("add", tmp_path, pairs_file, status=1)
    assert "contains no index" in run("search", tmp_path / "missing", "a", status=1)
    assert list(tmp_path.iterdir()) == [pairs_file]


def test_searching_imports_no_torch(index_directory):
    script = (
        "import sys; from rgfast.cli import main; main(['search', sys.argv[1], 'a']);"
        "assert not {'torch', 'transformers', 'openpyxl', 'pyarrow', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, index_directory], check=True)


def test_index_rejects_model_directory_as_output(run, index_directory, pairs_file):
    assert "is a model" in run("index", pairs_file, "-o", index_directory.parent, status=1)


def test_index_reads_csv_with_encoding_and_column_options(run, tmp_path):
    answer = "Öffnen Sie das Menü. " * 60 + "Fertig."
    path = tmp_path / "tickets.csv"
    path.write_text(f"Nr;Frage;Lösung\n007;Wo ist das Menü?;{answer}\n", encoding="cp1252")
    command = ["index", path, "-o", tmp_path / "idx"]
    assert "--encoding" in run(*command, status=1)
    assert "--utterance and --response" in run(*command, "--encoding", "cp1252", status=1)
    run(*command, "--encoding", "cp1252", "--utterance", "frage", "--response", "lösung")
    (tmp_path / "queries.txt").write_text("wo ist das menü\r\n", encoding="utf-16")
    output = run("suggest", tmp_path / "idx", "--input", tmp_path / "queries.txt", "--json")
    (suggestion,) = json.loads(output)["suggestions"]
    assert (suggestion["response"], suggestion["metadata"]) == (answer, {"Nr": "007"})


def test_missing_file_error_has_hint(run, tmp_path):
    message = run("index", tmp_path / "absent.csv", "-o", tmp_path / "idx", status=1)
    assert message.endswith("absent.csv: No such file or directory: check the path\n")


def test_output_and_warnings_under_an_ascii_locale(tmp_path):
    (tmp_path / "a\x1b.csv").write_text("query,reply\nhello,你好\nlonely,\n", encoding="utf-8")
    script = (
        "from rgfast.cli import main; import sys; directory = sys.argv[1];"
        "main(['index', directory, '-o', directory + '/idx']);"
        "main(['suggest', directory + '/idx', 'hello'])"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", script, tmp_path]
    process = subprocess.run(command, env=os.environ | locale, capture_output=True, check=True)
    assert "hello  ->  你好" in process.stdout.decode()
    assert rb"a\u001b.csv: read 1 pair; skipped 1 row" in process.stderr


@pytest.fixture
def conversation_directory(tmp_path):
    pairs = [
        Pair("Yes", "Cancelled, Greta.", 1, {"tier": 2, "open": True}, ["Cancel the order?"]),
        Pair("Yes", "Refund sent.", 2, {"tier": "2", "url": "a=b"}, ["Do you want a refund?"]),
        Pair("Thanks", "Bye.", 1, {"tier": 2.5}, ["Cancel the order?", "Yes", "Cancelled, Greta."]),
    ]
    Index.build(pairs, output=tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["tier=2"], [0, 1]),
        (["tier=2", "open=true"], [0]),
        (["tier=2.5"], [2]),
        (["url=a=b"], [1]),
        (["tier=02"], []),
    ],
)
def test_where_matches_strings_numbers_and_booleans(
    conditions, expected, run, conversation_directory
):
    options = [f"--where={condition}" for condition in conditions]
    output = run("search", conversation_directory, "yes thanks", "-k", 9, "--json", *options)
    assert [hit["id"] for hit in json.loads(output)["hits"]] == expected


def test_invalid_where_is_rejected(run, conversation_directory):
    command = ["suggest", conversation_directory, "yes"]
    assert "KEY=VALUE" in run(*command, "--where", "tier", status=1)
    assert "two values" in run(*command, "--where", "tier=1", "--where", "tier=2", status=1)


def test_suggest_uses_history_and_prints_the_rendered_response(run, tmp_path, caplog):
    history = ["Do you want a refund?"]
    record = {"utterance": "Yes", "response": "I wrote to ada@ex.org.", "history": history}
    (path := tmp_path / "pairs.jsonl").write_text(json.dumps(record))
    run("index", path, "-o", tmp_path / "index")
    assert "1 private value" in caplog.text and "--curated" in caplog.text
    command = ["suggest", tmp_path / "index", "yes", "--history", "Hi", "You want a refund?"]
    assert run(*command) == "yes\n  0.833  #0  Yes  ->  I wrote to [email].\n"
    (suggestion,) = json.loads(run(*command, "--json"))["suggestions"]
    assert (suggestion["response"], suggestion["history"]) == ("I wrote to [email].", history)

    run("index", path, "-o", tmp_path / "index", "--curated")
    assert record["response"] in run(*command)


def test_remove_by_text_and_dialogue(run, conversation_directory):
    file, command = conversation_directory / "index.rgfast", ["remove", conversation_directory]
    original_bytes = file.read_bytes()
    assert run(*command, "--containing", "greta", "--dry-run").splitlines() == [
        "#0  Yes  ->  Cancelled, Greta.",
        "(history only) #2  Thanks  ->  Bye.",
        "would remove 1 pairs, and turns from the history of 1 others; 2 would be left",
    ]
    assert "at least one ID" in run(*command, status=1)
    assert "must not be empty" in run(*command, "--containing", "", status=1)
    with pytest.raises(SystemExit):
        run(*command, "--containing", "greta", "--containing", "refund")
    assert file.read_bytes() == original_bytes

    assert "2 are left" in run(*command, "--containing", "greta")
    assert b"greta" not in file.read_bytes().lower()
    assert run(*command, "--dialogue", 2) == "removed 1 pairs; 1 are left\n"
