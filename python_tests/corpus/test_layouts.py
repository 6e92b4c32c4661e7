"""The samples here are model-written, in the layouts of the public corpora."""

import io
import json
import shutil
import zipfile

import pytest

from rgfast.corpus import Pair, read_pairs


def make_cornell_files(encoding):
    turns = {4: "Last.", 3: "", 2: "A <u>café</u>\x85 maybe.", 1: '"Where?'}
    lines = "".join(f"L{n}|u0|m0|ANN|{text}\n" for n, text in turns.items())
    files = {"movie_lines.txt": lines, "movie_conversations.txt": "u0|u1|m0|['L1','L2','L3','L4']"}
    return {name: text.replace("|", " +++$+++ ").encode(encoding) for name, text in files.items()}


def make_zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_cornell_in_its_zip(write_file, caplog):
    files = {f"the corpus/{name}": data for name, data in make_cornell_files("iso-8859-1").items()}
    ignored_files = {
        "__MACOSX/the corpus/._movie_lines.txt": "x",
        "the corpus/raw_script_urls.txt": "x",
    }
    pairs = read_pairs(write_file("cornell.zip", make_zip(files | ignored_files)))
    assert pairs == [Pair('"Where?', "A café\x85 maybe.", 1, {"film": "m0"})]
    assert "skipped 2 pairs with an empty or missing turn" in caplog.text


def test_cornell_saved_again_as_utf8_is_not_garbled(write_file, tmp_path):
    for name, data in make_cornell_files("utf-8").items():
        write_file(name, data)
    with pytest.raises(ValueError, match="--encoding utf-8"):
        read_pairs(tmp_path)
    assert "café" in read_pairs(tmp_path, encoding="utf-8")[0].response
    (tmp_path / "movie_conversations.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"requires movie_conversations\.txt"):
        read_pairs(tmp_path)


@pytest.mark.parametrize("link", ["reply-to", "reply_to"])
def test_convokit_replies_may_precede_their_parents(write_file, tmp_path, link):
    turns = [("b", "a", "Fine."), ("a", None, "Well?"), ("c", "gone", "Lost.")]
    records = [{"id": i, link: to, "text": text, "conversation_id": "a"} for i, to, text in turns]
    write_file("utterances.jsonl", "\n".join(map(json.dumps, records)))
    write_file("speakers.json", "{}")
    assert read_pairs(tmp_path) == [Pair("Well?", "Fine.", "a", {"id": "b"})]


def test_dailydialog_in_nested_zips(write_file, read_texts):
    first, second = "A ? __eou__ B . __eou__ C ! __eou__\n", "D __eou__ E __eou__\n"
    test = make_zip({"test/dialogues_test.txt": second, "test/dialogues_act_test.txt": "1 1"})
    path = write_file(
        "dd.zip", make_zip({"dd/dialogues_text.txt": first + second, "dd/test.zip": test})
    )
    assert read_pairs(path) == [
        Pair("A ?", "B .", 1),
        Pair("B .", "C !", 1, history=["A ?"]),
        Pair("D", "E", 2),
    ]
    assert read_texts(path / "dd" / "test.zip") == [("D", "E")]
    with pytest.raises(FileNotFoundError):
        read_pairs(path / "dd" / "train.zip")


def test_douban_gives_a_context_once_and_no_wrong_response(write_file):
    context = "吃 饭 了 吗\t还 没有"
    rows = [f"0\t{context}\t下雨 了", f"1\t{context}\t快 去 吃 吧", "0\t早\t晚 安"]
    assert read_pairs(write_file("train.txt", "\n".join(rows))) == [
        Pair("吃饭了吗", "还没有", 1),
        Pair("还没有", "快去吃吧", 1, history=["吃饭了吗"]),
    ]


def test_weibo_groups_a_posts_responses_and_checks_alignment(write_file, tmp_path):
    write_file("train_post", "新 的 Apple Watch 好 吗\n\n新 的 Apple Watch 好 吗\n")
    write_file("train_response", "很 好 ！\n孤 单\n不 好\n\n")
    post = "新的Apple Watch好吗"
    assert read_pairs(tmp_path) == [Pair(post, "很好！", 1), Pair(post, "不好", 1)]
    with pytest.raises(ValueError, match=r"line 3: .*train_response has ended"):
        read_pairs(write_file("train_response", "很 好\n孤 单\n"))


def test_spaces_in_unsegmented_chinese_are_kept(write_file, read_texts):
    turns = ["你好 我想问一下订单", "请打开 App 查看"]
    assert read_texts(write_file("a.json", json.dumps([turns]))) == [tuple(turns)]


def test_directory_with_several_corpora_is_rejected(write_file, tmp_path, read_texts):
    write_file("README.txt", "About")
    write_file("train.csv", "query,reply\na,b")
    assert read_texts(tmp_path) == [("a", "b")]
    write_file("test.csv", "query,reply\nc,d")
    with pytest.raises(ValueError, match=r"several files \(test.csv, train.csv\)"):
        read_pairs(tmp_path)


@pytest.mark.parametrize(
    ("name", "pairs", "dialogues"),
    [
        ("cornell", 647, 293),
        ("convokit", 5, 4),
        ("dailydialog", 389, 50),
        ("douban", 48, 10),
        ("lccc/LCCC.json", 299, 100),
        ("lccc/toy_train.txt", 200, 1),
        ("weibo_stc", 200, 200),
    ],
)
def test_original_corpus_excerpts(dialogue_data, tmp_path, name, pairs, dialogues):
    actual = read_pairs(dialogue_data / "formats" / name)
    assert (len(actual), len({pair.dialogue for pair in actual})) == (pairs, dialogues)
    archive = shutil.make_archive(tmp_path / "all", "zip", dialogue_data / "formats")
    assert read_pairs(f"{archive}/{name}") == actual
