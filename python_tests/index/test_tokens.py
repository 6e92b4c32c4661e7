import functools
import pickle
import random
import sys
import unicodedata

import pytest

from rgfast.index import Index, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't STOP, don't!", ["don", "t", "stop", "don", "t"]),
        ("snake_case 3.14", ["snake", "case", "3", "14"]),
        ("Straße ＡＢＣ ﬁne cafe\u0301", ["strasse", "abc", "fine", "café"]),
        ("你好，iPhone12 很好", ["你", "好", "iphone12", "很", "好"]),
        ("ｶﾞッこう 한국어", ["ガ", "ッ", "こ", "う", "한국어"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("a\ufe0fb ❤\ufe0f c\x00d\ud83de", ["a", "b", "c", "d", "e"]),
        ("x" * 64 + " " + "y" * 127, ["x" * 64, "y" * 127]),
        ("", []),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_normalisation_and_folding_equal_pythons():
    @functools.cache
    def filter_character(character):
        is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
        return character if unicodedata.category(character)[0] in "LMN" and not is_selector else ""

    characters = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) not in ("Cn", "Co")
    ]
    marks = [character for character in characters if unicodedata.combining(character)]
    composed = [c for c in characters if unicodedata.normalize("NFD", c) != c]
    rng = random.Random(0)
    shuffled = []
    for character in composed:
        parts = list(unicodedata.normalize("NFD", character))
        shuffled += parts
        parts.insert(rng.randint(1, len(parts)), rng.choice(marks))
        shuffled += [*parts, character, rng.choice(marks), rng.choice(marks)]
    for text in (" ".join(characters), "".join(shuffled)):
        expected = "".join(map(filter_character, unicodedata.normalize("NFKC", text).casefold()))
        assert list("".join(words(text))) == list(expected)


def split_bigrams(text):
    return [text[offset : offset + 2] for offset in range(len(text) - 1)]


def test_a_tokenizer_is_recorded_and_checked(tmp_path):
    Index.build([("abcde", "1"), ("a B", "2")], tokenizer=split_bigrams).save(tmp_path)
    index = pickle.loads(pickle.dumps(Index.load(tmp_path, tokenizer=split_bigrams)))
    assert index.search(["abcd"], k=1).scores.tolist() == [[0.75]]
    assert index.neighbours([("abcd", "3")], k=1).ids.tolist() == [[0]]

    index_without_tokenizer = Index.load(tmp_path)
    assert index_without_tokenizer.search([["a "]], k=1).ids.tolist() == [[1]]
    with pytest.raises(ValueError, match=r"own tokenizer \(.*bigrams\)"):
        index_without_tokenizer.search(["abcd"])
    with pytest.raises(ValueError, match="different tokenizer"):
        Index.load(tmp_path, tokenizer=str.split)

    index_without_tokenizer.remove(1)
    index_without_tokenizer.save(tmp_path)
    assert Index.load(tmp_path, tokenizer=split_bigrams).search("abcd", k=1).ids.tolist() == [[0]]


def test_token_lists_are_not_normalized():
    index = Index.build([["New York", "", "A"], ["a"], []])
    hits = index.search([["A", "", "New York"], ["new", "york"], []], k=1, band=(0, 1))
    assert hits.scores.tolist() == [[1.0], [0.0], [0.0]]
    assert index[0].utterance == "New York  A"
    with pytest.raises(TypeError, match="item 0 is a list"):
        Index.build(["text"]).add([["hello", "hi"]])
    with pytest.raises(TypeError, match="item 0 is a list"):
        Index.build(["text"]).neighbours([["hello", "hi"]])


def test_build_warns_about_unspaced_script():
    with pytest.warns(UserWarning, match="tokenizer"):
        Index.build(["สวัสดีครับวันนี้อากาศดี"] * 3)


@pytest.mark.parametrize("tokenizer", [None, str.split])
def test_score_matches_search(tokenizer):
    texts, query = ["Don't go, Go", "go don't", ""], "go Don't now"
    index = Index.build(texts, tokenizer=tokenizer)
    hits = index.search([query], k=2, band=(0, 1))
    assert [index.score(query, texts[id]) for id in hits.ids[0]] == hits.scores[0].tolist()
    assert index.score("", "") == index.score(query, "") == 0
